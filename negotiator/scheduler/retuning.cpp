#include "negotiator/scheduler/retuning.h"

#include "config/rules/job_rules.h"
#include "negotiator/scheduler/parking.h"
#include "schema/resources/amount.h"

namespace allot::negotiator::scheduling {
namespace {

template <class Amounts>
bool names_a_token(const Amounts& amounts) {
  return std::any_of(amounts.begin(), amounts.end(),
                     [](const auto& entry) { return entry.first.starts_with(kTokenPrefix); });
}

// Keeps and ranks are measured against a token's maximum when they are made.
bool builds_on_token_limits(const Policy& policy) {
  const auto& reserves = policy.settings.reserves;
  const auto& reservations = policy.accounts.reservations;
  return names_a_token(policy.settings.priority.weight_tres) ||
         std::any_of(reserves.begin(), reserves.end(), [](const auto& one) { return names_a_token(one.maximum); }) ||
         std::any_of(reservations.begin(), reservations.end(),
                     [](const auto& one) { return names_a_token(one.second.resources); });
}

// A setting that is not cleared here causes a rebuild when it changes, which is always right.
Settings layout_of(const Policy& policy) {
  Settings settings = policy.settings;
  if (!builds_on_token_limits(policy)) {
    settings.tokens = {.preempting = settings.tokens.preempting, .probes = settings.tokens.probes};
  }
  for (NodeSpec& node : settings.nodes) node.origin.clear();
  for (PartitionSpec& partition : settings.partitions) partition.origin.clear();
  settings.claim_lease = {};
  settings.kill_wait = {};
  settings.jobs = {};
  settings.hooks = {};
  settings.network = {};
  settings.log_level.clear();
  settings.values.clear();
  return settings;
}

void screen_again(Pool& pool, const std::set<std::string_view>& tokens) {
  for (auto& [key, group] : pool.groups) {
    const Request& request = group.shape->request;
    const auto has_moved = [&](const auto& token) { return tokens.contains(token.first); };
    if (!request.tokens_depend_on_machine && std::none_of(request.tokens.begin(), request.tokens.end(), has_moved))
      continue;
    for (Bid& bid : group.bids) {
      bid.forget_prices();
      if (group.count > 0) make_ready(pool, bid);
    }
  }
  pool.last_plan = {};
}

}  // namespace

bool retune(Pool& pool, const std::shared_ptr<const config::Rulebook>& rules) {
  const Policy& before = pool.rules->policy();
  const Policy& after = rules->policy();
  if (config::depends_on_machines(after.settings) || after.accounts != before.accounts ||
      layout_of(after) != layout_of(before))
    return false;
  std::vector<std::pair<Counter*, config::Rule>> tokens;
  for (auto& [name, counter] : pool.ledger.counters()) {
    if (!counter.token) continue;
    tokens.emplace_back(&counter, config::token_rule(after.settings, name, {}));
    // Only a token with a maximum lists its holders.
    if (tokens.back().second.maximum.has_value() != counter.planned) return false;
  }

  pool.rules = rules;
  pool.ledger.price_by(*rules);
  std::set<std::string_view> moved;
  for (const auto& [counter, rule] : tokens) {
    for (config::Rule& kept : counter->rules) {
      if (std::exchange(kept.maximum, rule.maximum) != rule.maximum) moved.insert(rule.counter);
      kept.origin = rule.origin;
    }
  }
  if (!moved.empty()) screen_again(pool, moved);
  return true;
}

}  // namespace allot::negotiator::scheduling
