#include "tools/slurm/control/top_jobs.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "schema/jobs/job_id.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/jobs/job_choice.h"
#include "tools/slurm/jobs/waiting_jobs.h"

namespace allot::tools::slurm {
namespace {

int64_t number_or_zero(const JobRow& job, attr::Name name) {
  return job.number(name).value_or(0);
}

Status set_number(Client& client, const std::vector<JobSelector>& jobs, attr::Name name, int64_t value) {
  const ActOnJobs edit{
      .filter = {.ids = jobs}, .action = JobAction::edit, .edits = {{std::string(name), std::to_string(value)}}};
  ALLOT_ASSIGN(const Acted acted, client.call<Acted>(edit));
  if (acted.denied > 0) return fail("Access/permission denied");
  return {};
}

// What the job's place is judged by. The formula's sum is taken before it is raised to 1.
double standing_of_row(const JobRow& job, const GroupPriority* group, bool by_turns) {
  const int64_t own = number_or_zero(job, attr::kJobPrio);
  auto standing = static_cast<double>((by_turns ? own : std::min<int64_t>(own, 0)) - number_or_zero(job, attr::kNice));
  if (group == nullptr || by_turns) return standing;
  for (const auto& [name, part] : group->weighted) standing += name == "nice" ? 0 : part;
  return standing;
}

// Where users take turns, a job's own priority orders its owner's jobs alone. Otherwise the others must go back.
Status put_on_top(Client& client, const NamedJob& named, bool by_turns) {
  ALLOT_ASSIGN(const std::vector<JobRow> tops,
               fetch_rows(client, {{named}, {}, {"JobStatus == 1 || JobStatus == 5"}}, {.queued = true}));
  if (tops.empty()) return fail("Job is no longer pending execution");
  if (std::ranges::any_of(tops, &JobRow::held)) return fail("Job is in held state, pending scheduler release");
  const JobRow& top = tops.front();
  JobChoice same{.users = {top.text(attr::kOwner)}, .conditions = {"JobStatus == 1"}};
  for (const attr::Name name : {attr::kPartition, attr::kAccount, attr::kQos})
    same.conditions.push_back(
        fmt::format("{} =?= {}", name, top.ad->get_string(name) ? classad::quote(top.text(name)) : "undefined"));
  ALLOT_ASSIGN(const std::vector<JobRow> peers, fetch_rows(client, same, {.queued = true}));
  ALLOT_ASSIGN(const PriorityList priorities, client.call<PriorityList>(ListPriorities{}));
  const double own = standing_of_row(top, groups_of(tops, priorities).front(), by_turns);
  const std::vector<const GroupPriority*> groups = groups_of(peers, priorities);
  int64_t most_behind = 0;
  std::map<int64_t, std::vector<JobSelector>> by_new_nice;
  for (size_t i = 0; i < peers.size(); ++i) {
    const bool is_top = peers[i].cluster == top.cluster && named.jobs.procs.empty();
    const double lead = standing_of_row(peers[i], groups[i], by_turns) - own;
    if (is_top || lead < 0) continue;
    const int64_t behind = std::llround(std::floor(lead)) + 1;
    most_behind = std::max(most_behind, behind);
    by_new_nice[number_or_zero(peers[i], attr::kNice) + behind].push_back({peers[i].cluster, peers[i].procs});
  }
  if (by_turns)
    return set_number(client, {named.jobs}, attr::kJobPrio, number_or_zero(top, attr::kJobPrio) + most_behind);
  for (const auto& [nice, jobs] : by_new_nice) ALLOT_TRY(set_number(client, jobs, attr::kNice, nice));
  // Some tasks of an array went back with the rest of it. This also refuses another user's job that was first already.
  return set_number(client, {named.jobs}, attr::kNice, number_or_zero(top, attr::kNice));
}

}  // namespace

Status put_jobs_on_top(Client& client, const std::vector<std::string>& ids) {
  ALLOT_ASSIGN(const std::vector<NamedJob> named, parse_job_names(ids));
  if (named.empty()) return fail("no job is named");
  ALLOT_ASSIGN(const Policy policy, fetch_policy(client));
  const bool by_turns =
      policy.settings.priority.type == PriorityType::fair_share || policy.accounts.parameters.balanced;
  for (auto job = named.rbegin(); job != named.rend(); ++job) {
    if (const Status moved = put_on_top(client, *job, by_turns); !moved)
      return fail("{} for job {}", moved.error().message, job->typed);
  }
  return {};
}

}  // namespace allot::tools::slurm
