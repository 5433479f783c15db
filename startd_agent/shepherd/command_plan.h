// How a job's own command is to be started.
#pragma once

#include "startd_agent/shepherd/launcher.h"
#include "startd_agent/shepherd/scratch.h"
#include "startd_agent/shepherd/task_streams.h"

namespace allot::agent {

// False for an allocation that only holds its resources for steps, and on every machine of a job but its first.
bool runs_command(const Order& order);

// `attached` is null unless the job's streams go to a tool.
Result<ProcessPlan> plan_command(const Order& order, const Surroundings& surroundings, const Scratch& scratch,
                                 TaskStreams* attached);

// Runs TaskEpilog for it. Makes the calling process the job's user.
bool run_command_epilog(const Order& order, const Surroundings& surroundings, const Scratch& scratch);

// The line that tells the job's owner why it was cut short, or nothing. A batch script's is worded as Slurm's is.
std::string end_notice(const Order& order, const Outcome& outcome, WallTime now);
// Adds it to the job's error file. Makes the calling process the job's user.
bool write_end_notice(const Order& order, const Surroundings& surroundings, const std::string& notice);

}  // namespace allot::agent
