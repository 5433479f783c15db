// Allot's own commands for jobs, limits, machines and the configuration.
#pragma once

#include <vector>

#include "tools/cli/command.h"

namespace allot::tools {

std::vector<Command> native_commands();

namespace native {

Command submit_command();
Command run_command();
Command queue_command();
Command history_command();
Command status_command();
Command why_command();
Command logs_command();
Command wait_command();
Command limits_command();
Command report_command();
Command top_command();
Command remove_command();
Command hold_command();
Command release_command();
Command edit_command();
Command token_command();
Command check_command();
Command reconfig_command();
Command drain_command();
Command resume_command();
Command forget_command();
Command web_command();

}  // namespace native
}  // namespace allot::tools
