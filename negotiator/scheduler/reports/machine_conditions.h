// How many machines each part of a request rules out.
#pragma once

#include "negotiator/scheduler/cycle/scheduler_state.h"

namespace allot::negotiator::scheduling {

// Each condition is counted over all machines, apart from the others.
std::vector<MachineCondition> machine_conditions(SchedulerState& state, const Candidate& candidate);

// Smaller requests that would fit a suitable machine: one that is up and has the room free now, or else any at all.
std::vector<std::string> size_remedies(const SchedulerState& state, const Candidate& candidate, bool now);

}  // namespace allot::negotiator::scheduling
