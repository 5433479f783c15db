// A daemon's command line.
#pragma once

#include "schema/daemon/running_daemon.h"

namespace allot {

// Those that the role has from this layer, then `own`.
std::vector<DaemonOption> options_of(Role role, const std::vector<DaemonOption>& own);
Result<DaemonOptions> parse_daemon_options(const std::vector<DaemonOption>& known, int argc, char** argv);
std::string daemon_help(Role role, const std::vector<DaemonOption>& known);

}  // namespace allot
