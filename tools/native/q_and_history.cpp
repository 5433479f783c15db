#include "schema/base/clock.h"
#include "schema/base/units.h"
#include "schema/jobs/job_summary.h"
#include "schema/posix/users.h"
#include "tools/client/ad_output.h"
#include "tools/native/commands.h"
#include "tools/native/job_options.h"
#include "tools/native/job_tables.h"

namespace allot::tools::native {
namespace {

constexpr int64_t kHistoryRowsShown = 50;
constexpr Option kOnlyMine = {"me", 0, Takes::nothing, "", "only your own jobs"};

Result<int> print_jobs(const Arguments& arguments, ListJobs request) {
  ALLOT_ASSIGN(AdOutput output, AdOutput::from(arguments));
  std::vector<std::string> constraints = arguments.values("constraint");
  if (arguments.has("me")) constraints.push_back("Owner == " + classad::quote(posix::current_user().name));
  ALLOT_ASSIGN(request.filter, job_filter(arguments.operands, constraints));
  request.attributes = output.chosen() ? output.attributes() : summary_attributes();
  const bool abridged =
      request.ended && !request.limit && !request.ended_since && !output.chosen() && !arguments.has("all");
  if (abridged) request.limit = kHistoryRowsShown;

  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const std::vector<ListedJobs> listing, list_jobs(client, request));
  if (output.chosen()) {
    for (const ListedJobs& jobs : listing) output.print(jobs);
    output.finish();
    return 0;
  }
  fmt::print("{}", (request.ended ? history_table : queue_table)(listing, read_clocks().wall));
  if (abridged && count_jobs(listing) >= kHistoryRowsShown)
    fmt::print("\nThese are the newest {}; --all shows the rest.\n", kHistoryRowsShown);
  return 0;
}

Result<int> history_main(const Arguments& arguments) {
  ListJobs request = {.ended = true};
  if (const auto limit = arguments.value("limit")) {
    const Result<int64_t> count = parse_count(*limit);
    if (!count) return located("--limit", count.error());
    request.limit = *count;
  }
  if (const auto since = arguments.value("since")) {
    const Result<WallTime> time = parse_timestamp(*since, read_clocks().wall, Bias::past);
    if (!time) return located("--since", time.error());
    request.ended_since = *time;
  }
  return print_jobs(arguments, std::move(request));
}

}  // namespace

Command queue_command() {
  return {
      .name = "q",
      .summary = "List the jobs that wait or run",
      .usage = "[options] [ID|USER...]",
      .syntax = Syntax::condor,
      .options = with_ad_output_options({kOnlyMine}),
      .notes =
          "TIME is how long a job has run, or else how long ago it was submitted. `allot why ID` says more of a wait.",
      .examples =
          "allot q\nallot q alice -af:j JobStatus ConcurrencyLimits\nallot q -constraint 'RequestGpus > 0' --json",
      .run = [](const Arguments& arguments) { return print_jobs(arguments, {.queued = true}); },
  };
}

Command history_command() {
  return {
      .name = "history",
      .summary = "List the jobs that have ended, the newest first",
      .usage = "[options] [ID|USER...]",
      .syntax = Syntax::condor,
      .options = with_ad_output_options({
          kOnlyMine,
          {"limit", 'n', Takes::value, "N", "only the newest N (50 in the table)"},
          {"since", 0, Takes::value, "TIME", "only those that ended after 09:00, now-2days or the like"},
          {"all", 0, Takes::nothing, "", "every job that is kept"},
      }),
      .examples = "allot history --me\nallot history 12 -af:j ExitCode RemoteWallClockTime",
      .run = history_main,
  };
}

}  // namespace allot::tools::native
