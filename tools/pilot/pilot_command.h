// `allot pilot`.
#pragma once

#include "tools/cli/command.h"

namespace allot::tools {

Command pilot_command();

}  // namespace allot::tools
