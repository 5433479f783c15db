// Runs calls that may hang for one user, such as those to a user's files or to the name service, off the loop.
#pragma once

#include <map>

#include "schema/net/event_loop.h"

namespace allot::net {

// Each user has a share of the threads, and work beyond it waits for that user's own. Once many threads are busy a
// share is one thread, which no other user can take. Each kind of call has a UserWork of its own, so that a user whose
// files hang can still be looked up. It must outlive the loop's run.
class UserWork {
 public:
  struct Ticket {
    uint32_t uid = 0;
    uint64_t number = 0;
  };

  UserWork(EventLoop& loop, size_t share) : loop_(loop), share_(share) {}

  // Runs `work` on another thread, then `done` on the loop. A user's work begins in the order given.
  Ticket add(uint32_t uid, std::function<void()> work, std::function<void()> done = {});
  // Drops the work, and its `done`, unless it has begun. Returns whether it did.
  bool give_up(Ticket ticket);
  // How much of the user's work has not begun.
  size_t waiting(uint32_t uid) const;

 private:
  struct Waiting {
    std::function<void()> work;
    std::function<void()> done;
  };
  struct User {
    size_t running = 0;
    std::map<uint64_t, Waiting> waiting;
  };

  bool has_room(const User& user) const;
  void start_next(uint32_t uid);

  EventLoop& loop_;
  size_t share_;
  size_t running_ = 0;
  uint64_t last_number_ = 0;
  std::map<uint32_t, User> users_;
};

}  // namespace allot::net
