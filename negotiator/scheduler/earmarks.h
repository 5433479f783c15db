// An earmark plans a blocked job's start from the time limits of those that run, and fences the slots and tokens that
// it will need. Each pass lifts the earmarks and makes them again in order, so one binds only the jobs behind it.
#pragma once

#include "negotiator/scheduler/pool.h"

namespace allot::negotiator::scheduling {

// Adds the earliest start for one job of the bid, no sooner than `from`, after the earmarks that stand. That is
// kForever if it waits for a job with no time limit. Null if no end would let it start.
const Earmark* make_earmark(Pool& pool, Bid& bid, WallTime from);

// Gives them as they stood.
std::vector<Earmark> lift_earmarks(Pool& pool);
void restore_earmarks(Pool& pool, std::vector<Earmark> earmarks);

// Wakes whatever a lifted earmark held back and the new ones do not.
void freshen_lifted(Pool& pool, const std::vector<Earmark>& lifted, bool only_if_looser);

}  // namespace allot::negotiator::scheduling
