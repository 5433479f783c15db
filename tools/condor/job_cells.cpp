#include "tools/condor/job_cells.h"

#include <algorithm>
#include <ctime>

#include "schema/jobs/job_state.h"
#include "tools/client/value_format.h"

namespace allot::tools::condor {

std::vector<std::string> table_attributes() {
  std::vector<std::string> names = attr::list_of(attr::kCondorRow);
  names.insert(names.end(), {"JobDescription", "DAGManJobId", "DAGNodeName", "TotalSubmitProcs"});
  return names;
}

JobStatus status_of(const classad::Ad& job) {
  return static_cast<JobStatus>(std::clamp<int64_t>(job.get_integer(attr::kJobStatus).value_or(1), 1, 5));
}

char status_letter(const classad::Ad& job) {
  return "?IRXCH"[static_cast<int>(status_of(job))];
}

std::string text_cell(const classad::Ad& job, std::string_view name) {
  return printable(job.get_string(name).value_or(""));
}

std::string date_cell(const classad::Ad& job, std::string_view name) {
  const int64_t date = job.get_integer(name).value_or(0);
  return date > 0 ? month_day_and_time(date) : "    ???    ";
}

std::string run_time_cell(const classad::Ad& job) {
  int64_t seconds = job.get_integer(attr::kRemoteWallClockTime).value_or(0);
  if (const std::optional<int64_t> start = job.get_integer(attr::kJobCurrentStartDate);
      start && status_of(job) == JobStatus::running) {
    seconds += std::time(nullptr) - *start;
  }
  return days_and_clock(seconds);
}

std::string command_cell(const classad::Ad& job) {
  if (job.contains("JobDescription")) return "(" + text_cell(job, "JobDescription") + ")";
  const std::string path = text_cell(job, job.contains(attr::kCmd) ? attr::kCmd : attr::kJobBatchName);
  const std::string words = text_cell(job, job.contains(attr::kArguments) ? attr::kArguments : attr::kArgs);
  return path.substr(path.rfind('/') + 1) + (words.empty() ? "" : " ") + words;
}

void print_job_rows(const ListedJobs& jobs, const std::function<std::string(const classad::Ad&)>& rest) {
  const std::string shared = rest(*jobs.ad);
  for (int64_t i = 0; i < jobs.procs.count; ++i)
    fmt::print("{:4}.{:<3} {}\n", jobs.cluster, jobs.procs.first + i * jobs.procs.step, shared);
}

Result<std::optional<int64_t>> count_option(const Arguments& arguments, std::string_view name) {
  const std::optional<std::string> given = arguments.value(name);
  const std::optional<int64_t> count = parse_integer(given.value_or(""));
  if (given && count.value_or(-1) < 0) return fail("-{} needs a whole number, not '{}'", name, printable(*given));
  return count;
}

}  // namespace allot::tools::condor
