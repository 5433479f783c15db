#include "negotiator/scheduler/cycle/preemption.h"

#include <cmath>

#include "negotiator/scheduler/cycle/uneven_plans.h"
#include "negotiator/scheduler/cycle/victims.h"

namespace allot::negotiator::scheduling {
namespace {

// Enough for every set of eight GPUs.
constexpr size_t kMostPinnings = 70;

template <class Tenants>
Total stopping_among(const Tenants& tenants, size_t column) {
  Total amount = 0;
  for (const Tenant& tenant : tenants) amount += tenant.running->stopping ? tenant.amounts[column] : 0;
  return amount;
}

struct Lack {
  std::vector<Shortage> shortages;
  bool any_now = false;           // it lacks something until the stopping claims have gone
  bool worth_preempting = false;  // and not only room under a cap

  void note(Shortage shortage, Total stopping) {
    any_now = true;
    worth_preempting = worth_preempting || shortage.worth_a_victim;
    shortage.amount = narrowed(shortage.amount - stopping);
    if (shortage.amount > 0) shortages.push_back(shortage);
  }
};

// Absent if something is in the way that no victim would clear. With no charges, it looks at the slots alone.
std::optional<Lack> lack_of(SchedulerState& state, const Candidate& candidate, const Allocations& allocations,
                            const Charges* charges) {
  const JobSpan& span = candidate.terms->span;
  const WallTime end = end_of(state.context.now, span.length);
  Lack lack;
  std::map<size_t, Total> kept;  // by a reserved amount's place, for an order that does not vary
  for (const auto& [slot, want, tasks] : allocations) {
    const SlotClass& kind = *slot->kind;
    if (!slot->indexed || !slot->could_hold(want) || kind.barred_in == state.context.pass ||
        time_barrier(kind, span, state.context.now) || !passes(slot->fences, want, end) ||
        shuts_out_an_earmark(*candidate.terms, *slot->host, want, end)) {
      return std::nullopt;
    }
    for (size_t i = 0; i < want.size(); ++i) {
      if (want[i] > 0 && want[i] > slot->free[i]) {
        lack.note({.slot = slot, .column = i, .amount = want[i] - slot->free[i]}, stopping_among(slot->tenants, i));
      }
    }
    for (const MachineLimit& limit : broken_machine_limits(*candidate.terms, *slot->host, want)) {
      Total stopping = 0;
      for (const RunningClaim* running : claims_on(*slot->host))
        stopping += running->stopping ? limit.part_of(*running) : 0;
      lack.note({.on_machine = limit, .amount = limit.excess}, stopping);
    }
    for (size_t i = 0; i < state.reserved_amounts.size(); ++i) {
      if (std::count(kind.reserved_amounts.begin(), kind.reserved_amounts.end(), &state.reserved_amounts[i]) > 0)
        kept[i] += want[kind.column(state.reserved_amounts[i].id)];
    }
  }
  for (const Gate& gate : candidate.charges->machine_gates) {
    if (!admits_machines(gate, allocations)) return std::nullopt;
  }
  if (charges == nullptr) return lack;
  for (size_t i = 0; i < state.reserved_amounts.size(); ++i) {
    if (state.reserved_amounts[i].token != nullptr) kept[i] = charges->amount_on(*state.reserved_amounts[i].token);
  }
  for (const auto& [place, total] : kept) {
    const int64_t wanted = narrowed(total);
    ReservedAmount& reserved = state.reserved_amounts[place];
    if (reserved.admits(span, wanted, state.context.now)) continue;
    if (reserved.role_of(span, state.context.now) != ReservedAmount::Role::outsider ||
        !passes(reserved.outsiders.fences, {wanted}, end))
      return std::nullopt;
    lack.note({.reserved = &reserved,
               .amount = narrowed(Total{wanted} - reserved.outsiders_room(span, state.context.now)),
               .worth_a_victim = reserved.token == nullptr || reserved.token->preempts},
              stopping_among(reserved.outsiders.tenants, 0));
  }
  if (!charges->impossible.empty()) return std::nullopt;
  for (const Gate& gate : charges->gates) {
    const Counter& counter = *gate.counter;
    if (gate.is_stuck() || !passes(counter.occupancy.fences, {gate.wanted}, end)) return std::nullopt;
    if (!gate.is_shut()) continue;
    lack.note({.counter = &counter,
               .amount = narrowed(Total{gate.wanted} - counter.room(gate.maximum)),
               .worth_a_victim = counter.preempts},
              counter.stopping);
  }
  return lack;
}

// Lower is better.
struct Harm {
  int64_t highest_tier = std::numeric_limits<int64_t>::min();
  size_t victims = 0;
  Millis longest_run{};
  int64_t order = 0;
  auto operator<=>(const Harm&) const = default;
};

class PreemptionSearch {
 public:
  PreemptionSearch(SchedulerState& state, Candidate& candidate, const Sharing* owed_by)
      : state_(state), candidate_(candidate), preemptor_(candidate.terms->preemptor) {
    if (preemptor_.qos != nullptr && preemptor_.qos->preempts_within)
      priority_ =
          state.order.priority_among_peers(candidate, state.options.charged_on(candidate, {}), state.context.now);
    for (const auto& [sharing, line] : candidate.terms->shares) {
      if (sharing != owed_by) continue;
      const Total held = line->held->occupancy.held + candidate.charges->amount_on(*sharing->token);
      if (static_cast<double>(held) <= sharing->guaranteed(*line)) recalled_ = sharing;
    }
  }

