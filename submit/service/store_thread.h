// The one thread that uses the queue's store once the daemon runs.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "schema/net/event_loop.h"
#include "submit/store/queue_store.h"

namespace allot::submit {

// It takes one piece of work at a time. What the core does meanwhile becomes the next commit.
class StoreThread {
 public:
  StoreThread(net::EventLoop& loop, QueueStore store);
  // Finishes the work that it has. The loop must not run again.
  ~StoreThread();

  bool busy() const { return busy_; }
  // Only while it is not busy. `done` runs on the loop.
  void run(std::function<void(QueueStore&)> work, std::function<void()> done);

 private:
  void serve();

  net::EventLoop& loop_;
  QueueStore store_;
  bool busy_ = false;  // the loop's thread only

  std::mutex mutex_;
  std::condition_variable wake_;
  std::function<void(QueueStore&)> work_;
  std::function<void()> done_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace allot::submit
