#include "negotiator/scheduler/parking.h"

#include "negotiator/scheduler/preemption.h"

namespace allot::negotiator::scheduling {
namespace {

// With more fresh slots than this, the index is quicker than a look at each.
constexpr size_t kMostFresh = 8;
// With more groups than this, those that found no room are not told of room that comes free inside an earmark. Each
// earmark would reword them all twice, and that room is not free for them.
constexpr size_t kShortQueue = 256;

void open_list(Pool& pool, Waits& waits) {
  waits.open = true;
  if (!std::exchange(waits.queued, true)) pool.opened.push_back(&waits);
}

CounterWaits& waits_on(Pool& pool, Counter& counter) {
  if (counter.waits == nullptr) {
    counter.waits = &pool.counter_waits.emplace_back();
    counter.waits->counter = counter.waits->fenced.counter = &counter;
  }
  return *counter.waits;
}

// The one resource beside CPUs and memory that its list is searched by: the most particular that it asks for.
std::optional<ResourceId> extra_of(const Pool& pool, const Bid& bid) {
  std::optional<ResourceId> extra;
  for (const Want& want : bid.wants()) {
    if (want.id <= ResourceId::disk) continue;
    if (!extra || pool.hosts.resource_name(want.id).starts_with(pool.hosts.resource_name(*extra) + ":"))
      extra = want.id;
  }
  return extra;
}

MachineWaits& home_of(Pool& pool, Bid& bid) {
  if (bid.home != nullptr) return *bid.home;
  const Lane& lane = *bid.lane;
  const auto extra = extra_of(pool, bid);
  const bool exclusive = bid.lane->exclusive;
  const Preemptor& preemptor = lane.preemptor;
  const auto [at, is_new] = pool.machine_waits.try_emplace(
      fmt::format("{} {} {} {} {} {} {}", lane.match->class_set, lane.facts.reservation,
                  extra ? static_cast<int>(*extra) : -1, exclusive, preemptor.qos ? preemptor.qos->name : "",
                  preemptor.partition_tier.value_or(-1), preemptor.resource_pool ? preemptor.resource_pool->name : ""));
  MachineWaits& waits = at->second;
  bid.home = &waits;
  if (!is_new) return waits;
  waits.reservation = lane.stay.reservation;
  waits.extra = extra;
  waits.exclusive = exclusive;
  waits.preemptor = preemptor;
  // Fair share changes who is first all the time, which would change reasons to no purpose.
  if (pool.settings().priority.type != PriorityType::fair_share) waits.moved = &pool.moved;
  for (const Fit& fit : lane.match->fits) {
    waits.classes.push_back(fit.kind);
    fit.kind->waits.push_back(&waits);
  }
  return waits;
}

MachineWaits& withheld_beside(Pool& pool, MachineWaits& home) {
  if (home.withheld != nullptr) return *home.withheld;
  MachineWaits& waits = pool.machine_waits[std::to_string(pool.machine_waits.size())];
  waits.classes = home.classes;
  waits.reservation = home.reservation;
  waits.extra = home.extra;
  waits.exclusive = home.exclusive;
  waits.for_room = false;
  waits.preemptor = home.preemptor;
  for (SlotClass* kind : waits.classes) kind->waits.push_back(&waits);
  home.withheld = &waits;
  return waits;
}

void leave_list(Bid& bid) {
  if (bid.home != nullptr && bid.home->head == &bid) bid.home->head = nullptr;
  WaitList::remove(bid.parked);
}

void watch_for_victims(Pool& pool, Bid& bid, const Gate& gate) {
  bid.watch(waits_on(pool, *gate.counter).preemptors);
  if (gate.counter->exposed > 0 && gate.opens_by_preempting()) bid.watch(pool.restless);
}

// Whatever can let the bid start or make its reason untrue, beside what opens its list.
void watch_blockers(Pool& pool, Bid& bid, const Attempt& failed) {
  const Block& block = failed.block;
  const Gate& gate = block.gate;
  const bool is_strict = pool.settings().earmark.strict_order;
  const bool may_preempt = bid.lane->preemptor.may_preempt();
  bid.stop_watching();
  for (const Gate& cap : failed.watch) {
    bid.watch(waits_on(pool, *cap.counter).watchers);
    if (may_preempt) watch_for_victims(pool, bid, cap);
  }
  if (block.cause == Cause::token_kept) bid.watch(waits_on(pool, *gate.counter).watchers);
  if ((block.cause == Cause::gate || block.cause == Cause::token_kept) && may_preempt)
    watch_for_victims(pool, bid, gate);
  if (block.cause == Cause::gate && is_strict && block.earmarkable)
    bid.watch(pool.short_of_tokens[{gate.counter, gate.wanted - gate.maximum}]);
  if (const Keep* keep = block.barrier.keep; block.cause == Cause::barrier && keep != nullptr &&
                                             keep->role_of(bid.lane->stay, pool.now) == Keep::Role::outsider) {
    bid.watch(pool.short_of_keeps[{keep, block.barrier.wanted}]);
  }
  if (block.cause == Cause::fenced && !is_strict) bid.watch(pool.fenced);
  if (failed.capped) bid.watch(pool.capped);
  if (failed.restless) bid.watch(pool.restless);
  if (bid.depends_on_open_machines()) bid.watch(pool.spanning);
}

template <class Needs, class IsMet>
void wake_met(Pool& pool, Needs& needs, const IsMet& is_met) {
  for (auto& [need, watchers] : needs) {
    if (is_met(*need.first, need.second)) wake(pool, watchers);
  }
  std::erase_if(needs, [](const auto& entry) { return entry.second.empty(); });
}

// `excess` is what the job wants less the maximum.
bool has_room_on(const Counter& counter, int64_t excess) {
  return !counter.unprobed && counter.used() + excess <= 0;
}

// The least that a job with this need takes on the class. False if it cannot run there.
bool least_row(const MachineWaits& waits, const SlotClass& kind, const Need& need, Row& row) {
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
  RoomTest(Pool& pool, const MachineWaits& waits)
      : pool_(pool), waits_(waits), minds_fences_(!waits.for_room || pool.groups.size() > kShortQueue) {}

  bool operator()(const Need& need) const {
    if (pool_.settings().earmark.strict_order) {
      const bool is_barred = std::all_of(waits_.classes.begin(), waits_.classes.end(),
                                         [&](const SlotClass* kind) { return kind->barred_in == pool_.pass; });
      if (!is_barred || minds_fences_) return !is_barred;
    }
    const bool preempts = has_victims(pool_, waits_.preemptor, need.amounts[0]);
    if (!waits_.all_fresh) {
      return std::any_of(waits_.fresh.begin(), waits_.fresh.end(),
                         [&](const SlotState* slot) { return suits(*slot, need, preempts); });
    }
    return preempts || std::any_of(waits_.classes.begin(), waits_.classes.end(),
                                   [&](const SlotClass* kind) { return suits(*kind, need); });
  }

 private:
  bool is_admitted(const SlotClass& kind, const Need& need) const {
    return waits_.for_room || !barrier_now(kind, {waits_.reservation, need.length}, row_, 1, pool_.now);
  }

  bool suits(const SlotState& slot, const Need& need, bool preempts) const {
    if (!preempts && need.amounts[0] > 0 && need.amounts[0] > slot.packing.free_cpu) return false;
    if (!slot.indexed || !least_row(waits_, *slot.kind, need, row_)) return false;
    if (minds_fences_ && !passes(slot.fences, row_, end_of(pool_.now, need.length))) return false;
    if (preempts) return fits(row_, room_after_preempting(pool_, waits_.preemptor, slot));
    return fits(row_, slot.free) && is_admitted(*slot.kind, need);
  }

  bool suits(const SlotClass& kind, const Need& need) const {
    if (!least_row(waits_, kind, need, row_)) return false;
    const WallTime end = end_of(pool_.now, need.length);
    bool found = false;
    kind.open.visit([&](const SlotState& slot) { return slot.summary.has_room(row_); },
                    [&](const SlotState& slot) {
                      return !(found = minds_fences_ ? slot.has_room(row_, end) : fits(row_, slot.free));
                    });
    return found && is_admitted(kind, need);
  }

  Pool& pool_;
  const MachineWaits& waits_;
  const bool minds_fences_;
  mutable Row row_;
};

}  // namespace

void withdraw(Bid& bid) {
  leave_list(bid);
  WaitList::remove(bid.contending);
  bid.stop_watching();
}

void make_ready(Pool& pool, Bid& bid) {
  pool.changed = true;
  if (bid.parked.list() == &pool.ready) return;
  withdraw(bid);
  pool.ready.insert(bid.parked, bid);
}

void wake(Pool& pool, Watchers& watchers) {
  while (!watchers.empty()) make_ready(pool, **watchers.begin());
}

bool park(Pool& pool, Bid& bid, const Attempt& failed) {
  const Block& block = failed.block;
  const bool is_strict = pool.settings().earmark.strict_order;
  WaitList* list = nullptr;
  Need need{.length = bid.lane->stay.length};
  // Under strict order it must be met in its turn for machines, whatever it waits for.
  const bool bars_machines = is_strict && block.earmarkable;
  if (block.cause == Cause::gate && !bars_machines) {
    list = &waits_on(pool, *block.gate.counter);
    need.amounts = {block.gate.wanted - block.gate.maximum};
  } else if (block.cause == Cause::token_fenced) {
    list = &waits_on(pool, *block.gate.counter).fenced;
    need.amounts = {block.gate.wanted};
  } else if (block.cause != Cause::obstacle && (block.cause != Cause::token_kept || bars_machines)) {
    MachineWaits& home = home_of(pool, bid);
    list = block.cause == Cause::machines ? &home : &withheld_beside(pool, home);
    need.amounts = {bid.wanted(ResourceId::cpu), bid.wanted(ResourceId::memory),
                    bid.home->extra ? bid.wanted(*bid.home->extra) : 0};
  }
  const bool moves = list != bid.parked.list();
  if (moves || need.amounts != bid.need.amounts) {
    leave_list(bid);
    bid.need = need;
    if (list != nullptr) list->insert(bid.parked, bid);
  }
  const Qos* qos = block.earmarkable ? pool.rules->qos(bid.lane->facts.qos) : nullptr;
  if (!block.earmarkable || is_strict || (qos != nullptr && qos->no_reserve)) {
    WaitList::remove(bid.contending);
  } else if (bid.contending.list() == nullptr) {
    pool.contenders.insert(bid.contending, bid);
  }
  watch_blockers(pool, bid, failed);
  bid.set_block(block);
  return moves;
}

void freshen_all(Pool& pool, MachineWaits& waits) {
  if (waits.empty()) return;
  waits.all_fresh = true;
  open_list(pool, waits);
}

void freshen(Pool& pool, SlotState& slot) {
  pool.freed.push_back(&slot);
  for (MachineWaits* waits : slot.kind->waits) {
    if (waits->empty()) continue;
    if (waits->fresh.size() == kMostFresh) waits->all_fresh = true;
    if (!waits->all_fresh && std::find(waits->fresh.begin(), waits->fresh.end(), &slot) == waits->fresh.end()) {
      waits->fresh.push_back(&slot);
    }
    open_list(pool, *waits);
  }
}

void freshen(Pool& pool, Counter& counter) {
  CounterWaits* waits = counter.waits;
  if (waits == nullptr) return;
  pool.changed = true;
  wake(pool, waits->watchers);
  if (counter.exposed > 0) wake(pool, waits->preemptors);
  if (!waits->empty()) open_list(pool, *waits);
  if (!waits->fenced.empty()) open_list(pool, waits->fenced);
}

void freshen(Pool& pool, Keep& keep) {
  keep.binding = false;
  wake(pool, pool.capped);
  if (keep.token != nullptr) freshen(pool, *keep.token);
  for (const SlotClass* kind : keep.classes) {
    for (MachineWaits* waits : kind->waits) freshen_all(pool, *waits);
  }
}

void wake_if_no_longer_short(Pool& pool) {
  wake_met(pool, pool.short_of_keeps, [](const Keep& keep, int64_t wanted) { return wanted <= keep.outsiders_room(); });
  wake_met(pool, pool.short_of_tokens, has_room_on);
}

Bid* next_waiting(Pool& pool, Waits& waits) {
  if (!waits.open) return nullptr;
  Waiter* found = nullptr;
  if (const Counter* counter = waits.counter) {
    found = waits.best(pool.pass, [&](const Need& need) {
      return &waits == counter->waits ? has_room_on(*counter, need.amounts[0])
                                      : passes(counter->stock.fences, {need.amounts[0]}, end_of(pool.now, need.length));
    });
  } else {
    auto& machines = static_cast<MachineWaits&>(waits);
    found = waits.best(pool.pass, RoomTest(pool, machines));
    if (found == nullptr) machines.fresh.clear();
    if (found == nullptr) machines.all_fresh = false;
  }
  waits.open = found != nullptr;
  return static_cast<Bid*>(found);
}

}  // namespace allot::negotiator::scheduling
