// The variables that a job or a step is given by its submitter.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/jobs/job_shape.h"

namespace allot::tools::slurm {

using Variables = std::vector<std::string>;  // NAME=VALUE

// What --export chooses from `own`. Allot's and Slurm's own variables always pass.
Result<Variables> exported_variables(std::string_view specification, const Variables& own);
bool exports_all(std::string_view specification);

// Drops what describes the job that the submitter itself runs in, which would be false of a new one.
void drop_job_variables(Variables& variables);

// SLURM_GPUS and its kin, which repeat options that a job's ad holds only the outcome of.
Variables shape_variables(const JobShape& shape);

// What the user's login shell sets on this machine. Its PATH finds the borrowed commands if this process's does.
Result<Variables> login_variables();

// `base`, with each of `more` in place of any of the same name.
Variables overlaid(Variables base, const Variables& more);

}  // namespace allot::tools::slurm
