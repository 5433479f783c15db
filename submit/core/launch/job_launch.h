// What an agent needs to run one attempt, from the job's ad.
#pragma once

#include "schema/proto/launch.h"
#include "schema/proto/settings.h"
#include "submit/core/queue/jobs.h"

namespace allot::submit {

// An error names the attribute and its value.
Result<Launch> launch_of(const Jobs& job, const Claim& claim, const Settings& settings);

}  // namespace allot::submit
