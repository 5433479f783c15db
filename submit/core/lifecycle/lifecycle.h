// The changes of state that users, expressions and time cause. attempts.h has those that the negotiator causes.
#pragma once

#include "submit/core/lifecycle/context.h"

namespace allot::submit {

struct Hold {
  std::string reason;
  int64_t code = kHeldByRequest;
  int64_t subcode = 0;
  bool by_admin = false;
};

// These change jobs that were taken from the queue, and ask for a running one to be stopped. settle() must follow.
void hold_jobs(Context& context, Jobs& jobs, const Hold& hold);
// For jobs of which `meter` has cut an expression short. Their policy is not evaluated again until they are edited or
// released.
void hold_as_costly(Context& context, Jobs& jobs, const classad::Meter& meter);
void release_jobs(Context& context, Jobs& jobs, std::string_view reason);
void remove_jobs(Context& context, Jobs& jobs, std::string_view reason, uint32_t by_uid);
void stop_attempt(Context& context, Jobs& job, std::string_view why, bool at_once = false);

// Applies the jobs' periodic expressions, then puts them back or, if they have ended, into the history.
void settle(Context& context, Jobs jobs);
// For many waiting jobs at once: their periodic expressions are left to a review.
void put_back(Context& context, Jobs jobs);

// Whether the ad has expressions that may act on it while it is in the queue.
bool has_periodic_policy(const Ad& ad);
// Does what is due for a block that Queue::take_due() gave. Returns whether that changed it.
bool review(Context& context, Block& block);

// The hold that a true expression such as PeriodicHold asks for.
Hold hold_by_expression(const Context& context, const Jobs& jobs, attr::Name expression);

}  // namespace allot::submit
