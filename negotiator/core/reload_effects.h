// What `allot reconfig --dry-run` shows.
#pragma once

#include "negotiator/core/pool_state.h"

namespace allot::negotiator {

// Runs the present jobs under the present policy and under `proposed`, in schedulers of their own, and says what
// differs. The pool is not touched.
ReloadEffects reload_effects(const PoolState& pool, const Policy& proposed);

}  // namespace allot::negotiator
