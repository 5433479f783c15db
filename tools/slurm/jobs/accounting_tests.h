// The options of sacct that choose jobs by what a row works out, which the daemon's filter cannot.
#pragma once

#include <functional>
#include <vector>

#include "tools/cli/command.h"
#include "tools/slurm/jobs/job_row.h"

namespace allot::tools::slurm {

using RowTest = std::function<bool(const JobRow&)>;

Result<std::vector<RowTest>> accounting_tests(const Arguments& arguments);

}  // namespace allot::tools::slurm
