// Runs one of the site's programs for a job.
#pragma once

#include <string>
#include <vector>

#include "schema/proto/shepherd.h"
#include "startd_agent/shepherd/subprocess.h"

namespace allot::agent {

// Blocks. The report's text is what it printed, or how it failed. `outcome` is null before the job.
SubprocessResult run_job_hook(const std::vector<std::string>& commands, const Order& order, const Outcome* outcome);

}  // namespace allot::agent
