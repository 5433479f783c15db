// The parent of one job at a time. It outlives its agent, records the result, and kills the job when the lease is out.
#pragma once

#include <string>

#include "startd_agent/spool/spawn_request.h"

namespace allot::agent {

// Forks a shepherd, and makes this process its warden. Returns in each, once the shepherd has no job and no agent.
Status run_shepherd(const std::string& spool, SpawnRequest request);

}  // namespace allot::agent
