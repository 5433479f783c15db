// Taking in groups of waiting jobs, and turning each into bids.
#pragma once

#include "negotiator/scheduler/pool.h"

namespace allot::negotiator::scheduling {

void set_group(Pool& pool, const std::string& submitter, const Demand& demand);
void set_group_count(Pool& pool, Group& group, int64_t count);
void remove_group(Pool& pool, Group& group);
Demand demand_of(const Pool& pool, const Group& group);

// Fills in a group, and outdates the pool if its classes are too coarse for it.
void describe_group(Pool& pool, Group& group, const Demand& demand);
// Makes and ranks its bids, and puts them nowhere.
void make_bids(Pool& pool, Group& group);
// Makes its bids, and readies them.
void enlist(Pool& pool, Group& group);
// Takes a turn at the matches that cost too much to make at once, and enlists again the groups whose are complete.
void match_more(Pool& pool);

// Gives its bids new ranks where they wait.
void rerank(Pool& pool, Group& group);
// Reranks the groups that have stopped or started ageing.
void review_ages(Pool& pool);

}  // namespace allot::negotiator::scheduling
