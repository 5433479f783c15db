#include "tools/slurm/jobs/waiting_jobs.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "schema/base/clock.h"
#include "tools/client/expected_starts.h"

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

void add_expected_starts(Client& client, std::vector<JobRow>& rows, bool for_each_task) {
  std::set<int64_t> clusters;
  for (const JobRow& row : rows) {
    if (competes(row)) clusters.insert(row.cluster);
  }
  const ExpectedStarts starts(client, clusters, false);
  const auto start_of = [](const JobRow& row, const ExpectedStarts::Part& part) -> std::optional<int64_t> {
    if (part.forecast != nullptr && part.forecast->latest) return unix_seconds(*part.forecast->latest);
    const std::optional<int64_t> begin = row.number(attr::kDeferralTime);
    return begin > row.now ? begin : std::nullopt;
  };
  for (JobRow& row : std::exchange(rows, {})) {
    if (!competes(row) || !for_each_task) {
      if (competes(row))
        row.expected_start =
            start_of(row, starts.parts_of(row.submitter, row.cluster, {row.first_job().proc, 1, 1})[0]);
      rows.push_back(std::move(row));
      continue;
    }
    for (const ProcRange& range : std::exchange(row.procs, {})) {
      for (const ExpectedStarts::Part& part : starts.parts_of(row.submitter, row.cluster, range)) {
        rows.emplace_back(row).procs = {part.procs};
        rows.back().expected_start = start_of(row, part);
      }
    }
  }
}

}  // namespace allot::tools::slurm
