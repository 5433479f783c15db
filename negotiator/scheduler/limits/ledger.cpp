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

}  // namespace

Blocker Gate::blocker() const {
  config::Rule applied = *rule;
  applied.wanted = Amount{wanted};
  const Amount used{counter->used()};
  Blocker blocker = config::check(applied, used).value_or(config::as_blocker(applied, used));
  if (counter->unprobed) blocker.detail = "its probe has not yet said how many seats are in use outside the pool";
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
    if (!broken) charges->gates.push_back({&counter, wanted, maximum, &kept});
  }
  std::stable_partition(charges->gates.begin(), charges->gates.end(),
                        [](const Gate& gate) { return !gate.counter->token; });
  return charges;
}

Counter& Ledger::counter_for(const config::Rule& rule) {
  const auto [at, is_new] = counters_.try_emplace(rule.counter);
  Counter& counter = at->second;
  if (!is_new || !rule.token) return counter;
  const TokenSettings& settings = rules_->policy().settings.tokens;
  counter.token = true;
  counter.planned = rule.maximum.has_value();
  counter.preempts = contains(settings.preempting, rule.limit);
  counter.rules.push_front(rule);
  if (settings.probes.contains(rule.limit)) {
    const auto seats = outside_use(rule.limit);
    counter.unprobed = !seats;
    counter.elsewhere = seats.value_or(Amount{}).ticks;
  }
  return counter;
}

Counter* Ledger::find(const std::string& name) {
  const auto found = counters_.find(name);
  return found == counters_.end() ? nullptr : &found->second;
}

Counter* Ledger::set_outside_use(const std::string& token, Amount seats) {
  if (outside_use(token) == seats) return nullptr;
  outside_[token] = seats;
  Counter* counter = find(std::string(kTokenPrefix) + token);
  if (counter == nullptr || !outside_use(token)) return nullptr;
  counter->unprobed = false;
  counter->elsewhere = seats.ticks;
  return counter;
}

std::optional<Amount> Ledger::outside_use(const std::string& token) const {
  const auto found = outside_.find(token);
  if (found == outside_.end() || !rules_->policy().settings.tokens.probes.contains(token)) return std::nullopt;
  return found->second;
}

}  // namespace allot::negotiator::scheduling
