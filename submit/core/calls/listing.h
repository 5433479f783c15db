// The calls that read jobs.
#pragma once

#include "schema/proto/queue_calls.h"
#include "submit/core/calls/call_handler.h"

namespace allot::submit {

// `sees_private` is for other users' jobs.
Result<CallHandlerPtr> make_listing(Context& context, CallId id, const Caller& caller, ListJobs request,
                                    bool sees_private);

// It is to be stepped whenever jobs of its cluster start or leave.
Result<CallHandlerPtr> make_wait(Context& context, CallId id, const Caller& caller, const WaitForJobs& request);

}  // namespace allot::submit
