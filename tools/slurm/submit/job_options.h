// The options of sbatch, srun and salloc: one table, read by one loop, whether they come from a script, a variable or
// the command line.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/command.h"
#include "tools/slurm/submit/job_request.h"

namespace allot::tools::slurm {

std::vector<Option> job_options(Submitter submitter);

struct PlacedOption {
  GivenOption option;
  std::string place;  // "job.sh:3" or "SBATCH_QOS"; empty on the command line
};

// Reads the options of one source over those that the request has from earlier ones.
Status apply_options(JobRequest& request, const std::vector<PlacedOption>& options);
// Those of SBATCH_*, SALLOC_* or SLURM_* variables, and then those of the command line. Within a job, SLURM_* variables
// describe the job, so srun reads only those about a step.
Status apply_variables_and_arguments(JobRequest& request, const Arguments& arguments, bool within_job = false);

// Whether srun's option of that name means something to a step in a job that exists.
bool applies_to_step(std::string_view name);

}  // namespace allot::tools::slurm
