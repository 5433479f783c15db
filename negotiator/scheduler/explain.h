// Everything in a waiting job's way, worked out on demand.
#pragma once

#include "negotiator/scheduler/pool.h"

namespace allot::negotiator::scheduling {

Explanation explain_demand(Pool& pool, const std::string& submitter, const ExplainDemand& query, WallTime now);

}  // namespace allot::negotiator::scheduling
