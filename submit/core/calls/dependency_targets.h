// The jobs that a submission's or an edit's dependencies name, whether they are in the queue, the history or another
// submit daemon's.
#pragma once

#include "submit/core/lifecycle/context.h"

namespace allot::submit {

// For a cluster that is in neither the queue nor the history: whether it was once, and so has ended.
bool was_dropped(const Context& context, int64_t number);

class DependencyTargets {
 public:
  explicit DependencyTargets(Context& context) : context_(context) {}

  // Parses a Dependency attribute and notes its targets. Null if it has no term. The pointer lasts as this does.
  Result<const Dependencies*> read(const std::string& text);

  // Asks the store or another submit daemon about targets that are not in the queue, and says whether it did. The rest
  // may be used only in a turn in which this has returned false.
  Result<bool> look_up(CallId call);
  Status learn(const Answer& answer);
  // Returns whether it was waiting for an answer.
  bool on_disconnected() { return std::exchange(asking_, std::nullopt).has_value(); }
  Status learn(const HistoryPage& page);

  // Fails if a target never existed, or would itself wait for the dependent jobs. `dependent` is their first, and
  // `own_procs` are those of its cluster.
  Status check(const Dependencies& dependencies, JobId dependent, const std::vector<ProcRange>& own_procs);
  // Each task of an array then has a dependency of its own.
  static bool is_by_task(const Dependencies& dependencies);
  // With every term settled that can be.
  Dependencies bind(Dependencies dependencies, const Cluster& cluster, int64_t proc, std::string_view name);

 private:
  const Cluster* find(int64_t number);
  Status find_queue_again(int64_t number);
  // Those of the target as it was submitted. Null if it is not known.
  const std::vector<ProcRange>* procs_of(const DependencyTerm& term);
  bool waits_for(const DependencyTerm& term, JobId dependent);

  Context& context_;
  std::map<std::string, Dependencies> parsed_;
  std::set<int64_t> targets_;
  std::set<int64_t> asked_;
  std::map<int64_t, Cluster> ended_;
  std::map<int64_t, std::string> unheard_;  // targets of other submit daemons, and whose they are
  std::optional<int64_t> asking_;
  std::map<int64_t, ClusterState> remote_;
};

}  // namespace allot::submit
