#include "tools/slurm/jobs/waiting_jobs.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "schema/base/clock.h"

namespace allot::tools::slurm {
namespace {

bool competes(const JobRow& row) {
  return row.pending() && !row.held();
}

}  // namespace

std::vector<const GroupPriority*> groups_of(const std::vector<JobRow>& rows, const PriorityList& priorities) {
  std::map<std::tuple<int64_t, std::string_view, int64_t>, const GroupPriority*> by_first_job;
  for (const GroupPriority& group : priorities.groups)
    by_first_job.try_emplace({group.cluster, group.submitter, group.first_proc}, &group);
  std::vector<const GroupPriority*> groups;
  groups.reserve(rows.size());
  for (const JobRow& row : rows) {
    const auto is_own = [&](auto entry) {
      return entry != by_first_job.end() && entry->second->cluster == row.cluster &&
             entry->second->submitter == row.submitter;
    };
    // The last group that begins no later than the row, or else the first.
    auto nearest = by_first_job.upper_bound({row.cluster, row.submitter, row.first_job().proc});
    if (nearest != by_first_job.begin() && is_own(std::prev(nearest))) --nearest;
    groups.push_back(competes(row) && is_own(nearest) ? nearest->second : nullptr);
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
