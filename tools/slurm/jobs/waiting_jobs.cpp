#include "tools/slurm/jobs/waiting_jobs.h"

#include <algorithm>
#include <map>

#include "schema/base/clock.h"

namespace allot::tools::slurm {
namespace {

bool competes(const JobRow& row) {
  return row.pending() && !row.held();
}

}  // namespace

std::vector<const GroupPriority*> groups_of(const std::vector<JobRow>& rows, const PriorityList& priorities) {
  std::multimap<int64_t, const GroupPriority*> by_cluster;
  for (const GroupPriority& group : priorities.groups) by_cluster.emplace(group.cluster, &group);
  std::vector<const GroupPriority*> groups;
  groups.reserve(rows.size());
  for (const JobRow& row : rows) {
    const auto distance = [&](const GroupPriority* group) {
      const int64_t after = row.first_job().proc - group->first_proc;
      return std::pair(after < 0, std::abs(after));
    };
    const GroupPriority* nearest = nullptr;
    for (auto [entry, end] = by_cluster.equal_range(row.cluster); entry != end && competes(row); ++entry) {
      if (entry->second->submitter != row.submitter) continue;
      if (nearest == nullptr || distance(entry->second) < distance(nearest)) nearest = entry->second;
    }
    groups.push_back(nearest);
  }
  return groups;
}

void add_priorities(Client& client, std::vector<JobRow>& rows) {
  if (std::none_of(rows.begin(), rows.end(), competes)) return;
  const Result<PriorityList> priorities = client.call<PriorityList>(ListPriorities{});
  if (!priorities) return;
  const std::vector<const GroupPriority*> groups = groups_of(rows, *priorities);
  for (size_t i = 0; i < rows.size(); ++i) {
    if (groups[i] != nullptr) rows[i].priority = groups[i]->priority;
  }
}

void add_expected_starts(Client& client, std::vector<JobRow>& rows) {
  for (JobRow& row : rows) {
    if (!competes(row)) continue;
    const Result<Explanation> why = client.call<Explanation>(ExplainJob{row.first_job()});
    if (why && why->estimated_start) row.expected_start = unix_seconds(*why->estimated_start);
    if (const auto begin = row.number(attr::kDeferralTime); begin > row.expected_start.value_or(row.now))
      row.expected_start = begin;
  }
}

}  // namespace allot::tools::slurm
