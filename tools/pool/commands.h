// The commands that start, stop, grow and back up a pool.
#pragma once

#include <vector>

#include "tools/cli/command.h"

namespace allot::tools {

std::vector<Command> pool_commands();

}  // namespace allot::tools
