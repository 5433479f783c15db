// Job ids as users type and read them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "schema/proto/job_id.h"

namespace allot {

// Procs, and so array indexes, are below this.
inline constexpr int64_t kProcLimit = 10'000'000;

std::string to_string(JobId job);

// A cluster, or one job of it.
struct JobName {
  int64_t cluster = 0;
  std::optional<int64_t> proc;
};

// Reads CLUSTER, CLUSTER.PROC, CLUSTER_PROC or an array task's own number.
std::optional<JobName> parse_job_name(std::string_view text);

// The SLURM_JOB_ID of an array task: a number that no cluster has, from which the task can be told.
int64_t task_number(JobId job);

inline int64_t last_proc(const ProcRange& range) {
  return range.first + (range.count - 1) * range.step;
}
bool contains(const ProcRange& range, int64_t proc);

}  // namespace allot
