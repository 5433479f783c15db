// Decides how many of a step's tasks run on each of a job's machines.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/step.h"

namespace allot::agent {

// CPUs that the job's other steps hold, by machine.
using BusyCpus = std::map<std::string, int64_t>;
// The same for GPUs, as indexes among the job's.
using BusyGpus = std::map<std::string, std::set<int>>;

// Tasks are spread as the claim has them, or else evenly. The result is empty if the step must wait for others to end,
// and an error if it could not run even alone.
Result<std::vector<StepShare>> place_step(const Claim& claim, int job_tasks, const StepLaunch& step,
                                          const BusyCpus& busy, const BusyGpus& busy_gpus = {});

// Whether place_step() could have given it. It reaches the job's other machines through the user's tool.
bool is_sound_place(const Claim& claim, const StepLaunch& step, const StepPlace& place);

// What each of its tasks keeps from other steps. An interactive shell keeps nothing, so that srun works within it.
int64_t cpus_held_by_task(const StepLaunch& step);

}  // namespace allot::agent
