#include "tools/native/job_tables.h"

#include <map>

#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/base/units.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_summary.h"
#include "tools/native/wording.h"

namespace allot::tools::native {
namespace {

constexpr size_t kJobNameWidth = 28;

// Builds a table whose first column is the ids, joining neighbours that read the same.
class JobRows {
 public:
  explicit JobRows(std::vector<std::string> heading) : rows_{std::move(heading)} {}

  void add(const ListedJobs& jobs, std::vector<std::string> cells) {
    cells.insert(cells.begin(), "");
    const bool adjoins =
        jobs.cluster == cluster_ && procs_.step <= 1 && jobs.procs.step <= 1 &&
        (jobs.procs.first == procs_.first + procs_.count || procs_.first == jobs.procs.first + jobs.procs.count);
    if (adjoins && std::equal(cells.begin() + 1, cells.end(), rows_.back().begin() + 1)) {
      procs_ = {std::min(procs_.first, jobs.procs.first), procs_.count + jobs.procs.count, 1};
    } else {
      rows_.push_back(std::move(cells));
      cluster_ = jobs.cluster;
      procs_ = jobs.procs;
    }
    rows_.back().front() = describe_jobs(cluster_, procs_);
  }

  std::string text() && { return compact_table(std::move(rows_)); }

 private:
  Table rows_;
  int64_t cluster_ = 0;
  ProcRange procs_;
};

// The latest starts of the first and the last of the jobs.
std::string starts_cell(const ExpectedStarts& starts, const ListedJobs& jobs, WallTime now) {
  const auto start_of = [&](int64_t proc) -> std::string {
    const JobsForecast* forecast = starts.parts_of(jobs.submitter, jobs.cluster, {proc, 1, 1}).front().forecast;
    return forecast != nullptr && forecast->latest ? brief_date(*forecast->latest, now) : "";
  };
  const std::string first = start_of(jobs.procs.first);
  const std::string last = start_of(last_proc(jobs.procs));
  return first.empty() || first == last ? first : fmt::format("{} to {}", first, last.empty() ? "?" : last);
}

std::string where_it_runs(const ListedJobs& jobs, const JobSummary& job, const std::set<std::string>& silent_machines) {
  std::vector<std::string> silent = split_list(jobs.ad->get_string(attr::kAllocNodes).value_or(""));
  std::erase_if(silent, [&](const std::string& machine) { return !silent_machines.contains(machine); });
  return job.machines + (silent.empty() ? "" : ", no word from " + compress_host_list(silent)) +
         (job.reason.empty() ? "" : ", " + job.reason);
}

}  // namespace

std::string queue_table(const std::vector<ListedJobs>& listing, WallTime now, const ExpectedStarts& starts,
                        const std::set<std::string>& silent_machines) {
  if (listing.empty()) return "No jobs.\n";
  JobRows rows({"ID", "USER", "STATE", "TIME", "NEEDS", "LIMITS", "NAME", "STARTS BY", "WHERE OR WHY"});
  std::map<std::string, int64_t> totals;
  for (const ListedJobs& jobs : listing) {
    const JobSummary job = summarise_job(*jobs.ad, now);
    const bool running = job.state == "running";
    totals[job.state] += jobs.procs.count;
    const Seconds time = running ? job.run_time : Seconds{unix_seconds(now) - job.submitted};
    rows.add(jobs, {job.user, job.state, format_brief_duration(time), job.needs, shortened(job.limits, kJobNameWidth),
                    shortened(job.name, kJobNameWidth), running ? "" : starts_cell(starts, jobs, now),
                    running ? where_it_runs(jobs, job, silent_machines) : job.reason});
  }
  std::vector<std::string> parts;
  parts.reserve(totals.size());
  for (const auto& [state, count] : totals) parts.push_back(fmt::format("{} {}", count, state));
  return fmt::format("{}{}\n{}: {}\n", std::move(rows).text(), starts.caveat(now), counted(count_jobs(listing), "job"),
                     join(parts, ", "));
}

std::string history_table(const std::vector<ListedJobs>& listing, WallTime now) {
  if (listing.empty()) return "No jobs have ended.\n";
  JobRows rows({"ID", "USER", "STATE", "ENDED", "RAN", "ON", "NAME", "RESULT"});
  for (const ListedJobs& jobs : listing) {
    const JobSummary job = summarise_job(*jobs.ad, now);
    rows.add(jobs, {job.user, job.state, job.ended ? brief_date(from_unix_seconds(*job.ended), now) : "",
                    job.machines.empty() ? "" : format_brief_duration(job.run_time), job.machines,
                    shortened(job.name, kJobNameWidth), job.reason});
  }
  return std::move(rows).text();
}

}  // namespace allot::tools::native
