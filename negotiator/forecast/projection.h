// A scheduler of its own, made from a backlog and run forward with no new jobs. Every estimate, remedy and dry run
// reads one of these.
#pragma once

#include <functional>
#include <set>
#include <unordered_map>

#include "negotiator/forecast/effort.h"
#include "negotiator/forecast/queue_model.h"
#include "negotiator/forecast/run_times.h"

namespace allot::negotiator::forecast {

// What is to differ from the backlog. All that it points to must outlive the projection.
struct Premise {
  std::shared_ptr<const config::Rulebook> rules;
  const RunTimes* run_times = nullptr;  // without them, every job runs to its time limit
  std::map<size_t, Batch> batches;      // in place of those of the backlog, or after them
  std::function<Machine(Machine)> reshape;
  std::map<std::string, TokenSupply> supplies;
};

// The next so many jobs of a batch start together.
struct Start {
  WallTime at;
  int64_t jobs = 0;
  std::optional<Seconds> time_limit;  // these three are the first one's
  std::vector<std::string> machines;
  Tres charged;
};

// One job, by its batch's place and its own place in that.
struct BatchJob {
  size_t place = 0;
  int64_t ordinal = 0;
};

class Projection {
 public:
  Projection(const Backlog& backlog, Premise premise);
  Projection(const Projection&) = delete;

  // Does all that happens at the present instant.
  void settle();
  // Goes on until nothing more can happen, or `job` has started, or the next event is after `until`.
  void run(const WorkClock& clock, std::optional<BatchJob> job = {}, WallTime until = WallTime::max());

  size_t size() const { return batches_.size(); }
  const Batch& batch(size_t place) const { return *batches_[place]; }
  const std::vector<Start>& starts(size_t place) const { return fates_[place].starts; }
  int64_t started(size_t place) const { return fates_[place].started; }
  std::optional<WallTime> start_of(BatchJob job) const;
  // What the batch last waited for, or null.
  const Blocker* reason(size_t place) const { return fates_[place].reason.get(); }
  // Why the rest of the batch has not started, as a clause.
  std::string why_unstarted(size_t place) const;
  // Whether it ran out of effort before its end.
  bool is_cut_short() const { return is_cut_short_; }
  // Those of the backlog's claims that were preempted.
  const std::vector<ClaimId>& victims() const { return victims_; }

  // For each batch that waits for the pool, how many jobs are ahead of its first.
  std::vector<std::optional<int64_t>> jobs_ahead() const;
  Explanation explain(BatchJob job) const;
  const Scheduler& scheduler() const { return scheduler_; }

 private:
  struct Fate {
    std::vector<Start> starts;
    int64_t started = 0;
    std::unique_ptr<Blocker> reason;
    bool could_run = false;  // at some time, as its reasons tell
  };
  struct Run {
    std::optional<size_t> place;
    WallTime ends;
    bool requeues = false;
  };

  void load();
  void begin_run(const Claim& claim, std::optional<size_t> place);
  void end_at(ClaimId claim, WallTime time);
  void end_due_runs();
  void take(Decisions decisions);
  void take(Grant& grant);
  void settle(const Effort& effort);
  std::optional<WallTime> next_event();

  const Backlog& backlog_;
  const Premise premise_;
  WallTime now_;
  std::vector<const Batch*> batches_;
  Scheduler scheduler_;
  std::optional<QueueModel> queues_;
  std::vector<Fate> fates_;
  std::unordered_map<ClaimId, Run> runs_;
  std::set<std::pair<WallTime, ClaimId>> ends_;
  std::vector<ClaimId> victims_;
  std::set<std::string> held_for_ever_;  // the resources of jobs that have no end
  int64_t idle_steps_ = 0;               // since a job last started or ended
  bool is_cut_short_ = false;
};

}  // namespace allot::negotiator::forecast
