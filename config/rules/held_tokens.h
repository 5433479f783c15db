// Changing the tokens of a claim that exists.
#pragma once

#include "config/rulebook.h"
#include "schema/proto/claim.h"

namespace allot::config {

// The license/ entries.
Tres tokens_in(const Tres& charged);
// What `tokens` has beyond `others`.
Tres beyond(const Tres& tokens, const Tres& others);

// The claim with just these tokens, and the billing that follows from them.
Claim with_tokens(const Rulebook& rules, Claim claim, const Tres& tokens);
Claim with_more_tokens(const Rulebook& rules, const Claim& claim, Tres more);

}  // namespace allot::config
