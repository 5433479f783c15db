// Why each group waits, in the form that is sent to its submit daemon.
#pragma once

#include "negotiator/scheduler/cycle/scheduler_state.h"

namespace allot::negotiator::scheduling {

// "2 CPUs, 1 GiB of memory and 1 GPU".
std::string size_in_words(const SchedulerState& state, const Candidate& candidate);

// An uneven job that a cap on `node` stops only as the free room now lies.
bool needs_emptier_machines(const Candidate& candidate, const Block& block);
Blocker blocker_for(const SchedulerState& state, const Candidate& candidate, const Block& block);

// Adds the reasons that have changed, among these groups and those that became or ceased to be first in a list.
void report_reasons(SchedulerState& state, std::vector<Group*>& groups, std::vector<ChangedReason>& changed);

}  // namespace allot::negotiator::scheduling
