#include "tests/simulation/site.h"

#include <algorithm>

#include "config/accounts/edit.h"
#include "config/settings.h"

namespace allot::faults {

const SiteMachine& site_machine(std::string_view name) {
  return kMachines.at(std::ranges::find(kMachines, name, &SiteMachine::name) - kMachines.begin());
}

const SitePartition& site_partition(std::string_view name) {
  return kPartitions.at(std::ranges::find(kPartitions, name, &SitePartition::name) - kPartitions.begin());
}

Settings settings_of(const Site& site) {
  std::string text = fmt::format(
      "NodeName=DEFAULT CPUs={} RealMemory={}\n"
      "NodeName=n1\n"
      "NodeName=n2 Gres=gpu:a100:2\n"
      "NodeName=n3 Gres=gpu:a100:1,gpu:v100:2\n"
      "PartitionName=main Nodes=n[1-3] Default=YES PriorityTier=1\n"
      "PartitionName=urgent Nodes=n[1-3] PriorityTier=2 DefMemPerCPU=700 DefaultTime=0:45 MaxTime=1:20\n"
      "PartitionName=whole Nodes=n[2-3] PriorityTier=1 DefMemPerNode=2000 DefaultTime=0:30 OverSubscribe=EXCLUSIVE\n"
      "LimitName=fast_gpus Per=user Max=gres/gpu:a100:{}\n"
      "FS_LIMIT = {}\nCLAIM_LEASE = {}\n",
      kCpusOfAMachine, kMibOfAMachine, kA100sOfAUser, site.fs_limit,
      site.lease ? std::to_string(site.lease->count()) : "never");
  text += fmt::format("FirstJobId={}\n", site.first_job_id);
  if (site.db_limit) text += fmt::format("DB_LIMIT = {}\n", *site.db_limit);
  if (site.preempts) text += "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\nDB_LIMIT_PREEMPTS = true\n";
  return config::parse_settings(text + site.more).value().settings;
}

Accounts site_accounts(const Settings& settings) {
  const auto add = [](Entity entity, std::vector<std::string> names, std::vector<std::string> set) {
    return AccountEdit{EditVerb::add, entity, Dialect::slurm, std::move(names), {}, std::move(set)};
  };
  const EditAccounts edits{{
      add(Entity::qos, {"capped"}, {"MaxJobsPerUser=2", "GrpSubmitJobs=10"}),
      add(Entity::account, {"science"}, {"QOS=normal,capped", "GrpTRES=cpu=8"}),
      add(Entity::account, {"arts"}, {"QOS=normal,capped", "GrpTRES=cpu=6"}),
      add(Entity::account, {"physics"}, {"Parent=science"}),
      add(Entity::user, {"alice", "bob", "carol"}, {"Account=physics,science,arts"}),
  }};
  return config::apply_edits({0, settings, config::initial_accounts()}, {.user = "root", .owner = true}, edits, {}, {})
      .value()
      .accounts;
}

}  // namespace allot::faults
