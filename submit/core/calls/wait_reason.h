// Why jobs in the queue are not running.
#pragma once

#include "submit/core/lifecycle/context.h"

namespace allot::submit {

// What the submit daemon itself has in the jobs' way, the most decisive first.
std::vector<Blocker> own_blockers(Context& context, const Block& block);

// The same, and then what would stop the job once those were lifted. It costs too much for a listing.
std::vector<Blocker> all_own_blockers(Context& context, const Block& block, const Ad& job);

// LastRejMatchReason, PendingReason and SlurmReason.
AdText reason_attributes(const Blocker& blocker);

// What the block has over its cluster's ad, with the attributes that say why it waits.
AdText listed_text(Context& context, const Block& block);

// What a running job has asked for and not yet got, as a list of limits.
std::string awaited_tokens(Context& context, ClaimId claim);

}  // namespace allot::submit
