// allot migrate.
#pragma once

#include <vector>

#include "tools/cli/command.h"

namespace allot::tools {

std::vector<Command> migrate_commands();

}  // namespace allot::tools
