#include "negotiator/scheduler/cycle/placement.h"

#include "negotiator/scheduler/cycle/uneven_placement.h"
#include "negotiator/scheduler/running/machine_limits.h"
#include "negotiator/scheduler/waiting/dealer.h"

namespace allot::negotiator::scheduling {
namespace {

// Lower is better.
struct Preference {
  double against = 0;  // the job's rank, negated
  int64_t weight = 0;
  bool strands_gpus = false;
  Packing packing;
  auto operator<=>(const Preference&) const = default;
};

Preference preference_for(const Fit& fit, const SlotState& slot, const Amounts& want) {
  return {-fit.rank, fit.kind->weight, strands_gpus(*fit.kind, slot.free, want), slot.packing};
}

template <class Accepts>
SlotState* first_slot(const SlotClass& kind, const Amounts& want, int64_t cpu_beside_gpus, const Accepts& accepts) {
  SlotState* found = nullptr;
  kind.open.visit(
      [&](const SlotState& slot) {
        return slot.summary.has_room(want) && slot.summary.cpu_beside_gpus >= cpu_beside_gpus;
      },
      [&](SlotState& slot) {
        if (slot.own.cpu_beside_gpus >= cpu_beside_gpus && accepts(slot)) found = &slot;
        return found == nullptr;
      });
  return found;
}

class SlotSearch {
 public:
  SlotSearch(const Placement& placement, const Context& context, const SlotOptions& options, Candidate& candidate)
      : placement_(placement),
        context_(context),
        options_(options),
        candidate_(candidate),
        machines_(candidate.terms->machines),
        end_(end_of(context.now, candidate.terms->span.length)) {
    result_.block.cause = Cause::machines;
  }

  Attempt run() {
    const int64_t cpu = candidate_.wanted(ResourceId::cpu);
    const int64_t memory = candidate_.wanted(ResourceId::memory);
    SlotOption scratch;
    for (const Fit& fit : candidate_.terms->match->fits) {
      const SlotClass& kind = *fit.kind;
      const bool is_full =
          (cpu > 0 && kind.best.free[kCpuColumn] < cpu) || (memory > 0 && kind.best.free[kMemoryColumn] < memory);
      if (kind.open_slots == 0 || (is_full && result_.block.earmarkable)) continue;
      if (!result_.allocations.empty() && best_ <= Preference{-fit.rank, kind.weight, false, kind.front}) continue;
      for (const SlotOption& option : options_.on(candidate_, fit, scratch)) consider(fit, option);
    }
    if (machines_ > 1) choose_machines();
    return std::move(result_);
  }

  // An uneven job that one machine could hold finds that through the index, as any other job does.
  Attempt run_on_one_machine() {
    const Spread& spread = candidate_.terms->spread->asked();
    for (const Fit& fit : candidate_.terms->match->fits) {
      const SlotClass& kind = *fit.kind;
      if (kind.open_slots == 0 || kind.best.free[kCpuColumn] < candidate_.wanted_in_all(ResourceId::cpu)) continue;
      for (Amounts& want : options_.with_units(candidate_, fit, spread.units)) consider(fit, {std::move(want)});
    }
    if (result_.allocations.empty()) return {};
    result_.allocations.front().tasks = static_cast<int32_t>(spread.units) * spread.tasks_in_unit;
    result_.charges = options_.charges_on(candidate_, result_.allocations);
    return result_.charges->impossible.empty() && !charges_block(*result_.charges) ? std::move(result_) : Attempt{};
  }

  // For a job that waits for a token: only whether there is a machine to earmark with it.
  Attempt find_plannable_option() {
    SlotOption scratch;
    for (const Fit& fit : candidate_.terms->match->fits) {
      if (fit.kind->open_slots == 0) continue;
      for (const SlotOption& option : options_.on(candidate_, fit, scratch)) {
        if (option.charges != nullptr && !option.charges->impossible.empty()) continue;
        if (const Gate* cap = cap_on(candidate_, option)) {
          result_.watch.push_back(*cap);
        } else if (is_worth_waiting_for(*fit.kind, option)) {
          return {.block = {.earmarkable = true}};
        }
      }
    }
    return std::move(result_);
  }

