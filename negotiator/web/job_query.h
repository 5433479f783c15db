// The parameters of /api/v1/jobs, as the question for a submit daemon.
#pragma once

#include "negotiator/web/exchange.h"
#include "schema/proto/queue_calls.h"

namespace allot::web {

// It always has a search.
Result<ListJobs> job_query_of(const Exchange& exchange);

}  // namespace allot::web
