// A slot as a ClassAd, in HTCondor's words.
#pragma once

#include <memory>

#include "schema/classad/ad.h"
#include "schema/proto/claim.h"
#include "schema/proto/machine.h"

namespace allot::negotiator::scheduling {

// An expression that does not parse is `error`, which matches nothing.
classad::Ad parse_ad(const AdText& text);

// The slot with nothing running on it, which is what requirements and rank see.
AdText whole_slot_ad(const Machine& machine, const Slot& slot);

// What all of a slot's GPUs have in common is in its ad under this prefix, as in GPUs_Capability.
inline constexpr std::string_view kGpuAttributePrefix = "GPUs_";

// What its agent found out about one GPU. It is empty for one that is only configured.
const AdText& discovered_of(const Slot& slot, const Device& gpu);
// That, over what the slot's ad says of all its GPUs. It is what RequireGPUs reads.
classad::Ad gpu_ad(const classad::Ad& whole_slot, const Slot& slot, const Device& gpu);

// Sets Cpus, Memory, Disk and an attribute for each machine resource of the slot.
void set_resource_attributes(AdText& ad, const Slot& slot, const Tres& amounts);

// The slot that a part of a claim occupies, as its job sees it, given the whole slot's ad.
AdText claimed_slot_ad(AdText whole, const Slot& slot, const Claim& claim, const ClaimPart& part);

}  // namespace allot::negotiator::scheduling
