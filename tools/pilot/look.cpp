#include "tools/pilot/look.h"

#include <algorithm>
#include <cmath>

#include <unistd.h>

#include "schema/proto/pool_calls.h"
#include "tools/client/job_listing.h"
#include "tools/pilot/cluster.h"

namespace allot::tools {
namespace {

// Jobs that wait for a token, a cap, a dependency or a date gain nothing from another machine.
// A pilot that is not root runs only its own user's jobs.
std::string waiting_for_a_pilot(const PilotSite& site) {
  const std::string owner = ::geteuid() == 0 ? "" : fmt::format("OwnerUid == {} && ", ::geteuid());
  return owner +
         fmt::format(
             R"(JobStatus == 1 && stringListMember(SlurmReason, "Resources,Priority,ReqNodeNotAvail,BadConstraints") && )"
             "(RequestCpus ?: 1) <= {} && (RequestMemory ?: 0) <= {} && (RequestGpus ?: 0) <= {} && "
             "(TimeLimit ?: 0) < {} && (NumNodes ?: 1) <= {} && RequiredNodes =?= undefined && "
             "(MaxNodes =?= undefined || (NumTasks ?: 1) * (CpusPerTask ?: 1) <= ifThenElse(MaxNodes > 0, MaxNodes, "
             "{}) * {})",
             site.cpus, site.memory_mib, site.gpus, pilot_working_time(site).count(), site.most, site.most, site.cpus);
}

// The share of one pilot that a job takes, by what it needs most of.
double share_of_pilot(const PilotSite& site, const classad::Ad& job) {
  const auto share = [&](std::string_view attribute, int64_t otherwise, int64_t size) {
    return job.get_real(attribute).value_or(static_cast<double>(otherwise)) /
           static_cast<double>(std::max<int64_t>(size, 1));
  };
  const double least =
      share("NumNodes", 1, 1) * std::max({share("RequestCpus", 1, site.cpus), share("RequestGpus", 0, site.gpus),
                                          share("RequestMemory", 0, site.memory_mib)});
  // An uneven job's sizes are those of one task.
  if (!job.get_integer("MaxNodes")) return least;
  const double of_task = std::max(share("CpusPerTask", 1, site.cpus),
                                  share("CpusPerTask", 1, 1) * share("MemoryPerCpu", 0, site.memory_mib));
  return std::max(least, share("NumTasks", 1, 1) * of_task);
}

}  // namespace

Result<PilotLook> look_at_pool(Client& client, const PilotSite& site) {
  PilotLook look;
  ALLOT_ASSIGN(const auto machines, client.call<MachineList>(ListMachines{}));
  for (const MachineStatus& status : machines.machines) {
    const std::string& name = status.record.machine.name;
    if (name.starts_with(pilot_prefix(site))) look.machines[name] = {status.responding, status.jobs};
  }
  ALLOT_ASSIGN(const auto listing,
               list_jobs(client, {.filter = {.constraint = waiting_for_a_pilot(site)},
                                  .queued = true,
                                  .attributes = {"RequestCpus", "RequestMemory", "RequestGpus", "NumNodes", "MaxNodes",
                                                 "NumTasks", "CpusPerTask", "MemoryPerCpu"}}));
  double pilots = 0;
  for (const ListedJobs& jobs : listing) {
    const int64_t count = count_jobs({jobs});
    look.waiting_jobs += count;
    pilots += static_cast<double>(count) * share_of_pilot(site, *jobs.ad);
  }
  look.pilots_worth = static_cast<int64_t>(std::ceil(pilots));
  return look;
}

}  // namespace allot::tools