 private:
  static constexpr int64_t kAny = std::numeric_limits<int64_t>::min();

  static bool has_free(const Fit& fit, const SlotState& slot, const Amounts& want) {
    if (!fits(want, slot.free)) return false;
    return !needs_pinning(*fit.kind, want) ||
           !pinnings(*fit.kind, fit.gpus, want, {slot.free, slot.free, slot.free}, 1).empty();
  }

  static bool has_physical_room(const Fit& fit, const Amounts& want) {
    return first_slot(*fit.kind, want, kAny, [&](const SlotState& slot) { return has_free(fit, slot, want); }) !=
           nullptr;
  }

  // To GPUs that no earmark needs.
  bool pin_beside_earmarks(const Fit& fit, const SlotState& slot, Amounts& want) const {
    if (!needs_pinning(*fit.kind, want)) return true;
    const Amounts room = room_beside(slot.free, slot.fences, end_);
    return pin(*fit.kind, fit.gpus, want, {room, room, slot.free});
  }

  bool is_worth_waiting_for(const SlotClass& kind, const SlotOption& option) {
    if (lasting_barrier(kind, candidate_.terms->span, option.want, machines_, context_.now)) return false;
    if (!is_capped(kind, candidate_.terms->span, option.want, machines_, context_.now)) return true;
    result_.capped = true;
    return false;
  }

  // With the jobs that are on its machine, and under each cap on `node`.
  bool may_share(SlotState& slot, const Amounts& want) {
    const bool is_first_cause = result_.block.cause == Cause::machines;
    for (const Gate& gate : candidate_.charges->machine_gates) {
      if (!gate.is_shut()) continue;
      if (const Allocations there{{&slot}}; admits_machines(gate, there)) continue;
      if (is_first_cause) note({.gate = gate});
      return false;
    }
    if (!has_machine_limits(*candidate_.terms)) return true;
    const auto broken = broken_machine_limits(*candidate_.terms, *slot.host, want);
    if (!broken.empty() && is_first_cause) result_.block.cause = broken.front().cause;
    return broken.empty();
  }

  // Leaves out the machines that a cap on `node` has no more room for, once it has counted the better ones.
  void keep_within(const Gate& gate, std::vector<Allocation>& ordered) {
    std::set<const Host*> added;
    const auto is_too_many = [&](const Allocation& allocation) {
      const Host* host = allocation.slot->host;
      if (gate.counter->machines.contains(host->machine.name) || added.contains(host)) return false;
      if (Amount::whole(std::ssize(added) + 1).ticks > gate.counter->room(gate.maximum)) return true;
      added.insert(host);
      return false;
    };
    if (std::erase_if(ordered, is_too_many) > 0) note({.gate = gate});
  }

