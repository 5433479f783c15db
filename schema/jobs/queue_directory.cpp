#include "schema/jobs/queue_directory.h"

#include <algorithm>
#include <utility>

#include "schema/base/text.h"
#include "schema/jobs/job_id.h"

namespace allot {
namespace {

constexpr int64_t kFirstLaneIds = 500'000'000;
constexpr int64_t kOtherLaneIds = 20'000'000;
constexpr int32_t kOtherLanes = 32;
static_assert(kFirstTaskId + kFirstLaneIds + kOtherLanes * kOtherLaneIds <= INT32_MAX);

bool was_given(const QueueEntry& queue, int64_t number) {
  const auto holds = [&](const IdRange& range) { return range.first <= number && number <= range.last; };
  return queue.registered && (holds(task_lane(queue.task_lane)) || std::ranges::any_of(queue.leased, holds));
}

}  // namespace

const QueueEntry* find_queue(const QueueDirectory& directory, std::string_view name) {
  const auto found = std::ranges::find(directory.queues, name, &QueueEntry::name);
  return found == directory.queues.end() ? nullptr : &*found;
}

const QueueEntry* home_queue(const QueueDirectory& directory) {
  const auto best = std::ranges::max_element(
      directory.queues, {}, [](const QueueEntry& queue) { return std::pair(queue.at_head, queue.registered); });
  return best == directory.queues.end() ? nullptr : &*best;
}

int64_t id_floor(const QueueDirectory& directory, int64_t first_job_id) {
  int64_t floor = std::max<int64_t>(first_job_id - 1, 0);
  for (const QueueEntry& queue : directory.queues) floor = std::max(floor, queue.own_ids);
  return floor;
}

std::optional<int64_t> first_id_above(const QueueEntry& queue, int64_t id) {
  const auto range = std::ranges::upper_bound(queue.leased, id, {}, &IdRange::last);
  if (range == queue.leased.end()) return std::nullopt;
  return std::max(range->first, id + 1);
}

bool is_short_of_ids(const QueueEntry& queue, int64_t above) {
  int64_t left = 0;
  for (auto range = queue.leased.rbegin(); range != queue.leased.rend() && range->last > above; ++range)
    left += range->last - std::max(range->first - 1, above);
  return left < kIdsInALease / 2;
}

void add_leases(QueueEntry& queue, const std::vector<IdRange>& ranges) {
  for (const IdRange& range : ranges) {
    if (queue.leased.empty() || queue.leased.back().last + 1 < range.first) queue.leased.push_back(range);
    queue.leased.back().last = std::max(queue.leased.back().last, range.last);
  }
}

bool give_up_ids(QueueEntry& queue, IdRange ids) {
  if (ids.first > ids.last) return false;
  std::vector<IdRange> kept;
  for (const IdRange& range : queue.leased) {
    if (range.first < ids.first) kept.push_back({range.first, std::min(range.last, ids.first - 1)});
    if (range.last > ids.last) kept.push_back({std::max(range.first, ids.last + 1), range.last});
  }
  return std::exchange(queue.leased, kept) != kept;
}

IdRange task_lane(int32_t lane) {
  if (lane <= 0) return {kFirstTaskId, kFirstTaskId + kFirstLaneIds - 1};
  const int64_t first = kFirstTaskId + kFirstLaneIds + (lane - 1) % kOtherLanes * kOtherLaneIds;
  return {first, first + kOtherLaneIds - 1};
}

Result<std::string> queue_of(const QueueDirectory& directory, const std::string& own, int64_t number) {
  const QueueEntry* self = find_queue(directory, own);
  if (number < 1 || (self != nullptr && (number <= self->own_ids || was_given(*self, number)))) return own;
  std::vector<std::string> candidates;
  for (const QueueEntry& queue : directory.queues) {
    if (was_given(queue, number)) return queue.name;
    if (number <= queue.own_ids) candidates.push_back(queue.name);
  }
  if (candidates.size() < 2) return candidates.empty() ? own : candidates.front();
  return fail("job {} is from before the upgrade, when {} each gave that id; run the command on the host that gave it",
              number, join(candidates, " and "));
}

}  // namespace allot
