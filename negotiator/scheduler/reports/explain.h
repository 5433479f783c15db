// Everything in a waiting job's way, worked out on demand. When it will start, and what would help, is for the
// forecast to say.
#pragma once

#include "negotiator/scheduler/cycle/scheduler_state.h"

namespace allot::negotiator::scheduling {

Explanation explain_demand(SchedulerState& state, const std::string& submitter, const ExplainDemand& query,
                           WallTime now);

}  // namespace allot::negotiator::scheduling
