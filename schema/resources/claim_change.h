// Amendments to a live claim, applied in the same way by every daemon that holds a copy.
#pragma once

#include <optional>

#include "schema/proto/claim.h"

namespace allot {

void apply_change(Claim& claim, const AmendClaim& change);

// What gives `from` the time limit of `to` and takes away the tokens that `to` lacks. Absent if nothing would change.
std::optional<AmendClaim> change_toward(const Claim& from, const Claim& to);

}  // namespace allot
