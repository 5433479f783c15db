#include "negotiator/scheduler/cycle/uneven_plans.h"

#include <algorithm>
#include <unordered_map>

#include "negotiator/scheduler/cycle/uneven_placement.h"
#include "negotiator/scheduler/waiting/dealer.h"

namespace allot::negotiator::scheduling {
namespace {

// Past the first moment with room, so many are tried one by one. The search then takes ever longer strides.
constexpr int kMomentsTriedSingly = 32;
constexpr Millis kFarthestStep = std::chrono::days{30};

class UnevenPlanner {
 public:
  UnevenPlanner(SchedulerState& state, const Candidate& candidate, WallTime from, TenantsOf tenants_of)
      : terms_(*candidate.terms),
        now_(state.context.now),
        from_(from),
        cpus_(candidate.wanted(ResourceId::cpu)),
        tenants_of_(std::move(tenants_of)),
        dealer_(state.options, candidate),
        horizon_(from),
        moments_{from} {}

  UnevenPlan run() {
    WallTime moment = first_with_room();
    for (int tries = 0; moment != kForever && tries < kMostPlanningSteps; ++tries) {
      next_lifted_ = kForever;
      if (Allocations found = deal_at(moment); !found.empty()) return {moment, std::move(found)};
      const int doublings = std::clamp(tries - kMomentsTriedSingly, 0, kMomentsTriedSingly);
      moment = std::min(later_moment(moment, int64_t{1} << doublings), next_lifted_);
    }
    return {kForever, deal_on_empty_machines()};
  }

 private:
  const std::vector<Tenant>& tenants_of(const SlotState& slot) {
    if (!tenants_of_) return slot.tenants;
    const auto [known, is_new] = tenants_.try_emplace(&slot);
    if (is_new) known->second = tenants_of_(slot);
    return known->second;
  }

  // The index knows nothing of the ends that preemption brings forward.
  WallTime freed_by(WallTime moment) const { return tenants_of_ ? kForever : moment; }

  // Most jobs fit soon, so the ends that lie far off are listed only as they are needed.
  void look_further() {
    const Millis span = std::max<Millis>((horizon_ - from_) * 4, Seconds{1});
    horizon_ = span > kFarthestStep || tenants_of_ ? kForever : from_ + span;
    moments_ = {from_};
    const auto add_ends = [&](const auto& tenants, const Fences& fences) {
      for (auto next = tenants.begin(); next != tenants.end() && next->ends <= horizon_; ++next)
        moments_.push_back(next->ends);
      for (const Fence& fence : fences) moments_.push_back(fence.end);
    };
    for (const Fit& fit : terms_.match->fits) {
      visit_freed_by(*fit.kind, cpus_, horizon_,
                     [&](const SlotState& slot) { add_ends(tenants_of(slot), slot.fences); });
      for (const ReservedAmount* reserved : fit.kind->reserved_amounts)
        add_ends(reserved->outsiders.tenants, reserved->outsiders.fences);
    }
    std::erase_if(moments_, [&](WallTime moment) { return moment < from_ || moment > horizon_ || moment == kForever; });
    std::ranges::sort(moments_);
    moments_.erase(std::unique(moments_.begin(), moments_.end()), moments_.end());
  }

  WallTime later_moment(WallTime moment, int64_t steps) {
    while (moments_.back() <= moment && horizon_ != kForever) look_further();
    const auto next = std::ranges::upper_bound(moments_, moment);
    return next == moments_.end() ? kForever : next[std::min<int64_t>(steps, moments_.end() - next) - 1];
  }

  // Room only grows as jobs end, so no earlier moment can do, whatever else is in the way.
  WallTime first_with_room() {
    if (from_ == kForever) return kForever;
    WallTime too_soon = WallTime::min();
    while (moments_.back() == too_soon || !has_room_at(moments_.back())) {
      if (horizon_ == kForever) return kForever;
      too_soon = moments_.back();
      look_further();
    }
    return *std::partition_point(std::ranges::upper_bound(moments_, too_soon), moments_.end() - 1,
                                 [&](WallTime moment) { return !has_room_at(moment); });
  }

