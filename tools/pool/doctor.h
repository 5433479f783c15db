// allot doctor.
#pragma once

#include "tools/cli/command.h"

namespace allot::tools {

Command doctor_command();

}  // namespace allot::tools
