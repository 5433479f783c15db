// One turn of a cycle: the candidates that may be able to start are tried best first, and each is granted or parked.
#pragma once

#include "negotiator/scheduler/cycle/scheduler_state.h"

namespace allot::negotiator::scheduling {

Decisions run_pass(SchedulerState& state);

}  // namespace allot::negotiator::scheduling
