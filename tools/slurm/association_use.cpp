#include "tools/slurm/association_use.h"

#include "config/settings.h"
#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot::tools::slurm {
namespace {

std::vector<PresentUse*> totals_for(AssociationUse& use, const config::Rulebook& rules, const JobFacts& facts) {
  std::vector<PresentUse*> totals = {&use.users[{facts.account, facts.user}]};
  for (const Association* association : rules.lineage(facts)) totals.push_back(&use.associations[association]);
  std::vector<std::string> names = {facts.qos};
  const PartitionSpec* partition = rules.partition(facts.partition);
  if (partition != nullptr && !partition->qos.empty() && partition->qos != facts.qos) names.push_back(partition->qos);
  for (const std::string& name : names) {
    QosUse& qos = use.qos[name];
    totals.insert(totals.end(), {&qos.total, &qos.by_account[facts.account], &qos.by_user[facts.user]});
  }
  return totals;
}

}  // namespace

AssociationUse AssociationUse::of(const config::Rulebook& rules, const PoolJobs& jobs) {
  AssociationUse use;
  for (const Claim& claim : jobs.running) {
    const int64_t minutes = (claim.facts.time_limit.value_or(Seconds{0}).count() + 59) / 60;
    for (PresentUse* total : totals_for(use, rules, claim.facts)) {
      ++total->running;
      add_to(total->held, claim.charged);
      for (const auto& [name, amount] : claim.charged) total->minutes_held[name] += amount * minutes;
    }
  }
  for (const QueuedJobs& queued : jobs.queued) {
    for (PresentUse* total : totals_for(use, rules, queued.facts)) {
      total->queued += queued.queued;
      total->waiting += queued.waiting;
    }
  }
  return use;
}

std::vector<std::string> tracked_resources(const Settings& settings) {
  std::vector<std::string> names = {"cpu", "mem", "energy", "node", "billing", "fs/disk", "vmem", "pages"};
  const auto add = [&](const std::string& name) {
    if (!contains(names, name)) names.push_back(name);
  };
  for (const std::string& name : settings.accounting.tracked_tres) add(name);
  if (!settings.accounting.tracks_all) return names;
  for (const NodeSpec& node : settings.nodes) {
    for (const auto& [name, amount] : config::capacity_of(node)) {
      if (name.starts_with(kGresPrefix)) add(name);
    }
  }
  for (const GresSpec& gres : settings.shape.resources) add(std::string(kGresPrefix) + gres.name);
  for (const auto& [name, limit] : settings.tokens.limits) add(std::string(kTokenPrefix) + name);
  return names;
}

}  // namespace allot::tools::slurm
