// Whom the naive matcher preempts, by trying every set of jobs.
#pragma once

#include "tests/naive_matcher/limits.h"

namespace allot::naive {

// Whether the job's QoS or partition may preempt any other.
bool is_preemptor(const Pool& pool, const Group& group);
// kNever if the group may not preempt the job.
WallTime preemptable_at(const Pool& pool, const Group& group, const Job& job);
int64_t tier_of(const Pool& pool, const Job& job);

// Whether the job fits under these limits once the jobs that are stopping have gone.
bool fits_after_stops(const Limits& limits);

// The jobs that must also go for it to fit: of the lowest tier, then the fewest, then the most recently started. Each
// is needed for something that is worth a victim. Absent if there are no such jobs.
std::optional<std::vector<const Job*>> choose_victims(const Pool& pool, const Group& group, const Limits& limits,
                                                      WallTime now);

}  // namespace allot::naive
