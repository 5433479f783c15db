// The options of allot-agent.
#pragma once

#include <optional>
#include <vector>

#include "schema/daemon/daemon.h"
#include "startd_agent/core/agent_core.h"
#include "startd_agent/service/order_builder.h"

namespace allot::agent {

std::vector<DaemonOption> agent_option_table();

// Looks at the machine, too.
Result<Site> read_site(const Daemon& daemon);
Result<AgentOptions> read_agent_options(const Daemon& daemon, const Site& site);
// Those of the GPUs found that a pilot's cluster has given it.
std::vector<Gpu> gpus_of_pilot(const std::vector<Gpu>& found);
// From --config, which is read afresh, --cpus and --memory. Absent if none is given.
Result<std::optional<Settings>> read_own_settings(const Daemon& daemon);

}  // namespace allot::agent
