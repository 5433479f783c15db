#include "negotiator/scheduler/scheduler.h"

#include "config/rules/held_tokens.h"
#include "negotiator/scheduler/cycle/light_reloads.h"
#include "negotiator/scheduler/cycle/pass.h"
#include "negotiator/scheduler/cycle/token_turn.h"
#include "negotiator/scheduler/reports/explain.h"
#include "negotiator/scheduler/reports/listings.h"
#include "negotiator/scheduler/reports/recount.h"

namespace allot::negotiator {

using namespace scheduling;

Scheduler::Scheduler(std::shared_ptr<const config::Rulebook> rules, ClaimId first_claim, WallTime now)
    : state_(std::make_unique<SchedulerState>(std::move(rules), first_claim, now)) {}

Scheduler::~Scheduler() = default;

bool Scheduler::set_policy(std::shared_ptr<const config::Rulebook> rules, WallTime now) {
  state_->set_time(now);
  if (reload_token_limits(*state_, rules)) return false;
  if (!reload_idle_members(*state_, rules)) state_->set_rules(std::move(rules));
  return true;
}

void Scheduler::set_machine(const Machine& machine, bool open) {
  state_->set_machine(machine, open);
}

void Scheduler::set_machine_open(const std::string& name, bool open) {
  if (Host* host = state_->hosts.find(name)) state_->set_machine_open(*host, open);
}

void Scheduler::remove_machine(const std::string& name) {
  state_->remove_machine(name);
}

void Scheduler::set_demand(const std::string& submitter, const Demand& demand) {
  state_->set_demand(submitter, demand);
}

void Scheduler::set_count(const GroupKey& group, int64_t count) {
  if (Group* found = state_->groups.find(group)) state_->set_count(*found, count);
}

void Scheduler::remove_group(const GroupKey& group) {
  if (Group* found = state_->groups.find(group)) state_->remove_group(*found);
}

void Scheduler::remove_groups_of(const std::string& submitter) {
  Groups::ByName& groups = state_->groups.all();
  for (auto at = groups.begin(); at != groups.end();) {
    Group& group = (at++)->second;
    if (group.submitter() == submitter) state_->remove_group(group);
  }
}

Scheduler::WaitingJobs Scheduler::waiting_in(const GroupKey& group) const {
  const Group* found = state_->groups.find(group);
  return found == nullptr ? WaitingJobs{} : WaitingJobs{&found->shape->request.facts, found->count};
}

void Scheduler::for_each_demand(const std::function<void(const GroupKey&, const Demand&)>& visit) const {
  std::vector<const Group*> groups;
  groups.reserve(state_->groups.all().size());
  for (const auto& entry : state_->groups.all()) groups.push_back(&entry.second);
  std::sort(groups.begin(), groups.end(), [](const Group* a, const Group* b) { return a->serial < b->serial; });
  for (const Group* group : groups) visit(group->key(), demand_of(*group, state_->hosts));
}

void Scheduler::for_each_machine(const std::function<void(const Machine&)>& visit) const {
  for (const auto& entry : state_->hosts.all()) visit(entry.second.machine);
}

void Scheduler::for_each_claim(const std::function<void(const Claim&)>& visit) const {
  for (const auto& entry : state_->claims.all()) visit(entry.second.claim);
}

void Scheduler::hold(const Claim& claim, WallTime now) {
  if (const Claim* before = watcher_ ? find_claim(claim.id) : nullptr) watcher_(*before, claim.charged);
  state_->set_time(now);
  state_->claims.hold(claim);
}

void Scheduler::name_job(ClaimId claim, JobId job, int32_t attempt) {
  state_->claims.name_job(claim, job, attempt);
}

void Scheduler::mark_stopping(ClaimId claim) {
  state_->claims.stop(claim);
}

void Scheduler::release(ClaimId claim, WallTime now, int64_t joules) {
  if (const Claim* before = watcher_ ? find_claim(claim) : nullptr) watcher_(*before, {});
  state_->set_time(now);
  state_->claims.release(claim, joules);
}

const Claim* Scheduler::find_claim(ClaimId claim) const {
  return state_->claims.find(claim);
}

void Scheduler::want_tokens(WantTokens request) {
  state_->token_requests.add(std::move(request));
}

void Scheduler::withdraw_want(ClaimId claim, uint64_t id) {
  state_->token_requests.remove(claim, id);
}

Claim Scheduler::with_more_tokens(const Claim& claim, const Tres& more) const {
  return more.empty() ? claim : config::with_more_tokens(*state_->context.rules, claim, more);
}

std::vector<Blocker> Scheduler::token_blockers(ClaimId claim, WallTime now) const {
  return list_token_blockers(state_->advance_to(now), claim);
}

void Scheduler::follow_clock(Now now) {
  state_->follow_clock(now);
}

UsageTotal Scheduler::add_usage(const UsageRecord& record) {
  return state_->add_usage(record);
}

void Scheduler::drop_usage(ClaimId claim) {
  state_->drop_usage(claim);
}

void Scheduler::restore_usage(const UsageTotal& total) {
  state_->restore_usage(total);
}

void Scheduler::reset_usage(const std::set<config::UsageReset>& resets, WallTime now) {
  state_->set_time(now);
  state_->budgets.reset(resets);
  state_->set_rules(state_->context.rules);
}

std::vector<UsageTotal> Scheduler::take_reset_totals() {
  return state_->budgets.take_reset_totals();
}

std::vector<UsageTotal> Scheduler::usage_totals() const {
  std::vector<UsageTotal> totals;
  for (const auto& [facts, line] : state_->usage.lines()) {
    if (line.recorded) totals.push_back(line.total);
  }
  return totals;
}

void Scheduler::set_supply(const std::string& token, TokenSupply supply) {
  const TokenSupply* before = state_->ledger.supply_of(token);
  const bool has_other_words = before != nullptr && before->trouble != supply.trouble;
  Counter* counter = state_->ledger.set_supply(token, std::move(supply));
  if (counter == nullptr) return;
  if (has_other_words && counter->waits != nullptr) {
    for (Waiter* waiter : counter->waits->all()) static_cast<Candidate*>(waiter)->group->reported = 0;
  }
  // Whether the end of a job could let its waiters start has changed too, so each is looked at and worded again.
  state_->wait_lists.wake_all_on(*counter);
  state_->token_requests.outdate();
}

Scheduler::TokenTerms Scheduler::token_terms(const std::string& token) const {
  const config::Rule rule{.maximum = state_->context.rules->token_maximum(token), .limit = token, .token = true};
  return {state_->ledger.in_force(rule).maximum, state_->ledger.supply_of(token)};
}

Amount Scheduler::counter_total(const std::string& counter, WallTime /*now*/) const {
  const Counter* found = state_->ledger.find(counter);
  return {found == nullptr ? 0 : found->token ? narrowed(found->occupancy.held) : found->used()};
}

Decisions Scheduler::cycle(WallTime now) {
  state_->advance_to(now);
  state_->groups.match_more();
  std::vector<TokenVerdict> tokens = serve_token_requests(*state_);
  Decisions decisions = state_->wait_lists.has_news() ? run_pass(*state_) : Decisions{};
  decisions.tokens = std::move(tokens);
  decisions.token_waits = state_->token_requests.take_changed_waits();
  return decisions;
}

std::optional<WallTime> Scheduler::next_deadline() const {
  const WallTime next =
      state_->groups.all().empty() && state_->token_requests.is_idle() ? kForever : state_->next_deadline();
  return next == kForever ? std::nullopt : std::optional(next);
}

SlotList Scheduler::slots(WallTime now) const {
  return list_slots(state_->advance_to(now));
}

LimitList Scheduler::limits(const ListLimits& query, WallTime now) const {
  return list_limits(state_->advance_to(now), query);
}

Explanation Scheduler::explain(const std::string& submitter, const ExplainDemand& query, WallTime now) const {
  return explain_demand(*state_, submitter, query, now);
}

PriorityList Scheduler::priorities(WallTime now) const {
  return list_priorities(state_->advance_to(now));
}

ShareList Scheduler::shares(WallTime now) const {
  return list_shares(state_->advance_to(now));
}

ResourcePoolList Scheduler::resource_pools() const {
  return state_->advance_to(state_->context.now).guarantees.report();
}

void Scheduler::check_invariants() const {
  check_against_recount(*state_);
}

}  // namespace allot::negotiator
