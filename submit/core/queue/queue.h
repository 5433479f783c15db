// The jobs in the queue, with every index on them. It decides nothing about a job's life, and records each change for
// the store.
#pragma once

#include <set>
#include <unordered_map>
#include <utility>

#include "submit/core/base/effects.h"
#include "submit/core/job/dependencies.h"
#include "submit/core/queue/dependency_watches.h"
#include "submit/core/queue/groups.h"
#include "submit/core/queue/jobs.h"
#include "submit/core/queue/review_times.h"

namespace allot::submit {

// Jobs are changed by take(), then put() or retire(), with no other call to take() between. A Block is valid until
// some of its jobs are taken, and a Cluster until the first flush_changes() after its last job has left.
class Queue {
 public:
  Queue(std::string submitter, const Now& now, QueueCounters& counters, Changes& changes)
      : submitter_(std::move(submitter)), now_(now), counters_(counters), changes_(changes) {}

  Cluster& add_cluster(const ClusterRecord& record);
  // Jobs that were not in the queue before. `ad` is from pack().
  Block& add(Cluster& cluster, const ProcRange& procs, std::string ad, Extras extras, IndexKeys keys);
  // From now on changes are recorded: what was added so far came from the store.
  void finish_loading() { loading_ = false; }

  Jobs view(const Block& block);
  // `procs` are neighbours in the block.
  Jobs take(Block& block, ProcRange procs);
  // The same, for a caller that has a view() of the block, so that its ad is not parsed again.
  Jobs take(Block& block, ProcRange procs, Jobs viewed);
  Block& put(Jobs jobs, IndexKeys keys);
  void retire(Jobs jobs, bool succeeded);
  // The undoing of a cluster's closing, and of retire(). The jobs are then as if taken.
  Cluster& reopen_cluster(const ClusterRecord& record, const std::vector<FailedJobs>& failures);
  void take_from_history(const Jobs& jobs, int64_t position);
  // Puts jobs that another scheduler ran straight into the history. Each comes with whether it is an earlier attempt.
  void add_past(const ClusterRecord& record, std::vector<std::pair<Jobs, bool>> rows);
  // Adds a row to the history for an attempt after which the job stays in the queue.
  void record_attempt(const Jobs& jobs);
  // Changes the ad and steps in memory only, in ways that no index depends on.
  static void annotate(Block& block, Jobs jobs);
  // Moves a waiting block to the group that `keys` names.
  void regroup(Block& block, IndexKeys keys);

  Cluster* find_cluster(int64_t number);
  Block* find(JobId job);
  Block* find(ClaimId claim);
  // The first block that ends at or after `job`.
  Block* next(JobId job);
  AdPtr cluster_ad(const Cluster& cluster);
  const std::map<ClaimId, JobId>& claims() const { return claims_; }
  int64_t size() const { return size_; }
  Groups& groups() { return groups_; }
  const JobNames& names() const { return names_; }

  // Settles the open terms that the queue's state decides. A cluster that it lacks has left with no failure.
  void judge_dependencies(Dependencies& dependencies, const Cluster& dependent, std::string_view name);
  // Tells the dependents of a job that has just taken a claim.
  void on_started(const Block& block);
  // The clusters of other submit daemons that jobs have come to wait for since the last call, and whose they are.
  std::map<int64_t, std::string> take_remote_targets() { return std::exchange(remote_targets_, {}); }
  // Tells the dependents of such a cluster. Returns whether any may still wait for it.
  bool on_remote_cluster(int64_t number, ClusterState state);

  void review_at(Block& block, WallTime time);
  const ReviewTimes::Firsts& first_reviews() const { return reviews_.firsts(); }
  // A block of this owner's whose time has come, which is then no longer scheduled. Null if there is none.
  Block* take_due(uint32_t owner);

  // Makes every review due, and has jobs wait again whose begin time had seemed to have come.
  void on_clock_put_back();

  // The clusters of which jobs have started, been held or left since the last call.
  std::vector<int64_t> take_moved() { return std::exchange(moved_, {}); }

  void flush_changes();
  // Appends the queued counts and demands that have changed.
  void flush_demand(LinkRoom& link, std::vector<FromSubmitter>& messages);
  void forget_all_told();

  void check_invariants() const;

 private:
  Block& insert(Block block);
  Block extract(Block& block);
  Block cut_out(Block& block, ProcRange procs);
  void insert_part(const Block& whole, const ProcRange& procs);
  Block& file(Cluster& cluster, const ProcRange& procs, std::string ad, Extras extras, IndexKeys keys);
  void count(const Block& block, int64_t sign);
  void mark_changed(JobId key);
  void add_history(const Jobs& jobs, bool earlier_attempt);

  TargetState target_state(const DependencyTerm& term);
  void tell_watchers(int64_t cluster, int64_t lowest, int64_t highest);
  TargetState target_state(const DependencyTerm& term, const Cluster& dependent, std::string_view name);
  void rejudge(Block& block, size_t place);
  void release_names();

  std::string submitter_;
  const Now& now_;
  QueueCounters& counters_;
  Changes& changes_;
  bool loading_ = true;

  TextPool texts_;
  std::map<uint32_t, std::shared_ptr<const Caller>> owners_;
  std::unordered_map<int64_t, Cluster> clusters_;
  std::unordered_map<int64_t, AdPtr> parsed_ads_;  // of recently used clusters
  std::map<int64_t, Block> blocks_;                // by the row_id() of their last job
  int64_t size_ = 0;
  Groups groups_{texts_};
  std::map<Throttle::Key, std::shared_ptr<Throttle>> throttles_;
  Tallies tallies_;
  JobNames names_;
  std::map<ClaimId, JobId> claims_;
  DependencyWatches watches_;
  std::map<int64_t, ClusterState> remote_clusters_;
  std::map<int64_t, std::string> remote_targets_;
  ReviewTimes reviews_;

  std::vector<JobId> changed_;
  std::vector<Tallies::value_type*> changed_tallies_;
  std::set<int64_t> emptied_;
  std::vector<int64_t> moved_;
};

}  // namespace allot::submit
