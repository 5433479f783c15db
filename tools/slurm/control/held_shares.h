// The lines that `scontrol --details show job` adds: what a job holds of each machine, and which GPUs.
#pragma once

#include "tools/slurm/control/records.h"
#include "tools/slurm/jobs/job_row.h"

namespace allot::tools::slurm {

void add_held_shares(Record& record, const JobRow& job);

}  // namespace allot::tools::slurm
