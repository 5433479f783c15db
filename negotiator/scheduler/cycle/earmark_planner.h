// Plans a blocked job's start from the time limits of those that run, and fences what it will need then.
#pragma once

#include "negotiator/scheduler/cycle/scheduler_state.h"

namespace allot::negotiator::scheduling {

// Adds the earliest start for one job of the candidate, no sooner than `from`, after the earmarks that stand. That is
// kForever if it waits for a job with no time limit. Null if no end would let it start.
const Earmark* make_earmark(SchedulerState& state, Candidate& candidate, WallTime from);

}  // namespace allot::negotiator::scheduling
