#include "negotiator/scheduler/cycle/scheduler_state.h"

#include <algorithm>

namespace allot::negotiator::scheduling {
namespace {

constexpr Seconds kClockTolerance{5};

}  // namespace

SchedulerState::SchedulerState(std::shared_ptr<const config::Rulebook> rules, ClaimId first_claim, WallTime start)
    : context_{.now = start},
      order(usage, hosts, guarantees, start),
      claims(first_claim, context, preemption, options,
             {ledger, usage, budgets, guarantees, hosts, reserved_amounts, order, wait_lists}) {
  set_rules(std::move(rules));
}

void SchedulerState::outdate() {
  wait_lists.note_news();
  token_requests.clear_derived();
  if (!hosts.is_classified()) return;
  earmarks.lift();
  earmarks.forget_last_plans();
  groups.clear_derived();
  claims.clear_derived();
  wait_lists.clear();
  shares.clear();
  order.forget_owners();
  reserved_amounts.clear();
  hosts.dissolve();
}

void SchedulerState::rebuild() {
  for (const auto& entry : groups.all()) hosts.notice(entry.second.shape->distinctions);
  // A promise is in the old columns. Its victims are still stopping, so the next pass makes it again.
  if (hosts.lacks_gpu_columns()) promises.take_all();
  hosts.classify_all(*context.layout, context.now);
  reserved_amounts.make(*context.layout, hosts, ledger, context.now);
  shares.make(context, ledger);
  guarantees.reset(context.layout->policy().accounts);
  share_out_cores();
  derived_at_ = context.now;
  claims.place_all();
  for (auto& entry : groups.all()) groups.enqueue(entry.second);
  groups.review_ages();
}

SchedulerState& SchedulerState::advance_to(WallTime now, const Shape* guest) {
  set_time(now);
  if (now >= recharge_at_ || now < std::max(derived_at_, usage.period_start())) set_rules(context.rules);
  if (now >= budgets.next_decay()) wait_lists.note_freed(budgets.respend_all());
  if (now >= reserved_amounts.next_change() || hosts.lacks_gpu_columns()) outdate();
  const bool ticked = order.tick(now);
  if (!hosts.is_classified()) {
    if (guest != nullptr) hosts.notice(guest->distinctions);
    rebuild();
  } else if (ticked) {
    groups.review_ages();
  }
  if (now >= shapes.rematch_at()) {
    earmarks.forget_last_plans();
    groups.match_again_by_the_clock();
  }
  claims.mark_due_reclaimable();
  // Time alone also moves an earmark, as jobs outstay their limits or a reservation comes near.
  if (ticked || now >= earmarks.due()) wait_lists.note_news();
  return *this;
}

WallTime SchedulerState::next_deadline() const {
  const WallTime next = std::min({recharge_at_, budgets.next_decay(), reserved_amounts.next_change(),
                                  shapes.rematch_at(), earmarks.due(), claims.next_reclaimable()});
  // A report can take in a deadline, and leave the deciding to the next cycle.
  return wait_lists.has_news() || shapes.has_unmatched() ? std::min(next, context.now) : next;
}

void SchedulerState::follow_clock(Now now) {
  const Now last = std::exchange(clocks_, now).value_or(now);
  const Millis step = (now.wall - last.wall) - (now.boot - last.boot);
  if (std::chrono::abs(step) <= kClockTolerance) return;
  set_time(now.wall);
  usage.shift(step);
  set_rules(context.rules);
}

void SchedulerState::set_rules(std::shared_ptr<const config::Rulebook> rules) {
  outdate();
  context_.layout = context_.rules = std::move(rules);
  ledger.reset(*context.rules);
  usage.set_half_life(context.settings().priority.half_life, context.now);
  preemption.follow_rules();
  budgets.open();
  has_qos_without_earmarks_ = std::ranges::any_of(context.rules->policy().accounts.qos,
                                                  [](const auto& entry) { return entry.second.no_reserve; });
  recharge_at_ = std::min(context.rules->next_change(context.now).value_or(kForever), budgets.period_end());
  derived_at_ = context.now;
  claims.recharge_all();
  order.set_policy(*context.rules, context.now);
}

void SchedulerState::swap_rules(std::shared_ptr<const config::Rulebook> rules) {
  context_.rules = std::move(rules);
  ledger.charge_by(*context.rules);
  order.rank_by(*context.rules);
  token_requests.outdate();
}

void SchedulerState::share_out_cores() {
  guarantees.share_out(hosts.open_cpus());
  if (context.rules->policy().accounts.parameters.pools_enabled) order.touch_all();
}

void SchedulerState::after_opening_or_closing() {
  if (!hosts.is_classified()) return;
  wait_lists.wake_spanning();
  share_out_cores();
  earmarks.forget_last_plans();
}

void SchedulerState::set_machine(const Machine& machine, bool open) {
  if (Host* known = hosts.find(machine.name)) {
    if (known->machine == machine) return set_machine_open(*known, open);
    outdate();
    promises.drop_those_on(*known);
  }
  Host& host = hosts.add(machine, false);
  if (hosts.is_classified() && (!hosts.classify(host) || order.weighs_size())) outdate();
  if (hosts.is_classified()) claims.place_strays(host);
  after_opening_or_closing();
  set_machine_open(host, open);
}

void SchedulerState::set_machine_open(Host& host, bool open) {
  if (std::exchange(host.open, open) == open) return;
  for (SlotState& slot : host.slots) {
    // Reserved amounts are measured in the open slots.
    if (!hosts.is_classified() || !slot.kind->reserved_amounts.empty()) return outdate();
    if (open) {
      slot.kind->enter(slot);
      wait_lists.note_freed(slot);
    } else {
      slot.kind->leave(slot);
    }
    if (slot.kind->open_slots == (open ? 1 : 0)) groups.retry_on(*slot.kind);
  }
  after_opening_or_closing();
}

void SchedulerState::remove_machine(const std::string& name) {
  const Host* host = hosts.find(name);
  if (host == nullptr) return;
  outdate();
  promises.drop_those_on(*host);
  hosts.remove(name);
}

void SchedulerState::set_demand(const std::string& submitter, const Demand& demand) {
  Group& group = groups.add({submitter, demand.group});
  group.reported = 0;
  wait_lists.note_news();
  if (group.shape != nullptr) {
    Demand known = demand_of(group, hosts);
    known.count = demand.count;
    const bool is_same = known == demand;
    set_count(group, is_same ? demand.count : 0);
    for (Candidate& candidate : group.candidates) {
      if (group.count > 0) wait_lists.make_ready(candidate);
    }
    if (is_same) return;
  }
  describe(group, demand);
  if (hosts.is_classified()) groups.enqueue(group);
}

void SchedulerState::describe(Group& group, const Demand& demand) {
  if (!groups.describe(group, demand) && hosts.is_classified()) outdate();
}

void SchedulerState::set_count(Group& group, int64_t count) {
  groups.set_count(group, count);
  promises.trim(group);
}

void SchedulerState::remove_group(Group& group) {
  set_count(group, 0);
  groups.erase(group);
}

void SchedulerState::touch_owners(UsageLine& line) {
  if (!hosts.is_classified()) return;
  order.touch(order.owner_of(line, "", 0, context.now));
  order.touch_parties(line);
}

UsageTotal SchedulerState::add_usage(const UsageRecord& record) {
  // Use that was dated by a clock that was ahead would make all use until that date count for nothing.
  if (const Millis ahead = clocks_ ? record.ended - clocks_->wall : Millis{}; ahead > kClockTolerance) {
    UsageRecord redated = record;
    redated.started -= ahead;
    redated.ended -= ahead;
    return add_usage(redated);
  }
  UsageLine* known = drop_usage(record.claim);
  JobFacts facts = record.facts;
  facts.time_limit.reset();
  UsageLine& line = known != nullptr && known->total.facts == facts ? *known : usage.line_for(facts);
  usage.record(
      line, record,
      fair_share_rate(*context.rules, record.facts, context.rules->billing(record.facts.partition, record.charged)));
  budgets.add_spending(line, {record.charged, record.started, record.ended, record.joules});
  wait_lists.note_freed(budgets.respend(line));
  touch_owners(line);
  return line.total;
}

UsageLine* SchedulerState::drop_usage(ClaimId claim) {
  UsageLine* line = usage.forget(claim, context.now);
  if (line == nullptr) return nullptr;
  if (line->unrecorded.erase(claim) > 0) wait_lists.note_freed(budgets.respend(*line));
  touch_owners(*line);
  return line;
}

void SchedulerState::restore_usage(UsageTotal total) {
  UsageLine& line = usage.line_for(total.facts);
  total.decayed_at = std::min(total.decayed_at, context.now);
  for (auto& entry : total.spending) entry.second.as_of = std::min(entry.second.as_of, context.now);
  usage.restore(line, total);
  budgets.renew(line);
  wait_lists.note_freed(budgets.respend(line));
  order.touch_all();
}

}  // namespace allot::negotiator::scheduling
