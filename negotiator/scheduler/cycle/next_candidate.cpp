#include "negotiator/scheduler/cycle/next_candidate.h"

#include <algorithm>
#include <functional>

namespace allot::negotiator::scheduling {
namespace {

// With more groups than this, those that found no room are not told of room that comes free inside an earmark. Each
// earmark would reword them all twice, and that room is not free for them.
constexpr size_t kShortQueue = 256;

// The least that a job with this need takes on the class. False if it cannot run there.
bool least_amounts(const MachineWaits& waits, const SlotClass& kind, const Need& need, Amounts& row) {
  row.assign(kind.capacity.size(), 0);
  row[kCpuColumn] =
      waits.exclusive || !kind.partitionable ? std::max(kind.capacity[kCpuColumn], need.amounts[0]) : need.amounts[0];
  row[kMemoryColumn] = need.amounts[1];
  if (!waits.extra) return true;
  const int32_t column = kind.column(*waits.extra);
  if (column >= 0) row[column] = need.amounts[2];
  return column >= 0;
}

class RoomTest {
 public:
  RoomTest(SchedulerState& state, const MachineWaits& waits)
      : state_(state), waits_(waits), minds_fences_(!waits.for_room || state.groups.all().size() > kShortQueue) {}

  bool operator()(const Need& need) const {
    if (state_.context.settings().earmark.strict_order) {
      const bool is_barred = std::all_of(waits_.classes.begin(), waits_.classes.end(),
                                         [&](const SlotClass* kind) { return kind->barred_in == state_.context.pass; });
      if (!is_barred || minds_fences_) return !is_barred;
    }
    const bool preempts = state_.claims.has_victims(waits_.preemptor, need.amounts[0]);
    if (waits_.uneven) return preempts || have_enough_together(need);
    if (!waits_.all_fresh) {
      return std::any_of(waits_.fresh.begin(), waits_.fresh.end(),
                         [&](const SlotState* slot) { return suits(*slot, need, preempts); });
    }
    return preempts || std::any_of(waits_.classes.begin(), waits_.classes.end(),
                                   [&](const SlotClass* kind) { return suits(*kind, need); });
  }

 private:
  // It leaves out only the CPUs that the first earmark fences.
  bool have_enough_together(const Need& need) const {
    std::array<Total, 3> free{};
    for (const SlotClass* kind : waits_.classes) {
      for (size_t i = 0; i < free.size(); ++i) free.at(i) += kind->free_in_all.at(i);
    }
    const auto is_enough = [&] { return std::ranges::equal(need.amounts, free, std::less_equal{}); };
    if (!is_enough() || !minds_fences_ || state_.earmarks.all().empty()) return is_enough();
    const WallTime end = end_of(state_.context.now, need.length);
    for (const EarmarkPart& part : state_.earmarks.all().front().parts) {
      if (part.slot == nullptr || !part.slot->indexed || std::ranges::count(waits_.classes, part.slot->kind) == 0)
        continue;
      const int64_t cpus = std::max<int64_t>(part.slot->free[kCpuColumn], 0);
      free[0] -= cpus - std::clamp<int64_t>(room_beside(part.slot->free, part.slot->fences, end)[kCpuColumn], 0, cpus);
    }
    return is_enough();
  }

  bool is_admitted(const SlotClass& kind, const Need& need) const {
    return waits_.for_room || !barrier_now(kind, {waits_.span.reservation, need.length, waits_.span.preemptable}, row_,
                                           1, state_.context.now);
  }

  bool suits(const SlotState& slot, const Need& need, bool preempts) const {
    if (!preempts && need.amounts[0] > 0 && need.amounts[0] > slot.packing.free_cpu) return false;
    if (!slot.indexed || !least_amounts(waits_, *slot.kind, need, row_)) return false;
    if (minds_fences_ && !passes(slot.fences, row_, end_of(state_.context.now, need.length))) return false;
    if (preempts) return fits(row_, room_after_preempting(state_.preemption, waits_.preemptor, slot));
    return fits(row_, slot.free) && is_admitted(*slot.kind, need);
  }

  bool suits(const SlotClass& kind, const Need& need) const {
    if (!least_amounts(waits_, kind, need, row_)) return false;
    const WallTime end = end_of(state_.context.now, need.length);
    bool found = false;
    kind.open.visit([&](const SlotState& slot) { return slot.summary.has_room(row_); },
                    [&](const SlotState& slot) {
                      return !(found = minds_fences_ ? slot.has_room(row_, end) : fits(row_, slot.free));
                    });
    return found && is_admitted(kind, need);
  }

  SchedulerState& state_;
  const MachineWaits& waits_;
  const bool minds_fences_;
  mutable Amounts row_;
};

// The best candidate of an open list that may be able to start, or whose reason may have become untrue. If there is
// none, it closes the list.
Candidate* next_waiting(SchedulerState& state, Waits& waits) {
  if (!waits.open) return nullptr;
  Waiter* found = nullptr;
  if (const Counter* counter = waits.counter) {
    found = waits.best(state.context.pass, [&](const Need& need) {
      return &waits == counter->waits
                 ? counter->has_room_for(need.amounts[0])
                 : passes(counter->occupancy.fences, {need.amounts[0]}, end_of(state.context.now, need.length));
    });
  } else {
    auto& machines = static_cast<MachineWaits&>(waits);
    found = waits.best(state.context.pass, RoomTest(state, machines));
    if (found == nullptr) machines.fresh.clear();
    if (found == nullptr) machines.all_fresh = false;
  }
  waits.open = found != nullptr;
  return static_cast<Candidate*>(found);
}

}  // namespace

void NextCandidate::push(const Lead& lead) {
  leads_.push_back(lead);
  std::push_heap(leads_.begin(), leads_.end());
}

Candidate* NextCandidate::best_of_open_lists() {
  if (state_.order.settle(state_.context.now)) {
    for (Lead& lead : leads_) lead = {kBestRank, lead.waits};
  }
  state_.wait_lists.take_opened([&](Waits& waits) { push({kBestRank, &waits}); });
  while (!leads_.empty() && leads_.front().as_of != tries_) {
    std::pop_heap(leads_.begin(), leads_.end());
    Waits* waits = leads_.back().waits;
    leads_.pop_back();
    if (Candidate* candidate = next_waiting(state_, *waits)) push({candidate->rank(), waits, candidate, tries_});
  }
  return leads_.empty() ? nullptr : leads_.front().candidate;
}

Candidate* NextCandidate::best_untried(const WaitList& list) const {
  return static_cast<Candidate*>(list.best(state_.context.pass, [](const Need&) { return true; }));
}

Candidate* NextCandidate::find(std::span<const WaitList* const> contenders) {
  Candidate* best = best_of_open_lists();
  const auto consider = [&](const WaitList* list) {
    Candidate* other = best_untried(*list);
    if (other != nullptr && (best == nullptr || other->rank() < best->rank())) best = other;
  };
  consider(&state_.wait_lists.ready());
  std::ranges::for_each(contenders, consider);
  return best;
}

void NextCandidate::hand_back_open_lists() {
  for (const Lead& lead : leads_) state_.wait_lists.keep_open(*lead.waits);
}

}  // namespace allot::negotiator::scheduling
