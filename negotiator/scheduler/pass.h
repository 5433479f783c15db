// One turn of a cycle: the bids that may be able to start are tried best first, and each is granted or parked.
#pragma once

#include "negotiator/scheduler/pool.h"

namespace allot::negotiator::scheduling {

Decisions run_pass(Pool& pool);

}  // namespace allot::negotiator::scheduling
