#include "negotiator/web/pool_totals.h"

#include <array>

#include "schema/json/reports.h"
#include "schema/resources/amount.h"

namespace allot::web {

PoolTotals pool_totals(const MachineList& machines, const PoolJobs& jobs) {
  PoolTotals totals;
  for (const char* state : {"idle", "busy", "full", "draining", "drained", "silent"}) totals.machines[state] = 0;
  for (const MachineStatus& machine : machines.machines) {
    ++totals.machines[std::string(machine_state(machine))];
    if (!machine.responding) continue;
    add_to(totals.capacity, machine.capacity);
    add_to(totals.allocated, machine.allocated);
  }
  const auto counts_for = [&](const JobFacts& facts) {
    return std::array{&totals.jobs, &totals.by_user[facts.user], &totals.by_partition[facts.partition]};
  };
  for (const Claim& claim : jobs.running) {
    for (JobCounts* counts : counts_for(claim.facts)) ++counts->running;
  }
  for (const QueuedJobs& queued : jobs.queued) {
    for (JobCounts* counts : counts_for(queued.facts)) {
      counts->waiting += queued.waiting;
      counts->queued += queued.queued;
    }
  }
  return totals;
}

}  // namespace allot::web
