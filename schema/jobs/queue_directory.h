// Which submit daemon gives out which job ids, and so which has a job.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/queues.h"

namespace allot {

// A submit daemon gets this many more when it has fewer than half as many left. The last four digits set the ids of
// two daemons far apart in those digits, from which the ids of tasks are made.
inline constexpr int64_t kIdsInALease = 103'820;

const QueueEntry* find_queue(const QueueDirectory& directory, std::string_view name);
// The one that login nodes use: the head's, or else the first that can serve them. Null if there is none.
const QueueEntry* home_queue(const QueueDirectory& directory);

// No id up to this may be given any more: it is below FirstJobId, or some daemon gave it without a lease.
int64_t id_floor(const QueueDirectory& directory, int64_t first_job_id);
std::optional<int64_t> first_id_above(const QueueEntry& queue, int64_t id);
bool is_short_of_ids(const QueueEntry& queue, int64_t above);
// Adds those ids that are above all that it has. What it has given up therefore does not come back.
void add_leases(QueueEntry& queue, const std::vector<IdRange>& ranges);
// Returns whether it had any of these ids.
bool give_up_ids(QueueEntry& queue, IdRange ids);

// The ids that a submit daemon gives to tasks, round and round. Lane 0 is the longest, and past 32 lanes are shared.
IdRange task_lane(int32_t lane);

// The submit daemon that has this cluster or task, as seen from `own`. It is `own` if no other can have it. Fails if
// several others gave out the id without a lease.
Result<std::string> queue_of(const QueueDirectory& directory, const std::string& own, int64_t number);

}  // namespace allot
