// The real Daemon.
#pragma once

#include "schema/daemon/daemon.h"
#include "schema/daemon/identity.h"

namespace allot {

using DaemonOptions = std::map<std::string, std::string, std::less<>>;

// The caller holds the lock on the state folder. `on_ready` is called as run() begins. `term` is that of the
// elected head that the daemon is a part of.
std::unique_ptr<Daemon> make_daemon(PoolFolder folder, Identity identity, DaemonOptions options,
                                    std::function<void()> on_ready, int64_t term = 0);

}  // namespace allot
