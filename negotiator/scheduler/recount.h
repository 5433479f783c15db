// The check that every running total equals a recount.
#pragma once

#include "negotiator/scheduler/pool.h"

namespace allot::negotiator::scheduling {

// Aborts on the first that does not.
void check_against_recount(Pool& pool);

}  // namespace allot::negotiator::scheduling
