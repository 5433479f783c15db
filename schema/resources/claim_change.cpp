#include "schema/resources/claim_change.h"

#include "schema/resources/amount.h"
#include "schema/resources/limit_list.h"

namespace allot {

void apply_change(Claim& claim, const AmendClaim& change) {
  claim.facts.time_limit = change.time_limit;
  for (const std::string& token : change.released_tokens) {
    if (!token.starts_with(kTokenPrefix)) continue;
    claim.charged.erase(token);
    claim.limits = drop_token(claim.limits, std::string_view(token).substr(kTokenPrefix.size()));
  }
}

std::optional<AmendClaim> change_toward(const Claim& from, const Claim& to) {
  AmendClaim change{from.id, to.facts.time_limit};
  for (const auto& [name, amount] : from.charged) {
    if (name.starts_with(kTokenPrefix) && !to.charged.contains(name)) change.released_tokens.push_back(name);
  }
  if (change.released_tokens.empty() && from.facts.time_limit == to.facts.time_limit) return std::nullopt;
  return change;
}

}  // namespace allot
