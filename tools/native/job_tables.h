// What `allot q` and `allot history` print when no other form is asked for. Like jobs share a row.
#pragma once

#include <string>
#include <vector>

#include "tools/client/job_listing.h"

namespace allot::tools::native {

std::string queue_table(const std::vector<ListedJobs>& listing, WallTime now);
std::string history_table(const std::vector<ListedJobs>& listing, WallTime now);

}  // namespace allot::tools::native
