// What the reports say of running jobs that wait for tokens.
#pragma once

#include <unordered_map>

#include "negotiator/scheduler/cycle/scheduler_state.h"
#include "schema/proto/report.h"

namespace allot::negotiator::scheduling {

// The running jobs that each counter keeps waiting, each once, with all that it has asked of it.
std::unordered_map<const Counter*, std::vector<Holder>> running_jobs_that_wait(SchedulerState& state);

// What is in the way of the claim's requests, each with the counter that it is on, if any.
std::vector<std::pair<Blocker, const Counter*>> token_blockers_of(SchedulerState& state, ClaimId claim);

}  // namespace allot::negotiator::scheduling