  std::optional<Preemption> run(Attempt& failed) {
    Preemption plan{.allocations = candidate_.terms->spread != nullptr ? choose_unevenly() : choose_machines()};
    if (plan.allocations.empty()) return std::nullopt;
    plan.charges =
        candidate_.has_plain_options() ? candidate_.charges : state_.options.charges_on(candidate_, plan.allocations);
    auto victims = victims_for(plan.allocations, plan.charges.get());
    if (victims && !victims->empty() && is_only_for_caps(*plan.charges)) victims.reset();
    failed.restless = failed.restless || !victims;
    if (!victims) return std::nullopt;
    for (const Victim& victim : *victims) plan.victims.push_back(stop_order(victim));
    return plan;
  }

 private:
  struct Offer {
    Harm harm;
    Allocation allocation;
  };

  // Whether another slot would take the job as it is, but for caps that the victims are to make room under as well.
  bool is_only_for_caps(const Charges& planned) const {
    const auto is_open_or_in_plan = [&](const Gate& gate) {
      return !gate.is_shut() || std::ranges::any_of(planned.gates, [&](const Gate& own) {
        return own.counter == gate.counter && own.is_shut();
      });
    };
    return std::ranges::any_of(capped_elsewhere_, [&](const std::vector<Gate>& gates) {
      return std::ranges::all_of(gates, is_open_or_in_plan);
    });
  }

  Allocations choose_machines() {
    SlotOption scratch;
    for (const Fit& fit : candidate_.terms->match->fits) {
      for (const SlotOption& option : state_.options.on(candidate_, fit, scratch)) search_class(fit, option);
    }
    std::stable_sort(offers_.begin(), offers_.end(), [](const Offer& a, const Offer& b) { return a.harm < b.harm; });
    std::vector<Allocation> ordered;
    ordered.reserve(offers_.size());
    for (const Offer& offer : offers_) ordered.push_back(offer.allocation);
    return take_machines(candidate_, ordered);
  }

  Allocations choose_unevenly() {
    const bool is_owed_room = preemptor_.is_owed(candidate_.wanted_in_all(ResourceId::cpu));
    std::vector<Victim> possible;
    for (const Fit& fit : candidate_.terms->match->fits) {
      for (const SlotState* slot : fit.kind->members) {
        if (!slot->indexed || slot->reclaimable == 0) continue;
        for (const Tenant& tenant : slot->tenants) {
          if (const auto victim = as_victim(*tenant.running, nullptr, is_owed_room)) possible.push_back(*victim);
        }
      }
    }
    return place_over_victims(state_, candidate_, std::move(possible));
  }

  // Each choice of GPUs has victims of its own.
  void search_class(const Fit& fit, const SlotOption& option) {
    const SlotClass& kind = *fit.kind;
    const WallTime end = end_of(state_.context.now, candidate_.terms->span.length);
    const bool are_alike = candidate_.takes_one_slot() && !has_machine_limits(*candidate_.terms) &&
                           candidate_.charges->machine_gates.empty();
    bool tried_one_with_room = false;
    for (SlotState* slot : kind.members) {
      if (!slot->indexed || (slot->reclaimable == 0 && !slot->has_room(option.want, end))) continue;
      if (!needs_pinning(kind, option.want)) {
        // Slots with room need the same victims, those for its tokens.
        if (are_alike && slot->has_room(option.want, end) && std::exchange(tried_one_with_room, true)) continue;
        add_offer({slot, option.want}, option);
        continue;
      }
      Amounts room = slot->free;
      for (const Tenant& tenant : slot->tenants) {
        if (tenant.running->stopping || as_victim(*tenant.running, nullptr, preemptor_.is_owed(0)))
          add(room, tenant.amounts);
      }
      room = room_beside(std::move(room), slot->fences, end);
      for (Amounts& want : pinnings(kind, fit.gpus, option.want, {room, slot->free, slot->free}, kMostPinnings))
        add_offer({slot, std::move(want)}, option);
    }
  }

