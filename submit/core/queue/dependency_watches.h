// Which blocks have an open dependency on which jobs.
#pragma once

#include <functional>
#include <set>
#include <tuple>

#include "schema/proto/queue_records.h"

namespace allot::submit {

// A block is named by its last job.
class DependencyWatches {
 public:
  // In place of a proc, for a term that names a whole cluster.
  static constexpr int64_t kWholeCluster = -1;

  void add(JobId block, const Dependencies& dependencies);
  void remove(JobId block, const Dependencies& dependencies);

  // Visits each term that waits for one of these procs, by its block and its place. `visit` may add or remove no watch.
  void for_each(int64_t cluster, int64_t lowest, int64_t highest,
                const std::function<void(JobId, size_t)>& visit) const;
  bool all_of(const std::function<bool(JobId)>& holds) const;

 private:
  using Watch = std::tuple<int64_t, int64_t, JobId, size_t>;  // the target's cluster and proc, the block and the term

  std::set<Watch> watches_;
};

}  // namespace allot::submit
