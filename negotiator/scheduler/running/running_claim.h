// A claim, with all that it has been charged to.
#pragma once

#include <memory>

#include "negotiator/scheduler/waiting/group.h"

namespace allot::negotiator::scheduling {

// A claim, or for the length of one pass the room that a preemptor has been promised.
struct RunningClaim {
  Claim claim;
  int64_t cpus = 0;  // of claim.charged
  JobSpan span;
  WallTime ends;
  ChargesPtr charges;
  UsageLine* line = nullptr;
  WallTime preemptable_at = kForever;  // by partition tier or QoS
  bool wants_user_alone = false;       // on its machines
  bool stopping = false;
  bool reclaimable = false;  // it is stopping, or some job may preempt it
  Allocations allocations;   // on the machines that are known
  std::shared_ptr<Owner> owner;
  Guarantee* resource_pool = nullptr;
};

// How much of the reserved amount's resource it holds there.
int64_t share_in(const RunningClaim& running, const ReservedAmount& reserved);
// The magnetic reservation of licences alone that serves a running job with these tokens, or null. Such jobs count as
// its insiders even beyond its size, where the token's own maximum is what stops them.
const Reservation* magnet_for(const Context& context, const Claim& claim, const Tres& tokens);
// Whether it holds cores that its resource pool has borrowed, and the preemptor's could take back.
bool is_borrower(const Preemptor& preemptor, const RunningClaim& running);
// By partition tier or QoS, once the claim's exempt time is over.
bool outranks(const PreemptionRules& rules, const Preemptor& preemptor, const RunningClaim& running);
// Whether it is of the preemptor's own QoS, which has PreemptMode=within. Their priorities then decide.
bool is_peer(const Preemptor& preemptor, const RunningClaim& running);
// It is never less than what a preemption can really free.
Amounts room_after_preempting(const PreemptionRules& rules, const Preemptor& preemptor, const SlotState& slot);

}  // namespace allot::negotiator::scheduling
