#include "negotiator/scheduler/placement.h"

#include "negotiator/scheduler/claims.h"
#include "negotiator/scheduler/obstacles.h"
#include "negotiator/scheduler/ways.h"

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

bool spares_gpus(const SlotClass& kind, const Row& want) {
  const int32_t gpus = kind.column(ResourceId::gpu);
  return gpus < 0 || want[gpus] > 0;
}

Preference preference_for(const Fit& fit, const SlotState& slot, const Row& want) {
  return {-fit.rank, fit.kind->weight, !spares_gpus(*fit.kind, want) && want[kCpuColumn] > slot.own.cpu_beside_gpus,
          slot.packing};
}

template <class Accepts>
SlotState* first_slot(const SlotClass& kind, const Row& want, int64_t cpu_beside_gpus, const Accepts& accepts) {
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
  SlotSearch(Pool& pool, Bid& bid)
      : pool_(pool), bid_(bid), machines_(bid.group->shape->machines()), end_(end_of(pool.now, bid.lane->stay.length)) {
    result_.block.cause = Cause::machines;
  }

  Attempt run() {
    const int64_t cpu = bid_.wanted(ResourceId::cpu);
    const int64_t memory = bid_.wanted(ResourceId::memory);
    Way scratch;
    for (const Fit& fit : bid_.lane->match->fits) {
      const SlotClass& kind = *fit.kind;
      const bool is_full =
          (cpu > 0 && kind.best.free[kCpuColumn] < cpu) || (memory > 0 && kind.best.free[kMemoryColumn] < memory);
      if (kind.open_slots == 0 || (is_full && result_.block.earmarkable)) continue;
      if (!result_.seats.empty() && best_ <= Preference{-fit.rank, kind.weight, false, kind.front}) continue;
      for (const Way& way : ways_of(pool_, bid_, fit, scratch)) consider(fit, way);
    }
    if (machines_ > 1) choose_machines();
    return std::move(result_);
  }

  // For a job that waits for a token: only whether there is a machine to earmark with it.
  Attempt find_plannable_way() {
    Way scratch;
    for (const Fit& fit : bid_.lane->match->fits) {
      if (fit.kind->open_slots == 0) continue;
      for (const Way& way : ways_of(pool_, bid_, fit, scratch)) {
        if (way.tariff != nullptr && !way.tariff->impossible.empty()) continue;
        if (const Gate* cap = cap_on(bid_, way)) {
          result_.watch.push_back(*cap);
        } else if (is_worth_waiting_for(*fit.kind, way)) {
          return {.block = {.earmarkable = true}};
        }
      }
    }
    return std::move(result_);
  }

 private:
  static constexpr int64_t kAny = std::numeric_limits<int64_t>::min();

  bool has_physical_room(const SlotClass& kind, const Row& want) const {
    return first_slot(kind, want, kAny, [&](const SlotState& slot) { return fits(want, slot.free); }) != nullptr;
  }

  bool is_worth_waiting_for(const SlotClass& kind, const Way& way) {
    if (lasting_barrier(kind, bid_.lane->stay, way.want, machines_, pool_.now)) return false;
    if (!is_capped(kind, bid_.lane->stay, way.want, machines_, pool_.now)) return true;
    result_.capped = true;
    return false;
  }

  void consider(const Fit& fit, const Way& way) {
    const SlotClass& kind = *fit.kind;
    Block& block = result_.block;
    if (way.tariff != nullptr && !pays_for(kind, way)) return;
    if (const auto barrier = barrier_now(kind, bid_.lane->stay, way.want, machines_, pool_.now)) {
      block.earmarkable = is_worth_waiting_for(kind, way) || block.earmarkable;
      if (block.cause != Cause::machines || !has_physical_room(kind, way.want)) return;
      const bool is_earmarked =
          barrier->keep != nullptr && barrier->keep->has_room_for(bid_.lane->stay, barrier->wanted, pool_.now);
      block.cause = is_earmarked ? Cause::fenced : Cause::barrier;
      if (!is_earmarked) block.barrier = *barrier;
      return;
    }
    block.earmarkable = true;
    const auto accepts = [&](const SlotState& slot) {
      if (!fits(way.want, slot.free)) return false;
      if (kind.barred_in != pool_.pass && passes(slot.fences, way.want, end_)) return true;
      block.cause = Cause::fenced;
      return false;
    };
    if (machines_ > 1) {
      first_slot(kind, way.want, kAny, [&](SlotState& slot) {
        if (accepts(slot)) offers_.push_back({preference_for(fit, slot, way.want), {&slot, way.want}});
        return false;
      });
      return;
    }
    SlotState* slot = spares_gpus(kind, way.want) ? nullptr : first_slot(kind, way.want, way.want[kCpuColumn], accepts);
    if (slot == nullptr) slot = first_slot(kind, way.want, kAny, accepts);
    if (slot == nullptr) return;
    const Preference preference = preference_for(fit, *slot, way.want);
    if (!result_.seats.empty() && best_ <= preference) return;
    best_ = preference;
    result_.seats.assign(1, {slot, way.want});
    result_.tariff = way.tariff != nullptr ? way.tariff : bid_.tariff;
  }

  std::optional<Block> tariff_block(const Tariff& tariff) {
    if (const Gate* gate = tariff.shut_gate()) return Block{.cause = Cause::way_gate, .gate = *gate};
    for (const Gate& gate : tariff.gates) {
      if (auto block = withheld_token(pool_, bid_, gate)) return block;
    }
    return std::nullopt;
  }

  bool pays_for(const SlotClass& kind, const Way& way) {
    if (!way.tariff->impossible.empty()) return false;
    const auto stopped = tariff_block(*way.tariff);
    if (!stopped) return true;
    result_.watch.push_back(stopped->gate);
    if (result_.block.cause == Cause::machines && has_physical_room(kind, way.want)) note(*stopped);
    return false;
  }

  void note(const Block& stopped) {
    result_.block.cause = Cause::way_gate;
    result_.block.gate = stopped.gate;
    result_.block.barrier = stopped.barrier;
  }

  void choose_machines() {
    std::stable_sort(offers_.begin(), offers_.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
    std::vector<Seat> ordered;
    ordered.reserve(offers_.size());
    for (auto& offer : offers_) ordered.push_back(std::move(offer.second));
    Seats seats = take_machines(bid_, ordered);
    if (seats.empty()) return;
    result_.tariff = bid_.has_plain_ways() ? bid_.tariff : price_on(pool_, bid_, seats);
    if (!result_.tariff->impossible.empty()) {
      result_.block = {.cause = Cause::way_rule, .refused = result_.tariff};
    } else if (const auto stopped = bid_.has_plain_ways() ? std::nullopt : tariff_block(*result_.tariff)) {
      result_.block = {};
      note(*stopped);
    } else {
      result_.seats = std::move(seats);
    }
    result_.restless = result_.seats.empty();
  }

  Pool& pool_;
  Bid& bid_;
  const int64_t machines_;
  const WallTime end_;
  Attempt result_;
  Preference best_;
  std::vector<std::pair<Preference, Seat>> offers_;
};

// No machine is held for a job that a cap or a reservation would stop even once its tokens were free. So, whatever a
// job waits for, only something that it watches can make it fit for an earmark.
Attempt wait_for_token(Pool& pool, Bid& bid, Block block) {
  Attempt waiting = SlotSearch(pool, bid).find_plannable_way();
  block.earmarkable = waiting.block.earmarkable;
  for (Keep& keep : pool.keeps) {
    if (keep.token == nullptr) continue;
    const int64_t wanted = charge_to(*bid.tariff, *keep.token);
    const bool is_cap = keep.caps(bid.lane->stay, wanted, pool.now);
    waiting.capped = waiting.capped || is_cap;
    if (is_cap || !keep.could_admit(bid.lane->stay, wanted, pool.now)) block.earmarkable = false;
  }
  waiting.block = std::move(block);
  return waiting;
}

}  // namespace

