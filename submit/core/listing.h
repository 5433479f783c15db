// The calls that read jobs.
#pragma once

#include "schema/proto/queue_calls.h"
#include "submit/core/task.h"

namespace allot::submit {

// `sees_secrets` is for other users' jobs.
Result<TaskPtr> make_listing(Context& context, CallId id, const Caller& caller, ListJobs request, bool sees_secrets);

// It is to be stepped whenever jobs of its cluster start or leave.
Result<TaskPtr> make_wait(Context& context, CallId id, const Caller& caller, const WaitForJobs& request);

TaskPtr make_explanation(Context& context, CallId id, const Caller& caller, JobId job);

}  // namespace allot::submit
