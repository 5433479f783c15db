#include "negotiator/scheduler/scheduler.h"

#include "negotiator/scheduler/budgets.h"
#include "negotiator/scheduler/claims.h"
#include "negotiator/scheduler/demand.h"
#include "negotiator/scheduler/explain.h"
#include "negotiator/scheduler/parking.h"
#include "negotiator/scheduler/pass.h"
#include "negotiator/scheduler/recount.h"
#include "negotiator/scheduler/reports.h"
#include "negotiator/scheduler/retuning.h"

namespace allot::negotiator {

using namespace scheduling;

constexpr Seconds kClockTolerance{5};

// The reports are const to their caller, but each first brings what is derived up to date.
struct Scheduler::State : Pool {
  using Pool::Pool;

  Pool& at(WallTime time) {
    bring_up_to_date(*this, time);
    return *this;
  }

  std::optional<Now> clocks;  // as follow_clock() was last told them
};

Scheduler::Scheduler(std::shared_ptr<const config::Rulebook> rules, ClaimId first_claim, WallTime now)
    : state_(std::make_unique<State>(first_claim, now)) {
  set_rules(*state_, std::move(rules));
}

Scheduler::~Scheduler() = default;

bool Scheduler::set_policy(std::shared_ptr<const config::Rulebook> rules, WallTime now) {
  state_->now = now;
  if (retune(*state_, rules)) return false;
  set_rules(*state_, std::move(rules));
  return true;
}

void Scheduler::set_machine(const Machine& machine, bool open) {
  set_host(*state_, machine, open);
}

void Scheduler::set_machine_open(const std::string& name, bool open) {
  if (Host* host = state_->hosts.find(name)) set_host_open(*state_, *host, open);
}

void Scheduler::remove_machine(const std::string& name) {
  remove_host(*state_, name);
}

void Scheduler::set_demand(const std::string& submitter, const Demand& demand) {
  set_group(*state_, submitter, demand);
}

void Scheduler::set_count(const GroupKey& group, int64_t count) {
  if (Group* found = state_->find_group(group)) set_group_count(*state_, *found, count);
}

void Scheduler::remove_group(const GroupKey& group) {
  if (Group* found = state_->find_group(group)) scheduling::remove_group(*state_, *found);
}

void Scheduler::remove_groups_of(const std::string& submitter) {
  for (auto at = state_->groups.begin(); at != state_->groups.end();) {
    Group& group = (at++)->second;
    if (group.submitter() == submitter) scheduling::remove_group(*state_, group);
  }
}

void Scheduler::for_each_demand(const std::function<void(const GroupKey&, const Demand&)>& visit) const {
  std::vector<const Group*> groups;
  groups.reserve(state_->groups.size());
  for (const auto& entry : state_->groups) groups.push_back(&entry.second);
  std::sort(groups.begin(), groups.end(), [](const Group* a, const Group* b) { return a->serial < b->serial; });
  for (const Group* group : groups) visit(group->key(), demand_of(*state_, *group));
}

void Scheduler::hold(const Claim& claim, WallTime now) {
  state_->now = now;
  hold_claim(*state_, claim);
}

void Scheduler::name_job(ClaimId claim, JobId job, int32_t attempt) {
  const auto found = state_->claims.find(claim);
  if (found == state_->claims.end()) return;
  found->second.claim.job = job;
  found->second.claim.attempt = attempt;
}

void Scheduler::mark_stopping(ClaimId claim) {
  const auto found = state_->claims.find(claim);
  if (found != state_->claims.end()) stop_claim(*state_, found->second);
}

void Scheduler::release(ClaimId claim, WallTime now) {
  state_->now = now;
  release_claim(*state_, claim);
}

const Claim* Scheduler::find_claim(ClaimId claim) const {
  const auto found = state_->claims.find(claim);
  return found == state_->claims.end() ? nullptr : &found->second.claim;
}

void Scheduler::follow_clock(Now now) {
  const Now last = std::exchange(state_->clocks, now).value_or(now);
  const Millis step = (now.wall - last.wall) - (now.boot - last.boot);
  if (std::chrono::abs(step) <= kClockTolerance) return;
  state_->now = now.wall;
  state_->usage.shift(step);
  set_rules(*state_, state_->rules);
}

// Use that was dated by a clock that was ahead would make all use until that date count for nothing.
UsageTotal Scheduler::add_usage(const UsageRecord& record) {
  const Millis ahead = state_->clocks ? record.ended - state_->clocks->wall : Millis{};
  if (ahead <= kClockTolerance) return record_usage(*state_, record);
  UsageRecord redated = record;
  redated.started -= ahead;
  redated.ended -= ahead;
  return record_usage(*state_, redated);
}

void Scheduler::drop_usage(ClaimId claim) {
  forget_usage(*state_, claim);
}

void Scheduler::restore_usage(const UsageTotal& total) {
  UsageLine& line = state_->usage.line_for(total.facts);
  UsageTotal redated = total;
  redated.decayed_at = std::min(total.decayed_at, state_->now);
  for (auto& entry : redated.spending) entry.second.as_of = std::min(entry.second.as_of, state_->now);
  state_->usage.restore(line, redated);
  renew(*state_, line);
  respend(*state_, line);
  state_->order.touch_all();
}

void Scheduler::reset_usage(const std::set<config::UsageReset>& resets, WallTime now) {
  state_->now = now;
  clear_usage(*state_, resets);
  set_rules(*state_, state_->rules);
}

std::vector<UsageTotal> Scheduler::take_reset_totals() {
  std::vector<UsageTotal> totals;
  for (const JobFacts& facts : std::exchange(state_->cleared, {}))
    totals.push_back(state_->usage.line_for(facts).total);
  return totals;
}

std::vector<UsageTotal> Scheduler::usage_totals() const {
  std::vector<UsageTotal> totals;
  for (const auto& [facts, line] : state_->usage.lines()) {
    if (line.recorded) totals.push_back(line.total);
  }
  return totals;
}

void Scheduler::set_outside_use(const std::string& token, Amount seats) {
  Counter* counter = state_->ledger.set_outside_use(token, seats);
  if (counter == nullptr) return;
  state_->changed = true;
  if (counter->waits == nullptr) return;
  freshen(*state_, *counter);
  // Whether the end of a job could let them start has changed too, so each is looked at and worded again.
  for (Waiter* waiter : counter->waits->all()) {
    Bid& bid = static_cast<Bid&>(*waiter);
    bid.set_block({});
    make_ready(*state_, bid);
  }
}

Amount Scheduler::counter_total(const std::string& counter, WallTime /*now*/) const {
  const Counter* found = state_->ledger.find(counter);
  return {found == nullptr ? 0 : found->token ? narrowed(found->stock.held) : found->used()};
}

Decisions Scheduler::cycle(WallTime now) {
  match_more(state_->at(now));
  return state_->changed ? run_pass(*state_) : Decisions{};
}

std::optional<WallTime> Scheduler::next_deadline() const {
  const Pool& pool = *state_;
  if (pool.groups.empty()) return std::nullopt;
  WallTime next = std::min({pool.reprice_at, pool.respend_at, pool.rebuild_at, pool.earmark_at});
  if (!pool.exposures.empty()) next = std::min(next, pool.exposures.begin()->first);
  // A report can take in a deadline, and leave the deciding to the next cycle.
  if (pool.changed || !pool.unmatched.empty()) next = std::min(next, pool.now);
  return next == kForever ? std::nullopt : std::optional(next);
}

SlotList Scheduler::slots(WallTime now) const {
  return list_slots(state_->at(now));
}

LimitList Scheduler::limits(const ListLimits& query, WallTime now) const {
  return list_limits(state_->at(now), query);
}

Explanation Scheduler::explain(const std::string& submitter, const ExplainDemand& query, WallTime now) const {
  return explain_demand(*state_, submitter, query, now);
}

PriorityList Scheduler::priorities(WallTime now) const {
  return list_priorities(state_->at(now));
}

ShareList Scheduler::shares(WallTime now) const {
  return list_shares(state_->at(now));
}

ResourcePoolList Scheduler::resource_pools() const {
  return state_->at(state_->now).guarantees.report();
}

void Scheduler::check_invariants() const {
  check_against_recount(*state_);
}

}  // namespace allot::negotiator
