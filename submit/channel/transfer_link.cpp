#include "submit/channel/transfer_link.h"

#include <tuple>

#include "schema/wire/answer.h"
#include "submit/channel/job_files.h"

namespace allot::submit {
namespace {

constexpr Seconds kBetweenLivenessChecks{2};

class TransferLink : public std::enable_shared_from_this<TransferLink> {
 public:
  TransferLink(net::EventLoop& loop, net::UserWork& work, net::ConnectionPtr connection, LiveAttempt attempt,
               std::function<bool()> live)
      : work_(work),
        uid_(attempt.launch.uid),
        connection_(std::move(connection)),
        files_(std::make_unique<JobFiles>(std::move(attempt))),
        still_live_(std::move(live)),
        liveness_check_(loop) {}

  // Only a daemon that stops leaves files open. Closing one may hang, so that is left to the end of the process.
  ~TransferLink() {
    if (files_->is_in_use()) std::ignore = files_.release();
  }

  // It is read from even while a call is being served, so that a shepherd that gives up is noticed.
  void start() {
    connection_->start(
        {.on_frame = [self = shared_from_this()](std::string_view frame) { self->serve(wire::decode<Call>(frame)); },
         .on_closed = [self = shared_from_this()](const Error&) { self->end(); }});
  }

  void serve(std::optional<Call> call) {
    if (serving_ || !call || !is_transfer_call(*call) || !still_live_()) return end();
    serving_ = work_.add(
        uid_, [self = shared_from_this(), call = *std::move(call)] { self->answer_ = self->answer_to(call); },
        [self = shared_from_this()] { self->reply(); });
    check_liveness_later();
  }

 private:
  std::string answer_to(const Call& call) {
    if (call.method == NextInput::kMessageName) return wire::encode(make_answer(files_->next_input()));
    const std::optional<PutOutput> put = wire::decode<PutOutput>(call.body);
    return wire::encode(put ? make_answer(files_->put_output(*put)) : refuse(fail("malformed PutOutput")));
  }

  void check_liveness_later() {
    liveness_check_.start(kBetweenLivenessChecks, [this] { still_live_() ? check_liveness_later() : end(); });
  }

  void reply() {
    serving_.reset();
    liveness_check_.cancel();
    connection_->is_open() ? connection_->send(answer_) : end();
  }

  // A call that has begun cannot be taken back, and its reply() ends the link again.
  void end() {
    const auto self = shared_from_this();
    connection_->close();
    liveness_check_.cancel();
    if (serving_ && !work_.give_up(*serving_)) return;
    serving_.reset();
    if (files_->is_in_use()) work_.add(uid_, [self] { self->files_->abandon(); });
  }

  net::UserWork& work_;
  uint32_t uid_;
  net::ConnectionPtr connection_;
  std::unique_ptr<JobFiles> files_;
  std::function<bool()> still_live_;
  net::Timer liveness_check_;
  std::optional<net::UserWork::Ticket> serving_;  // another thread may have files_ and answer_
  std::string answer_;
};

}  // namespace

bool is_transfer_call(const Call& call) {
  return call.method == NextInput::kMessageName || call.method == PutOutput::kMessageName;
}

void serve_transfer(net::EventLoop& loop, net::UserWork& work, const net::ConnectionPtr& connection,
                    LiveAttempt attempt, const Call& first, std::function<bool()> still_live) {
  const auto link = std::make_shared<TransferLink>(loop, work, connection, std::move(attempt), std::move(still_live));
  link->start();
  link->serve(first);
}

}  // namespace allot::submit
