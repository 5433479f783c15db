// Jobs as the JSON of squeue, scontrol and sacct.
#pragma once

#include <vector>

#include "tools/slurm/jobs/job_row.h"

namespace allot::tools::slurm {

Status print_queue_json(const std::vector<JobRow>& jobs);
// Of rows that are one job each.
Status print_states_json(const std::vector<JobRow>& jobs);
Status print_accounting_json(Client& client, const std::vector<JobRow>& jobs, bool with_steps);

}  // namespace allot::tools::slurm
