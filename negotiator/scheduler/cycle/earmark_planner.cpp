#include "negotiator/scheduler/cycle/earmark_planner.h"

#include "negotiator/scheduler/cycle/uneven_plans.h"
#include "negotiator/scheduler/running/machine_limits.h"

namespace allot::negotiator::scheduling {
namespace {

// In thousandths of each amount wanted.
int64_t shortfall(const SlotSummary& offered, const Amounts& want) {
  double lacking = 0;
  for (size_t i = 0; i < std::min(want.size(), kIndexedColumns); ++i) {
    if (want[i] > 0 && want[i] > offered.free[i])
      lacking += static_cast<double>(want[i] - offered.free[i]) / static_cast<double>(want[i]);
  }
  return static_cast<int64_t>(lacking * 1000);
}

class Planner {
 public:
  Planner(SchedulerState& state, Candidate& candidate)
      : state_(state),
        candidate_(candidate),
        span_(candidate.terms->span),
        machines_(candidate.terms->machines),
        preempts_((candidate.terms->preemptor.qos != nullptr || candidate.terms->preemptor.partition_tier) &&
                  (state.claims.reclaimable() > 0 || state.claims.next_reclaimable() != kForever)) {}

  const Earmark* run(WallTime from) {
    for (int steps = 0; steps < kMostPlanningSteps; ++steps) {
      from = tokens_free(from);
      best_.reset();
      if (candidate_.terms->spread != nullptr) {
        choose_unevenly(from);
      } else if (machines_ > 1) {
        choose_machines(from);
      } else if (!improve_last_plan(from)) {
        for_each_option(from, [&](const Fit& fit, const SlotOption& option, WallTime start) {
          search(fit.kind->open.root(), option.want, start);
        });
      }
      if (!best_) return nullptr;
      if (best_->start == from || holds_at(best_->start)) return &impose(*best_, from);
      from = best_->start;
    }
    return nullptr;
  }

 private:
  WallTime tokens_free(WallTime from) const {
    WallTime start = from;
    for (int steps = 0; steps < kMostPlanningSteps; ++steps, from = start) {
      for (const Gate& gate : candidate_.charges->gates) {
        const Counter& token = *gate.counter;
        if (token.planned) {
          start = earliest({token.room(gate.maximum)}, token.occupancy.tenants, token.occupancy.fences, {gate.wanted},
                           span_.length, start);
        }
      }
      for (const ReservedAmount& reserved : state_.reserved_amounts) {
        if (reserved.token != nullptr)
          start = reserved.first_room(span_, candidate_.charges->amount_on(*reserved.token), start);
      }
      if (start == from) return start;
    }
    return kForever;
  }

  template <class Visit>
  void for_each_option(WallTime from, const Visit& visit) {
    SlotOption scratch;
    for (const Fit& fit : candidate_.terms->match->fits) {
      const SlotClass& kind = *fit.kind;
      if (kind.open_slots == 0 || (machines_ == 1 && best_ && !preempts_ && cannot_improve(kind, from))) continue;
      for (const SlotOption& option : state_.options.on(candidate_, fit, scratch)) {
        if (!may_use(option)) continue;
        if (const auto start = past_barriers(kind, span_, option.want, machines_, from)) visit(fit, option, *start);
      }
    }
  }

  // A class that is out of CPUs until after the best start so far.
  bool cannot_improve(const SlotClass& kind, WallTime from) const {
    const int64_t cpu = candidate_.wanted(ResourceId::cpu);
    return best_ && cpu > 0 && kind.best.free[kCpuColumn] < cpu && std::max(from, kind.best.first_end) > best_->start;
  }

  bool may_use(const SlotOption& option) const {
    return (option.charges == nullptr || option.charges->impossible.empty()) && cap_on(candidate_, option) == nullptr;
  }

  // A claim that the job may preempt ends, for it, when that becomes allowed.
  const std::vector<Tenant>& tenants_of(const SlotState& slot) {
    if (!preempts_) return slot.tenants;
    seen_ = slot.tenants;
    for (Tenant& tenant : seen_) {
      if (outranks(state_.preemption, candidate_.terms->preemptor, *tenant.running))
        tenant.ends = std::min(tenant.ends, tenant.running->preemptable_at);
    }
    std::sort(seen_.begin(), seen_.end());
    return seen_;
  }

