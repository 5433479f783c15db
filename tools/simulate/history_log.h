// A pool's own past as a workload.
#pragma once

#include "schema/proto/limit_history.h"
#include "tools/client/job_listing.h"
#include "tools/simulate/replay.h"

namespace allot::tools {

// Jobs that are still queued are wanted too, since they took room beside those that have ended.
ListJobs history_query();
// `pools` are those that it will be replayed on, whose machines may read any attribute of a job.
Workload read_history(const std::vector<ListedJobs>& listing, const std::vector<const SimulatedPool*>& pools,
                      WallTime now);

// Adds the seats that were in use outside the pool, and the times when machines took no jobs.
GetLimitHistory outside_query(const Workload& workload, const Settings& settings, WallTime now);
void add_outside_seats(Workload& workload, const LimitHistory& record);
void add_outages(Workload& workload, const MachineList& machines, WallTime now);

}  // namespace allot::tools
