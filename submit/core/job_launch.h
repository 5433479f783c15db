// What an agent needs to run one attempt, from the job's ad.
#pragma once

#include "schema/proto/launch.h"
#include "schema/proto/settings.h"
#include "submit/core/jobs.h"

namespace allot::submit {

// An error names the attribute and its value.
Result<Launch> launch_of(const Jobs& job, const Claim& claim, const Settings& settings);

// The job's own variables, and over them those that its dialect sets. The agent adds what depends on the machine.
Result<std::vector<std::string>> environment_of(const Jobs& job, const Claim& claim, const Settings& settings);

// SLURM_JOB_ID.
int64_t slurm_job_id(const Jobs& job);

}  // namespace allot::submit
