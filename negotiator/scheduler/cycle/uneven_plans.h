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

using TenantsOf = std::function<std::vector<Tenant>(const SlotState&)>;

// The first start from `from` on. For a job that may preempt, `tenants_of` gives a slot's as they end for that job.
UnevenPlan plan_unevenly(SchedulerState& state, const Candidate& candidate, WallTime from, TenantsOf tenants_of);

// Its machines once the claims that are stopping have gone, and as few of `possible` as make room, the cheapest first.
Allocations place_over_victims(SchedulerState& state, const Candidate& candidate, std::vector<Victim> possible);

}  // namespace allot::negotiator::scheduling
