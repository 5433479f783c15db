// Picks the command that a command line names.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/command.h"

namespace allot::tools {

// `words` is argv. Returns the exit code.
int dispatch(std::vector<Command> (*list_commands)(), const std::vector<std::string>& words);

// Every command of the running program, for man pages and completion.
const std::vector<Command>& known_commands();

}  // namespace allot::tools
