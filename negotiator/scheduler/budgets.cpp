#include "negotiator/scheduler/budgets.h"

#include "config/accounts/tree.h"
#include "config/calendar.h"
#include "config/rules/limit_fields.h"
#include "negotiator/scheduler/parking.h"
#include "schema/base/text.h"

namespace allot::negotiator::scheduling {
namespace {

// Budgets take in their decay a hundred times in a half-life, within these bounds.
constexpr Seconds kShortestDecayStep{1};
constexpr Seconds kLongestDecayStep{300};

// A purse is a key of UsageTotal::spending: the name of a QoS, or this.
const std::string kOwnPurse;

bool has_budgets(const Accounts& accounts) {
  const auto any_budget = [](const std::vector<StoredLimit>& limits) {
    return std::any_of(limits.begin(), limits.end(), [](const StoredLimit& limit) {
      for (const config::Home home : {config::Home::qos, config::Home::association}) {
        const config::LimitField* field = config::find_limit_field(home, limit.name);
        if (field != nullptr && field->kind == config::RuleKind::budget) return true;
      }
      return false;
    });
  };
  const std::vector<const Association*> associations = config::all_associations(accounts);
  return std::any_of(associations.begin(), associations.end(),
                     [&](const Association* one) { return any_budget(one->limits); }) ||
         std::any_of(accounts.qos.begin(), accounts.qos.end(),
                     [&](const auto& entry) { return any_budget(entry.second.limits); });
}

std::vector<std::string> purses_of(const Pool& pool, const JobFacts& facts) {
  std::vector<std::string> purses{kOwnPurse};
  const PartitionSpec* partition = pool.rules->partition(facts.partition);
  if (!facts.qos.empty()) purses.push_back(facts.qos);
  if (partition != nullptr && !contains(purses, partition->qos)) purses.push_back(partition->qos);
  return purses;
}

bool is_exempt(const Pool& pool, const std::string& purse) {
  const Qos* qos = pool.rules->qos(purse);
  return qos != nullptr && qos->no_decay;
}

bool decays(const Pool& pool, const std::string& purse) {
  const PrioritySettings& priority = pool.settings().priority;
  return priority.type == PriorityType::multifactor && priority.half_life > Seconds{} && !is_exempt(pool, purse);
}

WallTime counted_from(const Pool& pool, const std::string& purse) {
  return is_exempt(pool, purse) ? WallTime{} : pool.usage.period_start();
}

void decay_until(const Pool& pool, const std::string& purse, Spending& spending, WallTime time) {
  if (time <= spending.as_of) return;
  const Millis length = time - std::exchange(spending.as_of, time);
  if (!decays(pool, purse)) return;
  const double left = pool.usage.decay(length);
  for (auto& entry : spending.tres_seconds) entry.second *= left;
}

void pay(const Pool& pool, const std::string& purse, Spending& spending, const Stint& stint) {
  const WallTime from = std::max(stint.started, spending.since);
  if (stint.ended <= from) return;
  decay_until(pool, purse, spending, stint.ended);
  const double seconds = decays(pool, purse) ? pool.usage.worth(from, stint.ended, spending.as_of)
                                             : std::chrono::duration<double>(stint.ended - from).count();
  for (const auto& [resource, amount] : stint.charged) spending.tres_seconds[resource] += amount.real() * seconds;
  spending.tres_seconds["wall"] += seconds;
}

Spending stored_spending(const Pool& pool, const UsageLine& line, const std::string& purse) {
  const auto found = line.total.spending.find(purse);
  return found != line.total.spending.end() ? found->second : Spending{.since = counted_from(pool, purse)};
}

TresSeconds spent_from(const Pool& pool, const UsageLine& line, const std::string& purse, WallTime time) {
  Spending spending = stored_spending(pool, line, purse);
  for (const auto& entry : line.unrecorded) pay(pool, purse, spending, entry.second);
  decay_until(pool, purse, spending, time);
  return std::move(spending.tres_seconds);
}

void empty_purse(Pool& pool, UsageLine& line, const std::string& purse, WallTime since) {
  line.total.spending[purse] = {.since = since};
  if (purse == kOwnPurse) pool.usage.clear(line, since);
  line.recorded = true;
  pool.cleared.insert(line.total.facts);
}

// A function of the time alone, so that a restart changes no budget.
void step_decay(Pool& pool) {
  const Seconds step = std::clamp(pool.settings().priority.half_life / 100, kShortestDecayStep, kLongestDecayStep);
  pool.budgets_as_of = pool.now - pool.now.time_since_epoch() % step;
  pool.respend_at = pool.has_budgets && decays(pool, kOwnPurse) ? pool.budgets_as_of + step : kForever;
}

}  // namespace

void open_budgets(Pool& pool) {
  pool.has_budgets = has_budgets(pool.rules->policy().accounts);
  const auto period = config::period_around(pool.settings().priority.reset_period, pool.now);
  pool.usage.set_period_start(period ? period->start : WallTime{});
  pool.period_end = period ? period->end : kForever;
  for (auto& entry : pool.usage.lines()) {
    entry.second.spent.clear();
    renew(pool, entry.second);
  }
  respend_all(pool);
}

void respend(Pool& pool, UsageLine& line) {
  if (!pool.has_budgets || (line.total.spending.empty() && line.unrecorded.empty() && line.spent.empty())) return;
  for (const Charge& charge : std::exchange(line.spent, {})) {
    charge.counter->elsewhere -= charge.amount;
    freshen(pool, *charge.counter);
  }
  const auto spent_under = [&](const std::string& qos) { return spent_from(pool, line, qos, pool.budgets_as_of); };
  for (const config::Rule& rule : pool.rules->spent_by(line.total.facts, spent_under)) {
    Counter& counter = pool.ledger.counter_for(rule);
    const auto is_same = [&](const Charge& charge) { return charge.counter == &counter; };
    if (!rule.wanted || std::any_of(line.spent.begin(), line.spent.end(), is_same)) continue;
    counter.elsewhere += rule.wanted->ticks;
    line.spent.push_back({&counter, rule.wanted->ticks});
  }
}

void respend_all(Pool& pool) {
  step_decay(pool);
  for (auto& entry : pool.usage.lines()) respend(pool, entry.second);
}

void add_spending(const Pool& pool, UsageLine& line, const Stint& stint) {
  for (const std::string& purse : purses_of(pool, line.total.facts)) {
    const auto [at, is_new] = line.total.spending.try_emplace(purse);
    if (is_new) at->second.since = counted_from(pool, purse);
    pay(pool, purse, at->second, stint);
  }
}

TresSeconds spent_by_association(const Pool& pool, const UsageLine& line) {
  return spent_from(pool, line, kOwnPurse, pool.now);
}

TresSeconds spent_by_association(const Pool& pool, const Running& running) {
  Spending spending{.since = running.line->total.since};
  pay(pool, kOwnPurse, spending, {running.claim.charged, running.claim.started, pool.now});
  return std::move(spending.tres_seconds);
}

void renew(Pool& pool, UsageLine& line) {
  // A reset that the clock has been put back past would let all use until then go uncounted.
  line.total.since = std::min(line.total.since, pool.now);
  for (auto& entry : line.total.spending) entry.second.since = std::min(entry.second.since, pool.now);
  if (line.total.since < pool.usage.period_start()) empty_purse(pool, line, kOwnPurse, pool.usage.period_start());
  for (const auto& [purse, spending] : line.total.spending) {
    if (const WallTime from = counted_from(pool, purse); spending.since < from) empty_purse(pool, line, purse, from);
  }
}

void clear_usage(Pool& pool, const std::set<config::UsageReset>& resets) {
  const auto is_reset = [&](const Association* level) {
    return resets.contains({"", level->account, level->user, level->partition});
  };
  for (auto& [facts, line] : pool.usage.lines()) {
    const std::vector<const Association*> lineage = pool.rules->lineage(facts);
    if (std::any_of(lineage.begin(), lineage.end(), is_reset)) empty_purse(pool, line, kOwnPurse, pool.now);
    // Its partition may have had another QoS before.
    std::vector<std::string> purses = purses_of(pool, facts);
    for (const auto& entry : line.total.spending) purses.push_back(entry.first);
    for (const std::string& purse : purses) {
      if (resets.contains({purse})) empty_purse(pool, line, purse, pool.now);
    }
  }
}

bool is_renewed(const Pool& pool, const config::Rule& budget) {
  return decays(pool, budget.qos) || next_renewal(pool, budget) != kForever;
}

WallTime next_renewal(const Pool& pool, const config::Rule& budget) {
  return is_exempt(pool, budget.qos) ? kForever : pool.period_end;
}

}  // namespace allot::negotiator::scheduling
