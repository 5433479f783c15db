// How many machines each part of a request rules out.
#pragma once

#include "negotiator/scheduler/cycle/scheduler_state.h"

namespace allot::negotiator::scheduling {

// Each condition is counted over all machines, apart from the others.
std::vector<MachineCondition> machine_conditions(SchedulerState& state, const Candidate& candidate);

}  // namespace allot::negotiator::scheduling
