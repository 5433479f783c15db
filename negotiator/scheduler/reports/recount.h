// The check that every running total equals a recount.
#pragma once

#include "negotiator/scheduler/cycle/scheduler_state.h"

namespace allot::negotiator::scheduling {

// Aborts on the first that does not.
void check_against_recount(SchedulerState& state);

}  // namespace allot::negotiator::scheduling
