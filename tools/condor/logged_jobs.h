// The jobs of an event log, as ads, for -userlog.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/client/job_listing.h"

namespace allot::tools::condor {

// Each as its last whole event leaves it, in order of id. It passes over what it cannot read, as a log may be cut or
// shared with other programs.
std::vector<ListedJobs> jobs_in_log(std::string_view text, const std::string& path, const std::string& owner);

}  // namespace allot::tools::condor
