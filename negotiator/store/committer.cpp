#include "negotiator/store/committer.h"

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace allot::store {

struct Committer::State : std::enable_shared_from_this<State> {
  struct Batch {
    std::vector<Work> work;
    std::vector<Done> done;  // one for each write
  };

  State(Database& written, Post poster) : database(written), post(std::move(poster)) {}

  Database& database;
  Post post;
  std::thread writer;
  size_t unreported = 0;  // the owner's thread only

  std::mutex mutex;
  std::condition_variable changed;
  Batch queued;
  bool failure_unheard = false;
  bool stopping = false;

  void write_until_stopped() {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [this] { return stopping || (!queued.done.empty() && !failure_unheard); });
      if (queued.done.empty() || failure_unheard) return;
      Batch batch = std::exchange(queued, {});
      lock.unlock();
      const Status outcome = commit(std::move(batch.work));
      lock.lock();
      failure_unheard = !outcome;
      post([self = weak_from_this(), done = std::move(batch.done), outcome]() mutable {
        if (const auto alive = self.lock()) alive->report(std::move(done), outcome);
      });
    }
  }

  Status commit(std::vector<Work>&& work) {
    const std::vector<Work> steps = std::move(work);
    if (steps.empty()) return {};
    return database.transaction([&]() -> Status {
      for (const Work& step : steps) ALLOT_TRY(step(database));
      return {};
    });
  }

  void report(std::vector<Done> waiting, const Status& outcome) {
    if (!outcome) {
      const std::lock_guard lock(mutex);
      for (Done& done : std::exchange(queued, {}).done) waiting.push_back(std::move(done));
      failure_unheard = false;
    }
    for (const Done& done : waiting) {
      // Only this thread sets it, and a callback may have destroyed the Committer.
      if (stopping) return;
      --unreported;
      if (done) done(outcome);
    }
  }
};

Committer::Committer(Database& database, Post post) : state_(std::make_shared<State>(database, std::move(post))) {
  state_->writer = std::thread([state = state_.get()] { state->write_until_stopped(); });
}

Committer::~Committer() {
  {
    const std::lock_guard lock(state_->mutex);
    state_->stopping = true;
  }
  state_->changed.notify_one();
  state_->writer.join();
}

void Committer::write(Work work, Done done) {
  ++state_->unreported;
  {
    const std::lock_guard lock(state_->mutex);
    if (work) state_->queued.work.push_back(std::move(work));
    state_->queued.done.push_back(std::move(done));
  }
  state_->changed.notify_one();
}

bool Committer::idle() const {
  return state_->unreported == 0;
}

}  // namespace allot::store
