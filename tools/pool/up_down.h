// `allot up` and `allot down`.
#pragma once

#include "tools/cli/command.h"

namespace allot::tools {

Command up_command();
Command down_command();

}  // namespace allot::tools
