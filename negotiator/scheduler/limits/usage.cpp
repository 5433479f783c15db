#include "negotiator/scheduler/limits/usage.h"

#include <cmath>
#include <numbers>

#include "config/rules/access.h"
#include "schema/resources/amount.h"

namespace allot::negotiator::scheduling {
namespace {

constexpr double kCommittedSeconds = 60;
// Less than this is what rounding leaves when a claim's use is taken out again.
constexpr double kNoUse = 1e-6;

double in_seconds(Millis length) {
  return static_cast<double>(length.count()) / 1000;
}

// All use counts toward both its user and its account, so naming the one in place of the other sheds none.
std::array<UsageMeter*, 4> meters_of(UsageLine& line) {
  return {line.user, line.account, line.association, line.resource_pool};
}

}  // namespace

double fair_share_rate(const config::Rulebook& rules, const JobFacts& facts, double billing) {
  const Qos* qos = rules.qos(facts.qos);
  return billing * (qos == nullptr ? 1 : qos->usage_factor.value_or(1));
}

void Usage::set_half_life(Seconds half_life, WallTime now) {
  const auto seconds = static_cast<double>(half_life.count());
  if (seconds == half_life_seconds_) return;
  for (UsageMeter& meter : meters_) advance(meter, now);
  half_life_seconds_ = seconds;
}

UsageMeter& Usage::new_meter(const std::string& account, const std::string& name) {
  return meters_.emplace_back(UsageMeter{.serial = std::ssize(meters_), .account = account, .name = name});
}

UsageMeter& Usage::association(const std::string& account, const std::string& user) {
  const std::string under = account.empty() ? "root" : account;
  UsageMeter*& meter = associations_[{under, user}];
  if (meter == nullptr) meter = &new_meter(under, user);
  return *meter;
}

UsageLine& Usage::line_for(const JobFacts& facts) {
  JobFacts key = facts;
  key.time_limit.reset();
  const auto [at, is_new] = lines_.try_emplace(std::move(key));
  UsageLine& line = at->second;
  if (!is_new) return line;
  const auto named = [&](std::map<std::string, UsageMeter*>& meters, const std::string& name) {
    UsageMeter*& meter = meters[name];
    if (meter == nullptr) meter = &new_meter("", name);
    return meter;
  };
  line.serial = std::ssize(lines_);
  line.total.facts = at->first;
  line.total.spending[kAssociations].since = period_start_;
  line.user = named(users_, facts.user);
  line.account = named(accounts_, facts.account);
  line.party = config::group_names_account(facts.accounting_group, facts.account) ? line.account : line.user;
  parties_.emplace(line.party->name, line.party);
  line.association = &association(facts.account, facts.user);
  line.resource_pool = named(resource_pools_, facts.resource_pool);
  return line;
}

double Usage::decay(Millis length) const {
  return half_life_seconds_ <= 0 || length <= Millis{} ? 1 : std::exp2(-in_seconds(length) / half_life_seconds_);
}

double Usage::worth(WallTime from, WallTime until, WallTime at) const {
  if (until <= from) return 0;
  const double seconds = in_seconds(until - from);
  if (half_life_seconds_ <= 0) return seconds;
  const double mean_life = half_life_seconds_ / std::numbers::ln2;
  return -std::expm1(-seconds / mean_life) * mean_life * decay(at - until);
}

double Usage::used(const UsageMeter& meter, WallTime now) const {
  if (now <= meter.at) return meter.value;
  return meter.value * decay(now - meter.at) + (meter.running > 0 ? meter.rate * worth(meter.at, now, now) : 0);
}

double Usage::committed(const UsageMeter& meter, WallTime now) const {
  return used(meter, now) + meter.rate * kCommittedSeconds;
}

double Usage::standing(const UsageMeter& meter, WallTime now, WallTime epoch) const {
  // An idle meter is read as of its last change, which gives the very same figure each time.
  const WallTime at = meter.running > 0 ? now : meter.at;
  const double amount = committed(meter, at);
  if (amount < kNoUse) return -HUGE_VAL;
  return std::log2(amount) + (half_life_seconds_ > 0 ? in_seconds(at - epoch) / half_life_seconds_ : 0);
}

void Usage::advance(UsageMeter& meter, WallTime now) const {
  meter.value = used(meter, now);
  meter.at = std::max(meter.at, now);
}

void Usage::credit(UsageLine& line, double rate, WallTime from, WallTime until) {
  if (until <= from) return;
  for (UsageMeter* meter : meters_of(line)) {
    advance(*meter, until);
    meter->value += rate * worth(from, until, meter->at);
    if (meter->value < kNoUse) meter->value = 0;
  }
}

void Usage::change_rate(UsageLine& line, double rate, int64_t jobs, WallTime now) {
  for (UsageMeter* meter : meters_of(line)) {
    advance(*meter, now);
    meter->running += jobs;
    meter->rate = meter->running == 0 ? 0 : meter->rate + rate * static_cast<double>(jobs);
  }
}

void Usage::begin(ClaimId claim, UsageLine& line, double rate, WallTime started, WallTime now) {
  started = std::min(std::max(started, line.since()), now);
  if (const auto found = accruals_.find(claim); found != accruals_.end()) {
    const Accrual& old = found->second;
    if (old.line == &line && old.rate == rate && old.started == started && old.ended == kForever) return;
    forget(claim, now);
  }
  credit(line, rate, started, now);
  change_rate(line, rate, 1, now);
  accruals_.emplace(claim, Accrual{&line, rate, started});
}

bool Usage::end(ClaimId claim, WallTime now) {
  const auto found = accruals_.find(claim);
  if (found == accruals_.end() || found->second.ended != kForever) return false;
  found->second.ended = now;
  change_rate(*found->second.line, found->second.rate, -1, now);
  return true;
}

UsageLine* Usage::forget(ClaimId claim, WallTime now) {
  end(claim, now);
  const auto entry = accruals_.extract(claim);
  if (entry.empty()) return nullptr;
  const Accrual& accrual = entry.mapped();
  credit(*accrual.line, -accrual.rate, accrual.started, accrual.ended);
  return accrual.line;
}

void Usage::record(UsageLine& line, const UsageRecord& record, double rate) {
  UsageTotal& total = line.total;
  const WallTime started = std::max(record.started, line.since());
  credit(line, rate, started, record.ended);
  const WallTime at = std::max(total.decayed_at, record.ended);
  total.decayed_billing_seconds =
      total.decayed_billing_seconds * decay(at - total.decayed_at) + rate * worth(started, record.ended, at);
  total.decayed_at = at;
  line.recorded = true;
  constexpr size_t kRunsKept = 32;
  if (total.last_runs.size() >= kRunsKept) total.last_runs.erase(total.last_runs.begin());
  total.last_runs.push_back(
      {record.ended - record.started, record.facts.time_limit, amount_of(record.charged, "cpu"), record.ended});
}

void Usage::restore(UsageLine& line, const UsageTotal& total) {
  for (UsageMeter* meter : meters_of(line)) {
    advance(*meter, total.decayed_at);
    meter->value += total.decayed_billing_seconds * decay(meter->at - total.decayed_at) -
                    line.total.decayed_billing_seconds * decay(meter->at - line.total.decayed_at);
  }
  line.total = total;
  line.total.spending.try_emplace(kAssociations, Spending{.since = period_start_});
  line.recorded = true;
}

void Usage::clear(UsageLine& line) {
  UsageTotal& total = line.total;
  for (UsageMeter* meter : meters_of(line)) {
    advance(*meter, total.decayed_at);
    meter->value -= total.decayed_billing_seconds * decay(meter->at - total.decayed_at);
    if (meter->value < kNoUse) meter->value = 0;
  }
  total.decayed_billing_seconds = 0;
}

void Usage::shift(Millis step) {
  const auto move = [step](WallTime& time) {
    if (time != WallTime{} && time != kForever) time += step;
  };
  for (UsageMeter& meter : meters_) move(meter.at);
  for (auto& [claim, accrual] : accruals_) {
    move(accrual.started);
    move(accrual.ended);
  }
  for (auto& [facts, line] : lines_) {
    move(line.total.decayed_at);
    for (auto& entry : line.total.spending) move(entry.second.as_of);
    for (auto& [claim, holding] : line.unrecorded) {
      move(holding.started);
      move(holding.ended);
    }
  }
}

}  // namespace allot::negotiator::scheduling
