// The variables that each dialect gives a job.
#pragma once

#include <string>
#include <vector>

#include "schema/proto/settings.h"
#include "submit/core/queue/jobs.h"

namespace allot::submit {

// The job's own variables, and over them those that its dialect sets. The agent adds what depends on the machine.
Result<std::vector<std::string>> environment_of(const Jobs& job, const Claim& claim, const Settings& settings);

// SLURM_JOB_ID.
int64_t slurm_job_id(const Jobs& job);

}  // namespace allot::submit
