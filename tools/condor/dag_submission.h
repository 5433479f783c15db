// Queues a workflow, for condor_submit_dag and for a SUBDAG's step.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "tools/client/client.h"
#include "tools/condor/dag_jobs.h"

namespace allot::tools::condor {

// Marks the nodes that earlier runs finished, unless the run is forced. Returns the rescue file that it read, if any.
Result<std::string> resume_dag(const DagRun& run, Dag& dag);

struct QueuedDag {
  int64_t id = 0;
  std::set<std::string> warnings;
};

// Checks every node, and queues none.
Result<QueuedDag> check_dag(Client& client, const Dag& dag, const DagRun& run);
// `on_reserved` is told the workflow's id before any job is queued. If it fails midway, what was queued is removed.
Result<QueuedDag> queue_dag(Client& client, const Dag& dag, const DagRun& run,
                            const std::function<Status(int64_t)>& on_reserved = {});

}  // namespace allot::tools::condor
