// Tells another submit daemon how the jobs that it depends on stand.
#pragma once

#include "submit/core/calls/call_handler.h"

namespace allot::submit {

// It is to be stepped whenever the cluster moves.
CallHandlerPtr make_cluster_watch(Context& context, CallId id, const Caller& caller, JobSelector jobs, uint64_t seen);

}  // namespace allot::submit
