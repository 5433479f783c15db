// What condor_q -analyze and -better-analyze print.
#pragma once

#include <string>

#include "schema/proto/report.h"
#include "tools/client/job_listing.h"

namespace allot::tools::condor {

// The explanation of the first of `jobs`. `in_detail` adds its Requirements and what each condition rules out.
std::string analysis_text(const ListedJobs& jobs, const Explanation& explanation, bool in_detail);

}  // namespace allot::tools::condor
