// ListWaiting: what the negotiator's forecast needs to know of the waiting jobs, beyond their groups.
#pragma once

#include "submit/core/calls/call_handler.h"

namespace allot::submit {

CallHandlerPtr make_waiting_list(Context& context, CallId id, const Caller& caller);

}  // namespace allot::submit
