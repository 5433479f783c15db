// How many machines each part of a request rules out.
#pragma once

#include "negotiator/scheduler/pool.h"

namespace allot::negotiator::scheduling {

// Each condition is counted over all machines, apart from the others.
std::vector<MachineCondition> machine_conditions(Pool& pool, const Bid& bid);

// Smaller requests that would fit a suitable machine: one that is up and has the room free now, or else any at all.
std::vector<std::string> size_remedies(const Pool& pool, const Bid& bid, bool now);

}  // namespace allot::negotiator::scheduling
