// What scontrol does to jobs.
#pragma once

#include <string>
#include <vector>

#include "schema/proto/queue_calls.h"
#include "tools/client/client.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/jobs/job_row.h"

namespace allot::tools::slurm {

// Holds, releases or requeues the jobs of a list of ids, or of Name=NAME. It goes on past one that it cannot change.
Status act_on_listed_jobs(Client& client, ActOnJobs action, const std::vector<std::string>& words);

// The edits to a job's ad that `scontrol update` means by these words.
Result<AdText> job_edits(const JobRow& job, const std::vector<Assignment>& words);

// `words` has JobId=, or else JobName=, to say which jobs.
Status update_jobs(Client& client, std::vector<Assignment> words);

}  // namespace allot::tools::slurm
