#include "tools/pool/commands.h"

#include "tools/manual/manual.h"
#include "tools/pilot/pilot_command.h"
#include "tools/pool/backup.h"
#include "tools/pool/doctor.h"
#include "tools/pool/enter_job.h"
#include "tools/pool/heads.h"
#include "tools/pool/membership.h"
#include "tools/pool/up_down.h"

namespace allot::tools {

std::vector<Command> pool_commands() {
  std::vector<Command> commands = {up_command(), down_command()};
  for (Command& command : membership_commands()) commands.push_back(std::move(command));
  commands.push_back(heads_command());
  commands.push_back(doctor_command());
  commands.push_back(backup_command());
  commands.push_back(enter_job_command());
  commands.push_back(pilot_command());
  commands.push_back(manual_command());
  return commands;
}

}  // namespace allot::tools
