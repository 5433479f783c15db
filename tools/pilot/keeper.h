// The process that keeps one site's pilots in step with the work that waits.
#pragma once

#include <string>

#include "schema/pool/pool_folder.h"
#include "schema/posix/descriptor.h"

namespace allot::tools {

// Runs until SIGTERM, which leaves the pilots as they are, or SIGUSR1, which ends them first. It logs to stderr, and
// writes "ready" or why it cannot start to `report`, if that is open.
Status keep_pilots(const PoolFolder& folder, const std::string& site, posix::Descriptor report);

}  // namespace allot::tools
