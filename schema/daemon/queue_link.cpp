#include "schema/daemon/queue_link.h"

#include <utility>

#include "schema/proto/channel.h"
#include "schema/wire/answer.h"

namespace allot {

Error lost_queue(const std::string& name, const Error& why) {
  return {fmt::format("cannot reach the submit daemon {}: {}", name, why.message), true, RefusalCause::queue_away};
}

void dial_queue(Daemon& daemon, const std::string& name, const std::string& address, Daemon::OnDialled done) {
  daemon.dial_submitter(address, [name, address, done = std::move(done)](Result<net::ConnectionPtr> link) {
    if (!link) return done(lost_queue(name, link.error()));
    if ((*link)->peer().name != name) {
      (*link)->close();
      return done(lost_queue(name, fail("another answers at {}", address)));
    }
    (*link)->start({.on_frame = [](std::string_view) {}, .on_closed = [](const Error&) {}});
    done(std::move(link));
  });
}

void act_for(Daemon& daemon, const QueueEntry& queue, Caller caller, Daemon::OnDialled done) {
  dial_queue(daemon, queue.name, queue.address,
             [name = queue.name, registered = queue.registered, caller = std::move(caller),
              done = std::move(done)](Result<net::ConnectionPtr> link) {
               if (!link && !registered)
                 return done(lost_queue(name, fail("it is of release 0.1.0, which serves only its own host")));
               if (link) (*link)->send_message(ChannelOpening{ActFor{caller}});
               done(std::move(link));
             });
}

void call_for(Daemon& daemon, const QueueEntry& queue, Caller caller, Call call,
              std::function<void(const Answer&)> on_answer) {
  act_for(daemon, queue, std::move(caller),
          [name = queue.name, call = std::move(call),
           on_answer = std::move(on_answer)](const Result<net::ConnectionPtr>& dialled) {
            if (!dialled) return on_answer(refuse(dialled.error()));
            const auto on_frame = [link = *dialled, on_answer](std::string_view frame) {
              const Answer answer = wire::decode<Answer>(frame).value_or(refuse(fail("the answer is malformed")));
              on_answer(answer);
              if (!answer.more) link->close();
            };
            (*dialled)->start({.on_frame = on_frame, .on_closed = [name, on_answer](const Error& why) {
                                 on_answer(refuse(lost_queue(name, why)));
                               }});
            (*dialled)->send_message(call);
          });
}

void QueueLinks::set_address(const std::string& address) {
  if (std::exchange(address_, address) == address) return;
  for (const auto& weak : std::exchange(links_, {})) {
    if (const net::ConnectionPtr link = weak.lock()) link->sever(fail("the queue has moved"));
  }
  for (auto& [number, opening] : std::exchange(openings_, {})) open(std::move(opening.dial), std::move(opening.done));
}

void QueueLinks::open(Dial dial, Daemon::OnDialled done) {
  const uint64_t number = ++last_dial_;
  const Opening& opening = openings_[number] = {std::move(dial), std::move(done)};
  opening.dial(address_, [this, number](Result<net::ConnectionPtr> link) {
    const auto wanted = openings_.extract(number);
    if (wanted.empty()) {
      if (link) (*link)->close();
      return;
    }
    if (links_.size() == links_.capacity()) std::erase_if(links_, [](const auto& weak) { return weak.expired(); });
    if (link) links_.push_back(*link);
    wanted.mapped().done(std::move(link));
  });
}

}  // namespace allot
