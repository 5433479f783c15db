#include "submit/core/queue/job_ids.h"

#include <algorithm>

#include "schema/jobs/queue_directory.h"

namespace allot::submit {

const QueueEntry* JobIds::own() const {
  return find_queue(directory_, identity_.name);
}

int64_t JobIds::spent(int64_t first_job_id) const {
  return std::max(counters_.last_cluster, id_floor(directory_, first_job_id));
}

// What it was leased stays its own, though the negotiator may have lost the record.
void JobIds::on_directory(QueueDirectory told) {
  heard_ = true;
  QueueEntry merged = own() != nullptr ? *own() : QueueEntry{.name = identity_.name, .own_ids = counters_.last_cluster};
  merged.at_head = identity_.at_head;
  if (const QueueEntry* given = find_queue(told, identity_.name); given != nullptr && given->registered) {
    merged.registered = true;
    merged.task_lane = given->task_lane;
    add_leases(merged, given->leased);
  }
  // A daemon that was upgraded later had given some of them already, and they are to name its jobs here too.
  if (give_up_ids(merged, {counters_.last_cluster + 1, id_floor(told, 1)}) && !merged.leased.empty()) asked_.reset();
  std::erase_if(told.queues, [&](const QueueEntry& queue) { return queue.name == identity_.name; });
  told.queues.insert(told.queues.begin(), std::move(merged));
  told.highest_id = std::max(told.highest_id, directory_.highest_id);
  if (told != directory_) changes_.directory = directory_ = std::move(told);
}

void JobIds::on_disconnected() {
  heard_ = false;
  asked_.reset();
}

std::optional<int64_t> JobIds::next(int64_t first_job_id) const {
  return own() != nullptr ? first_id_above(*own(), spent(first_job_id)) : spent(first_job_id) + 1;
}

std::optional<Error> JobIds::why_none_will_come() const {
  if (heard_ && directory_.problem.empty()) return std::nullopt;
  return Error{fmt::format("not now: submit daemon {} has no job id left, and {}", identity_.name,
                           heard_ ? directory_.problem : "the negotiator, which leases them, cannot be reached"),
               true};
}

std::optional<WantJobIds> JobIds::take_want(int64_t first_job_id) {
  if (!heard_ || (asked_ && !is_short_of_ids(*own(), spent(first_job_id)))) return std::nullopt;
  const std::pair state(id_floor(directory_, first_job_id), own()->leased.empty() ? 0 : own()->leased.back().last);
  // A want that was sent with enough in hand brought none, so it does not stand for a later one.
  const bool is_short = is_short_of_ids(*own(), spent(first_job_id));
  if (std::exchange(asked_, is_short ? state : std::pair<int64_t, int64_t>(-1, -1)) == state) return std::nullopt;
  return WantJobIds{*own(), counters_.last_cluster, directory_.highest_id};
}

IdRange JobIds::task_lane() const {
  return allot::task_lane(own() != nullptr ? own()->task_lane : 0);
}

bool JobIds::has_passed(int64_t number) const {
  if (number < 1 || number > counters_.last_cluster) return false;
  return own() == nullptr || number <= own()->own_ids || first_id_above(*own(), number - 1) == number;
}

bool JobIds::may_be_news(int64_t number) const {
  return directory_.queues.size() > 1 && number > std::max(directory_.highest_id, counters_.last_cluster) &&
         number < kFirstTaskId;
}

Result<std::string> JobIds::other_queue_of(int64_t number) const {
  ALLOT_ASSIGN(std::string name, queue_of(directory_, identity_.name, number));
  if (name == identity_.name) name.clear();
  return name;
}

}  // namespace allot::submit
