// The parameters of /api/v1/jobs, as the question for a submit daemon.
#pragma once

#include "negotiator/web/exchange.h"
#include "schema/proto/queue_calls.h"

namespace allot::web {

// It always has a search.
Result<ListJobs> job_query_of(const Exchange& exchange);

// A note on each parameter that has no effect. Release 0.1.0 took any, so they are not refused.
std::vector<std::string> unread_job_parameters(const HttpRequest& request);

}  // namespace allot::web
