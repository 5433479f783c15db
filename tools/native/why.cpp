#include "schema/base/clock.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"
#include "schema/json/reports.h"
#include "tools/client/job_listing.h"
#include "tools/native/commands.h"
#include "tools/native/explanation_text.h"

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
    if (!listing.empty()) return JobId{name.cluster, listing.front().procs.first};
    request.ended = true;
  }
  return fail("there is no job {}", name.cluster);
}

Result<int> why_main(const Arguments& arguments) {
  if (arguments.operands.size() != 1) return fail("give one job's id, as in: allot why 12.0");
  const std::optional<JobName> name = parse_job_name(arguments.operands.front());
  if (!name) return fail("'{}' is not a job's id, such as 12 or 12.3", printable(arguments.operands.front()));
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const JobId job, job_to_explain(client, *name));
  ALLOT_ASSIGN(const Explanation explanation, client.call<Explanation>(ExplainJob{job}));
  fmt::print("{}", arguments.has("json") ? to_json(explanation, job) + "\n"
                                         : explanation_text(explanation, job, read_clocks().wall));
  return 0;
}

}  // namespace

Command why_command() {
  return {
      .name = "why",
      .summary = "Say what stands in a job's way, or how it ended",
      .usage = "[--json] ID",
      .options = {{"json", 0, Takes::nothing, "", "as JSON"}},
      .notes = "A cluster's number stands for the first of its jobs that does not run.",
      .examples = "allot why 12.3\nallot why 12 --json",
      .run = why_main,
  };
}

}  // namespace allot::tools::native
