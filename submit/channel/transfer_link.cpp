#include "submit/channel/transfer_link.h"

#include "schema/answer.h"
#include "submit/channel/job_files.h"

namespace allot::submit {
namespace {

class TransferLink : public std::enable_shared_from_this<TransferLink> {
 public:
  TransferLink(net::EventLoop& loop, net::ConnectionPtr connection, LiveAttempt attempt, std::function<bool()> live)
      : loop_(loop), connection_(std::move(connection)), files_(std::move(attempt)), still_live_(std::move(live)) {}

  void start() {
    connection_->start(
        {.on_frame = [self = shared_from_this()](std::string_view frame) { self->serve(wire::decode<Call>(frame)); },
         .on_closed = [self = shared_from_this()](const Error&) { self->end(); }});
  }

  void serve(std::optional<Call> call) {
    if (!call || !is_transfer_call(*call) || !still_live_()) return end();
    busy_ = true;
    connection_->pause();
    loop_.in_background([self = shared_from_this(), call = *std::move(call)] { self->answer_ = self->work(call); },
                        [self = shared_from_this()] { self->reply(); });
  }

 private:
  std::string work(const Call& call) {
    if (call.method == NextInput::kMessageName) return wire::encode(make_answer(files_.next_input()));
    const std::optional<PutOutput> put = wire::decode<PutOutput>(call.body);
    return wire::encode(put ? make_answer(files_.put_output(*put)) : refuse(fail("malformed PutOutput")));
  }

  void reply() {
    busy_ = false;
    if (!connection_->is_open()) return end();
    connection_->send(answer_);
    connection_->resume();
  }

  void end() {
    const auto self = shared_from_this();
    connection_->close();
    if (!busy_) loop_.in_background([self] { self->files_.abandon(); }, [self] {});
  }

  net::EventLoop& loop_;
  net::ConnectionPtr connection_;
  JobFiles files_;
  std::function<bool()> still_live_;
  bool busy_ = false;  // another thread has files_ and answer_
  std::string answer_;
};

}  // namespace

bool is_transfer_call(const Call& call) {
  return call.method == NextInput::kMessageName || call.method == PutOutput::kMessageName;
}

void serve_transfer(net::EventLoop& loop, const net::ConnectionPtr& connection, LiveAttempt attempt, const Call& first,
                    std::function<bool()> still_live) {
  const auto link = std::make_shared<TransferLink>(loop, connection, std::move(attempt), std::move(still_live));
  link->start();
  link->serve(first);
}

}  // namespace allot::submit
