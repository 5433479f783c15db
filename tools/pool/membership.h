// `allot invite`, `join`, `members` and `revoke`.
#pragma once

#include <vector>

#include "tools/cli/command.h"

namespace allot::tools {

std::vector<Command> membership_commands();

}  // namespace allot::tools
