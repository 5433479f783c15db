#include "tools/simulate/milestones.h"

#include <algorithm>

namespace allot::tools {

Milestones::Milestones(const Workload& workload) : workload_(workload) {
  for (size_t job = 0; job < workload.jobs.size(); ++job) {
    if (workload.jobs[job].details == nullptr) continue;
    for (const Prerequisite& needed : workload.jobs[job].details->prerequisites)
      awaited_[needed.milestone].by.push_back(job);
  }
  for (const PastJob& job : workload.jobs) {
    if (job.details == nullptr || !job.details->is_first) continue;
    const JobId id = job.details->id;
    for (const std::optional<int64_t>& proc : {std::optional(id.proc), std::optional<int64_t>()}) {
      for (const bool is_start : {true, false}) {
        if (const auto found = awaited_.find({id.cluster, proc, is_start}); found != awaited_.end())
          ++found->second.jobs_left;
      }
    }
  }
}

std::optional<WallTime> Milestones::met_from(size_t job) const {
  const QueueDetails* details = workload_.jobs[job].details.get();
  if (details == nullptr || details->prerequisites.empty()) return WallTime{};
  std::vector<WallTime> met;
  for (const Prerequisite& needed : details->prerequisites) {
    const Awaited& awaited = awaited_.at(needed.milestone);
    if (awaited.jobs_left == 0) met.push_back(awaited.reached + needed.delay);
  }
  if (met.size() < (details->any_will_do ? 1 : details->prerequisites.size())) return std::nullopt;
  return details->any_will_do ? std::ranges::min(met) : std::ranges::max(met);
}

std::vector<size_t> Milestones::reach(JobId job, bool is_start, WallTime now) {
  std::vector<size_t> freed;
  for (const std::optional<int64_t>& proc : {std::optional(job.proc), std::optional<int64_t>()}) {
    const auto found = awaited_.find({job.cluster, proc, is_start});
    if (found == awaited_.end() || --found->second.jobs_left > 0) continue;
    found->second.reached = now;
    freed.insert(freed.end(), found->second.by.begin(), found->second.by.end());
  }
  return freed;
}

}  // namespace allot::tools
