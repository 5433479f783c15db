// The start and the end of a job's attempts.
#pragma once

#include "submit/core/lifecycle/context.h"

namespace allot::submit {

// Gives the claim to the group's first job, or declines it.
void on_offer(Context& context, const Offer& offer);
// The negotiator then counts the group as empty, and is told of it again if it is not.
void decline(Context& context, const Offer& offer);
void on_claim_progress(Context& context, const ClaimProgress& progress);
void on_claim_ended(Context& context, const ClaimEnded& ended);
void on_usage_stored(Context& context, int64_t serial);

}  // namespace allot::submit
