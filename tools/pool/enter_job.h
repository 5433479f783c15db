// What pam_allot runs: it finds a user's job on this machine, and has its shepherd take in a login.
#pragma once

#include "tools/cli/command.h"

namespace allot::tools {

Command enter_job_command();

}  // namespace allot::tools