  // Of the GPUs that will be free, it takes those that are least so now, and leaves the idle ones to other jobs.
  bool pin_at(const SlotState& slot, const std::vector<Tenant>& tenants, Amounts& want, WallTime start) const {
    const Amounts room = room_at(slot.free, tenants, slot.fences, start, end_of(start, span_.length));
    return pin(*slot.kind, candidate_.terms->match->fit_of(*slot.kind)->gpus, want,
               {start == kForever ? slot.kind->capacity : room, room, slot.free});
  }

  void choose_unevenly(WallTime from) {
    const TenantsOf brought_forward = [&](const SlotState& slot) { return tenants_of(slot); };
    UnevenPlan plan = plan_unevenly(state_, candidate_, from, preempts_ ? brought_forward : nullptr);
    allocations_ = std::move(plan.allocations);
    if (!allocations_.empty()) best_ = {.start = plan.start};
  }

  std::optional<Prospect> prospect_of(const SlotState& slot, const Amounts& want, WallTime from, WallTime give_up) {
    if (!slot.indexed || !slot.could_hold(want)) return std::nullopt;
    from = machine_limits_allow(*candidate_.terms, *slot.host, want, from);
    const std::vector<Tenant>& tenants = tenants_of(slot);
    for (;;) {
      const WallTime start = earliest(slot.free, tenants, slot.fences, want, span_.length, from, give_up);
      const auto allowed = past_barriers(*slot.kind, span_, want, machines_,
                                         past_clashing_earmarks(*candidate_.terms, *slot.host, want, start));
      if (!allowed) return std::nullopt;
      if (Amounts pinned;
          *allowed == start && needs_pinning(*slot.kind, want) && !pin_at(slot, tenants, pinned = want, start)) {
        if (start == kForever) return std::nullopt;
        from = next_end(tenants, slot.fences, start);
        continue;
      }
      if (*allowed == start)
        return Prospect{start, start == kForever ? shortfall(slot.own, want) : 0, slot.packing.order};
      from = *allowed;
    }
  }

  // No slot of the subtree has a better prospect.
  Prospect bound_of(const SlotState* tree, const Amounts& want, WallTime from) const {
    if (tree == nullptr) return {kForever, std::numeric_limits<int64_t>::max()};
    const SlotSummary& summary = tree->summary;
    const WallTime start = preempts_ || summary.has_room(want) ? from : std::max(from, summary.first_end);
    return {start, start == kForever ? shortfall(summary, want) : 0, summary.order};
  }

  void consider(SlotState& slot, const Amounts& want, WallTime from) {
    if (best_ && !preempts_ && slot.own.first_end > best_->start && !slot.own.has_room(want)) return;
    const auto prospect = prospect_of(slot, want, from, best_ ? best_->start : kForever);
    if (!prospect || (best_ && *best_ <= *prospect)) return;
    best_ = prospect;
    allocations_.assign(1, {&slot, want});
  }

  void search(SlotState* tree, const Amounts& want, WallTime from) {
    if (tree == nullptr || (best_ && *best_ <= bound_of(tree, want, from))) return;
    const bool left_first = bound_of(tree->left, want, from) < bound_of(tree->right, want, from);
    search(left_first ? tree->left : tree->right, want, from);
    consider(*tree, want, from);
    search(left_first ? tree->right : tree->left, want, from);
  }

  bool depends_on_slots_alone() const {
    return state_.reserved_amounts.empty() && state_.promises.all().empty() && !preempts_ && machines_ == 1 &&
           candidate_.has_plain_options();
  }

  bool improve_last_plan(WallTime from) {
    const LastPlan& last = state_.earmarks.last_plan();
    if (last.pass + 1 != state_.context.pass || last.candidate != candidate_.own_rank.serial || from < last.from ||
        last.prospect.start <= from || !depends_on_slots_alone()) {
      return false;
    }
    consider(*last.allocation.slot, last.allocation.want, from);
    if (!best_ || last.prospect < *best_) return false;
    SlotOption scratch;
    for (const std::vector<SlotState*>* slots : {&state_.wait_lists.freed_slots(), &last.fenced}) {
      for (SlotState* slot : *slots) {
        const Fit* fit = candidate_.terms->match->fit_of(*slot->kind);
        if (fit == nullptr) continue;
        for (const SlotOption& option : state_.options.on(candidate_, *fit, scratch)) {
          if (may_use(option)) consider(*slot, option.want, from);
        }
      }
    }
    return true;
  }

