// Decides how many of a step's tasks run on each of a job's machines.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/step.h"

namespace allot::agent {

// CPUs that the job's other steps hold, by machine.
using BusyCpus = std::map<std::string, int64_t>;

// Tasks are spread evenly, and numbered machine by machine. The result is empty if the step must wait for others to
// end, and an error if it could not run even alone.
Result<std::vector<StepShare>> place_step(const Claim& claim, int job_tasks, const StepLaunch& step,
                                          const BusyCpus& busy);

// What each of its tasks keeps from other steps. An interactive shell keeps nothing, so that srun works within it.
int64_t cpus_held_by_task(const StepLaunch& step);

}  // namespace allot::agent
