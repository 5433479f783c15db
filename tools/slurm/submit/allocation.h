// A job that runs nothing itself, and holds resources for srun or salloc.
#pragma once

#include <string>
#include <vector>

#include "schema/proto/step.h"
#include "tools/cli/command.h"
#include "tools/client/client.h"
#include "tools/slurm/submit/job_request.h"

namespace allot::tools::slurm {

// The words that follow the options.
std::vector<std::string> command_words(const Arguments& arguments);
std::string base_name(const std::string& path);

// Submits the job and waits for it to start. Unless the request says --no-shell, the job lasts only as long as
// `client`.
Result<JobPlace> allocate(Client& client, JobRequest request);

}  // namespace allot::tools::slurm
