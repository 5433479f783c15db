// Which of a slot's GPUs, and other devices that have names, each job is given.
#pragma once

#include <vector>

#include "negotiator/scheduler/machines/slot_class.h"
#include "schema/proto/claim.h"

namespace allot::negotiator::scheduling {

// The first idle devices that make up the allocation's amounts, type by type.
std::vector<Device> pick_devices(const Allocation& allocation);
// Counts the part as a user of its devices, or with a sign of -1 as one no longer.
void use_devices(SlotState& slot, const ClaimPart& part, int64_t sign);

}  // namespace allot::negotiator::scheduling
