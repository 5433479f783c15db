// Which of a slot's GPUs, and other devices that have names, each job is given.
//
// Whole GPUs that are all alike need only be counted, and are picked when a job starts. Once a job wants part of a GPU
// or only certain ones, each GPU has a column of its own. A want is then *pinned* to some of them before it is charged
// or fenced, so that earmarks and preemption treat a GPU as they do any other amount.
#pragma once

#include <vector>

#include "negotiator/scheduler/machines/slot_class.h"
#include "schema/proto/claim.h"

namespace allot::negotiator::scheduling {

// For each GPU of a class, whether a job may have it. Empty allows all.
using AllowedGpus = std::vector<bool>;

// Whether a request or a claim with these amounts needs each GPU to have a column.
bool takes_part_of_a_gpu(const Tres& amounts);

// Adds those columns to a class that has all its others but disk. It adds none unless each GPU has a name.
void add_gpu_columns(SlotClass& kind, const Slot& slot);

bool needs_pinning(const SlotClass& kind, const Amounts& want);

// GPUs that lack least in `ranked_by` come first, and then those that have least `free`, which packs fractions.
struct GpuRoom {
  const Amounts& usable;
  const Amounts& ranked_by;
  const Amounts& free;
};

// The best ways, up to `most`, to pin a want to GPUs that have room for it.
std::vector<Amounts> pinnings(const SlotClass& kind, const AllowedGpus& allowed, const Amounts& want,
                              const GpuRoom& room, size_t most);
// Takes the best way, if it needs any. False if there is none.
bool pin(const SlotClass& kind, const AllowedGpus& allowed, Amounts& want, const GpuRoom& room);
// Whether there would be one on an empty slot.
bool could_pin(const SlotClass& kind, const AllowedGpus& allowed, Amounts want);
// Pins the want of a claim's part to the GPUs that it has.
void pin_as_held(const SlotState& slot, const ClaimPart& part, Amounts& want);

// Those that it is pinned to, and the first idle ones that make up its other amounts, type by type.
std::vector<Device> pick_devices(const Allocation& allocation);
// Adds the first of those that the job asked for and that are no_consume, whoever has them.
void lend_devices(const SlotState& slot, const Wants& asked, std::vector<Device>& picked);
// Counts the part as a user of its devices, or with a sign of -1 as one no longer.
void use_devices(SlotState& slot, const ClaimPart& part, int64_t sign);

}  // namespace allot::negotiator::scheduling
