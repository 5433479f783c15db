#include <algorithm>
#include <set>

#include "schema/base/clock.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_state.h"
#include "schema/json/reports.h"
#include "schema/posix/users.h"
#include "tools/client/job_listing.h"
#include "tools/native/commands.h"
#include "tools/native/explanation_text.h"
#include "tools/native/logs.h"
#include "tools/native/run_text.h"
#include "tools/native/wording.h"

namespace allot::tools::native {
namespace {

// Of a whole cluster, the user most likely means the first job that does not run.
Result<JobId> job_to_explain(Client& client, const JobName& name) {
  if (name.proc) return JobId{name.cluster, *name.proc};
  ListJobs request = {
      .filter = {.ids = {{name.cluster}}}, .queued = true, .attributes = {std::string(attr::kJobStatus)}, .limit = 1};
  for (const char* constraint : {"JobStatus != 2", ""}) {
    request.filter.constraint = constraint;
    ALLOT_ASSIGN(const std::vector<ListedJobs> listing, list_jobs(client, request));
    if (!listing.empty()) return JobId{listing.front().cluster, listing.front().procs.first};
    request.ended = true;
  }
  return fail("there is no job {}", name.cluster);
}

std::string last_errors(Client& client, JobId job, const JobRun& run) {
  constexpr int64_t kLines = 8;
  constexpr int64_t kBytes = 16 << 10;
  if (run.error.empty() || run.owner != posix::current_user().name) return "";
  const Result<JobOutput> end = last_lines(client, job, true, kLines, kBytes);
  if (!end) warn(end.error().message);
  return end ? end->bytes : "";
}

Result<std::string> explained(Client& client, JobId job, bool as_json) {
  ALLOT_ASSIGN(Explanation explanation, client.call<Explanation>(ExplainJob{job}));
  if (as_json) return to_json(explanation, job);
  const WallTime now = read_clocks().wall;
  if (!explanation.run) return explanation_text(explanation, job, now);
  // Those of a job that has ended are in its advice, with figures.
  std::vector<std::string> remedies;
  if (explanation.state != "held") remedies.swap(explanation.remedies);
  std::string text = explanation_text(explanation, job, now);
  if (!explanation.run->ended && !remedies.empty() && explanation.tried.empty()) {
    text += "\nWhat to do:\n";
    for (const std::string& remedy : remedies) text += fmt::format("  - {}\n", printable(remedy));
  }
  return text + run_text(*explanation.run, last_errors(client, job, *explanation.run), now);
}

// One job for each state and reason within a submission, those that do not run first. With none queued, the last to
// end.
Result<std::vector<JobId>> own_jobs_to_explain(Client& client, int64_t& in_all) {
  ListJobs request{.filter = {.users = {posix::current_user().name}},
                   .queued = true,
                   .attributes = {std::string(attr::kJobStatus), std::string(attr::kPendingReason)}};
  ALLOT_ASSIGN(std::vector<ListedJobs> listing, list_jobs(client, request));
  if (listing.empty()) {
    request.ended = true;
    request.limit = 1;
    ALLOT_ASSIGN(listing, list_jobs(client, request));
  }
  in_all = count_jobs(listing);
  std::stable_partition(listing.begin(), listing.end(), [](const ListedJobs& jobs) {
    return jobs.ad->get_integer(attr::kJobStatus) != static_cast<int>(JobStatus::running);
  });
  std::set<std::tuple<int64_t, std::optional<int64_t>, std::optional<std::string>>> kinds;
  std::vector<JobId> jobs;
  for (const ListedJobs& like : listing) {
    if (kinds.emplace(like.cluster, like.ad->get_integer(attr::kJobStatus), like.ad->get_string(attr::kPendingReason))
            .second)
      jobs.push_back({like.cluster, like.procs.first});
  }
  return jobs;
}

Result<int> explain_own_jobs(Client& client, bool as_json) {
  // Each that waits costs the negotiator a forecast.
  constexpr size_t kMostExplained = 5;
  int64_t in_all = 0;
  ALLOT_ASSIGN(std::vector<JobId> jobs, own_jobs_to_explain(client, in_all));
  jobs.resize(std::min(jobs.size(), kMostExplained));
  std::vector<std::string> texts;
  for (const JobId job : jobs) {
    ALLOT_ASSIGN(texts.emplace_back(), explained(client, job, as_json));
  }
  if (jobs.empty() && !as_json) texts.emplace_back("You have no jobs.\n");
  fmt::print("{}", as_json ? "[" + join(texts) + "]\n" : join(texts, "\n"));
  if (in_all > std::ssize(jobs)) {
    fmt::print(as_json ? stderr : stdout,
               "\nThat is {} of your {}; `allot q --me` lists them all, each with its reason.\n", jobs.size(),
               counted(in_all, "job"));
  }
  return 0;
}

Result<int> why_main(const Arguments& arguments) {
  if (arguments.operands.size() > 1) return fail("give one job's id, as in: allot why 12.0");
  const bool as_json = arguments.has("json");
  const std::optional<JobName> name =
      arguments.operands.empty() ? JobName{} : parse_job_name(arguments.operands.front());
  if (!name) return fail("'{}' is not a job's id, such as 12 or 12.3", printable(arguments.operands.front()));
  ALLOT_ASSIGN(Client client, Client::connect());
  if (arguments.operands.empty()) return explain_own_jobs(client, as_json);
  ALLOT_ASSIGN(const JobId job, job_to_explain(client, *name));
  ALLOT_ASSIGN(const std::string text, explained(client, job, as_json));
  fmt::print("{}{}", text, as_json ? "\n" : "");
  return 0;
}

}  // namespace

Command why_command() {
  return {
      .name = "why",
      .summary = "Say what stands in a job's way, or how it ran and what it used",
      .usage = "[--json] [ID]",
      .options = {{"json", 0, Takes::nothing, "", "as JSON"}},
      .notes =
          "A cluster's number stands for the first of its jobs that does not run. With no id, it explains a few\n"
          "of your own jobs, those that wait first, or else the last of them to end.",
      .examples = "allot why\nallot why 12.3\nallot why 12 --json",
      .run = why_main,
  };
}

}  // namespace allot::tools::native
