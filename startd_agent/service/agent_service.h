// Carries out what the agent's core decides.
#pragma once

#include "schema/daemon/daemon.h"

namespace allot::agent {

// SIGTERM leaves the jobs running for the agent's next run. SIGUSR1 evicts them and signs off, as SIGTERM does to a
// pilot.
Status serve_agent(Daemon& daemon);

}  // namespace allot::agent
