// The pool in a few figures, for the page's heading and for /metrics.
#pragma once

#include <map>
#include <string>

#include "schema/proto/pool_calls.h"

namespace allot::web {

struct JobCounts {
  int64_t running = 0;
  int64_t waiting = 0;  // for the pool
  int64_t queued = 0;   // also those that are held, or wait for a date or another job
};

struct PoolTotals {
  JobCounts jobs;
  std::map<std::string, JobCounts> by_user;
  std::map<std::string, JobCounts> by_partition;
  std::map<std::string, int64_t> machines;  // by state
  Tres capacity;                            // of machines that respond
  Tres allocated;
};

PoolTotals pool_totals(const MachineList& machines, const PoolJobs& jobs);

}  // namespace allot::web
