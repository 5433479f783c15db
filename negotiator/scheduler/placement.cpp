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

 private:
  static constexpr int64_t kAny = std::numeric_limits<int64_t>::min();

  bool has_physical_room(const SlotClass& kind, const Row& want) const {
    return first_slot(kind, want, kAny, [&](const SlotState& slot) { return fits(want, slot.free); }) != nullptr;
  }

  void consider(const Fit& fit, const Way& way) {
    const SlotClass& kind = *fit.kind;
    Block& block = result_.block;
    if (way.tariff != nullptr && !pays_for(kind, way)) return;
    if (const auto barrier = barrier_now(kind, bid_.lane->stay, way.want, machines_, pool_.now)) {
      // A job's own reservation is a cap on it, which no earmark plans for.
      const bool is_cap =
          barrier->keep != nullptr && barrier->keep->role_of(bid_.lane->stay, pool_.now) == Keep::Role::insider;
      block.earmarkable = block.earmarkable || !is_cap;
      if (block.cause == Cause::machines && has_physical_room(kind, way.want)) {
        block.cause = Cause::barrier;
        block.barrier = *barrier;
      }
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
    result_.watch.push_back(stopped->gate.counter);
    if (result_.block.cause == Cause::machines && has_physical_room(kind, way.want)) note(*stopped);
    return false;
  }

  void note(const Block& stopped) {
    result_.block.cause = Cause::way_gate;
    result_.block.gate = stopped.gate;
  }

  void choose_machines() {
    std::stable_sort(offers_.begin(), offers_.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
    std::vector<Seat> ordered;
    ordered.reserve(offers_.size());
    for (auto& offer : offers_) ordered.push_back(std::move(offer.second));
    Seats seats = take_machines(bid_, ordered);
    if (seats.empty()) return;
    result_.tariff = bid_.has_plain_ways() ? bid_.tariff : price_on(pool_, bid_, seats);
    // On these machines it would break a rule alone, so it waits for others.
    if (!result_.tariff->impossible.empty()) return;
    if (const auto stopped = bid_.has_plain_ways() ? std::nullopt : tariff_block(*result_.tariff)) {
      note(*stopped);
      result_.watch.push_back(stopped->gate.counter);
    } else {
      result_.seats = std::move(seats);
    }
  }

  Pool& pool_;
  Bid& bid_;
  const int64_t machines_;
  const WallTime end_;
  Attempt result_;
  Preference best_;
  std::vector<std::pair<Preference, Seat>> offers_;
};

// No machine is held for a job that a reservation would stop even once its tokens were free.
bool could_pass_token_keeps(const Pool& pool, const Bid& bid) {
  return std::all_of(pool.keeps.begin(), pool.keeps.end(), [&](const Keep& keep) {
    return keep.token == nullptr || keep.could_admit(bid.lane->stay, charge_to(*bid.tariff, *keep.token), pool.now);
  });
}

}  // namespace

std::optional<Block> withheld_token(Pool& pool, const Bid& bid, const Gate& gate) {
  if (!gate.counter->planned) return std::nullopt;
  const Stay& stay = bid.lane->stay;
  for (Keep& keep : pool.keeps) {
    if (keep.token == gate.counter && !keep.admits(stay, gate.wanted, pool.now)) {
      return Block{.cause = Cause::token_kept, .gate = gate, .barrier = {.keep = &keep, .wanted = gate.wanted}};
    }
  }
  if (passes(gate.counter->stock.fences, {gate.wanted}, end_of(pool.now, stay.length))) return std::nullopt;
  return Block{.cause = Cause::token_fenced, .earmarkable = true, .gate = gate};
}

Attempt attempt_machines(Pool& pool, Bid& bid) {
  return SlotSearch(pool, bid).run();
}

Attempt attempt(Pool& pool, Bid& bid) {
  screen(pool, bid);
  if (bid.obstacle() != nullptr) return {.block = {.cause = Cause::obstacle}};
  if (const Gate* gate = bid.tariff->shut_gate()) {
    const bool earmarkable = gate->counter->token && !gate->is_stuck() && could_pass_token_keeps(pool, bid);
    return {.block = {.cause = Cause::gate, .earmarkable = earmarkable, .gate = *gate}};
  }
  for (const Gate& gate : bid.tariff->gates) {
    if (const auto block = withheld_token(pool, bid, gate)) return {.block = *block};
  }
  return attempt_machines(pool, bid);
}

}  // namespace allot::negotiator::scheduling
