// The columns of squeue.
#pragma once

#include <vector>

#include "tools/slurm/jobs/job_row.h"
#include "tools/slurm/layout.h"

namespace allot::tools::slurm {

const std::vector<Field<JobRow>>& queue_fields();

struct StepRow {
  const JobRow* job = nullptr;
  StepRecord step;
};

const std::vector<Field<StepRow>>& step_fields();
// The steps that have not ended.
std::vector<StepRow> running_steps(const std::vector<JobRow>& jobs);

}  // namespace allot::tools::slurm
