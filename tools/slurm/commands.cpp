#include "tools/slurm/commands.h"

namespace allot::tools {

std::vector<Command> slurm_commands() {
  using namespace slurm;
  std::vector<Command> commands;
  for (const auto make :
       {sbatch_command, srun_command, salloc_command, squeue_command, scancel_command, sinfo_command, scontrol_command,
        sacct_command, sreport_command, sprio_command, sshare_command, sstat_command, seff_command, sdiag_command}) {
    Command& command = commands.emplace_back(make());
    command.borrowed = true;
    command.options.push_back({"clusters|cluster", 'M', Takes::value, "NAME", "must name this pool's ClusterName"});
    command.options.push_back({"help|usage"});
    command.options.push_back({"version", 'V', Takes::nothing, "", "print the release of Slurm that is followed"});
  }
  return commands;
}

}  // namespace allot::tools
