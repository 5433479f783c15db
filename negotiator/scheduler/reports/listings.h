// The scheduler's present state, as the tools and the web page ask for it.
#pragma once

#include "negotiator/scheduler/cycle/scheduler_state.h"

namespace allot::negotiator::scheduling {

SlotList list_slots(SchedulerState& state);
LimitList list_limits(SchedulerState& state, const ListLimits& query);
std::vector<Blocker> list_token_blockers(SchedulerState& state, ClaimId claim);
PriorityList list_priorities(SchedulerState& state);
ShareList list_shares(SchedulerState& state);

// The claims that are charged to each of these counters, in order of job.
std::unordered_map<const Counter*, std::vector<Holder>> holders_of(const SchedulerState& state,
                                                                   const std::vector<const Counter*>& counters);
Holder as_holder(const RunningClaim& running, int64_t amount);

}  // namespace allot::negotiator::scheduling