  bool has_room_at(WallTime moment) {
    const auto room_of = [&](const SlotState& slot, Amounts& room) {
      room = room_at(slot.free, tenants_of(slot), {}, moment, kForever);
      return true;
    };
    return !dealer_.deal({.room_of = room_of, .freed_by = freed_by(moment)}).allocations.empty();
  }

  bool is_now(WallTime allowed, WallTime moment) {
    if (allowed > moment) next_lifted_ = std::min(next_lifted_, allowed);
    return allowed == moment;
  }

  // The tokens that it needs wherever it runs are planned for apart.
  static std::optional<Objection> shut_cap(const ChargesPtr& charges) {
    for (const Gate& gate : charges->gates) {
      if (gate.is_shut() && !gate.counter->token)
        return Objection{gate.rule->resource, gate.counter->room(gate.maximum)};
    }
    return broken_alone(charges);
  }

  Allocations deal_at(WallTime moment) {
    const JobSpan& span = terms_.span;
    Outlook outlook{
        .admits_machines = admits_more_machines, .objection = shut_cap, .freed_by = freed_by(moment), .is_later = true};
    outlook.room_of = [&](const SlotState& slot, Amounts& room) {
      room = room_at(slot.free, tenants_of(slot), slot.fences, moment, end_of(moment, span.length));
      return !slot.kind->restricted ||
             is_now(past_barriers(*slot.kind, span, Amounts(room.size()), 1, moment).value_or(kForever), moment);
    };
    outlook.allows = [&](const SlotState& slot, const Amounts& want) {
      return !has_machine_limits(terms_) || (is_now(machine_limits_allow(terms_, *slot.host, want, moment), moment) &&
                                             is_now(past_clashing_earmarks(terms_, *slot.host, want, moment), moment));
    };
    outlook.admits = [&](ReservedAmount& reserved, int64_t wanted) {
      return !reserved.caps(span, wanted, now_) && is_now(reserved.first_room(span, wanted, moment), moment);
    };
    return dealer_.deal(outlook).allocations;
  }

  // It waits for jobs with no time limit, so it gathers the machines that are nearest to empty.
  Allocations deal_on_empty_machines() {
    const JobSpan& span = terms_.span;
    Outlook outlook{.admits_machines = admits_more_machines, .objection = shut_cap, .prefers_idle = true};
    outlook.room_of = [&](const SlotState& slot, Amounts& room) {
      room = slot.kind->capacity;
      room.back() = slot.disk;
      return slot.indexed && !lasting_barrier(*slot.kind, span, Amounts(room.size()), 1, now_);
    };
    outlook.admits = [&](ReservedAmount& reserved, int64_t wanted) {
      return !reserved.caps(span, wanted, now_) && reserved.could_admit(span, wanted, now_);
    };
    return dealer_.deal(outlook).allocations;
  }

  const PartitionRequest& terms_;
  const WallTime now_;
  const WallTime from_;
  const int64_t cpus_;
  const TenantsOf tenants_of_;
  Dealer dealer_;
  WallTime horizon_;
  std::vector<WallTime> moments_;  // at which something ends, up to the horizon
  std::unordered_map<const SlotState*, std::vector<Tenant>> tenants_;
  WallTime next_lifted_ = kForever;  // the first end of something that stopped the last deal
};

class VictimLadder {
 public:
  VictimLadder(SchedulerState& state, const Candidate& candidate, const std::vector<Victim>& ladder)
      : context_(state.context),
        terms_(*candidate.terms),
        end_(end_of(context_.now, terms_.span.length)),
        dealer_(state.options, candidate) {
    for (const Victim& victim : ladder) rungs_.emplace(victim.running, rungs_.size());
  }

