#include "negotiator/scheduler/limits/ledger.h"

#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot::negotiator::scheduling {
namespace {

const config::Rule& kept_copy(Counter& counter, config::Rule&& rule) {
  for (const config::Rule& kept : counter.rules) {
    if (kept.field == rule.field && kept.maximum == rule.maximum && kept.limit == rule.limit) return kept;
  }
  return counter.rules.emplace_front(std::move(rule));
}

std::optional<Amount> lower_maximum(std::optional<Amount> configured, const TokenSupply* supply) {
  if (!configured || supply == nullptr) return configured;
  // Where only a server can give the maximum, there is none to hand out until it has.
  if (!supply->issued) return supply->closed && *configured == kLargestAmount ? Amount{} : *configured;
  return std::min(*configured, *supply->issued);
}

}  // namespace

std::optional<Amount> Counter::maximum() const {
  return own_rule == nullptr ? std::nullopt : lower_maximum(own_rule->maximum, supply);
}

Total Counter::withheld_by_server() const {
  const Amount configured = own_rule->maximum.value_or(kLargestAmount);
  if (supply->closed) return std::max<Total>(configured.ticks, elsewhere);
  return elsewhere + (configured - maximum().value_or(configured) + supply->queued).ticks;
}

Blocker Gate::blocker() const {
  config::Rule applied = *rule;
  applied.wanted = Amount{wanted};
  applied.maximum = lower_maximum(applied.maximum, counter->supply);
  const Amount used{counter->used()};
  Blocker blocker = config::check(applied, used).value_or(config::as_blocker(applied, used));
  if (is_shut() && wanted <= counter->room(maximum, counter->occupancy.kept))
    blocker.detail = "what is free of it is kept for a running job that has asked for more";
  if (counter->supply != nullptr && counter->supply->queued > Amount{} && blocker.detail.empty() && is_shut() &&
      !blocker.never)
    blocker.detail = "requests that are queued at its licence server get the next seats";
  if (counter->is_closed()) {
    blocker.detail = counter->supply->trouble;
    blocker.never = false;
  }
  return blocker;
}

const Gate* Charges::shut_gate() const {
  const Gate* first = nullptr;
  for (const Gate& gate : gates) {
    if (!gate.is_shut()) continue;
    if (!gate.counter->token || gate.is_stuck()) return &gate;
    if (first == nullptr) first = &gate;
  }
  return first;
}

int64_t Charges::amount_on(const Counter& counter) const {
  for (const Charge& charge : items) {
    if (charge.counter == &counter) return charge.amount;
  }
  return 0;
}

bool Charges::is_wide_in_tokens() const {
  Total seats = 0;
  for (const Gate& gate : gates) seats += gate.counter->token ? gate.wanted : 0;
  return seats > Amount::kScale;
}

void Ledger::reset(const config::Rulebook& rules) {
  rules_ = &rules;
  counters_.clear();
}

ChargesPtr Ledger::charges_for(const JobFacts& facts, const Tres& charged, WallTime now) {
  auto charges = std::make_shared<Charges>();
  charges->billing = rules_->billing(facts.partition, charged);
  for (config::Rule& rule : rules_->rules_for(facts, charged, now)) {
    if (rule.stage != config::Stage::running) continue;
    auto broken = config::check(rule, {});
    if (broken) charges->impossible.push_back(*broken);
    charges->budgeted = charges->budgeted || rule.kind == config::RuleKind::budget;
    if (rule.counter.empty() || !rule.wanted) continue;

    Counter& counter = counter_for(rule);
    const int64_t wanted = rule.wanted->ticks;
    const auto is_same = [&](const Charge& charge) { return charge.counter == &counter; };
    if (std::none_of(charges->items.begin(), charges->items.end(), is_same)) {
      charges->items.push_back({&counter, wanted});
    }
    if (!rule.maximum) continue;
    const int64_t maximum = rule.maximum->ticks;
    const config::Rule& kept = kept_copy(counter, std::move(rule));
    if (!broken)
      (counter.by_machine ? charges->machine_gates : charges->gates).push_back({&counter, wanted, maximum, &kept});
  }
  std::stable_partition(charges->gates.begin(), charges->gates.end(),
                        [](const Gate& gate) { return !gate.counter->token; });
  return charges;
}

Counter& Ledger::counter_for(const config::Rule& rule) {
  const auto [at, is_new] = counters_.try_emplace(rule.counter);
  Counter& counter = at->second;
  if (is_new) counter.by_machine = config::counts_machines_once(rule);
  if (!is_new || !rule.token) return counter;
  const TokenSettings& settings = rules_->policy().settings.tokens;
  counter.token = true;
  counter.planned = rule.maximum.has_value();
  counter.preempts = contains(settings.preempting, rule.limit);
  counter.recalls = counter.preempts && settings.shares.contains(rule.limit);
  counter.own_rule = &counter.rules.emplace_front(rule);
  counter.supply = supply_of(rule.limit);
  if (counter.supply != nullptr) counter.elsewhere = counter.supply->outside.ticks;
  return counter;
}

Counter* Ledger::find(const std::string& name) {
  const auto found = counters_.find(name);
  return found == counters_.end() ? nullptr : &found->second;
}

Counter* Ledger::set_supply(const std::string& token, TokenSupply supply) {
  const auto known = supplies_.find(token);
  if (known != supplies_.end() && known->second == supply) return nullptr;
  supplies_[token] = std::move(supply);
  Counter* counter = find(std::string(kTokenPrefix) + token);
  if (counter == nullptr || counter->supply == nullptr) return nullptr;
  counter->elsewhere = counter->supply->outside.ticks;
  return counter;
}

const TokenSupply* Ledger::supply_of(const std::string& token) {
  if (!rules_->policy().settings.tokens.probes.contains(token)) return nullptr;
  const auto [at, is_new] = supplies_.try_emplace(token);
  if (is_new)
    at->second = {.closed = true, .trouble = "its probe has not yet said how many seats are in use outside the pool"};
  return &at->second;
}

config::Rule Ledger::in_force(config::Rule rule) {
  if (rule.token) rule.maximum = lower_maximum(rule.maximum, supply_of(rule.limit));
  return rule;
}

}  // namespace allot::negotiator::scheduling
