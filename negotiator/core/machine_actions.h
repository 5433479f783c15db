// An admin's drain, resume, down and forget.
#pragma once

#include "negotiator/core/pool_state.h"

namespace allot::negotiator {

// Acts on all of the machines or on none, and answers once the change is on disk.
void act_on_machines(PoolState& pool, const ReplyTo& reply_to, const Caller& caller, const ActOnMachines& request);

}  // namespace allot::negotiator
