// Slurm's commands, but for sacctmgr.
#pragma once

#include <vector>

#include "tools/cli/command.h"

namespace allot::tools {

std::vector<Command> slurm_commands();

namespace slurm {

Command sacct_command();
Command salloc_command();
Command sbatch_command();
Command scancel_command();
Command scontrol_command();
Command sdiag_command();
Command seff_command();
Command sinfo_command();
Command sprio_command();
Command squeue_command();
Command sreport_command();
Command srun_command();
Command sshare_command();
Command sstat_command();

}  // namespace slurm
}  // namespace allot::tools