  Allocations run() {
    size_t low = 0;
    size_t high = rungs_.size();
    Allocations best = deal_without(high);
    while (!best.empty() && low < high) {
      const size_t middle = low + (high - low) / 2;
      if (Allocations found = deal_without(middle); found.empty()) {
        low = middle + 1;
      } else {
        high = middle;
        best = std::move(found);
      }
    }
    return best;
  }

 private:
  bool is_gone(const RunningClaim& running) const {
    const auto rung = rungs_.find(&running);
    return running.stopping || (rung != rungs_.end() && rung->second < gone_);
  }

  bool has_room(const SlotState& slot, Amounts& room) const {
    if (!slot.indexed || slot.kind->barred_in == context_.pass || time_barrier(*slot.kind, terms_.span, context_.now))
      return false;
    room = slot.free;
    for (const Tenant& tenant : slot.tenants) {
      if (slot.reclaimable > 0 && is_gone(*tenant.running)) add(room, tenant.amounts);
    }
    room = room_beside(std::move(room), slot.fences, end_);
    return true;
  }

  bool may_share(const SlotState& slot, const Amounts& want) const {
    for (MachineLimit limit : broken_machine_limits(terms_, *slot.host, want)) {
      for (const RunningClaim* running : claims_on(*slot.host))
        limit.excess -= is_gone(*running) ? limit.part_of(*running) : 0;
      if (limit.excess > 0) return false;
    }
    return !shuts_out_an_earmark(terms_, *slot.host, want, end_);
  }

  bool is_admitted(ReservedAmount& reserved, int64_t wanted) const {
    if (reserved.admits(terms_.span, wanted, context_.now)) return true;
    if (reserved.role_of(terms_.span, context_.now) != ReservedAmount::Role::outsider) return false;
    Total room = reserved.outsiders_room(terms_.span, context_.now);
    for (const Tenant& tenant : reserved.outsiders.tenants) room += is_gone(*tenant.running) ? tenant.amounts[0] : 0;
    return wanted <= room && passes(reserved.outsiders.fences, {wanted}, end_);
  }

  // A cap is no cause to preempt, but it is tested as if the victims had ended.
  std::optional<Objection> shut_cap(const ChargesPtr& charges) const {
    for (const Gate& gate : charges->gates) {
      if (!gate.is_shut() || gate.counter->token) continue;
      Total freed = gate.counter->stopping;
      for (const auto& [running, rung] : rungs_) freed += rung < gone_ ? running->charges->amount_on(*gate.counter) : 0;
      if (const int64_t room = gate.counter->room(gate.maximum, freed); gate.wanted > room)
        return Objection{gate.rule->resource, room};
    }
    return broken_alone(charges);
  }

  Allocations deal_without(size_t gone) {
    gone_ = gone;
    const Outlook outlook{
        .room_of = [&](const SlotState& slot, Amounts& room) { return has_room(slot, room); },
        .allows = [&](const SlotState& slot, const Amounts& want) { return may_share(slot, want); },
        .admits = [&](ReservedAmount& reserved, int64_t wanted) { return is_admitted(reserved, wanted); },
        .admits_machines = admits_more_machines,
        .objection = [&](const ChargesPtr& charges) { return shut_cap(charges); }};
    return dealer_.deal(outlook).allocations;
  }

  const Context& context_;
  const PartitionRequest& terms_;
  const WallTime end_;
  Dealer dealer_;
  std::unordered_map<const RunningClaim*, size_t> rungs_;
  size_t gone_ = 0;  // the claims on the rungs below this one
};

}  // namespace

UnevenPlan plan_unevenly(SchedulerState& state, const Candidate& candidate, WallTime from, TenantsOf tenants_of) {
  return UnevenPlanner(state, candidate, from, std::move(tenants_of)).run();
}

Allocations place_over_victims(SchedulerState& state, const Candidate& candidate, std::vector<Victim> possible) {
  put_cheapest_first(possible);
  return VictimLadder(state, candidate, possible).run();
}

}  // namespace allot::negotiator::scheduling
