// sacctmgr: one command from its arguments, or one from each line of its input.
#pragma once

#include "tools/cli/command.h"

namespace allot::tools {

Command sacctmgr_command();

}  // namespace allot::tools
