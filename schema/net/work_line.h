// Runs costly steps off the loop, a few at a time, so that a crowd of them neither holds up the loop nor shares the
// cores so thinly that none finishes in time.
#pragma once

#include <deque>

#include "schema/net/event_loop.h"

namespace allot::net {

// It must outlive the loop's run.
class WorkLine {
 public:
  // The later steps of work that has begun go before any first step.
  enum class Step { first, later };

  WorkLine(EventLoop& loop, size_t width) : loop_(loop), idle_(width) {}

  // Runs `work` on another thread, then `done` on the loop.
  void add(Step step, std::function<void()> work, std::function<void()> done);

 private:
  struct Waiting {
    std::function<void()> work;
    std::function<void()> done;
  };

  void start_next();

  EventLoop& loop_;
  size_t idle_;
  std::deque<Waiting> first_steps_;
  std::deque<Waiting> later_steps_;
};

}  // namespace allot::net
