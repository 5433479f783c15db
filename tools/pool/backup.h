// `allot backup`.
#pragma once

#include "tools/cli/command.h"

namespace allot::tools {

Command backup_command();

}  // namespace allot::tools
