// ReadJobOutput: finds the job's file, which the service then reads.
#pragma once

#include "submit/core/calls/call_handler.h"

namespace allot::submit {

CallHandlerPtr make_output_read(Context& context, CallId id, const Caller& caller, const ReadJobOutput& request);

}  // namespace allot::submit
