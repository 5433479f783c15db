// Why jobs in the queue are not running.
#pragma once

#include "submit/core/lifecycle/context.h"

namespace allot::submit {

// All that the submit daemon itself knows to be in the jobs' way, the most decisive first.
std::vector<Blocker> own_blockers(Context& context, const Block& block);

// LastRejMatchReason, PendingReason and SlurmReason.
AdText reason_attributes(const Blocker& blocker);

// What the block has over its cluster's ad, with the attributes that say why it waits.
AdText listed_text(Context& context, const Block& block);

// What a running job has asked for and not yet got, as a list of limits.
std::string awaited_tokens(Context& context, ClaimId claim);

}  // namespace allot::submit