  void consider(const Fit& fit, const SlotOption& option) {
    const SlotClass& kind = *fit.kind;
    Block& block = result_.block;
    if (option.charges != nullptr && !pays_for(fit, option)) return;
    if (const auto barrier = barrier_now(kind, candidate_.terms->span, option.want, machines_, context_.now)) {
      block.earmarkable = is_worth_waiting_for(kind, option) || block.earmarkable;
      if (block.cause != Cause::machines || !has_physical_room(fit, option.want)) return;
      const bool is_earmarked = barrier->reserved != nullptr &&
                                barrier->reserved->has_room_for(candidate_.terms->span, barrier->wanted, context_.now);
      block.cause = is_earmarked ? Cause::fenced : Cause::barrier;
      if (!is_earmarked) block.barrier = *barrier;
      return;
    }
    block.earmarkable = true;
    Amounts pinned;  // on the last slot that it accepted
    const auto accepts = [&](SlotState& slot) {
      if (!has_free(fit, slot, option.want) || !may_share(slot, option.want)) return false;
      pinned = option.want;
      if (kind.barred_in != context_.pass && passes(slot.fences, option.want, end_) &&
          !shuts_out_an_earmark(*candidate_.terms, *slot.host, option.want, end_) &&
          pin_beside_earmarks(fit, slot, pinned))
        return true;
      block.cause = Cause::fenced;
      return false;
    };
    if (machines_ > 1) {
      first_slot(kind, option.want, kAny, [&](SlotState& slot) {
        if (accepts(slot)) offers_.push_back({preference_for(fit, slot, option.want), {&slot, pinned}});
        return false;
      });
      return;
    }
    const int32_t gpus = kind.column(ResourceId::gpu);
    SlotState* slot =
        gpus < 0 ? nullptr : first_slot(kind, option.want, option.want[kCpuColumn] - option.want[gpus], accepts);
    if (slot == nullptr) slot = first_slot(kind, option.want, kAny, accepts);
    if (slot == nullptr) return;
    const Preference preference = preference_for(fit, *slot, option.want);
    if (!result_.allocations.empty() && best_ <= preference) return;
    best_ = preference;
    result_.allocations.assign(1, {slot, std::move(pinned)});
    result_.charges = option.charges != nullptr ? option.charges : candidate_.charges;
  }

  std::optional<Block> charges_block(const Charges& charges) const {
    return placement_.charges_block(candidate_, charges);
  }

  bool pays_for(const Fit& fit, const SlotOption& option) {
    if (!option.charges->impossible.empty()) return false;
    const auto stopped = charges_block(*option.charges);
    if (!stopped) return true;
    result_.watch.push_back(stopped->gate);
    if (result_.block.cause == Cause::machines && has_physical_room(fit, option.want)) note(*stopped);
    return false;
  }

  void note(const Block& stopped) {
    result_.block.cause = Cause::option_gate;
    result_.block.gate = stopped.gate;
    result_.block.barrier = stopped.barrier;
  }

