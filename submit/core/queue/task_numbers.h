// The ids of arrays' tasks, which Slurm's users know as SLURM_JOB_ID.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "schema/jobs/job_id.h"
#include "schema/proto/queue_calls.h"
#include "schema/proto/queues.h"

namespace allot::submit {

// An id is given again only once the lane has come round and its array has left the queue. Like-numbered tasks of two
// arrays differ in the last four digits, unless the arrays' own ids have the same four.
class TaskNumbers {
 public:
  using IsQueued = std::function<bool(int64_t cluster)>;

  explicit TaskNumbers(IsQueued is_queued) : is_queued_(std::move(is_queued)) {}

  // Finds `tasks` a base, searching on from the id `from`. Absent if queued arrays leave no room.
  std::optional<TaskIds> place(TaskIds tasks, IdRange lane, int64_t from) const;
  // Those that had any of these ids lose all theirs.
  void add(const TaskIds& tasks);

  // Anything but a task's id stays as it is.
  JobId resolve(JobId job) const;
  JobSelector resolve(JobSelector jobs) const;

 private:
  IsQueued is_queued_;
  std::map<int64_t, TaskIds> by_last_id_;
};

}  // namespace allot::submit
