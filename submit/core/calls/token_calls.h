// The calls by which a running job takes tokens, and gives them back.
#pragma once

#include "schema/proto/queue_calls.h"
#include "submit/core/calls/call_handler.h"

namespace allot::submit {

Result<CallHandlerPtr> make_take(Context& context, CallId id, const Caller& caller, TakeTokens request);

// What JobAction::release_token takes off the attempt by name. Nothing if the call is repeated, or ends a loan.
Result<Tres> tokens_to_release(const Attempt& attempt, const ActOnJobs& request);
// For a job that was taken from the queue, and of which that has been asked.
void apply_release(Context& context, Jobs& job, const ActOnJobs& request);

}  // namespace allot::submit
