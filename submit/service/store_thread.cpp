#include "submit/service/store_thread.h"

#include <utility>

namespace allot::submit {

StoreThread::StoreThread(net::EventLoop& loop, QueueStore store)
    : loop_(loop), store_(std::move(store)), thread_([this] { serve(); }) {}

StoreThread::~StoreThread() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void StoreThread::run(std::function<void(QueueStore&)> work, std::function<void()> done) {
  ALLOT_INVARIANT(!busy_);
  busy_ = true;
  {
    const std::lock_guard lock(mutex_);
    work_ = std::move(work);
    done_ = std::move(done);
  }
  wake_.notify_one();
}

void StoreThread::serve() {
  while (true) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [this] { return stopping_ || work_; });
    if (!work_) return;
    const auto work = std::exchange(work_, {});
    auto done = std::exchange(done_, {});
    lock.unlock();
    work(store_);
    loop_.post([this, done = std::move(done)] {
      busy_ = false;
      done();
    });
  }
}

}  // namespace allot::submit
