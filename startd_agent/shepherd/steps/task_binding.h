// Which CPUs and GPUs each of a step's tasks on one machine gets.
#pragma once

#include <map>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/shepherd.h"

namespace allot::agent {

using ByTask = std::vector<std::vector<int>>;
// How many tasks of the job's other steps are bound to each hardware thread.
using CpuUsers = std::map<int, int>;

// Threads of `job`, which is not empty. Those with the fewest users go first, and tasks share one only if the job has
// too few. A listed CPU that is not the job's is an error.
Result<ByTask> bind_cpus(const StepLaunch& step, int tasks, const std::vector<CpuPlace>& job, const CpuUsers& users);

// Members of `gpus`, which are the step's. A binding's numbers count within them.
Result<ByTask> bind_gpus(const StepLaunch& step, int tasks, const std::vector<int>& gpus);

// 0x3 for 0 and 1.
std::string mask_text(const std::vector<int>& numbers);

}  // namespace allot::agent
