// Editing jobs. What changes a request is admitted as a new submission would be.
#pragma once

#include "schema/proto/queue_calls.h"
#include "submit/core/calls/call_handler.h"

namespace allot::submit {

// An edit is checked for every job before any is changed. Only one may be under way at a time.
Result<CallHandlerPtr> make_edit(Context& context, CallId id, const Caller& caller, ActOnJobs request);

}  // namespace allot::submit
