// The scheduler's present state, as the tools and the web page ask for it.
#pragma once

#include "negotiator/scheduler/pool.h"

namespace allot::negotiator::scheduling {

SlotList list_slots(Pool& pool);
LimitList list_limits(Pool& pool, const ListLimits& query);
PriorityList list_priorities(Pool& pool);
ShareList list_shares(Pool& pool);

// The claims that are charged to each of these counters, in order of job.
std::unordered_map<const Counter*, std::vector<Holder>> holders_of(const Pool& pool,
                                                                   const std::vector<const Counter*>& counters);
Holder as_holder(const Running& running, int64_t amount);

// The best bid of each group that has jobs waiting, best first.
std::vector<Bid*> bids_in_order(Pool& pool);

}  // namespace allot::negotiator::scheduling
