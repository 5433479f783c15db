// A blocked bid waits on one blocker, and a release opens that list. An open list gives up only the bids that the
// release may have let start, best first, so a pass costs what changed.
#pragma once

#include "negotiator/scheduler/placement.h"

namespace allot::negotiator::scheduling {

void make_ready(Pool& pool, Bid& bid);
void wake(Pool& pool, Watchers& watchers);
// Takes the bid out of every list.
void withdraw(Bid& bid);
// Puts it where its attempt says. True if that is another list than before.
bool park(Pool& pool, Bid& bid, const Attempt& failed);

// Something of this may have come free.
void freshen(Pool& pool, SlotState& slot);
void freshen(Pool& pool, Counter& counter);
void freshen(Pool& pool, Keep& keep);
void freshen_all(Pool& pool, MachineWaits& waits);

// At the end of a pass, wakes the bids whose reason names a keep or a token that now has room, though no machine has.
void wake_if_no_longer_short(Pool& pool);

// The best bid of an open list that may be able to start, or whose reason may have become untrue. If there is none, it
// closes the list.
Bid* next_waiting(Pool& pool, Waits& waits);

}  // namespace allot::negotiator::scheduling
