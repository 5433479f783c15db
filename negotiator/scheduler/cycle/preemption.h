// How a blocked job could start by preempting, and whether room that was promised to one has come.
#pragma once

#include "negotiator/scheduler/cycle/scheduler_state.h"

namespace allot::negotiator::scheduling {

struct Preemption {
  Allocations allocations;
  ChargesPtr charges;
  std::vector<StopClaim> victims;  // none if the claims that are stopping anyway will leave enough
};

// How one more job of a blocked candidate could start by preempting. It changes nothing, but may find `failed`
// restless.
// With `owed_by`, it may also take back the seats of that token which its share has lent.
std::optional<Preemption> plan_preemption(SchedulerState& state, Candidate& candidate, Attempt& failed,
                                          const Sharing* owed_by);

enum class PromiseState { due, coming, lapsed };
// The charges are set unless the promise has lapsed.
PromiseState review_promise(SchedulerState& state, const Promise& promise, ChargesPtr& charges);

}  // namespace allot::negotiator::scheduling
