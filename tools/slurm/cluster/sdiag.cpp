// The counts of jobs that monitors read from sdiag. A cycle here costs only what changed, and is not timed.
#include <array>
#include <ctime>

#include "schema/base/clock.h"
#include "schema/base/units.h"
#include "schema/proto/pool_calls.h"
#include "tools/slurm/commands.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/job_names.h"
#include "tools/slurm/jobs/job_choice.h"
#include "tools/slurm/json_document.h"

namespace allot::tools::slurm {
namespace {

struct JobCounts {
  int64_t submitted = 0;
  int64_t started = 0;
  int64_t completed = 0;
  int64_t canceled = 0;
  int64_t failed = 0;
  int64_t pending = 0;
  int64_t running = 0;
  int64_t eligible = 0;
};

// To Slurm a job has completed whatever its exit code, and has failed only if the cluster failed it.
Result<JobCounts> count_jobs_since(Client& client, WallTime since) {
  ALLOT_ASSIGN(const std::vector<JobRow> jobs,
               fetch_rows(client, {}, {.queued = true, .ended = true, .ended_since = since}));
  JobCounts counts;
  for (const JobRow& job : jobs) {
    const int64_t tasks = count_indexes(job.procs);
    if (job.number(attr::kQDate) >= unix_seconds(since)) counts.submitted += tasks;
    if (job.start() >= unix_seconds(since)) counts.started += tasks;
    if (job.state->ended)
      (job.state->code == "CA" ? counts.canceled : job.state->code == "NF" ? counts.failed : counts.completed) += tasks;
  }
  ALLOT_ASSIGN(const PoolJobs pool, client.call<PoolJobs>(ListPoolJobs{}));
  counts.running = std::ssize(pool.running);
  for (const QueuedJobs& queued : pool.queued) {
    counts.pending += queued.queued;
    counts.eligible += queued.waiting;
  }
  counts.pending = std::max<int64_t>(counts.pending - counts.running, 0);
  return counts;
}

// "Thu Dec 31 18:59:09 2026 (1798743549)".
std::string moment_text(WallTime time) {
  const std::time_t seconds = unix_seconds(time);
  std::array<char, 32> date{};
  return fmt::format("{} ({})", trim(ctime_r(&seconds, date.data())), seconds);
}

Result<int> run_sdiag(const Arguments& arguments) {
  if (!arguments.operands.empty()) return fail("Unrecognized option: {}", arguments.operands[0]);
  const WallTime now = read_clocks().wall;
  ALLOT_ASSIGN(const WallTime since, parse_timestamp("today", now, Bias::past));
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const JobCounts jobs, count_jobs_since(client, since));
  if (arguments.has("json")) {
    ALLOT_TRY(print_json("statistics", {{"req_time", json_number(unix_seconds(now))},
                                        {"req_time_start", json_number(unix_seconds(since))},
                                        {"server_thread_count", 1},
                                        {"agent_queue_size", 0},
                                        {"dbd_agent_queue_size", 0},
                                        {"schedule_queue_length", jobs.eligible},
                                        {"jobs_submitted", jobs.submitted},
                                        {"jobs_started", jobs.started},
                                        {"jobs_completed", jobs.completed},
                                        {"jobs_canceled", jobs.canceled},
                                        {"jobs_failed", jobs.failed},
                                        {"jobs_pending", jobs.pending},
                                        {"jobs_running", jobs.running},
                                        {"job_states_ts", json_number(unix_seconds(now))}}));
    return 0;
  }
  fmt::print("{0:*<55}\nsdiag output at {1}\nData since      {2}\n{0:*<55}\n", "", moment_text(now),
             moment_text(since));
  fmt::print("Server thread count:  1\nAgent queue size:     0\nDBD Agent queue size: 0\n\n");
  fmt::print("Jobs submitted: {}\nJobs started:   {}\nJobs completed: {}\nJobs canceled:  {}\nJobs failed:    {}\n\n",
             jobs.submitted, jobs.started, jobs.completed, jobs.canceled, jobs.failed);
  fmt::print("Job states ts:  {}\nJobs pending:   {}\nJobs running:   {}\n\n", moment_text(now), jobs.pending,
             jobs.running);
  fmt::print("Main schedule statistics (microseconds):\n\tLast queue length: {}\n", jobs.eligible);
  return 0;
}

}  // namespace

Command sdiag_command() {
  return {.name = "sdiag",
          .summary = "Count today's jobs and those in the queue, as Slurm's sdiag does",
          .usage = "[options]",
          .options = with_json_options(
              {{"all", 'a'}, {"reset", 'r'}, {"sort-by-id", 'i'}, {"sort-by-time", 't'}, {"sort-by-time2", 'T'}}),
          .notes = "The times of cycles and of calls are left out.",
          .examples = "sdiag",
          .run = as_slurm<run_sdiag>};
}

}  // namespace allot::tools::slurm
