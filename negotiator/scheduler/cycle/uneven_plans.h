// Where an uneven job could start later: once jobs have reached their time limits, or once some have been preempted.
// Either way it is given no more machines than it needs.
#pragma once

#include <functional>
#include <vector>

#include "negotiator/scheduler/cycle/scheduler_state.h"
#include "negotiator/scheduler/cycle/victims.h"

namespace allot::negotiator::scheduling {

struct UnevenPlan {
  WallTime start = kForever;
  Allocations allocations;  // empty if no end would let it start
};

// The first start from `from` on. `tenants_of` gives a slot's in the order in which they end, as far as this job goes.
UnevenPlan plan_unevenly(SchedulerState& state, const Candidate& candidate, WallTime from,
                         const std::function<std::vector<Tenant>(const SlotState&)>& tenants_of);

// Its machines once the claims that are stopping have gone, and as few of `possible` as make room, the cheapest first.
Allocations place_over_victims(SchedulerState& state, const Candidate& candidate, std::vector<Victim> possible);

}  // namespace allot::negotiator::scheduling
