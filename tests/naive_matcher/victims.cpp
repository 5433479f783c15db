#include "tests/naive_matcher/victims.h"

#include <algorithm>
#include <set>

#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot::naive {
namespace {

using Jobs = std::vector<const Job*>;

bool fits_without(const Limit& limit, const Jobs& victims) {
  int64_t room = limit.maximum;
  for (const auto& [job, amount] : limit.holders) {
    if (job->state != JobState::stopping && std::count(victims.begin(), victims.end(), job) == 0) room -= amount;
  }
  return limit.wanted == 0 || limit.wanted <= room;
}

bool fit_without(const Limits& limits, const Jobs& victims) {
  return std::all_of(limits.begin(), limits.end(), [&](const Limit& limit) { return fits_without(limit, victims); });
}

// Whether the job holds some of what is still lacking without the others, and is worth a victim.
bool is_needed(const Limits& limits, const Job* job, Jobs others) {
  std::erase(others, job);
  return std::any_of(limits.begin(), limits.end(), [&](const Limit& limit) {
    return limit.worth_a_victim && limit.holders.contains(job) && limit.holders.at(job) > 0 &&
           !fits_without(limit, others);
  });
}

// Tries each way to choose `more` of the candidates from `first` on, in their order.
bool choose_more(const Limits& limits, const Jobs& candidates, size_t first, size_t more, Jobs& victims) {
  if (more == 0) {
    return fit_without(limits, victims) &&
           std::all_of(victims.begin(), victims.end(), [&](const Job* job) { return is_needed(limits, job, victims); });
  }
  for (size_t i = first; i < candidates.size(); ++i) {
    if (!is_needed(limits, candidates[i], victims)) continue;
    victims.push_back(candidates[i]);
    if (choose_more(limits, candidates, i + 1, more - 1, victims)) return true;
    victims.pop_back();
  }
  return false;
}

}  // namespace

bool is_preemptor(const Pool& pool, const Group& group) {
  const Settings& settings = pool.settings();
  const auto is_short_for = [&](const ReserveSpec& reserve) {
    return group.facts().time_limit && *group.facts().time_limit <= reserve.jobs_under;
  };
  if (settings.preemption.type != PreemptType::none && std::ranges::any_of(settings.reserves, is_short_for))
    return true;
  if (settings.preemption.type == PreemptType::qos) return !pool.rules().qos(group.facts().qos)->preempts.empty();
  return settings.preemption.type == PreemptType::partition &&
         std::any_of(settings.partitions.begin(), settings.partitions.end(), [&](const PartitionSpec& other) {
           return other.priority_tier < pool.rules().partition(group.facts().partition)->priority_tier;
         });
}

int64_t tier_of(const Pool& pool, const Job& job) {
  const JobFacts& facts = job.group->facts();
  return pool.settings().preemption.type == PreemptType::qos ? pool.rules().qos(facts.qos)->priority
                                                             : pool.rules().partition(facts.partition)->priority_tier;
}

WallTime preemptable_at(const Pool& pool, const Group& group, const Job& job) {
  const PreemptionSettings& preemption = pool.settings().preemption;
  if (preemption.type == PreemptType::none || job.state == JobState::promised) return kNever;
  const bool outranks = preemption.type == PreemptType::qos
                            ? contains(pool.rules().qos(group.facts().qos)->preempts, job.group->facts().qos)
                            : tier_of(pool, job) < pool.rules().partition(group.facts().partition)->priority_tier;
  if (!outranks) return kNever;
  return job.started + pool.rules().qos(job.group->facts().qos)->preempt_exempt_time.value_or(preemption.exempt_time);
}

bool fits_after_stops(const Limits& limits) {
  return fit_without(limits, {});
}

std::optional<Jobs> choose_victims(const Pool& pool, const Group& group, const Limits& limits, WallTime now) {
  if (fits_after_stops(limits)) return Jobs{};
  Limits on_machines = limits;
  std::erase_if(on_machines, [](const Limit& limit) { return limit.name.find(kTokenPrefix) != std::string::npos; });
  Jobs preemptable;
  std::set<int64_t> tiers;
  for (const auto& [id, job] : pool.jobs()) {
    if (job.state != JobState::running ||
        (preemptable_at(pool, group, job) > now &&
         !(uses_reserve_of(pool, group, job) && is_needed(on_machines, &job, {}))) ||
        !is_needed(limits, &job, {}))
      continue;
    preemptable.push_back(&job);
    tiers.insert(tier_of(pool, job));
  }
  std::sort(preemptable.begin(), preemptable.end(), [&](const Job* a, const Job* b) {
    return std::tuple(tier_of(pool, *a), b->started, b->id) < std::tuple(tier_of(pool, *b), a->started, a->id);
  });
  for (const int64_t highest : tiers) {
    Jobs candidates = preemptable;
    std::erase_if(candidates, [&](const Job* job) { return tier_of(pool, *job) > highest; });
    if (!fit_without(limits, candidates)) continue;
    for (size_t count = 1; count <= candidates.size(); ++count) {
      if (Jobs victims; choose_more(limits, candidates, 0, count, victims)) return victims;
    }
  }
  return std::nullopt;
}

}  // namespace allot::naive
