// What stops a job whatever else runs, so that only a change of policy or of machines can let it start.
#pragma once

#include "negotiator/scheduler/pool.h"

namespace allot::negotiator::scheduling {

// Prices the bid and finds its first obstacle, unless that is done.
void screen(Pool& pool, Bid& bid);

// Every obstacle of a bid that has been screened.
std::vector<Blocker> obstacles_of(Pool& pool, Bid& bid);

Blocker plain_blocker(BlockKind kind, const std::string& reason, std::string detail, bool never = false);

}  // namespace allot::negotiator::scheduling