  void choose_machines(WallTime from) {
    std::vector<std::pair<Prospect, Allocation>> offers;
    for_each_option(from, [&](const Fit& fit, const SlotOption& option, WallTime start) {
      for (SlotState* slot : fit.kind->members) {
        if (const auto prospect = prospect_of(*slot, option.want, start, kForever))
          offers.push_back({*prospect, {slot, option.want}});
      }
    });
    std::stable_sort(offers.begin(), offers.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
    std::vector<Allocation> ordered;
    ordered.reserve(offers.size());
    for (auto& offer : offers) ordered.push_back(std::move(offer.second));
    allocations_ = take_machines(candidate_, ordered);
    for (const Allocation& allocation : allocations_) {
      const auto prospect = prospect_of(*allocation.slot, allocation.want, from, kForever);
      if (prospect && (!best_ || *best_ < *prospect)) best_ = prospect;
    }
  }

  // What was free sooner may have been promised to an earlier earmark by then.
  bool holds_at(WallTime start) {
    return tokens_free(start) == start &&
           (machines_ == 1 || candidate_.terms->spread != nullptr ||
            std::all_of(allocations_.begin(), allocations_.end(), [&](const Allocation& allocation) {
              const auto prospect = prospect_of(*allocation.slot, allocation.want, start, kForever);
              return prospect && prospect->start == start;
            }));
  }

  std::vector<SlotState*> fenced_slots() const {
    std::vector<SlotState*> slots;
    for (const Earmark& earmark : state_.earmarks.all()) {
      for (const EarmarkPart& part : earmark.parts) {
        if (part.slot != nullptr) slots.push_back(part.slot);
      }
    }
    return slots;
  }

  const Earmark& impose(const Prospect& prospect, WallTime from) {
    const WallTime start = prospect.start;
    const Group& group = *candidate_.group;
    // A start that its tokens decide says nothing of which slot is free first.
    if (start > from && depends_on_slots_alone())
      state_.earmarks.last_plan() = {
          state_.context.pass, candidate_.own_rank.serial, from, prospect, allocations_.front(), fenced_slots()};
    Earmark earmark{
        group.serial, {group.cluster, group.first_proc}, candidate_.terms->facts.user, candidate_.rank(), start};
    std::map<ReservedAmount*, Total> kept;
    for (auto& [slot, want, tasks] : allocations_) {
      if (needs_pinning(*slot->kind, want)) pin_at(*slot, tenants_of(*slot), want, start);
      fence_off(slot->free, tenants_of(*slot), slot->fences, want, start, span_.length);
      slot->fences.back().job = fenced_job(*candidate_.terms);
      earmark.parts.push_back({.slot = slot, .fence = slot->fences.back()});
      for (ReservedAmount* reserved : slot->kind->reserved_amounts)
        kept[reserved] += want[slot->kind->column(reserved->id)];
    }
    for (ReservedAmount& reserved : state_.reserved_amounts) {
      if (reserved.token != nullptr) kept[&reserved] = candidate_.charges->amount_on(*reserved.token);
    }
    for (const auto& [reserved, amount] : kept) {
      if (amount == 0 || reserved->role_of(span_, start) != ReservedAmount::Role::outsider) continue;
      Occupancy& occupancy = reserved->outsiders;
      fence_off({reserved->outsiders_room(span_, start)}, occupancy.tenants, occupancy.fences, {narrowed(amount)},
                start, span_.length);
      earmark.parts.push_back({.reserved = reserved, .fence = occupancy.fences.back()});
    }
    for (const Gate& gate : candidate_.charges->gates) {
      if (!gate.counter->planned) continue;
      Occupancy& occupancy = gate.counter->occupancy;
      fence_off({gate.counter->room(gate.maximum)}, occupancy.tenants, occupancy.fences, {gate.wanted}, start,
                span_.length);
      earmark.parts.push_back({.token = gate.counter, .fence = occupancy.fences.back()});
    }
    return state_.earmarks.add(std::move(earmark));
  }

  SchedulerState& state_;
  Candidate& candidate_;
  const JobSpan& span_;
  const int64_t machines_;
  const bool preempts_;
  std::optional<Prospect> best_;
  Allocations allocations_;
  std::vector<Tenant> seen_;
};

}  // namespace

const Earmark* make_earmark(SchedulerState& state, Candidate& candidate, WallTime from) {
  return Planner(state, candidate).run(from);
}

}  // namespace allot::negotiator::scheduling