  void add_offer(Allocation allocation, const SlotOption& option) {
    const Charges* charges = candidate_.takes_one_slot() ? &charges_of(candidate_, option) : nullptr;
    const auto victims = victims_for({allocation}, charges);
    if (!victims) {
      const auto lack = charges != nullptr && fits(allocation.want, allocation.slot->free)
                            ? lack_of(state_, candidate_, {allocation}, charges)
                            : std::nullopt;
      if (lack && !lack->worth_preempting) capped_elsewhere_.push_back(charges->gates);
      return;
    }
    Harm harm{.victims = victims->size(), .order = allocation.slot->packing.order};
    for (const Victim& victim : *victims) {
      harm.highest_tier = std::max(harm.highest_tier, victim.tier);
      harm.longest_run = std::max(harm.longest_run, state_.context.now - victim.running->claim.started);
    }
    offers_.push_back({harm, std::move(allocation)});
  }

  // A job within its share would only take its seats back again, whichever of its choices of tokens this one preempted
  // it for.
  bool is_within_a_rival_share(const RunningClaim& running) const {
    return std::ranges::any_of(candidate_.group->candidates,
                               [&](const Candidate& choice) { return is_within_a_share_beside(choice, running); });
  }

  static bool is_within_a_share_beside(const Candidate& rival, const RunningClaim& running) {
    return std::ranges::any_of(rival.terms->shares, [&](const SharePlace& own) {
      const Sharing& sharing = *own.sharing;
      const ShareLine* line =
          sharing.token != nullptr && sharing.token->recalls ? sharing.line_of(*running.charges) : nullptr;
      return line != nullptr && line != own.line && sharing.borrowed(*line) <= 0;
    });
  }

  bool would_take_its_place_back(const RunningClaim& running) const {
    if (is_peer(preemptor_, running) && running.claim.priority > priority_) return true;
    return state_.preemption.stands_above(state_.preemption.preemptor_for(running.claim.facts),
                                          candidate_.terms->facts);
  }

  // Whether a preemptable job holds some of what a reserve keeps for this one.
  bool uses_its_reserve(const RunningClaim& running) const {
    return preemptor_.for_reserve &&
           std::any_of(state_.reserved_amounts.begin(), state_.reserved_amounts.end(),
                       [&](const ReservedAmount& reserve) {
                         using Role = ReservedAmount::Role;
                         const Total wanted = candidate_.wanted_in_all(reserve.id);
                         return reserve.reservation == nullptr && wanted > 0 &&
                                reserve.insiders_hold + wanted <= reserve.maximum &&
                                reserve.role_of(candidate_.terms->span, state_.context.now) == Role::insider &&
                                reserve.counted_as(running.span, running.claim.started) == Role::exempt &&
                                share_in(running, reserve) > 0;
                       });
  }

  // A submission gains nothing by putting one of its jobs in the place of another.
  bool is_lower_peer(const RunningClaim& running) const {
    const Claim& claim = running.claim;
    return is_peer(preemptor_, running) && claim.priority && claim.priority < priority_ &&
           (claim.job.cluster != candidate_.group->cluster || claim.submitter != candidate_.group->submitter());
  }

  std::optional<Victim> as_victim(RunningClaim& running, const Counter* for_token, bool is_owed_room) const {
    if (!running.reclaimable || running.stopping || is_within_a_rival_share(running)) return std::nullopt;
    Victim victim{&running, state_.preemption.tier_as_victim(running.claim.facts)};
    if (running.preemptable_at <= state_.context.now &&
        (is_lower_peer(running) || outranks(state_.preemption, preemptor_, running)))
      return victim;
    if (for_token == nullptr && uses_its_reserve(running) && !would_take_its_place_back(running)) {
      victim.ground = Ground::reserve;
      return victim;
    }
    if (recalled_ != nullptr && for_token == recalled_->token) {
      const ShareLine& line = *recalled_->line_of(*running.charges);
      victim.ground = Ground::share;
      victim.loan = {&line, static_cast<int64_t>(std::ceil(recalled_->borrowed(line))),
                     running.charges->amount_on(*for_token)};
      return victim;
    }
    if (for_token != nullptr || !is_owed_room || !is_borrower(preemptor_, running) ||
        would_take_its_place_back(running))
      return std::nullopt;
    victim.ground = Ground::resource_pool;
    victim.loan = {running.resource_pool, running.resource_pool->borrowed(), running.cpus};
    return victim;
  }

