// The commands that read and change the accounts store.
#pragma once

#include <vector>

#include "tools/cli/command.h"

namespace allot::tools {

std::vector<Command> account_commands();

}  // namespace allot::tools