  void choose_machines() {
    std::stable_sort(offers_.begin(), offers_.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
    std::vector<Allocation> ordered;
    ordered.reserve(offers_.size());
    for (auto& offer : offers_) ordered.push_back(std::move(offer.second));
    for (const Gate& gate : candidate_.charges->machine_gates) {
      if (gate.is_shut()) keep_within(gate, ordered);
    }
    Allocations allocations = take_machines(candidate_, ordered);
    if (allocations.empty()) return;
    result_.charges =
        candidate_.has_plain_options() ? candidate_.charges : options_.charges_on(candidate_, allocations);
    if (!result_.charges->impossible.empty()) {
      result_.block = {.cause = Cause::option_rule, .refused = result_.charges};
    } else if (const auto stopped = candidate_.has_plain_options() ? std::nullopt : charges_block(*result_.charges)) {
      result_.block = {};
      note(*stopped);
    } else {
      result_.allocations = std::move(allocations);
    }
    result_.restless = result_.allocations.empty();
  }

  const Placement& placement_;
  const Context& context_;
  const SlotOptions& options_;
  Candidate& candidate_;
  const int64_t machines_;
  const WallTime end_;
  Attempt result_;
  Preference best_;
  std::vector<std::pair<Preference, Allocation>> offers_;
};

// No machine is earmarked for a job that a cap on `node` might keep from it.
Attempt under_machine_gates(const Candidate& candidate, Attempt attempt) {
  for (const Gate& gate : candidate.charges->machine_gates) {
    if (!gate.is_shut()) continue;
    attempt.block.earmarkable = false;
    attempt.watch.push_back(gate);
  }
  return attempt;
}

}  // namespace

// No machine is held for a job that a cap or a reservation would stop even once its tokens were free. So, whatever a
// job waits for, only something that it watches can make it fit for an earmark.
Attempt Placement::wait_for_token(Candidate& candidate, Block block) const {
  Attempt waiting = SlotSearch(*this, context_, options_, candidate).find_plannable_option();
  block.earmarkable = waiting.block.earmarkable;
  for (ReservedAmount& reserved : reserved_amounts_) {
    if (reserved.token == nullptr) continue;
    const int64_t wanted = candidate.charges->amount_on(*reserved.token);
    const bool is_cap = reserved.caps(candidate.terms->span, wanted, context_.now);
    waiting.capped = waiting.capped || is_cap;
    if (is_cap || !reserved.could_admit(candidate.terms->span, wanted, context_.now)) block.earmarkable = false;
  }
  waiting.block = std::move(block);
  return under_machine_gates(candidate, std::move(waiting));
}

const Gate* cap_on(const Candidate& candidate, const SlotOption& option) {
  if (option.charges == nullptr) return nullptr;
  const bool own_tokens = candidate.group->shape->request.tokens_depend_on_machine;
  for (const Gate& gate : option.charges->gates) {
    if (gate.is_shut() && (own_tokens || !gate.counter->token)) return &gate;
  }
  return nullptr;
}

std::optional<Block> Placement::withheld_token(const Candidate& candidate, const Gate& gate) const {
  if (!gate.counter->planned) return std::nullopt;
  const JobSpan& span = candidate.terms->span;
  for (ReservedAmount& reserved : reserved_amounts_) {
    if (reserved.token == gate.counter && !reserved.admits(span, gate.wanted, context_.now)) {
      if (reserved.has_room_for(span, gate.wanted, context_.now))
        return Block{.cause = Cause::token_fenced, .gate = gate};
      return Block{
          .cause = Cause::token_reserved, .gate = gate, .barrier = {.reserved = &reserved, .wanted = gate.wanted}};
    }
  }
  if (passes(gate.counter->occupancy.fences, {gate.wanted}, end_of(context_.now, span.length))) return std::nullopt;
  return Block{.cause = Cause::token_fenced, .gate = gate};
}

std::optional<Block> Placement::charges_block(const Candidate& candidate, const Charges& charges) const {
  if (const Gate* gate = charges.shut_gate()) return Block{.cause = Cause::option_gate, .gate = *gate};
  for (const Gate& gate : charges.gates) {
    if (auto block = withheld_token(candidate, gate)) return block;
  }
  return std::nullopt;
}

Attempt Placement::attempt_machines(Candidate& candidate) const {
  SlotSearch search(*this, context_, options_, candidate);
  if (candidate.terms->spread == nullptr) return under_machine_gates(candidate, search.run());
  if (prefers_one_machine(candidate)) {
    if (Attempt alone = search.run_on_one_machine(); !alone.allocations.empty()) return alone;
  }
  const auto charges_block = [&](const Charges& charges) { return this->charges_block(candidate, charges); };
  return under_machine_gates(candidate, place_unevenly(context_, options_, candidate, charges_block));
}

Attempt Placement::attempt(Candidate& candidate) const {
  // It hears of machines that open only while it is parked.
  if (candidate.depends_on_open_machines()) candidate.charges = nullptr;
  obstacles_.check(candidate);
  if (candidate.obstacle() != nullptr) return {.block = {.cause = Cause::obstacle}};
  if (const Gate* gate = candidate.charges->shut_gate()) {
    const Block block{.cause = Cause::gate, .gate = *gate};
    return gate->counter->token && !gate->is_stuck() ? wait_for_token(candidate, block) : Attempt{.block = block};
  }
  for (const Gate& gate : candidate.charges->gates) {
    if (const auto block = withheld_token(candidate, gate)) return wait_for_token(candidate, *block);
  }
  return attempt_machines(candidate);
}

}  // namespace allot::negotiator::scheduling
