// Runs a workload through the negotiator's scheduler, on a simulated clock.
#pragma once

#include <functional>
#include <optional>

#include "schema/proto/machine.h"
#include "schema/proto/policy.h"
#include "tools/simulate/workload.h"

namespace allot::tools {

struct SimulatedPool {
  Policy policy;
  std::vector<Machine> machines;
  Tres issued;  // by licence servers, as license/NAME
};

struct JobFate {
  Millis wait{};  // over all its attempts
  Millis run{};   // these two of the last
  WallTime started{};
};

struct LoadSample {
  WallTime time{};
  double busy_cpus = 0;
  int64_t waiting_jobs = 0;
};

struct Replay {
  std::vector<std::optional<JobFate>>
      fates;        // one for each job of the workload; absent if it was left out, or is not counted
  LeftOut dropped;  // the workload's too
  LeftOut renamed;  // jobs that ran under a default, as the policy lacks a name that they gave
  std::map<std::string, Millis> wait_by_cause;
  std::map<std::string, Millis> wait_by_token;
  std::vector<LoadSample> load;  // after each instant at which something happened
  int64_t preemptions = 0;
  double cpus = 0;
};

// Events at one instant are all applied before one cycle, and what the queue does about them before a second. A job
// ends at its time limit. `progress` is told how many
// jobs have been submitted.
Replay replay(const Workload& workload, const SimulatedPool& pool, const std::function<void(size_t)>& progress = {});

}  // namespace allot::tools
