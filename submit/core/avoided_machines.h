// Keeps jobs off machines that may be at fault: a job off those that could not launch it, and a whole submission, for a
// while, off those that keep failing its owner's jobs. A job that is left with no machine avoids none, but
// first waits a while for one that is drained or away.
#pragma once

#include "submit/core/context.h"

namespace allot::submit {

// Whether the job is to be tried elsewhere if this claim's machines cannot launch it.
bool may_move(const Context& context, const Jobs& job, const Claim& claim);
// Takes what the end of an attempt says about its machines.
void note_suspects(Context& context, Jobs& job, const Outcome& outcome);
// Brings the AvoidedNodes of waiting jobs up to date, and returns whether they avoid any.
bool note_avoided_machines(const Context& context, Jobs& jobs);

// The group's reason has changed.
void note_blocker(Context& context, Group& group, const Blocker& blocker);
// Has a block that avoids machines reviewed when that may have to change.
void watch_avoided_machines(Context& context, Block& block);
// Returns whether the block was taken and settled again.
bool review_avoided_machines(Context& context, Block& block);

}  // namespace allot::submit
