#include "schema/resources/claim_change.h"

#include "schema/resources/amount.h"
#include "schema/resources/limit_list.h"

namespace allot {

bool apply_change(Claim& claim, const AmendClaim& change) {
  if (change.revision <= claim.revision && claim.revision > 0) return false;
  claim.facts.time_limit = change.time_limit;
  if (change.revision > 0) {
    claim.revision = change.revision;
    claim.charged = change.charged;
    claim.limits = change.limits;
    return true;
  }
  for (const std::string& token : change.released_tokens) {
    if (!token.starts_with(kTokenPrefix)) continue;
    claim.charged.erase(token);
    claim.limits = drop_token(claim.limits, std::string_view(token).substr(kTokenPrefix.size()));
  }
  return true;
}

AmendClaim amendment(const Claim& from, const Claim& to) {
  AmendClaim change{from.id, to.facts.time_limit, {}, to.revision, to.charged, to.limits};
  for (const auto& [name, amount] : from.charged) {
    if (name.starts_with(kTokenPrefix) && !to.charged.contains(name)) change.released_tokens.push_back(name);
  }
  return change;
}

std::optional<AmendClaim> change_toward(const Claim& from, const Claim& to) {
  AmendClaim change = amendment(from, to);
  const bool differs = !change.released_tokens.empty() || from.facts.time_limit != to.facts.time_limit;
  if (to.revision > from.revision || (from.revision == 0 && differs)) return change;
  return std::nullopt;
}

}  // namespace allot
