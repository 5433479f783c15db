#include <cstdio>
#include <thread>

#include <sys/ioctl.h>
#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/base/units.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_state.h"
#include "schema/jobs/job_summary.h"
#include "schema/posix/users.h"
#include "schema/proto/pool_calls.h"
#include "tools/client/ad_output.h"
#include "tools/client/brief_call.h"
#include "tools/native/commands.h"
#include "tools/native/job_options.h"
#include "tools/native/job_tables.h"
#include "tools/native/wording.h"

namespace allot::tools::native {
namespace {

constexpr int64_t kHistoryRowsShown = 50;
constexpr Option kOnlyMine = {"me", 0, Takes::nothing, "", "only your own jobs"};

ExpectedStarts starts_of(Client& client, const std::vector<ListedJobs>& listing) {
  std::set<int64_t> clusters;
  for (const ListedJobs& jobs : listing) {
    if (jobs.ad->get_integer(attr::kJobStatus) == static_cast<int>(JobStatus::idle)) clusters.insert(jobs.cluster);
  }
  return {client, clusters, true};
}

Result<JobFilter> listing_filter(const Arguments& arguments) {
  std::vector<std::string> constraints = arguments.values("constraint");
  if (arguments.has("me")) constraints.push_back("Owner == " + classad::quote(posix::current_user().name));
  return job_filter(arguments.operands, constraints);
}

// It keeps the table's last line, which has the totals.
std::string fitted_to_terminal(const std::string& table) {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row < 6 || size.ws_col < 20)
    size = {.ws_row = 24, .ws_col = 80};
  const std::vector<std::string_view> lines = split_exact(trim(table), '\n');
  const size_t room = size.ws_row - 2U;
  const size_t shown = lines.size() <= room ? lines.size() : room - 2;
  std::string text;
  for (size_t at = 0; at < shown; ++at) text += shortened(std::string(lines[at]), size.ws_col) + "\n";
  if (shown < lines.size()) text += fmt::format("({} more rows)\n{}\n", lines.size() - shown - 2, lines.back());
  return text;
}

// Of those that the jobs run on. The table does not wait long for a negotiator that is slow to say.
std::set<std::string> silent_machines(const std::vector<ListedJobs>& listing) {
  std::set<std::string> machines;
  for (const ListedJobs& jobs : listing) {
    if (jobs.ad->get_integer(attr::kJobStatus) != static_cast<int>(JobStatus::running)) continue;
    for (std::string& name : split_list(jobs.ad->get_string(attr::kAllocNodes).value_or("")))
      machines.insert(std::move(name));
  }
  if (machines.empty()) return {};
  const Result<PoolHealth> health = call_within<PoolHealth>(Millis{500}, GetHealth{});
  if (!health) return {};
  for (const std::string& responding : health->machines) machines.erase(responding);
  return machines;
}

Result<int> print_jobs(const Arguments& arguments, ListJobs request) {
  ALLOT_ASSIGN(AdOutput output, AdOutput::from(arguments));
  ALLOT_ASSIGN(request.filter, listing_filter(arguments));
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
  fmt::print("{}", request.ended ? history_table(listing, read_clocks().wall)
                                 : queue_table(listing, read_clocks().wall, starts_of(client, listing),
                                               silent_machines(listing)));
  if (abridged && count_jobs(listing) >= kHistoryRowsShown)
    fmt::print("\nThese are the newest {}; --all shows the rest.\n", kHistoryRowsShown);
  return 0;
}

// On a terminal each table replaces the last, and elsewhere it follows the last if some job has changed.
Result<int> watch_queue(const Arguments& arguments) {
  const Result<Seconds> interval = parse_duration(arguments.value("interval").value_or("2"), BareTime::seconds);
  if (!interval) return located("--interval", interval.error());
  if (*interval < Seconds{1}) return fail("--interval: the least is 1 second");
  ALLOT_ASSIGN(const AdOutput output, AdOutput::from(arguments));
  if (output.chosen()) return fail("--watch shows the table, and goes with no other form of output");
  ALLOT_ASSIGN(JobFilter filter, listing_filter(arguments));
  const ListJobs request{.filter = std::move(filter), .queued = true, .attributes = summary_attributes()};
  const WallTime began = read_clocks().wall;
  for (std::optional<std::string> last;; std::this_thread::sleep_for(*interval)) {
    Result<Client> client = Client::connect();
    const auto listing = client ? list_jobs(*client, request) : client.error();
    if (!listing && !last) return listing.error();
    const WallTime now = read_clocks().wall;
    const std::set<std::string> silent = listing ? silent_machines(*listing) : std::set<std::string>();
    const auto table_at = [&](WallTime time, bool with_starts = true) {
      return listing
                 ? queue_table(*listing, time, with_starts ? starts_of(*client, *listing) : ExpectedStarts{}, silent)
                 : printable(listing.error().message) + "\n";
    };
    // At a fixed time, the table changes only when a job does.
    const std::string state = table_at(began, false);
    if (isatty(STDOUT_FILENO) != 0) {
      fmt::print("\x1b[H\x1b[J{}  Ctrl-C quits\n{}", brief_date(now, now), fitted_to_terminal(table_at(now)));
    } else if (state != last) {
      fmt::print("{}{}\n{}", last ? "\n" : "", brief_date(now, now), table_at(now));
    }
    last = state;
    if (std::fflush(stdout) != 0) return system_failure("cannot write the output");
    if (listing && listing->empty() && !request.filter.ids.empty()) return 0;
  }
}

Result<int> queue_main(const Arguments& arguments) {
  return arguments.has("watch") || arguments.has("interval") ? watch_queue(arguments)
                                                             : print_jobs(arguments, {.queued = true});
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
      .options = with_ad_output_options(
          {kOnlyMine,
           {"watch", 'w', Takes::nothing, "", "keep the table up to date; with ids, until those jobs have ended"},
           {"interval", 0, Takes::value, "SECONDS", "between its updates (2)"}}),
      .notes =
          "TIME is how long a job has run, or else how long ago it was submitted. `allot why ID` says more of a wait.",
      .examples =
          "allot q\nallot q alice -af:j JobStatus ConcurrencyLimits\nallot q -constraint 'RequestGpus > 0' --json",
      .run = queue_main,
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
