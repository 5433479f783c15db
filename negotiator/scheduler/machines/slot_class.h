// Slots that no request can tell apart, indexed by what each has free.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "negotiator/scheduler/index/timeline.h"
#include "negotiator/scheduler/index/treap.h"
#include "negotiator/scheduler/model/wants.h"
#include "schema/classad/ad.h"
#include "schema/proto/accounts.h"
#include "schema/proto/machine.h"

namespace allot::negotiator::scheduling {

struct Host;
struct ReservedAmount;
struct MachineWaits;
struct SlotClass;

// Every class has these two columns first, and disk last.
inline constexpr size_t kCpuColumn = 0;
inline constexpr size_t kMemoryColumn = 1;
// The index sums up this many columns. The rest are tested slot by slot.
inline constexpr size_t kIndexedColumns = 5;

// A slot's place in the order of machines leaves this much room for the slots of one machine.
inline constexpr int64_t kSlotsInOrder = 1 << 20;
// All of one GPU, in its own column. Any usual number of shards divides it.
inline constexpr int64_t kWholeGpu = Amount::kScale * 720'720;

// Ascending order packs: the fewest idle GPUs, then the fewest free CPUs, then the order of the configuration.
struct Packing {
  bool full = false;
  int64_t idle_gpus = 0;
  int64_t free_cpu = 0;
  int64_t order = 0;
  auto operator<=>(const Packing&) const = default;
};

// The best that any slot of a subtree offers, figure by figure.
struct SlotSummary {
  std::array<int64_t, kIndexedColumns> free{};
  int64_t cpu_beside_gpus = 0;  // what is left after one CPU is kept for each idle GPU
  WallTime first_end = kForever;
  int64_t order = 0;

  bool operator==(const SlotSummary&) const = default;
  bool has_room(const Amounts& want) const {
    for (size_t i = 0; i < std::min(want.size(), kIndexedColumns); ++i) {
      if (want[i] > 0 && want[i] > free[i]) return false;
    }
    return true;
  }
};

struct SlotState : TreapNode<SlotState> {
  Packing packing;
  SlotSummary own;
  SlotSummary summary;
  Amounts free;
  Fences fences;
  std::vector<Tenant> tenants;  // in order
  SlotClass* kind = nullptr;
  Host* host = nullptr;
  const Slot* spec = nullptr;
  int64_t disk = 0;         // its capacity: the one figure in which the slots of a class may differ
  int64_t reclaimable = 0;  // tenants that may be preempted, or are stopping
  bool indexed = false;     // as it is while its machine is open
  std::vector<int32_t> device_users;
  std::string signature;  // the attributes that requests refer to, kept between rebuilds
  size_t signature_of = 0;

  bool before(const SlotState& other) const { return packing < other.packing; }
  bool sum_up();
  bool could_hold(const Amounts& want) const { return want.back() <= disk; }
  bool has_room(const Amounts& want, WallTime end) const { return fits(want, free) && passes(fences, want, end); }
};

// A resource that comes in types, such as GPUs, and the columns that it is split among.
struct TypedResource {
  size_t total = 0;
  std::vector<size_t> types;  // one is NAME: with no type, where some units have none
};

// One GPU of a class whose GPUs are counted one by one. It is counted in the columns of its resource as well.
struct GpuColumn {
  size_t column = 0;
  size_t device = 0;       // its place among the slot's
  size_t type_column = 0;  // that of its type, or of all GPUs where they have none
  int64_t shards = 0;
  size_t shard_column = 0;
};

struct SlotClass {
  // The index, and copies of what its root and first slot say.
  Treap<SlotState> open;
  SlotSummary best;
  Packing front;
  int64_t open_slots = 0;
  std::array<Total, 3> free_in_all{};  // the CPUs, memory and GPUs of its open slots

  int64_t weight = 1;
  int64_t cpus_in_a_core = 1;
  bool partitionable = false;
  bool restricted = false;  // it has a retirement, a window or a reserved amount
  uint64_t barred_in = 0;   // the pass in which a blocked job ahead took it, under strict order
  size_t number = 0;
  Amounts capacity;
  std::vector<int32_t> column_by_id;  // -1 where it has none
  std::vector<std::string> columns;   // a name that ends in ':' is no resource of a claim
  std::vector<TypedResource> typed;
  std::vector<GpuColumn> gpus;     // empty until some job has needed particular GPUs, or part of one
  std::vector<size_t> unconsumed;  // the columns that are no_consume

  WallTime retires = kForever;
  std::vector<const Reservation*> windows;  // reservations of the whole machines
  std::vector<ReservedAmount*> reserved_amounts;
  std::vector<std::string> partitions;
  std::vector<std::string> reservations;  // all whose jobs may run here
  std::vector<SlotState*> members;
  std::vector<MachineWaits*> waits;
  classad::Ad ad;  // of its first member

  int32_t column(ResourceId id) const {
    const auto at = static_cast<size_t>(id);
    return at < column_by_id.size() ? column_by_id[at] : -1;
  }
  Amounts amounts_of(const Tres& amounts) const;
  Amounts whole_of(const Slot& slot) const;
  Tres tres_of(const Amounts& row) const;

  void enter(SlotState& slot);
  void leave(SlotState& slot);

 private:
  void refresh();
  void count_free(const SlotState& slot, int64_t sign);
};

// A job's part on one slot.
struct Allocation {
  SlotState* slot = nullptr;
  Amounts want;
  int32_t tasks = 0;  // of an uneven job
};
using Allocations = boost::container::small_vector<Allocation, 1>;

// A tenant moves in or out, and the index follows.
void move_in(SlotState& slot, Tenant tenant);
void move_out(SlotState& slot, WallTime ends, ClaimId id);

}  // namespace allot::negotiator::scheduling
