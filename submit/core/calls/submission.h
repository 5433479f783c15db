// Taking jobs into the queue, all or nothing.
#pragma once

#include "schema/proto/queue_calls.h"
#include "submit/core/calls/call_handler.h"

namespace allot::submit {

CallHandlerPtr make_reservation(Context& context, CallId id, const Caller& caller);
CallHandlerPtr make_submission(Context& context, CallId id, const Caller& caller, Submit request);

}  // namespace allot::submit
