// The calls that the negotiator answers, each a row of one table.
#pragma once

#include "negotiator/core/policy/policy_changes.h"

namespace allot::negotiator {

// Answers now or later, or hands the call to the service.
void answer_call(PoolState& pool, PolicyChanges& policy_changes, const ReplyTo& reply_to, const Caller& caller,
                 const Call& call);

}  // namespace allot::negotiator
