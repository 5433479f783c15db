// What `allot q` and `allot history` print when no other form is asked for. Like jobs share a row.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "tools/client/expected_starts.h"
#include "tools/client/job_listing.h"

namespace allot::tools::native {

// It has the column STARTS BY only if some job has a latest start.
std::string queue_table(const std::vector<ListedJobs>& listing, WallTime now, const ExpectedStarts& starts = {},
                        const std::set<std::string>& silent_machines = {});
std::string history_table(const std::vector<ListedJobs>& listing, WallTime now);

}  // namespace allot::tools::native
