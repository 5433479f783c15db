// The one thread on which a service runs all its handlers.
#pragma once

#include <functional>
#include <memory>

#include "schema/base/values.h"

namespace boost::asio {
class io_context;
}

namespace allot::net {

class EventLoop {
 public:
  EventLoop();
  // Stops the background work, and closes the connections that are still open. Timers and watches must be gone first.
  ~EventLoop();

  // Runs handlers until stop().
  void run();
  void stop();
  // Runs `task` on the loop, after what is ready now. Any thread may call it.
  void post(std::function<void()> task);
  // Runs `work` on another thread, then `done` on the loop. It waits for no other work, so the caller bounds how much
  // it begins: see WorkLine and UserWork. `work` must own what it uses, since it may outlast the loop.
  void in_background(std::function<void()> work, std::function<void()> done = {});
  // Waits a few seconds for background work that has begun, and abandons the rest. Returns how many calls still hang.
  size_t stop_background();
  // Runs `handler` on the loop each time that the signal arrives.
  void on_signal(int number, std::function<void()> handler);

  // Owns an object until it is released, or the loop is destroyed.
  // If the loop ends first, `at_end` is its chance to drop whatever refers back to it.
  void keep(std::shared_ptr<void> object, std::function<void()> at_end = {});
  void release(const void* object);

  boost::asio::io_context& context();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Calls back once. A callback never runs after cancel(), a later start() or the timer's destruction, and may do any of
// those itself.
class Timer {
 public:
  explicit Timer(EventLoop& loop);
  Timer(Timer&&) noexcept = default;
  ~Timer();

  void start(Millis delay, std::function<void()> callback);
  // For a core's next_deadline().
  void start_at(BootTime deadline, std::function<void()> callback);
  void cancel();
  bool running() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Waits on a descriptor that it does not own, and must be destroyed before that is closed. Each wait calls back once,
// with the same guarantees as a Timer. It makes the descriptor non-blocking. A regular file is always ready.
class Watch {
 public:
  Watch(EventLoop& loop, int descriptor);
  Watch(Watch&&) noexcept = default;
  ~Watch();

  void when_readable(std::function<void()> callback);
  void when_writable(std::function<void()> callback);
  void cancel();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace allot::net
