// The process that serves a step's tasks on one machine. It runs as the job's user, so no shepherd reads what a task
// sends, or loads a library for it.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "schema/base/result.h"
#include "startd_agent/shepherd/pmi/pmi_exchange.h"

namespace allot::agent {

class PmiProcess {
 public:
  using MoreVariables = std::function<Result<std::vector<std::string>>(int task)>;

  // `shepherd` is a blocking socket, from which the setup has been read.
  PmiProcess(int shepherd, PmiSetup setup);

  // Another thread may use the exchange while it holds the lock.
  PmiExchange& exchange() { return exchange_; }
  std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(mutex_); }

  // Welcomes each task, and serves them until the shepherd hangs up.
  void serve(const MoreVariables& more);

 private:
  int shepherd_;
  std::recursive_mutex mutex_;
  PmiExchange exchange_;
};

Result<PmiSetup> read_pmi_setup(int shepherd);

}  // namespace allot::agent
