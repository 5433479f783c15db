// The parent of one job at a time. It outlives its agent, records the result, and kills the job when the lease is out.
#pragma once

#include <string>

#include "startd_agent/spool/spawn_request.h"

namespace allot::agent {

// Makes this process a shepherd. Returns when it has no job and no agent.
Status run_shepherd(const std::string& spool, SpawnRequest request);

}  // namespace allot::agent
