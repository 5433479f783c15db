// allot simulate
#pragma once

#include "tools/cli/command.h"

namespace allot::tools {

std::vector<Command> simulate_commands();

}  // namespace allot::tools
