#include "schema/net/event_loop.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <list>
#include <unordered_map>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "schema/base/clock.h"
#include "schema/net/thread_pool.h"

namespace allot::net {
namespace {

namespace asio = boost::asio;

constexpr Seconds kBackgroundPatience{3};
// Longer waits would overflow the clock's nanoseconds.
constexpr Millis kLongestWait = std::chrono::hours(24 * 365 * 100);

// A callback that a completion may run only if nothing has replaced or cancelled it since its wait began.
class PendingCallback {
 public:
  uint64_t set(std::function<void()> callback) {
    const uint64_t generation = ++generation_;
    // The old callback dies on return, when this is consistent again: it may own the owner of this.
    callback_.swap(callback);
    return generation;
  }
  void fire(uint64_t generation) {
    if (generation != generation_) return;
    if (const auto callback = std::exchange(callback_, nullptr)) callback();
  }
  bool waiting() const { return callback_ != nullptr; }

 private:
  uint64_t generation_ = 0;
  std::function<void()> callback_;
};

struct Kept {
  std::shared_ptr<void> object;
  std::function<void()> at_end;
};

struct SignalHandler {
  SignalHandler(asio::io_context& context, int number, std::function<void()> on_signal)
      : signals(context, number), handler(std::move(on_signal)) {}

  asio::signal_set signals;
  std::function<void()> handler;

  void wait() {
    signals.async_wait([this](const boost::system::error_code& failed, int) {
      if (failed) return;
      wait();
      handler();
    });
  }
};

}  // namespace

struct EventLoop::State {
  asio::io_context context{1};
  asio::executor_work_guard<asio::io_context::executor_type> keeps_running{context.get_executor()};
  std::list<SignalHandler> signal_handlers;
  std::unordered_map<const void*, Kept> kept;
  ThreadPool background{[this](std::function<void()> task) { asio::post(context, std::move(task)); }};
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {}

EventLoop::~EventLoop() {
  stop_background();
  while (!state_->kept.empty()) {
    const auto last = state_->kept.extract(state_->kept.begin());
    if (last.mapped().at_end) last.mapped().at_end();
  }
}

void EventLoop::run() {
  state_->context.run();
  state_->context.restart();
}

void EventLoop::stop() {
  state_->context.stop();
}

void EventLoop::post(std::function<void()> task) {
  asio::post(state_->context, std::move(task));
}

void EventLoop::in_background(std::function<void()> work, std::function<void()> done) {
  state_->background.run(std::move(work), std::move(done));
}

size_t EventLoop::stop_background() {
  return state_->background.stop(kBackgroundPatience);
}

void EventLoop::on_signal(int number, std::function<void()> handler) {
  SignalHandler& added = state_->signal_handlers.emplace_back(state_->context, number, std::move(handler));
  added.wait();
  // Asio installs its handler without SA_RESTART, which would fail other code's blocking calls.
  struct sigaction action {};
  ::sigaction(number, nullptr, &action);
  action.sa_flags |= SA_RESTART;
  ::sigaction(number, &action, nullptr);
}

void EventLoop::keep(std::shared_ptr<void> object, std::function<void()> at_end) {
  const void* key = object.get();
  state_->kept.emplace(key, Kept{std::move(object), std::move(at_end)});
}

void EventLoop::release(const void* object) {
  // Taken out first, since its destructor may release others.
  const auto released = state_->kept.extract(object);
}

asio::io_context& EventLoop::context() {
  return state_->context;
}

struct Timer::State {
  explicit State(asio::io_context& context) : timer(context) {}

  asio::steady_timer timer;
  PendingCallback pending;
};

Timer::Timer(EventLoop& loop) : state_(std::make_shared<State>(loop.context())) {}

Timer::~Timer() = default;

void Timer::start(Millis delay, std::function<void()> callback) {
  const std::shared_ptr<State> state = state_;
  state->timer.expires_after(std::clamp(delay, Millis{0}, kLongestWait));
  const uint64_t generation = state->pending.set(std::move(callback));
  state->timer.async_wait([weak = std::weak_ptr(state), generation](const boost::system::error_code&) {
    if (const auto alive = weak.lock()) alive->pending.fire(generation);
  });
}

void Timer::start_at(BootTime deadline, std::function<void()> callback) {
  const BootTime now = read_clocks().boot;
  start(deadline <= now ? Millis{0} : deadline - now, std::move(callback));
}

void Timer::cancel() {
  if (const std::shared_ptr<State> state = state_) {
    state->timer.cancel();
    state->pending.set(nullptr);
  }
}

bool Timer::running() const {
  return state_ && state_->pending.waiting();
}

struct Watch::State : std::enable_shared_from_this<State> {
  using Descriptor = asio::posix::stream_descriptor;

  explicit State(asio::io_context& context) : descriptor(context) {}

  void wait(Descriptor::wait_type event, std::function<void()> callback) {
    const size_t side = event == Descriptor::wait_write ? 1 : 0;
    // Only older releases of Asio do this themselves.
    boost::system::error_code ignored;
    if (!descriptor.native_non_blocking()) descriptor.native_non_blocking(true, ignored);
    // A descriptor that cannot be polled fails the wait at once, which is how a regular file is always ready.
    descriptor.async_wait(event, [weak = weak_from_this(), side, generation = pending[side].set(std::move(callback))](
                                     const boost::system::error_code&) {
      if (const auto alive = weak.lock()) alive->pending[side].fire(generation);
    });
  }

  Descriptor descriptor;
  std::array<PendingCallback, 2> pending;
};

Watch::Watch(EventLoop& loop, int descriptor) : state_(std::make_shared<State>(loop.context())) {
  boost::system::error_code ignored;
  state_->descriptor.assign(descriptor, ignored);
}

Watch::~Watch() {
  if (!state_) return;
  state_->descriptor.release();
  for (PendingCallback& pending : state_->pending) pending.set(nullptr);
}

void Watch::when_readable(std::function<void()> callback) {
  state_->wait(State::Descriptor::wait_read, std::move(callback));
}

void Watch::when_writable(std::function<void()> callback) {
  state_->wait(State::Descriptor::wait_write, std::move(callback));
}

void Watch::cancel() {
  if (const std::shared_ptr<State> state = state_) {
    boost::system::error_code ignored;
    state->descriptor.cancel(ignored);
    for (PendingCallback& pending : state->pending) pending.set(nullptr);
  }
}

}  // namespace allot::net
