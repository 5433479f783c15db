// HTCondor's commands. They translate to the native calls and print as the originals do.
#pragma once

#include <vector>

#include "tools/cli/command.h"

namespace allot::tools {

std::vector<Command> condor_commands();

namespace condor {

Command submit_command();
Command q_command();
Command history_command();
Command status_command();
Command userprio_command();
Command wait_command();
Command classad_eval_command();
// condor_rm, condor_hold, condor_release and condor_vacate_job.
std::vector<Command> action_commands();
// condor_qedit and condor_prio.
std::vector<Command> edit_commands();
// condor_config_val, condor_reconfig and condor_version.
std::vector<Command> config_commands();
// condor_submit_dag, and what its jobs run.
std::vector<Command> dag_commands();

}  // namespace condor
}  // namespace allot::tools
