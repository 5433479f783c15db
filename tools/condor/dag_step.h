// What a workflow's own jobs run. Each learns its task from its job's ad.
#pragma once

#include "tools/cli/command.h"

namespace allot::tools::condor {

// Takes a node as far as it can go without waiting. Exits 0 or 1 as the node succeeds or fails, or kStepSleeps.
Result<int> run_dag_step(const Arguments& arguments);

// Closes the run. Exits 0 if every node is done.
Result<int> run_dag_finish(const Arguments& arguments);

}  // namespace allot::tools::condor
