#include "schema/net/thread_pool.h"

#include <condition_variable>
#include <csignal>
#include <deque>
#include <list>
#include <mutex>
#include <system_error>
#include <thread>

namespace allot::net {

struct ThreadPool::State : std::enable_shared_from_this<State> {
  struct Task {
    std::function<void()> work;
    std::function<void()> done;
  };
  struct Worker {
    std::thread thread;
    bool busy = false;
  };

  explicit State(Post poster) : post(std::move(poster)) {}

  Post post;
  std::mutex mutex;
  std::condition_variable has_work;
  std::condition_variable has_finished;
  std::deque<Task> ready;
  std::list<Worker> workers;
  size_t busy = 0;
  bool stopping = false;
  bool stopped = false;

  void add_worker() {
    Worker& worker = workers.emplace_back();
    try {
      worker.thread = std::thread([self = shared_from_this(), &worker] { self->serve(worker); });
    } catch (const std::system_error&) {
      // The system allows no more threads, so the work waits for one of those that there are.
      workers.pop_back();
    }
  }

  void serve(Worker& worker) {
    // Signals go to the loop's thread, so that they interrupt no blocking call here.
    sigset_t all;
    sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    std::unique_lock lock(mutex);
    while (true) {
      has_work.wait(lock, [this] { return stopping || !ready.empty(); });
      if (stopping) return;
      Task task = std::move(ready.front());
      ready.pop_front();
      worker.busy = true;
      ++busy;
      lock.unlock();
      task.work();
      lock.lock();
      // What the task holds may refer to a loop that is gone, so an abandoned thread keeps it for ever.
      has_finished.wait(lock, [this] { return !stopped; });
      worker.busy = false;
      --busy;
      post([finished = std::move(task)] {
        if (finished.done) finished.done();
      });
      has_finished.notify_all();
    }
  }
};

ThreadPool::ThreadPool(Post post) : state_(std::make_shared<State>(std::move(post))) {}

ThreadPool::~ThreadPool() {
  stop(Millis{0});
}

void ThreadPool::run(std::function<void()> work, std::function<void()> done) {
  State& state = *state_;
  {
    const std::lock_guard lock(state.mutex);
    if (state.stopping) return;
    state.ready.push_back({std::move(work), std::move(done)});
    if (state.busy + state.ready.size() > state.workers.size()) state.add_worker();
  }
  state.has_work.notify_one();
}

size_t ThreadPool::stop(Millis patience) {
  State& state = *state_;
  std::unique_lock lock(state.mutex);
  if (state.stopped) return state.busy;
  state.stopping = true;
  state.has_work.notify_all();
  state.has_finished.wait_for(lock, patience, [&] { return state.busy == 0; });
  state.stopped = true;
  lock.unlock();
  for (State::Worker& worker : state.workers) worker.busy ? worker.thread.detach() : worker.thread.join();
  state.ready.clear();
  return state.busy;
}

}  // namespace allot::net
