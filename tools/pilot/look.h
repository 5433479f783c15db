// What the pool has to say about a site's pilots.
#pragma once

#include "tools/client/client.h"
#include "tools/pilot/plan.h"

namespace allot::tools {

// Fills in all but the cluster's queue. It sees the jobs of the submit daemon that `client` is connected to.
Result<PilotLook> look_at_pool(Client& client, const PilotSite& site);

}  // namespace allot::tools
