#include "tools/submit_file/submit_command.h"

#include <algorithm>
#include <cstdio>
#include <ctime>

#include "config/language/source.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_state.h"
#include "schema/posix/descriptor.h"
#include "schema/posix/files.h"
#include "schema/posix/users.h"
#include "tools/client/ad_output.h"
#include "tools/client/job_listing.h"
#include "tools/client/job_submission.h"
#include "tools/submit_file/submit_file.h"

namespace allot::tools {
namespace {

Result<SubmitFile> submit_file_of(const Arguments& arguments, const AdText& overrides) {
  SubmitFile file;
  std::vector<std::string> paths = arguments.values("file");
  for (const std::string& operand : arguments.operands) {
    const bool assigns = operand.find('=') != std::string::npos && !posix::exists(operand);
    (assigns ? file.defaults : paths).push_back(operand);
  }
  if (paths.size() > 1) return fail("give one submit file, not both {} and {}", paths[0], paths[1]);
  const bool from_input = paths.empty() || paths[0] == "-";
  file.name = from_input ? "stdin" : paths[0];
  ALLOT_ASSIGN(file.text, from_input ? posix::read_all(fileno(stdin), config::kLargestSourceFile)
                                     : config::read_source_file(paths[0]));
  file.appended = arguments.values("append");
  if (arguments.has("queue")) file.queue = join(arguments.values("queue"), " ");
  ALLOT_ASSIGN(file.overrides, classad::Ad::from_text(overrides));
  if (const std::optional<std::string> name = arguments.value("batch-name"))
    file.overrides.set(attr::kJobBatchName, *name);
  if (const std::optional<std::string> id = arguments.value("batch-id")) file.overrides.set("JobBatchId", *id);
  const std::optional<int64_t> most = parse_integer(arguments.value("maxjobs").value_or("0"));
  if (!most) return fail("-maxjobs needs a number");
  if (*most > 0) file.most_jobs = most;
  return file;
}

// Each job's whole ad, with what the submit daemon would add at once.
Status print_job_ads(std::FILE* stream, ClusterJobs jobs) {
  classad::Ad added;
  added.set(attr::kOwner, posix::current_user().name);
  added.set(attr::kQDate, std::time(nullptr));
  added.set(attr::kEnteredCurrentStatus, std::time(nullptr));
  added.set(attr::kJobStatus, static_cast<int>(JobStatus::idle));
  added.set(attr::kNumJobStarts, 0);
  added.set(attr::kRequestCpus, 1);
  ALLOT_ASSIGN(const classad::Ad given, classad::Ad::from_text(jobs.ad));
  added.update(given);
  jobs.ad = added.own_text();
  ALLOT_ASSIGN(const std::vector<ListedJobs> listing, read_job_list({posix::host_name(), {std::move(jobs)}}));
  for_each_job(listing, [&](const classad::Ad& job) { std::fputs((long_form(job) + "\n").c_str(), stream); });
  return {};
}

Status write_dry_run(const std::string& path, const ClusterJobs& jobs) {
  if (path == "-") return print_job_ads(stdout, jobs);
  std::FILE* stream = std::fopen(path.c_str(), "we");
  if (!stream) return system_failure("cannot write " + path);
  const Status printed = print_job_ads(stream, jobs);
  const bool failed = std::ferror(stream) != 0;
  return std::fclose(stream) != 0 || failed ? system_failure("cannot write " + path) : printed;
}

void print_outcome(const Arguments& arguments, int64_t cluster, int64_t count) {
  constexpr int64_t kMostDots = 60;
  const bool dry = arguments.has("dry-run");
  if (arguments.has("terse")) {
    if (count > 0) fmt::print("{0}.0 - {0}.{1}\n", cluster, count - 1);
  } else if (count == 0) {
    fmt::print("0 job(s) submitted.\n");
  } else {
    fmt::print("{} job(s){}\n{} job(s) {} to cluster {}.\n", dry ? "Dry-Run" : "Submitting",
               std::string(std::min(count, kMostDots), '.'), count, dry ? "dry-run" : "submitted", cluster);
  }
}

}  // namespace

std::vector<Option> submit_file_options() {
  return {
      {"append", 'a', Takes::value, "LINE",
       "as if the line stood before each queue statement; 'queue ...' replaces the file's"},
      {"queue", 0, Takes::values, "ARGUMENTS...", "the queue statement, for a file that has none"},
      {"batch-name", 0, Takes::value, "NAME", "the name under which condor_q groups the jobs"},
      {"terse", 0, Takes::nothing, "", "print only the first and last job's id"},
      {"verbose", 0, Takes::nothing, "", "also print each job's attributes"},
      {"dry-run", 0, Takes::value, "FILE", "queue nothing, and write each job's attributes to FILE (- is stdout)"},
      {"maxjobs", 0, Takes::value, "N", "refuse a file that makes more than N jobs"},
      {"disable", 0, Takes::nothing, "", "do not check that the log can be written"},
      {"file", 0, Takes::value, "FILE", ""},
      {"batch-id", 0, Takes::value, "ID", ""},
      {"spool", 0, Takes::nothing, "", ""},
      {"interactive", 0, Takes::nothing, "", ""},
      // Allot always does what these three ask.
      {"unused", 0, Takes::nothing, "", ""},
      {"single-cluster", 0, Takes::nothing, "", ""},
      {"factory", 0, Takes::nothing, "", ""},
  };
}

Result<int> run_submit_file(const Arguments& arguments, const AdText& overrides) {
  if (arguments.has("interactive")) return fail("-interactive is not offered; use `allot run --pty -- bash`");
  ALLOT_ASSIGN(SubmitFile file, submit_file_of(arguments, overrides));
  const std::optional<std::string> dry_run = arguments.value("dry-run");
  if (dry_run || arguments.has("disable")) file.file_checks = FileChecks::inputs;

  // The daemon is called as late as can be, so that a faulty file is reported even when it is away.
  std::optional<Client> connection;
  const auto client = [&]() -> Result<Client*> {
    if (connection) return &*connection;
    ALLOT_ASSIGN(Client opened, Client::connect());
    return &connection.emplace(std::move(opened));
  };
  if (!dry_run) {
    file.reserve_cluster = [&]() -> Result<int64_t> {
      ALLOT_ASSIGN(Client* const daemon, client());
      ALLOT_ASSIGN(const Submitted reserved, daemon->call<Submitted>(ReserveCluster{}));
      return reserved.cluster;
    };
  }
  ALLOT_ASSIGN(SubmitFileJobs read, read_submit_file(file));
  const int64_t count = read.count();
  read.jobs.ad.emplace("TotalSubmitProcs", std::to_string(count));
  if (arguments.has("spool"))
    read.warnings.emplace_back("-spool has no effect: input files are read when each job starts");

  if (dry_run) {
    read.jobs.cluster = 1;
    ALLOT_TRY(write_dry_run(*dry_run, read.jobs));
  } else if (count > 0) {
    ALLOT_ASSIGN(Client* const daemon, client());
    ALLOT_ASSIGN(const Answer answer,
                 send_submission(*daemon, {.jobs = arguments.has("verbose") ? read.jobs : std::move(read.jobs)}));
    ALLOT_ASSIGN(const Submitted submitted, read_answer<Submitted>(answer));
    read.jobs.cluster = submitted.cluster;
    read.warnings.insert(read.warnings.end(), answer.warnings.begin(), answer.warnings.end());
  }
  print_outcome(arguments, read.jobs.cluster, count);
  if (arguments.has("verbose")) ALLOT_TRY(print_job_ads(stdout, read.jobs));
  // Workflow tools take the id from the start of both streams together, so warnings come last.
  std::fflush(stdout);
  for (const std::string& warning : read.warnings) warn(warning);
  return 0;
}

}  // namespace allot::tools
