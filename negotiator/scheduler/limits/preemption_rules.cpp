#include "negotiator/scheduler/limits/preemption_rules.h"

#include <algorithm>
#include <array>

#include "schema/base/text.h"

namespace allot::negotiator::scheduling {

void PreemptionRules::follow_rules() {
  preemptable_qos_.clear();
  any_within_ = std::ranges::any_of(context_.rules->policy().accounts.qos,
                                    [](const auto& entry) { return entry.second.preempts_within; });
  for (const auto& entry : context_.rules->policy().accounts.qos)
    preemptable_qos_.insert(entry.second.preempts.begin(), entry.second.preempts.end());
}

PreemptMode PreemptionRules::mode_as_victim(const JobFacts& facts) const {
  const PreemptionSettings& settings = context_.settings().preemption;
  const PartitionSpec* partition = context_.rules->partition(facts.partition);
  if (settings.type == PreemptType::partition) {
    return partition == nullptr ? PreemptMode::off : partition->preempt_mode.value_or(settings.mode);
  }
  const Qos* qos = context_.rules->qos(facts.qos);
  if (settings.type == PreemptType::none || qos == nullptr ||
      !(qos->preempts_within || preemptable_qos_.contains(facts.qos)))
    return PreemptMode::off;
  if (qos->preempt_mode == QosPreemptMode::cluster) return settings.mode;
  if (qos->preempt_mode == QosPreemptMode::off) return PreemptMode::off;
  return qos->preempt_mode == QosPreemptMode::cancel ? PreemptMode::cancel : PreemptMode::requeue;
}

int64_t PreemptionRules::tier_as_victim(const JobFacts& facts) const {
  if (context_.settings().preemption.type == PreemptType::partition) {
    const PartitionSpec* partition = context_.rules->partition(facts.partition);
    return partition == nullptr ? 0 : partition->priority_tier;
  }
  const Qos* qos = context_.rules->qos(facts.qos);
  return qos == nullptr ? 0 : qos->priority;
}

bool PreemptionRules::stands_above(const Preemptor& preemptor, const JobFacts& facts) const {
  if (preemptor.partition_tier) return tier_as_victim(facts) < *preemptor.partition_tier;
  return preemptor.qos != nullptr && contains(preemptor.qos->preempts, facts.qos);
}

bool PreemptionRules::takes_back_at_once() const {
  const SchedulerParameters& parameters = context_.rules->policy().accounts.parameters;
  return parameters.pools_enabled && parameters.immediate_preemption;
}

Preemptor PreemptionRules::preemptor_for(const JobFacts& facts) const {
  Preemptor preemptor;
  const Settings& settings = context_.settings();
  const Qos* qos = context_.layout->qos(facts.qos);
  if (settings.preemption.type == PreemptType::qos && qos != nullptr &&
      (!qos->preempts.empty() || qos->preempts_within))
    preemptor.qos = qos;
  if (settings.preemption.type == PreemptType::partition) {
    const int64_t tier = tier_as_victim(facts);
    const auto is_lower = [&](const PartitionSpec& partition) { return partition.priority_tier < tier; };
    if (std::any_of(settings.partitions.begin(), settings.partitions.end(), is_lower)) preemptor.partition_tier = tier;
  }
  if (Guarantee& own = guarantees_.of(facts.resource_pool); takes_back_at_once() && !own.is_default) {
    preemptor.resource_pool = &own;
  }
  preemptor.for_reserve = settings.preemption.type != PreemptType::none &&
                          std::ranges::any_of(settings.reserves, [&](const ReserveSpec& reserve) {
                            return length_of(facts.time_limit) <= reserve.jobs_under;
                          });
  return preemptor;
}

// kEndless if it is never preempted.
Millis PreemptionRules::exempt_time(const JobFacts& facts) const {
  if (context_.settings().preemption.type == PreemptType::none || mode_as_victim(facts) == PreemptMode::off)
    return kEndless;
  const PartitionSpec* partition = context_.rules->partition(facts.partition);
  std::array order{partition == nullptr ? nullptr : context_.rules->qos(partition->qos),
                   context_.rules->qos(facts.qos)};
  if (order[1] != nullptr && order[1]->over_partition_qos) std::swap(order[0], order[1]);
  for (const Qos* qos : order) {
    if (qos != nullptr && qos->preempt_exempt_time) return length_of(qos->preempt_exempt_time);
  }
  return length_of(context_.settings().preemption.exempt_time);
}

WallTime PreemptionRules::preemptable_from(const Claim& claim) const {
  return end_of(claim.started, exempt_time(claim.facts));
}

bool PreemptionRules::has_higher_tier(int64_t tier) const {
  return std::ranges::any_of(context_.settings().partitions,
                             [&](const PartitionSpec& partition) { return partition.priority_tier > tier; });
}

JobSpan PreemptionRules::span_of(const JobFacts& facts) const {
  JobSpan span{context_.layout->reservation(facts.reservation), length_of(facts.time_limit)};
  if (context_.settings().reserves.empty() || exempt_time(facts) > Millis{}) return span;
  span.preemptable = context_.settings().preemption.type == PreemptType::qos ? preemptable_qos_.contains(facts.qos)
                                                                             : has_higher_tier(tier_as_victim(facts));
  return span;
}

}  // namespace allot::negotiator::scheduling
