#include "config/rules/held_tokens.h"

#include "schema/resources/amount.h"
#include "schema/resources/billing.h"
#include "schema/resources/limit_list.h"

namespace allot::config {

Tres tokens_in(const Tres& charged) {
  Tres tokens = charged;
  std::erase_if(tokens, [](const auto& entry) { return !entry.first.starts_with(kTokenPrefix); });
  return tokens;
}

Tres beyond(const Tres& tokens, const Tres& others) {
  Tres rest;
  for (const auto& [name, amount] : tokens) {
    if (const Amount left = amount - amount_of(others, name); left > Amount{}) rest[name] = left;
  }
  return rest;
}

Claim with_tokens(const Rulebook& rules, Claim claim, const Tres& tokens) {
  const auto billing = [&] {
    return counted_billing(rules.billing(claim.facts.partition, claim.charged), claim.charged);
  };
  const double billed = billing();
  for (const auto& [name, amount] : tokens_in(claim.charged)) {
    if (amount == amount_of(tokens, name)) continue;
    claim.charged.erase(name);
    claim.limits = drop_token(claim.limits, std::string_view(name).substr(kTokenPrefix.size()));
  }
  if (const Tres added = beyond(tokens, claim.charged); !added.empty()) {
    add_to(claim.charged, added);
    claim.limits += (claim.limits.empty() ? "" : ",") + format_limit_list(added);
  }
  if (billing() != billed) claim.charged["billing"] = amount_from(billing()).value_or(kLargestAmount);
  return claim;
}

Claim with_more_tokens(const Rulebook& rules, const Claim& claim, Tres more) {
  add_to(more, tokens_in(claim.charged));
  return with_tokens(rules, claim, more);
}

}  // namespace allot::config
