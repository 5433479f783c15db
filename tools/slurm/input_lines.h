// What sacctmgr and scontrol do when they are given no command: run one from each line of their input.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"

namespace allot::tools::slurm {

// As in Slurm, a line that fails does not stop those after it. Returns 1 if any failed.
int run_input_lines(std::string_view program, const std::function<Result<int>(const std::vector<std::string>&)>& run);

}  // namespace allot::tools::slurm
