// condor_q and condor_history.
#include <algorithm>
#include <ctime>
#include <map>
#include <utility>

#include <sys/stat.h>
#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/jobs/job_id.h"
#include "schema/posix/files.h"
#include "schema/posix/users.h"
#include "tools/client/ad_output.h"
#include "tools/condor/analysis.h"
#include "tools/condor/commands.h"
#include "tools/condor/job_cells.h"
#include "tools/condor/logged_jobs.h"
#include "tools/condor/queue_tables.h"
#include "tools/condor/schedd.h"

namespace allot::tools::condor {
namespace {

Result<ListJobs> listing_request(const Arguments& arguments, const AdOutput& output,
                                 std::vector<std::string> constraints) {
  for (std::string& constraint : arguments.values("constraint")) constraints.push_back(std::move(constraint));
  ListJobs request{.attributes = output.chosen() ? output.attributes() : table_attributes()};
  ALLOT_ASSIGN(request.filter, job_filter(arguments.operands, constraints));
  ALLOT_ASSIGN(request.limit, count_option(arguments, "limit"));
  return request;
}

bool is_chosen_by(const JobFilter& filter, const ListedJobs& job) {
  const auto names_it = [&](const JobSelector& id) {
    return id.cluster == job.cluster && (id.procs.empty() || id.procs.front().first == job.procs.first);
  };
  return (filter.ids.empty() && filter.users.empty()) || std::ranges::any_of(filter.ids, names_it) ||
         contains(filter.users, text_cell(*job.ad, attr::kOwner));
}

// As the queue would answer. A log names no owner, so its jobs are taken to be those of the file's.
Result<std::vector<ListedJobs>> list_logged_jobs(const std::string& path, const ListJobs& request) {
  ALLOT_ASSIGN(const std::string text, posix::read_file(path, SIZE_MAX));
  ALLOT_ASSIGN(const classad::Expr constraint,
               classad::Expr::parse(request.filter.constraint.empty() ? "true" : request.filter.constraint));
  struct stat file {};
  stat(path.c_str(), &file);
  std::vector<ListedJobs> jobs = jobs_in_log(text, path, posix::user_with_id(file.st_uid, file.st_gid).name);
  if (jobs.empty() && !trim(text).empty()) return fail("{} has no event of a job; is it an event log?", path);
  std::erase_if(jobs, [&](const ListedJobs& job) {
    const auto ended = from_unix_seconds(job.ad->get_integer(attr::kCompletionDate).value_or(0));
    return !is_chosen_by(request.filter, job) || !meets(job.job(job.procs.first), constraint) ||
           ended < request.ended_since;
  });
  if (request.ended) std::ranges::reverse(jobs);
  jobs.resize(std::min<int64_t>(std::ssize(jobs), request.limit.value_or(INT64_MAX)));
  return jobs;
}

Result<std::vector<ListedJobs>> listing_for(const Arguments& arguments, const ListJobs& request) {
  if (const auto path = arguments.value("userlog")) return list_logged_jobs(*path, request);
  ALLOT_ASSIGN(Client client, connect_to_schedd(arguments));
  return list_jobs(client, request);
}

int print_chosen(AdOutput& output, const std::vector<ListedJobs>& listing) {
  for (const ListedJobs& jobs : listing) output.print(jobs);
  output.finish();
  return 0;
}

void print_banner(const std::string& schedd) {
  const std::time_t now = std::time(nullptr);
  std::tm at{};
  localtime_r(&now, &at);
  fmt::print("\n\n-- Schedd: {} @ {:02}/{:02}/{:02} {:02}:{:02}:{:02}\n", schedd, at.tm_mon + 1, at.tm_mday,
             at.tm_year % 100, at.tm_hour, at.tm_min, at.tm_sec);
}

Result<int> print_analyses(const std::vector<ListedJobs>& listing, bool in_detail) {
  if (listing.empty()) return fail("no job in the queue matches; `allot why JOB` also explains one that has ended");
  std::string schedd;
  for (const ListedJobs& jobs : listing) {
    if (std::exchange(schedd, jobs.submitter) != jobs.submitter) print_banner(schedd);
    ALLOT_ASSIGN(Client client, Client::connect_to_queue(schedd));
    ALLOT_ASSIGN(const Explanation explanation, client.call<Explanation>(ExplainJob{{jobs.cluster, jobs.procs.first}}));
    fmt::print("{}", analysis_text(jobs, explanation, in_detail));
  }
  return 0;
}

void print_queue(const Arguments& arguments, const std::vector<ListedJobs>& listing) {
  print_banner(listing.empty() ? arguments.value("name").value_or(posix::host_name()) : listing.front().submitter);
  if (!arguments.has("totals")) {
    if (arguments.has("hold")) {
      print_held_jobs(listing);
    } else if (arguments.has("run")) {
      print_running_jobs(listing);
    } else if (arguments.has("nobatch") || (arguments.has("dag") && !arguments.has("batch"))) {
      print_jobs(listing, arguments.has("dag"));
    } else {
      print_batches(listing);
    }
    fmt::print("\n");
  }
  fmt::print("Total for query: {}\n\n", totals_line(listing));
}

Result<int> run_q(const Arguments& arguments) {
  ALLOT_ASSIGN(AdOutput output, AdOutput::from(arguments));
  std::vector<std::string> states;
  if (arguments.has("idle")) states.emplace_back("JobStatus == 1");
  if (arguments.has("run")) states.emplace_back("JobStatus == 2");
  if (arguments.has("hold")) states.emplace_back("JobStatus == 5");
  ALLOT_ASSIGN(ListJobs request,
               listing_request(arguments, output, states.empty() ? states : std::vector{join(states, " || ")}));
  request.queued = true;
  for (const std::string& user : arguments.values("submitter"))
    request.filter.users.push_back(user.substr(0, user.find('@')));
  if (request.filter.ids.empty() && request.filter.users.empty() && !arguments.has("allusers") && geteuid() != 0) {
    request.filter.users = {posix::current_user().name};
  }
  const bool analyses = arguments.has("analyze") || arguments.has("better-analyze");
  if (analyses && output.chosen()) return fail("an analysis has a form of its own; for JSON, use `allot why --json`");
  if (analyses) request.attributes.clear();

  ALLOT_ASSIGN(Client client, connect_to_schedd(arguments));
  ALLOT_ASSIGN(std::vector<ListedJobs> listing, list_jobs(client, request));
  std::ranges::stable_sort(listing, {}, &ListedJobs::submitter);
  if (analyses) return print_analyses(listing, arguments.has("better-analyze"));
  if (output.chosen()) return print_chosen(output, listing);
  if (listing.empty() && arguments.has("global")) {
    fmt::print("All queues are empty\n");
    return 0;
  }
  std::map<std::string, std::vector<ListedJobs>> by_schedd;
  for (ListedJobs& jobs : listing) by_schedd[jobs.submitter].push_back(std::move(jobs));
  for (const auto& entry : by_schedd) print_queue(arguments, entry.second);
  if (by_schedd.empty()) print_queue(arguments, {});
  return 0;
}

Result<int> run_history(const Arguments& arguments) {
  ALLOT_ASSIGN(AdOutput output, AdOutput::from(arguments));
  ALLOT_ASSIGN(ListJobs request, listing_request(arguments, output, {}));
  request.ended = true;
  ALLOT_ASSIGN(const std::optional<int64_t> since, count_option(arguments, "completedsince"));
  if (since) request.ended_since = from_unix_seconds(*since);
  ALLOT_ASSIGN(std::vector<ListedJobs> listing, listing_for(arguments, request));
  if (arguments.has("forwards")) std::ranges::reverse(listing);
  if (output.chosen()) return print_chosen(output, listing);
  fmt::print(" ID      OWNER            SUBMITTED     RUN_TIME ST  COMPLETED CMD\n");
  for (const ListedJobs& jobs : listing) {
    print_job_rows(jobs, [](const classad::Ad& job) {
      return fmt::format("{:14} {} {} {} {} {}", text_cell(job, attr::kOwner), date_cell(job, attr::kQDate),
                         run_time_cell(job), status_letter(job), date_cell(job, attr::kCompletionDate),
                         command_cell(job));
    });
  }
  return 0;
}

// Its own rows come last, so that -a and -f mean what they do in the shared ones.
std::vector<Option> after_ad_output_options(std::initializer_list<Option> own) {
  std::vector<Option> options = with_ad_output_options({});
  options.insert(options.end(), own);
  return options;
}

}  // namespace

Command q_command() {
  return {
      .name = "condor_q",
      .borrowed = true,
      .summary = "List waiting, running and held jobs",
      .usage = "[options] [CLUSTER | CLUSTER.PROC | USER]...",
      .syntax = Syntax::condor,
      .options = after_ad_output_options({
          {"allusers", 'a', Takes::nothing, "", "every user's jobs"},
          {"submitter", 0, Takes::value, "USER", "that user's jobs"},
          {"nobatch", 0, Takes::nothing, "", "a row for each job"},
          kScheddOption,
          {"global", 'g', Takes::nothing, "", "the jobs of every submit daemon"},
          {"batch", 0, Takes::nothing, "", "a row for each batch (the default)"},
          {"dag", 0, Takes::nothing, "", "a row for each job, with its workflow node"},
          {"idle", 0, Takes::nothing, "", "only waiting jobs"},
          {"run|running", 0, Takes::nothing, "", "only running jobs, and where"},
          {"hold|held", 0, Takes::nothing, "", "only held jobs, and why"},
          {"totals", 0, Takes::nothing, "", "only the counts"},
          {"limit", 0, Takes::value, "N", "at most N jobs"},
          {"analyze|analyse", 0, Takes::nothing, "", "say what stands in each job's way"},
          {"better-analyze|better-analyse", 0, Takes::nothing, "",
           "the same, and how many machines each condition leaves"},
          {"wide", 0, Takes::nothing, "", ""},  // nothing is ever cut short
      }),
      .notes = "It lists the caller's own jobs, unless a job or user is named or the caller is root.",
      .examples =
          "condor_q -nobatch\ncondor_q -allusers -af:j Owner JobStatus LastRejMatchReason\ncondor_q -better-analyze "
          "12.3",
      .run = run_q,
  };
}

Command history_command() {
  return {
      .name = "condor_history",
      .borrowed = true,
      .summary = "List ended jobs, the newest first",
      .usage = "[options] [CLUSTER | CLUSTER.PROC | USER]...",
      .syntax = Syntax::condor,
      .options = after_ad_output_options({
          {"limit|match", 0, Takes::value, "N", "only the N newest"},
          {"completedsince", 0, Takes::value, "SECONDS", "only jobs that ended since that Unix time"},
          {"userlog", 0, Takes::value, "FILE", "list the jobs of this event log instead, ended or not"},
          kScheddOption,
          {"forwards", 0, Takes::nothing, "", "the oldest first"},
          {"backwards", 0, Takes::nothing, "", ""},
          {"wide", 0, Takes::nothing, "", ""},
      }),
      .examples = "condor_history -limit 10\ncondor_history 12 -af:j ExitCode RemoteWallClockTime",
      .run = run_history,
  };
}

}  // namespace allot::tools::condor
