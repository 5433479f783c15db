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

// Clusters are numbered below this. From it up to 2^31 are the ids of arrays' tasks.
inline constexpr int64_t kFirstTaskId = 1'000'000'000;

// Reads CLUSTER, CLUSTER.PROC, CLUSTER_PROC or a task_number(). A task's id is given as a cluster, since only its
// submit daemon can tell whose it is.
std::optional<JobName> parse_job_name(std::string_view text);

// A number that no other job has, and that sorts as the ids do.
int64_t task_number(JobId job);
// The SLURM_JOB_ID of an array's task. An array that release 0.1.0 queued has no ArrayBaseId.
inline int64_t task_id(JobId job, std::optional<int64_t> array_base) {
  return array_base ? *array_base + job.proc : task_number(job);
}

inline int64_t last_proc(const ProcRange& range) {
  return range.first + (range.count - 1) * range.step;
}
bool contains(const ProcRange& range, int64_t proc);

}  // namespace allot
