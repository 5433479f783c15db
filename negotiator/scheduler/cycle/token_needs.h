// What the rules say to a running job's request for more tokens. Only the limits that the request adds to can stop it.
#pragma once

#include "negotiator/scheduler/cycle/scheduler_state.h"

namespace allot::negotiator::scheduling {

// Works out what is derived of the request. Returns the limit that it breaks alone, with what its job cannot give back
// meanwhile, if there is one.
std::optional<Blocker> judge(SchedulerState& state, const RunningClaim& running, TokenRequest& request);

Blocker blocker_for(const TokenNeed& need, const RunningClaim& running);

}  // namespace allot::negotiator::scheduling
