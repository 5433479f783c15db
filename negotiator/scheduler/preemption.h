// Who may preempt whom, and the promise that keeps what a preemption frees for the job that asked for it. During a pass
// each promise is charged as if its job ran already, so no other job can take its slots, tokens or room under a cap.
#pragma once

#include "negotiator/scheduler/placement.h"

namespace allot::negotiator::scheduling {

std::set<std::string, std::less<>> find_preemptable_qos(const config::Rulebook& rules);
// Whether resource pools requeue their borrowers.
bool takes_back_at_once(const Pool& pool);
Preemptor preemptor_for(Pool& pool, const JobFacts& facts);
// kForever if no partition or QoS may preempt it.
WallTime preemptable_from(const Pool& pool, const Claim& claim);
// By partition tier or QoS, once the claim's exempt time is over.
bool outranks(const Pool& pool, const Preemptor& preemptor, const Running& running);

// Quick tests that never say no to a job that could preempt.
bool has_victims(const Pool& pool, const Preemptor& preemptor, int64_t cpus);
Row room_after_preempting(const Pool& pool, const Preemptor& preemptor, const SlotState& slot);

struct Preemption {
  Seats seats;
  TariffPtr tariff;
  std::vector<StopClaim> victims;  // none if the claims that are stopping anyway will leave enough
};

// How one more job of a blocked bid could start by preempting. It changes nothing, but may find `failed` restless.
std::optional<Preemption> plan_preemption(Pool& pool, Bid& bid, Attempt& failed);

enum class PromiseState { due, coming, lapsed };
// The tariff is set unless the promise has lapsed.
PromiseState review_promise(Pool& pool, const Promise& promise, TariffPtr& tariff);

}  // namespace allot::negotiator::scheduling
