// Picks the command that a command line names.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/command.h"

namespace allot::tools {

using CommandList = std::vector<Command> (*)();

// `words` is argv. Returns the exit code. A list is made only if those before it lack the command, since making them
// all is a good part of a tool's start.
int dispatch(std::vector<CommandList> lists, const std::vector<std::string>& words);

// Every command of the running program, for man pages and completion.
std::vector<Command> known_commands();

}  // namespace allot::tools
