// What the submit daemons would do during a forecast: tell the scheduler how many of each batch may start, as begin
// times come, dependencies are met, caps on running jobs open, and preempted jobs come back.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <vector>

#include "negotiator/forecast/backlog.h"
#include "negotiator/scheduler/scheduler.h"

namespace allot::negotiator::forecast {

// A batch is known by its place, and to the scheduler as the group that is numbered one higher.
class QueueModel {
 public:
  // The batches must outlive it.
  QueueModel(Scheduler& scheduler, const Backlog& backlog, const std::vector<const Batch*>& batches);

  static size_t place_of(const GroupKey& group) { return static_cast<size_t>(group.group) - 1; }
  GroupKey key_of(size_t place) const { return {queued_[place].batch->submitter, GroupId{place + 1}}; }

  // Tells of the batches whose time has come.
  void let_go(WallTime now);
  std::optional<WallTime> next_to_go() const;

  struct Taken {
    int64_t proc = 0;
    bool is_first_attempt = false;
  };
  // The batch's next job starts, unless its cap is full.
  std::optional<Taken> start(size_t place, WallTime now);
  // `place` is absent for a job that ran before the forecast began.
  void end(const Claim& claim, std::optional<size_t> place, bool requeued, WallTime now);

  // Those that are stuck do not count.
  bool has_waiting() const { return unstarted_ > 0; }
  bool is_let_go(size_t place) const { return queued_[place].is_let_go; }
  bool is_capped(size_t place) const;

 private:
  struct Cap {
    int64_t running = 0;
    std::vector<size_t> batches;
  };
  struct Watch {
    size_t place = 0;
    const AwaitedJobs* term = nullptr;
  };
  // Only for those that are awaited or capped.
  struct Cluster {
    int64_t unstarted = 0;
    int64_t unended = 0;
    Cap* cap = nullptr;
    std::multimap<std::optional<int64_t>, Watch> watches;  // by proc, or with none on the whole cluster
  };
  struct Queued {
    const Batch* batch = nullptr;
    int64_t waiting = 0;
    size_t range = 0;  // these two give its next proc
    int64_t offset = 0;
    std::vector<int64_t> requeued;
    int64_t unmet = 0;
    WallTime from{};
    Cluster* cluster = nullptr;
    bool is_let_go = false;
  };
  using ClusterKey = std::pair<int64_t, std::string>;

  void find_caps(const Backlog& backlog);
  void find_watches(const Backlog& backlog);
  Cluster* find_cluster(const std::string& submitter, int64_t number);
  int64_t startable(const Queued& queued) const;
  void tell(size_t place, WallTime eligible);
  void count_running(Cluster* cluster, int64_t jobs);
  int64_t take_proc(Queued& queued, WallTime now);
  void fire(Cluster& cluster, std::optional<int64_t> proc, bool started, WallTime now);
  size_t home_of(const Claim& claim, WallTime now);

  Scheduler& scheduler_;
  std::vector<Queued> queued_;
  std::map<ClusterKey, Cluster> clusters_;
  std::deque<Cap> caps_;
  std::set<std::pair<WallTime, size_t>> due_;
  std::multimap<int64_t, size_t> by_cluster_;  // made at the first preemption
  std::deque<Batch> remade_;                   // for preempted jobs that have no batch to go back to
  int64_t unstarted_ = 0;
};

}  // namespace allot::negotiator::forecast
