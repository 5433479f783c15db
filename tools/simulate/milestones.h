// Which jobs of a replay wait for which others.
#pragma once

#include <map>
#include <vector>

#include "tools/simulate/workload.h"

namespace allot::tools {

// Jobs are named by their place in the workload.
class Milestones {
 public:
  explicit Milestones(const Workload& workload);

  // From when the job's prerequisites let it go. Absent while they do not.
  std::optional<WallTime> met_from(size_t job) const;
  // To be called once for a job's first start, and once as it leaves the queue. Returns the jobs that waited for this.
  std::vector<size_t> reach(JobId job, bool is_start, WallTime now);

 private:
  struct Awaited {
    int64_t jobs_left = 0;
    WallTime reached{};
    std::vector<size_t> by;
  };

  const Workload& workload_;
  std::map<Milestone, Awaited> awaited_;
};

}  // namespace allot::tools
