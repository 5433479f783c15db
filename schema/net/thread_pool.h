// The threads that make a loop's blocking calls.
#pragma once

#include <functional>
#include <memory>

#include "schema/base/values.h"

namespace allot::net {

// Work never waits for other work: a thread is added whenever all are busy. Callers bound what they begin.
class ThreadPool {
 public:
  // Runs a task on the owner's thread.
  using Post = std::function<void(std::function<void()>)>;

  explicit ThreadPool(Post post);
  ~ThreadPool();

  // Runs `work` on another thread, then `done` on the owner's, where both are destroyed.
  void run(std::function<void()> work, std::function<void()> done);
  // Begins no more work, and waits up to `patience` for what has begun. Returns how many threads are still busy. Those
  // are abandoned: their `done` is never called, and nothing that they hold is destroyed.
  size_t stop(Millis patience);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace allot::net
