// Most changes of policy move a few token limits, add a user, or touch nothing that the scheduler reads. Those cost the
// jobs concerned, and not a rebuild.
#pragma once

#include "negotiator/scheduler/cycle/scheduler_state.h"

namespace allot::negotiator::scheduling {

// Each puts the rules in force if it is such a change. Otherwise it does nothing, and returns false.
bool reload_token_limits(SchedulerState& state, const std::shared_ptr<const config::Rulebook>& rules);
// For a change to users and accounts that have never had a job.
bool reload_idle_members(SchedulerState& state, const std::shared_ptr<const config::Rulebook>& rules);

}  // namespace allot::negotiator::scheduling
