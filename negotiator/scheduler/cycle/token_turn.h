// The step of a cycle that comes before its pass: running jobs get the tokens that they have asked for.
#pragma once

#include "negotiator/scheduler/cycle/scheduler_state.h"

namespace allot::negotiator::scheduling {

// Requests are met in the order in which they came, whatever is earmarked or promised to jobs that have not started.
// For a token with shares, the account that holds least for its weight goes first.
// One that must wait keeps as much as it could have now, so it gathers what comes free, and takes nothing from others
// while a cap of its own stops it. A request passes what is kept only if another may be waiting for what its job holds.
std::vector<TokenVerdict> serve_token_requests(SchedulerState& state);

}  // namespace allot::negotiator::scheduling