  std::optional<std::vector<Victim>> victims_for(const Allocations& allocations, const Charges* charges) const {
    const auto lack = lack_of(state_, candidate_, allocations, charges);
    if (!lack || (charges != nullptr && !lack->worth_preempting)) return std::nullopt;
    int64_t cpus = 0;
    for (const Allocation& allocation : allocations) cpus += allocation.want[kCpuColumn];
    const bool is_owed_room = preemptor_.is_owed(cpus);
    std::vector<Victim> possible;
    const auto add_among = [&](const auto& tenants, const Counter* for_token) {
      for (const Tenant& tenant : tenants) {
        if (const auto victim = as_victim(*tenant.running, for_token, is_owed_room)) possible.push_back(*victim);
      }
    };
    for (const Shortage& shortage : lack->shortages) {
      for (RunningClaim* running :
           shortage.on_machine ? claims_on(*shortage.on_machine->host) : std::vector<RunningClaim*>{}) {
        if (const auto victim = as_victim(*running, nullptr, is_owed_room)) possible.push_back(*victim);
      }
      if (shortage.slot != nullptr) add_among(shortage.slot->tenants, nullptr);
      if (shortage.reserved != nullptr && shortage.worth_a_victim)
        add_among(shortage.reserved->outsiders.tenants, shortage.reserved->token);
      if (shortage.counter != nullptr && shortage.worth_a_victim)
        add_among(shortage.counter->occupancy.tenants, shortage.counter);
    }
    return choose_victims(lack->shortages, std::move(possible));
  }

  StopClaim stop_order(const Victim& victim) const {
    const JobFacts& own = candidate_.terms->facts;
    const JobFacts& facts = victim.running->claim.facts;
    StopClaim order{.claim = victim.running->claim.id, .cause = EndCause::preempted};
    const std::string whose = state_.context.settings().privacy.jobs
                                  ? "another job"
                                  : fmt::format("job {} of {}", candidate_.group->cluster, own.user);
    if (victim.ground == Ground::share) {
      order.detail =
          fmt::format("preempted to give account {} its share of limit {}, for {}",
                      recalled_->line_of(*candidate_.charges)->spec->holder, recalled_->token->own_rule->limit, whose);
      return order;
    }
    if (victim.ground == Ground::resource_pool) {
      order.detail = fmt::format("preempted to give resource pool {} its guaranteed cores, for {}",
                                 state_.guarantees.of(own.resource_pool).name, whose);
      return order;
    }
    if (state_.preemption.mode_as_victim(facts) == PreemptMode::cancel) order.cause = EndCause::preempted_for_good;
    const PartitionSpec* partition = state_.context.rules->partition(facts.partition);
    if (partition != nullptr && partition->grace_time > Seconds{}) order.grace = partition->grace_time;
    if (const Qos* qos = state_.context.rules->qos(facts.qos); qos != nullptr && qos->grace_time > Seconds{})
      order.grace = qos->grace_time;
    order.detail = victim.ground == Ground::reserve
                       ? fmt::format("preempted for {}, which is short enough for the reserve that it used", whose)
                   : preemptor_.qos != nullptr ? fmt::format("preempted for {}, in QoS {}", whose, own.qos)
                                               : fmt::format("preempted for {}, in partition {}", whose, own.partition);
    return order;
  }

  SchedulerState& state_;
  Candidate& candidate_;
  const Preemptor& preemptor_;
  const Sharing* recalled_ = nullptr;  // the token of which the job fits within its share
  int64_t priority_ = 0;               // among the jobs of its QoS, if they may preempt each other
  std::vector<Offer> offers_;
  std::vector<std::vector<Gate>> capped_elsewhere_;  // the gates on each slot where it lacks nothing worth a victim
};

}  // namespace

std::optional<Preemption> plan_preemption(SchedulerState& state, Candidate& candidate, Attempt& failed,
                                          const Sharing* owed_by) {
  if (candidate.obstacle() != nullptr ||
      (owed_by == nullptr && !state.claims.has_victims(candidate.terms->preemptor, candidate.wanted(ResourceId::cpu))))
    return std::nullopt;
  for (const Gate& gate : candidate.charges->gates) {
    if (!gate.opens_by_preempting()) return std::nullopt;
  }
  return PreemptionSearch(state, candidate, owed_by).run(failed);
}

PromiseState review_promise(SchedulerState& state, const Promise& promise, ChargesPtr& charges) {
  if (promise.candidate >= promise.group->candidates.size()) return PromiseState::lapsed;
  Candidate& candidate = promise.group->candidates[promise.candidate];
  state.obstacles.check(candidate);
  const auto still_suits = [&](const Allocation& allocation) {
    return candidate.terms->match->includes(*allocation.slot->kind);
  };
  if (candidate.obstacle() != nullptr ||
      !std::all_of(promise.allocations.begin(), promise.allocations.end(), still_suits))
    return PromiseState::lapsed;
  charges = state.options.charges_on(candidate, promise.allocations);
  const auto lack = lack_of(state, candidate, promise.allocations, charges.get());
  if (!lack || !lack->shortages.empty()) return PromiseState::lapsed;
  return lack->any_now ? PromiseState::coming : PromiseState::due;
}

}  // namespace allot::negotiator::scheduling
