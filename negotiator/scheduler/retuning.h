// Most reloads change a few token limits, or nothing that the scheduler reads. Those cost the jobs concerned, and not a
// rebuild.
#pragma once

#include "negotiator/scheduler/pool.h"

namespace allot::negotiator::scheduling {

// Puts the rules in force if it is such a change. Otherwise it does nothing, and returns false.
bool retune(Pool& pool, const std::shared_ptr<const config::Rulebook>& rules);

}  // namespace allot::negotiator::scheduling
