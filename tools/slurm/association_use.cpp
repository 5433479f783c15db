#include "tools/slurm/association_use.h"

#include <set>

#include "config/rules/job_rules.h"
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
  std::map<const PresentUse*, std::set<std::string_view>> machines;  // as for a cap on `node`, each counts once
  for (const Claim& claim : jobs.running) {
    const int64_t minutes = (claim.facts.time_limit.value_or(Seconds{0}).count() + 59) / 60;
    const double factor = config::usage_factor_of(rules.qos(claim.facts.qos));
    Tres minutes_held;
    for (const auto& [name, amount] : claim.charged)
      minutes_held[name] = config::saturated_amount(amount.real() * static_cast<double>(minutes) * factor);
    for (PresentUse* total : totals_for(use, rules, claim.facts)) {
      ++total->running;
      add_to(total->held, claim.charged);
      std::set<std::string_view>& used = machines[total];
      for (const ClaimPart& part : claim.parts) used.insert(part.machine);
      total->held["node"] = Amount::whole(std::ssize(used));
      add_to(total->minutes_held, minutes_held);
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

}  // namespace allot::tools::slurm
