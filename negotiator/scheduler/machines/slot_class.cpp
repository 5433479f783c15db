#include "negotiator/scheduler/machines/slot_class.h"

#include <utility>

#include "schema/resources/amount.h"

namespace allot::negotiator::scheduling {

bool SlotState::sum_up() {
  const SlotSummary before = std::exchange(summary, own);
  for (const SlotState* child : {left, right}) {
    if (child == nullptr) continue;
    const SlotSummary& below = child->summary;
    for (size_t i = 0; i < kIndexedColumns; ++i) summary.free[i] = std::max(summary.free[i], below.free[i]);
    summary.cpu_beside_gpus = std::max(summary.cpu_beside_gpus, below.cpu_beside_gpus);
    summary.first_end = std::min(summary.first_end, below.first_end);
    summary.order = std::min(summary.order, below.order);
  }
  return summary != before;
}

Amounts SlotClass::amounts_of(const Tres& amounts) const {
  Amounts row(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) row[i] = amount_of(amounts, columns[i]).ticks;
  for (const TypedResource& resource : typed) {
    const size_t last = resource.types.back();
    if (!columns[last].ends_with(':')) continue;
    int64_t untyped = row[resource.total];
    for (const size_t type : resource.types) untyped -= row[type];
    row[last] = untyped;
  }
  return row;
}

Amounts SlotClass::whole_of(const Slot& slot) const {
  Amounts row = amounts_of(slot.capacity);
  for (const GpuColumn& gpu : gpus) row[gpu.column] = kWholeGpu;
  return row;
}

Tres SlotClass::tres_of(const Amounts& row) const {
  Tres amounts;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (row[i] > 0 && !columns[i].ends_with(':')) amounts.emplace(columns[i], Amount{row[i]});
  }
  return amounts;
}

void SlotClass::enter(SlotState& slot) {
  const int32_t of_gpus = column(ResourceId::gpu);
  slot.packing.idle_gpus = of_gpus < 0 ? 0 : std::max<int64_t>(slot.free[of_gpus], 0);
  slot.packing.free_cpu = slot.free[kCpuColumn];
  slot.packing.full = slot.packing.free_cpu <= 0;
  std::copy_n(slot.free.begin(), std::min(slot.free.size(), kIndexedColumns), slot.own.free.begin());
  slot.own.cpu_beside_gpus = slot.packing.free_cpu - slot.packing.idle_gpus;
  slot.own.first_end = slot.tenants.empty() ? kForever : slot.tenants.front().ends;
  slot.own.order = slot.packing.order;
  slot.indexed = true;
  open.insert(slot);
  ++open_slots;
  count_free(slot, 1);
  refresh();
}

void SlotClass::leave(SlotState& slot) {
  slot.indexed = false;
  open.erase(slot);
  --open_slots;
  count_free(slot, -1);
  refresh();
}

void SlotClass::count_free(const SlotState& slot, int64_t sign) {
  free_in_all[0] += std::max<int64_t>(slot.packing.free_cpu, 0) * sign;
  free_in_all[1] += std::max<int64_t>(slot.own.free[kMemoryColumn], 0) * sign;
  free_in_all[2] += slot.packing.idle_gpus * sign;
}

void SlotClass::refresh() {
  best = open.empty() ? SlotSummary{} : open.root()->summary;
  if (!open.empty()) front = open.first()->packing;
}

void move_in(SlotState& slot, Tenant tenant) {
  const bool indexed = slot.indexed;
  if (indexed) slot.kind->leave(slot);
  add(slot.free, tenant.amounts, -1);
  const auto place = std::upper_bound(slot.tenants.begin(), slot.tenants.end(), tenant);
  slot.tenants.insert(place, std::move(tenant));
  if (indexed) slot.kind->enter(slot);
}

void move_out(SlotState& slot, WallTime ends, ClaimId id) {
  const bool indexed = slot.indexed;
  if (indexed) slot.kind->leave(slot);
  const auto place = std::lower_bound(slot.tenants.begin(), slot.tenants.end(), Tenant{ends, id});
  ALLOT_INVARIANT(place != slot.tenants.end() && place->id == id);
  add(slot.free, place->amounts);
  slot.tenants.erase(place);
  if (indexed) slot.kind->enter(slot);
}

}  // namespace allot::negotiator::scheduling
