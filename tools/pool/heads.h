// allot heads.
#pragma once

#include "tools/cli/command.h"

namespace allot::tools {

Command heads_command();

}  // namespace allot::tools
