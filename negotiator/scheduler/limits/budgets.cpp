#include "negotiator/scheduler/limits/budgets.h"

#include "config/accounts/tree.h"
#include "config/calendar.h"
#include "config/rules/limit_fields.h"
#include "schema/base/text.h"

namespace allot::negotiator::scheduling {
namespace {

// Budgets take in their decay a hundred times in a half-life, within these bounds.
constexpr Seconds kShortestDecayStep{1};
constexpr Seconds kLongestDecayStep{300};

bool any_budget(const std::vector<StoredLimit>& limits) {
  return std::any_of(limits.begin(), limits.end(), [](const StoredLimit& limit) {
    for (const config::Home home : {config::Home::qos, config::Home::association}) {
      const config::LimitField* field = config::find_limit_field(home, limit.name);
      if (field != nullptr && field->kind == config::RuleKind::budget) return true;
    }
    return false;
  });
}

bool has_budgets(const Accounts& accounts) {
  const std::vector<const Association*> associations = config::all_associations(accounts);
  return std::any_of(associations.begin(), associations.end(),
                     [&](const Association* one) { return any_budget(one->limits); }) ||
         std::any_of(accounts.qos.begin(), accounts.qos.end(),
                     [&](const auto& entry) { return any_budget(entry.second.limits); });
}

}  // namespace

std::vector<std::string> Budgets::payers_of(const JobFacts& facts) const {
  std::vector<std::string> payers{kAssociations};
  const PartitionSpec* partition = context_.rules->partition(facts.partition);
  if (!facts.qos.empty()) payers.push_back(facts.qos);
  if (partition != nullptr && !contains(payers, partition->qos)) payers.push_back(partition->qos);
  return payers;
}

bool Budgets::is_exempt(const std::string& payer) const {
  const Qos* qos = context_.rules->qos(payer);
  return qos != nullptr && qos->no_decay;
}

bool Budgets::decays(const std::string& payer) const {
  const PrioritySettings& priority = context_.settings().priority;
  return priority.type == PriorityType::multifactor && priority.half_life > Seconds{} && !is_exempt(payer);
}

WallTime Budgets::counted_from(const std::string& payer) const {
  return is_exempt(payer) ? WallTime{} : usage_.period_start();
}

void Budgets::decay_until(const std::string& payer, Spending& spending, WallTime time) const {
  if (time <= spending.as_of) return;
  const Millis length = time - std::exchange(spending.as_of, time);
  if (!decays(payer)) return;
  const double left = usage_.decay(length);
  for (auto& entry : spending.tres_seconds) entry.second *= left;
}

void Budgets::pay(const std::string& payer, Spending& spending, const Holding& holding) const {
  const WallTime from = std::max(holding.started, spending.since);
  if (holding.ended <= from) return;
  decay_until(payer, spending, holding.ended);
  const double seconds = decays(payer) ? usage_.worth(from, holding.ended, spending.as_of)
                                       : std::chrono::duration<double>(holding.ended - from).count();
  for (const auto& [resource, amount] : holding.charged) spending.tres_seconds[resource] += amount.real() * seconds;
  spending.tres_seconds["wall"] += seconds;
  if (holding.joules == 0) return;
  const double length = std::chrono::duration<double>(holding.ended - holding.started).count();
  spending.tres_seconds["energy"] += static_cast<double>(holding.joules) * (seconds / length);
}

Spending Budgets::stored_spending(const UsageLine& line, const std::string& payer) const {
  const auto found = line.total.spending.find(payer);
  return found != line.total.spending.end() ? found->second : Spending{.since = counted_from(payer)};
}

TresSeconds Budgets::spent_from(const UsageLine& line, const std::string& payer, WallTime time) const {
  Spending spending = stored_spending(line, payer);
  for (const auto& entry : line.unrecorded) pay(payer, spending, entry.second);
  decay_until(payer, spending, time);
  return std::move(spending.tres_seconds);
}

void Budgets::clear_spending(UsageLine& line, const std::string& payer, WallTime since) {
  line.total.spending[payer] = {.since = since};
  if (payer == kAssociations) usage_.clear(line);
  line.recorded = true;
  cleared_.insert(line.total.facts);
}

// A function of the time alone, so that a restart changes no budget.
void Budgets::step_decay() {
  const Seconds step = std::clamp(context_.settings().priority.half_life / 100, kShortestDecayStep, kLongestDecayStep);
  as_of_ = context_.now - context_.now.time_since_epoch() % step;
  next_decay_ = has_budgets_ && decays(kAssociations) ? as_of_ + step : kForever;
}

void Budgets::note_members(const Accounts& changed) {
  const auto has_one = [](const Association& association) { return any_budget(association.limits); };
  for (const auto& entry : changed.accounts) has_budgets_ = has_budgets_ || has_one(entry.second.association);
  for (const auto& entry : changed.users)
    has_budgets_ = has_budgets_ || std::ranges::any_of(entry.second.associations, has_one);
  step_decay();
}

void Budgets::open() {
  has_budgets_ = has_budgets(context_.rules->policy().accounts);
  const auto period = config::period_around(context_.settings().priority.reset_period, context_.now);
  usage_.set_period_start(period ? period->start : WallTime{});
  period_end_ = period ? period->end : kForever;
  for (auto& entry : usage_.lines()) {
    entry.second.spent.clear();
    renew(entry.second);
  }
  respend_all();
}

std::vector<Counter*> Budgets::respend(UsageLine& line) {
  std::vector<Counter*> freed;
  if (!has_budgets_ || (!line.recorded && line.unrecorded.empty() && line.spent.empty())) return freed;
  for (const Charge& charge : std::exchange(line.spent, {})) {
    charge.counter->elsewhere -= charge.amount;
    freed.push_back(charge.counter);
  }
  const auto spent_under = [&](const std::string& qos) { return spent_from(line, qos, as_of_); };
  for (const config::Rule& rule : context_.rules->spent_by(line.total.facts, spent_under)) {
    Counter& counter = ledger_.counter_for(rule);
    const auto is_same = [&](const Charge& charge) { return charge.counter == &counter; };
    if (!rule.wanted || std::any_of(line.spent.begin(), line.spent.end(), is_same)) continue;
    counter.elsewhere += rule.wanted->ticks;
    line.spent.push_back({&counter, rule.wanted->ticks});
  }
  return freed;
}

std::vector<Counter*> Budgets::respend_all() {
  step_decay();
  std::vector<Counter*> freed;
  for (auto& entry : usage_.lines()) std::ranges::copy(respend(entry.second), std::back_inserter(freed));
  return freed;
}

void Budgets::add_spending(UsageLine& line, const Holding& holding) const {
  for (const std::string& payer : payers_of(line.total.facts)) {
    const auto [at, is_new] = line.total.spending.try_emplace(payer);
    if (is_new) at->second.since = counted_from(payer);
    pay(payer, at->second, holding);
  }
}

TresSeconds Budgets::spent_by_association(const UsageLine& line) const {
  return spent_from(line, kAssociations, context_.now);
}

TresSeconds Budgets::spent_by_association(const UsageLine& line, const Holding& holding) const {
  Spending spending{.since = line.since()};
  pay(kAssociations, spending, holding);
  return std::move(spending.tres_seconds);
}

std::vector<UsageTotal> Budgets::take_reset_totals() {
  std::vector<UsageTotal> totals;
  for (const JobFacts& facts : std::exchange(cleared_, {})) totals.push_back(usage_.line_for(facts).total);
  return totals;
}

void Budgets::renew(UsageLine& line) {
  // A reset that the clock has been put back past would let all use until then go uncounted.
  for (auto& entry : line.total.spending) entry.second.since = std::min(entry.second.since, context_.now);
  for (const auto& [payer, spending] : line.total.spending) {
    if (const WallTime from = counted_from(payer); spending.since < from) clear_spending(line, payer, from);
  }
}

void Budgets::reset(const std::set<config::UsageReset>& resets) {
  const auto is_reset = [&](const Association* level) {
    return resets.contains({"", level->account, level->user, level->partition});
  };
  for (auto& [facts, line] : usage_.lines()) {
    const std::vector<const Association*> lineage = context_.rules->lineage(facts);
    if (std::any_of(lineage.begin(), lineage.end(), is_reset)) clear_spending(line, kAssociations, context_.now);
    // Its partition may have had another QoS before.
    std::vector<std::string> payers = payers_of(facts);
    for (const auto& entry : line.total.spending) payers.push_back(entry.first);
    for (const std::string& payer : payers) {
      if (resets.contains({payer})) clear_spending(line, payer, context_.now);
    }
  }
}

bool Budgets::is_renewed(const config::Rule& budget) const {
  return decays(budget.qos) || next_renewal(budget) != kForever;
}

WallTime Budgets::next_renewal(const config::Rule& budget) const {
  return is_exempt(budget.qos) ? kForever : period_end_;
}

}  // namespace allot::negotiator::scheduling
