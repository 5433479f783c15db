#include <algorithm>

#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/posix/users.h"
#include "schema/resources/tres_text.h"
#include "tools/slurm/control/held_shares.h"
#include "tools/slurm/control/records.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/jobs/job_choice.h"
#include "tools/slurm/jobs/job_json.h"
#include "tools/slurm/jobs/queue_fields.h"
#include "tools/slurm/jobs/waiting_jobs.h"
#include "tools/slurm/spelling.h"

namespace allot::tools::slurm {
namespace {

std::string identity_line(const JobRow& job) {
  std::string line = "JobId=" + job.raw_id();
  if (job.in_array) line += fmt::format(" ArrayJobId={} ArrayTaskId={}", job.cluster, job.indexes());
  if (const auto at_once = job.number(attr::kMaxRunning)) line += fmt::format(" ArrayTaskThrottle={}", *at_once);
  return line + " JobName=" + job.name();
}

void add_optional_lines(Record& record, const JobRow& job) {
  const auto add = [&](std::string_view key, const std::string& value) {
    if (!value.empty()) record.push_back(fmt::format("{}={}", key, value));
  };
  add("Reservation", job.reservation());
  if (const std::string name = job.text(attr::kJobTemplate); !name.empty())
    add("Template", name + " ResourcePool=" + job.text(attr::kResourcePool));
  add("WCKey", job.text(attr::kWcKey));
  add("AdminComment", job.text(attr::kAdminComment));
  add("Comment", job.text(attr::kComment));
  add("Extra", job.text(attr::kExtra));
  add("SystemComment", job.text(job.held() ? attr::kHoldReason : attr::kEndReason));
  if (job.is_batch()) {
    add("StdErr", job.stream_path(attr::kErr));
    add("StdIn", job.stream_path(attr::kIn));
    add("StdOut", job.stream_path(attr::kOut));
  }
  add("TresPerJob", job.tres_per_job());
  add("TresPerNode", job.gres_per_node());
  add("TresPerTask", job.tres_per_task());
  if (const std::string events = job.text(attr::kMailEvents); !events.empty())
    add("MailUser", job.ad->get_string(attr::kMailUser).value_or(job.text(attr::kOwner)) + " MailType=" + events);
}

Record job_record(const JobRow& job, bool details) {
  const auto text = [&](attr::Name name) { return or_null(job.text(name)); };
  const auto number = [&](attr::Name name, int64_t otherwise) { return job.number(name).value_or(otherwise); };
  const auto hosts = [&](attr::Name name) { return or_null(compress_host_list(split_list(job.text(name)))); };
  const std::optional<int64_t> limit = job.number(attr::kTimeLimit);
  const std::optional<int64_t> eligible = job.number(attr::kEligibleDate);
  std::string reason = job.reason();
  std::replace(reason.begin(), reason.end(), ' ', '_');
  Record record = {
      identity_line(job),
      fmt::format("UserId={}({}) GroupId={}({}) MCS_label=N/A", text(attr::kOwner), number(attr::kOwnerUid, 0),
                  posix::group_name(number(attr::kOwnerGid, 0)), number(attr::kOwnerGid, 0)),
      fmt::format("Priority={} Nice={} Account={} QOS={}", job.shown_priority(), number(attr::kNice, 0),
                  text(attr::kAccount), text(attr::kQos)),
      fmt::format("JobState={} Reason={} Dependency={}", job.state->name, reason, or_null(job.dependency())),
      fmt::format("Requeue={} Restarts={} BatchFlag={:d} Reboot=0 ExitCode={}", number(attr::kRequeue, 1),
                  job.restarts(), job.is_batch(), job.exit_code()),
      fmt::format("RunTime={} TimeLimit={} TimeMin=N/A", long_duration(job.elapsed()),
                  limit ? long_duration(*limit) : "UNLIMITED"),
      fmt::format("SubmitTime={} EligibleTime={}", date_text(job.number(attr::kQDate), "Unknown"),
                  date_text(eligible ? eligible : job.number(attr::kDeferralTime), "Unknown")),
      fmt::format("StartTime={} EndTime={} Deadline={}",
                  date_text(job.pending() ? job.expected_start : job.start(), "Unknown"),
                  date_text(job.expected_end(), "Unknown"), date_text(job.number(attr::kDeadline), "N/A")),
      fmt::format("Partition={} AllocNode:Sid={}:0", job.partition(), text(attr::kSubmitHost)),
      fmt::format("ReqNodeList={} ExcNodeList={}", hosts(attr::kRequiredNodes), hosts(attr::kExcludedNodes)),
      "NodeList=" + job.node_list()};
  if (!job.nodes().empty()) record.push_back("BatchHost=" + job.nodes().front());
  record.insert(record.end(),
                {fmt::format("NumNodes={} NumCPUs={} NumTasks={} CPUs/Task={}", job.machine_range(),
                             job.count_of("cpu"), job.tasks(), number(attr::kCpusPerTask, 1)),
                 "ReqTRES=" + format_tres(job.requested()), "AllocTRES=" + or_null(format_tres(job.allocated())),
                 "TRES=" + format_tres(job.allocated_or_requested())});
  if (details) add_held_shares(record, job);
  record.insert(
      record.end(),
      {fmt::format("MinCPUsNode={} MinMemory{}={} MinTmpDiskNode={}", number(attr::kRequestCpus, 1),
                   job.number(attr::kMemoryPerCpu) ? "CPU" : "Node", memory_text(job.least_memory()),
                   memory_text(number(attr::kRequestDisk, 0) / 1024)),
       "Features=" + text(attr::kFeatures),
       fmt::format("OverSubscribe={} Contiguous={:d} Licenses={}", number(attr::kExclusive, 0) != 0 ? "NO" : "OK",
                   job.ad->get(attr::kContiguous).is_true(), text(attr::kConcurrencyLimits)),
       "Command=" + text(attr::kCmd), "WorkDir=" + text(attr::kIwd)});
  add_optional_lines(record, job);
  return record;
}

}  // namespace

Status show_jobs(const ShowRequest& request) {
  ALLOT_ASSIGN(const JobChoice choice, JobChoice::from({}, request.words));
  ListJobs listing{.queued = true, .ended = true};
  if (choice.named.empty()) listing.ended_since = read_clocks().wall - kRecentlyEnded;
  ALLOT_ASSIGN(std::vector<JobRow> jobs, fetch_rows(request.client, choice, listing, own_attributes_of));
  if (jobs.empty() && !choice.named.empty()) return unknown_job();
  if (jobs.empty() && !request.json) fmt::print("No jobs in the system\n");
  add_priorities(request.client, jobs);
  add_expected_starts(request.client, jobs);
  if (request.json) return print_queue_json(jobs);
  for (const JobRow& job : jobs) print_record(request, job_record(job, request.details));
  return {};
}

Status show_steps(const ShowRequest& request) {
  ALLOT_ASSIGN(const JobChoice choice, JobChoice::from({}, request.words));
  ALLOT_ASSIGN(const std::vector<JobRow> jobs,
               fetch_rows(request.client, choice, {.queued = true, .with_steps = true}));
  bool any = false;
  for (const auto& [job, step] : running_steps(jobs)) {
    if (!choice.takes(*job, step.number)) continue;
    any = true;
    print_record(
        request,
        {fmt::format("StepId={} UserId={} StartTime={}", step_id(job->id(), step),
                     job->number(attr::kOwnerUid).value_or(0), date_text(unix_seconds(step.started), "")),
         fmt::format("State=RUNNING Partition={} NodeList={}", job->partition(), compress_host_list(step.machines)),
         fmt::format("Nodes={} CPUs={} Tasks={} Name={}", step.machines.size(), step.cpus, step.tasks, step.name)});
  }
  if (!any && !choice.named.empty()) return fail("Job step {} not found", join(request.words));
  if (!any) fmt::print("No job steps in the system\n");
  return {};
}

}  // namespace allot::tools::slurm