const Gate* cap_on(const Bid& bid, const Way& way) {
  if (way.tariff == nullptr) return nullptr;
  const bool own_tokens = bid.group->shape->request.tokens_depend_on_machine;
  for (const Gate& gate : way.tariff->gates) {
    if (gate.is_shut() && (own_tokens || !gate.counter->token)) return &gate;
  }
  return nullptr;
}

std::optional<Block> withheld_token(Pool& pool, const Bid& bid, const Gate& gate) {
  if (!gate.counter->planned) return std::nullopt;
  const Stay& stay = bid.lane->stay;
  for (Keep& keep : pool.keeps) {
    if (keep.token == gate.counter && !keep.admits(stay, gate.wanted, pool.now)) {
      if (keep.has_room_for(stay, gate.wanted, pool.now)) return Block{.cause = Cause::token_fenced, .gate = gate};
      return Block{.cause = Cause::token_kept, .gate = gate, .barrier = {.keep = &keep, .wanted = gate.wanted}};
    }
  }
  if (passes(gate.counter->stock.fences, {gate.wanted}, end_of(pool.now, stay.length))) return std::nullopt;
  return Block{.cause = Cause::token_fenced, .gate = gate};
}

Attempt attempt_machines(Pool& pool, Bid& bid) {
  return SlotSearch(pool, bid).run();
}

Attempt attempt(Pool& pool, Bid& bid) {
  // It hears of machines that open only while it is parked.
  if (bid.depends_on_open_machines()) bid.tariff = nullptr;
  screen(pool, bid);
  if (bid.obstacle() != nullptr) return {.block = {.cause = Cause::obstacle}};
  if (const Gate* gate = bid.tariff->shut_gate()) {
    const Block block{.cause = Cause::gate, .gate = *gate};
    return gate->counter->token && !gate->is_stuck() ? wait_for_token(pool, bid, block) : Attempt{.block = block};
  }
  for (const Gate& gate : bid.tariff->gates) {
    if (const auto block = withheld_token(pool, bid, gate)) return wait_for_token(pool, bid, *block);
  }
  return attempt_machines(pool, bid);
}

}  // namespace allot::negotiator::scheduling
