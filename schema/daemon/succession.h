// The points in a daemon's life at which a head that has a standby differs from one that has none.
#pragma once

#include "schema/daemon/running_daemon.h"

namespace allot {

class Succession {
 public:
  virtual ~Succession() = default;

  // Before the daemon's identity is opened. It may fetch the pool's key, and change the name of a new identity.
  virtual Status prepare(const PoolFolder& folder, const DaemonOptions& options, std::string& name) = 0;
  // Waits until the daemon is to serve, and returns its term: 0 for a single head, and none if it was stopped first.
  // `lock` is the descriptor that holds the state folder.
  virtual Result<std::optional<int64_t>> stand_by(const Identity& identity, int lock,
                                                  const std::function<void()>& on_waiting) = 0;
  // The daemon has set its handlers for signals.
  virtual void on_running() = 0;
  // It has stopped serving.
  virtual void resign() = 0;
};

}  // namespace allot
