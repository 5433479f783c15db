#include "schema/net/user_work.h"

namespace allot::net {
namespace {

constexpr size_t kFullShares = 16;

}  // namespace

UserWork::Ticket UserWork::add(uint32_t uid, std::function<void()> work, std::function<void()> done) {
  const Ticket ticket{uid, ++last_number_};
  users_[uid].waiting.emplace(ticket.number, Waiting{std::move(work), std::move(done)});
  start_next(uid);
  return ticket;
}

bool UserWork::give_up(Ticket ticket) {
  const auto user = users_.find(ticket.uid);
  return user != users_.end() && !user->second.waiting.extract(ticket.number).empty();
}

size_t UserWork::waiting(uint32_t uid) const {
  const auto user = users_.find(uid);
  return user == users_.end() ? 0 : user->second.waiting.size();
}

bool UserWork::has_room(const User& user) const {
  return user.running == 0 || (user.running < share_ && running_ < kFullShares * share_);
}

void UserWork::start_next(uint32_t uid) {
  User& user = users_.at(uid);
  while (!user.waiting.empty() && has_room(user)) {
    Waiting next = std::move(user.waiting.extract(user.waiting.begin()).mapped());
    ++user.running;
    ++running_;
    loop_.in_background(std::move(next.work), [this, uid, done = std::move(next.done)] {
      --users_.at(uid).running;
      --running_;
      start_next(uid);
      if (done) done();
    });
  }
  if (user.running == 0) users_.erase(uid);
}

}  // namespace allot::net
