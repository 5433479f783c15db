// Runs a job's command, or a task, in an image through Apptainer.
#pragma once

#include "startd_agent/shepherd/launcher.h"

namespace allot::agent {

// Puts Apptainer's words before the plan's. The container sees the plan's folder, the scratch folder, the agent's
// socket, the job's GPUs, and `files`, each at its own path.
void plan_container(ProcessPlan& plan, const Container& container, const Order& order, const Surroundings& surroundings,
                    std::vector<std::string> files = {});

}  // namespace allot::agent
