// Amendments to a live claim, applied in the same way by every daemon that holds a copy.
#pragma once

#include <optional>

#include "schema/proto/claim.h"

namespace allot {

// Does nothing, and returns false, for one that is repeated or has been overtaken.
bool apply_change(Claim& claim, const AmendClaim& change);

// What makes a copy that is `from`, or any other of a lower revision, into `to`.
AmendClaim amendment(const Claim& from, const Claim& to);
// The same, and absent unless `to` is the later of the two.
std::optional<AmendClaim> change_toward(const Claim& from, const Claim& to);

}  // namespace allot
