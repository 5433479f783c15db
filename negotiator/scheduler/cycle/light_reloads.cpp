#include "negotiator/scheduler/cycle/light_reloads.h"

#include "config/accounts/changes.h"
#include "config/accounts/tree.h"
#include "config/rules/job_rules.h"
#include "schema/resources/amount.h"

namespace allot::negotiator::scheduling {
namespace {

template <class Named>
bool names_a_token(const Named& amounts) {
  return std::any_of(amounts.begin(), amounts.end(),
                     [](const auto& entry) { return entry.first.starts_with(kTokenPrefix); });
}

// Reserved amounts and ranks are measured against a token's maximum when they are made.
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
    settings.tokens = {
        .preempting = settings.tokens.preempting, .probes = settings.tokens.probes, .shares = settings.tokens.shares};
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

// A magnetic reservation or a share reads the tree that it was made from.
bool builds_on_members(const config::Rulebook& rules) {
  const auto is_magnetic = [](const auto& entry) { return contains(entry.second.flags, "MAGNETIC"); };
  return !rules.shared_resources().empty() || std::ranges::any_of(rules.policy().accounts.reservations, is_magnetic);
}

// It lets a job name any account.
bool has_root_alone(const Policy& policy) {
  return policy.accounts.accounts.size() == 1;
}

bool concerns_any_job(Usage& usage, const Accounts& before, const Accounts& after) {
  std::set<std::string_view> users;
  std::set<std::string_view> accounts;
  before.users.for_each_change(after.users, [&](const std::string& name, auto*, auto*) { users.insert(name); });
  before.accounts.for_each_change(after.accounts,
                                  [&](const std::string& name, auto*, auto*) { accounts.insert(name); });
  return std::ranges::any_of(usage.lines(), [&](const auto& line) {
    const JobFacts& facts = line.first;
    if (users.contains(facts.user) || accounts.contains(facts.account)) return true;
    return !accounts.empty() &&
           std::ranges::any_of(config::lineage_of(before, facts.account),
                               [&](const Association* at) { return accounts.contains(at->account); });
  });
}

}  // namespace

bool reload_idle_members(SchedulerState& state, const std::shared_ptr<const config::Rulebook>& rules) {
  const Policy& before = state.context.rules->policy();
  const Policy& after = rules->policy();
  if (config::depends_on_machines(after) || builds_on_members(*rules) ||
      has_root_alone(before) != has_root_alone(after) || before.settings != after.settings ||
      !config::agree_but_for_members(before.accounts, after.accounts) ||
      concerns_any_job(state.usage, before.accounts, after.accounts) ||
      !state.order.follow_members(*rules, state.context.now))
    return false;
  state.budgets.note_members(config::change_between(before.accounts, after.accounts).put);
  state.swap_rules(rules);
  state.wait_lists.note_news();
  return true;
}

bool reload_token_limits(SchedulerState& state, const std::shared_ptr<const config::Rulebook>& rules) {
  const Policy& before = state.context.rules->policy();
  const Policy& after = rules->policy();
  if (config::depends_on_machines(after) || after.accounts != before.accounts || layout_of(after) != layout_of(before))
    return false;
  std::vector<std::pair<Counter*, config::Rule>> tokens;
  for (auto& [name, counter] : state.ledger.counters()) {
    if (!counter.token) continue;
    tokens.emplace_back(&counter, config::token_rule(after.settings, name, {}));
    // Only a token with a maximum lists its holders.
    if (tokens.back().second.maximum.has_value() != counter.planned) return false;
  }

  state.swap_rules(rules);
  std::set<std::string_view> moved;
  for (const auto& [counter, rule] : tokens) {
    for (config::Rule& kept : counter->rules) {
      if (std::exchange(kept.maximum, rule.maximum) != rule.maximum) moved.insert(rule.counter);
      kept.origin = rule.origin;
    }
  }
  if (moved.empty()) return true;
  state.groups.recharge(moved);
  state.earmarks.forget_last_plans();
  return true;
}

}  // namespace allot::negotiator::scheduling
