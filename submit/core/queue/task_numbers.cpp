#include "submit/core/queue/task_numbers.h"

namespace allot::submit {
namespace {

constexpr int64_t kLastFourDigits = 10'000;
// Prime to that. It also keeps all the tasks of two small arrays apart, and wastes few ids.
constexpr int64_t kBaseStride = 101;
// As many as a history has by default.
constexpr size_t kMostArraysKnown = 1'000'000;

int64_t first_id_of(const TaskIds& tasks) {
  return tasks.base + tasks.first_proc;
}

int64_t last_id_of(const TaskIds& tasks) {
  return tasks.base + tasks.last_proc;
}

}  // namespace

std::optional<TaskIds> TaskNumbers::place(TaskIds tasks, IdRange lane, int64_t from) const {
  for (int64_t start : {from, lane.first}) {
    while (start >= lane.first) {
      tasks.base = start - tasks.first_proc;
      const int64_t ahead = (tasks.cluster * kBaseStride - tasks.base) % kLastFourDigits;
      tasks.base += ahead < 0 ? ahead + kLastFourDigits : ahead;
      if (last_id_of(tasks) > lane.last) break;
      auto other = by_last_id_.lower_bound(first_id_of(tasks));
      const auto overlaps = [&] {
        return other != by_last_id_.end() && first_id_of(other->second) <= last_id_of(tasks);
      };
      while (overlaps() && !is_queued_(other->second.cluster)) ++other;
      if (!overlaps()) return tasks;
      start = other->first + 1;
    }
  }
  return std::nullopt;
}

void TaskNumbers::add(const TaskIds& tasks) {
  auto after = by_last_id_.lower_bound(first_id_of(tasks));
  while (after != by_last_id_.end() && first_id_of(after->second) <= last_id_of(tasks))
    after = by_last_id_.erase(after);
  by_last_id_.emplace_hint(after, last_id_of(tasks), tasks);
  // Going round, the oldest come next.
  for (size_t looked = 0; by_last_id_.size() > kMostArraysKnown && looked < 1000; ++looked) {
    if (after == by_last_id_.end()) after = by_last_id_.begin();
    after = is_queued_(after->second.cluster) ? std::next(after) : by_last_id_.erase(after);
  }
}

JobId TaskNumbers::resolve(JobId job) const {
  if (job.cluster < kFirstTaskId || job.proc != 0) return job;
  const auto found = by_last_id_.lower_bound(job.cluster);
  if (found == by_last_id_.end() || first_id_of(found->second) > job.cluster) return job;
  return {found->second.cluster, job.cluster - found->second.base};
}

JobSelector TaskNumbers::resolve(JobSelector jobs) const {
  const JobId task = resolve(JobId{jobs.cluster, jobs.procs.empty() ? 0 : jobs.procs.front().first});
  if (task.cluster == jobs.cluster) return jobs;
  return {task.cluster, {{task.proc, 1, 1}}};
}

}  // namespace allot::submit
