// ExplainJob: what the submit daemon knows of a job, joined with what the negotiator knows of its request.
#pragma once

#include "submit/core/calls/call_handler.h"

namespace allot::submit {

CallHandlerPtr make_explanation(Context& context, CallId id, const Caller& caller, JobId job);

}  // namespace allot::submit
