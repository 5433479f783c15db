#include "tools/slurm/jobs/queue_fields.h"

#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/jobs/job_id.h"
#include "schema/posix/users.h"
#include "schema/resources/tres_text.h"
#include "tools/slurm/spelling.h"

namespace allot::tools::slurm {
namespace {

using Job = const JobRow&;

template <const attr::Name& Name>
std::string text_or_null(Job job) {
  return or_null(job.text(Name));
}

template <const attr::Name& Name, int Otherwise>
std::string number_or(Job job) {
  return std::to_string(job.number(Name).value_or(Otherwise));
}

template <const attr::Name& Name>
std::string host_ranges(Job job) {
  return compress_host_list(split_list(job.text(Name)));
}

template <const attr::Name& Name>
std::string stream_of(Job job) {
  return job.stream_path(Name);
}

int64_t time_allowed(Job job) {
  return job.number(attr::kTimeLimit).value_or(INT64_MAX);
}

int64_t time_left(Job job) {
  return time_allowed(job) == INT64_MAX ? INT64_MAX : time_allowed(job) - job.elapsed();
}

std::string limit_text(int64_t seconds) {
  return seconds == INT64_MAX ? "UNLIMITED" : short_duration(seconds);
}

std::optional<int64_t> start_or_estimate(Job job) {
  return job.pending() ? job.expected_start : job.start();
}

std::string nodes_or_reason(Job job) {
  const std::string reason = job.reason();
  if (!job.pending() && reason == "None") return job.node_list();
  return fmt::format("{}({})", job.running() ? job.node_list() : "", reason);
}

std::string or_not_applicable(std::string text) {
  if (text.empty()) text = "N/A";
  return text;
}

int64_t priority_order(Job job) {
  return job.shown_priority();
}

int64_t id_order(Job job) {
  return task_number(job.first_job());
}

int64_t state_order(Job job) {
  return job.state - job_states().data();
}

constexpr bool kPerTask = true;

}  // namespace

const std::vector<Field<JobRow>>& queue_fields() {
  using std::string;
  using std::to_string;
  static const std::vector<Field<JobRow>> fields = {
      {{"Account", 'a', "ACCOUNT"}, text_or_null<attr::kAccount>},
      {{"tres-per-node|Gres", 'b', "TRES_PER_NODE"}, [](Job j) { return or_not_applicable(j.gres_per_node()); }},
      {{"MinCpus", 'c', "MIN_CPUS"}, number_or<attr::kRequestCpus, 1>},
      {{"MinTmpDisk", 'd', "MIN_TMP_DISK"},
       [](Job j) { return memory_text(j.number(attr::kRequestDisk).value_or(0) / 1024); }},
      {{"EndTime", 'e', "END_TIME"},
       [](Job j) { return date_text(j.expected_end(), j.running() ? "NONE" : "N/A"); },
       [](Job j) { return j.expected_end().value_or(INT64_MAX); }},
      {{"Feature", 'f', "FEATURES"}, text_or_null<attr::kFeatures>},
      {{"GroupName", 'g', "GROUP"}, [](Job j) { return posix::group_name(j.number(attr::kOwnerGid).value_or(0)); }},
      {{"OverSubscribe", 'h', "OVER_SUBSCRIBE"},
       [](Job j) { return string(j.number(attr::kExclusive) == 1 ? "NO" : "OK"); }},
      {{"JobArrayID", 'i', "JOBID"}, [](Job j) { return j.id(); }, id_order, kPerTask},
      {{"Name", 'j', "NAME"}, [](Job j) { return j.name(); }},
      {{"Comment", 'k', "COMMENT"}, text_or_null<attr::kComment>},
      {{"TimeLimit", 'l', "TIME_LIMIT"}, [](Job j) { return limit_text(time_allowed(j)); }, time_allowed},
      {{"MinMemory", 'm', "MIN_MEMORY"},
       [](Job j) { return memory_text(j.least_memory()); },
       [](Job j) { return j.least_memory(); }},
      {{"ReqNodes", 'n', "REQ_NODES"}, host_ranges<attr::kRequiredNodes>},
      {{"Command", 'o', "COMMAND"}, text_or_null<attr::kCmd>},
      {{"Priority", 'p', "PRIORITY"},
       [](Job j) { return fmt::format("{:.14f}", static_cast<double>(j.shown_priority()) / UINT32_MAX); },
       priority_order},
      {{"QOS", 'q', "QOS"}, text_or_null<attr::kQos>},
      {{"Reason", 'r', "REASON"}, [](Job j) { return j.reason(); }},
      {{"SelectJobInfo", 's', "SELECT_JOBINFO"}, [](Job) { return string(); }},
      {{"StateCompact", 't', "ST"}, [](Job j) { return string(j.state->code); }, state_order},
      {{"UserName", 'u', "USER"}, text_or_null<attr::kOwner>},
      {{"Reservation", 'v', "RESERVATION"}, [](Job j) { return or_null(j.reservation()); }},
      {{"WCKey", 'w', "WCKEY"}, text_or_null<attr::kWcKey>},
      {{"ExcNodes", 'x', "EXC_NODES"}, host_ranges<attr::kExcludedNodes>},
      {{"Nice", 'y', "NICE"}, number_or<attr::kNice, 0>},
      {{"sct", 'z', "S:C:T"}, [](Job) { return string("*:*:*"); }},
      {{"JobID", 'A', "JOBID"}, [](Job j) { return j.raw_id(); }, id_order, kPerTask},
      {{"BatchHost", 'B', "EXEC_HOST"}, [](Job j) { return j.nodes().empty() ? "n/a" : j.nodes().front(); }},
      {{"NumCPUs", 'C', "CPUS"}, [](Job j) { return to_string(j.count_of("cpu")); }},
      {{"NumNodes", 'D', "NODES"}, number_or<attr::kNumNodes, 1>},
      {{"Dependency", 'E', "DEPENDENCY"}, [](Job j) { return or_null(j.dependency()); }},
      {{"ArrayJobID", 'F', "ARRAY_JOB_ID"}, [](Job j) { return to_string(j.cluster); }},
      {{"GroupID", 'G', "GROUP"}, number_or<attr::kOwnerGid, 0>},
      {{"Sockets", 'H', "SOCKETS_PER_NODE"}, [](Job) { return string("*"); }},
      {{"Cores", 'I', "CORES_PER_SOCKET"}, [](Job) { return string("*"); }},
      {{"Threads", 'J', "THREADS_PER_CORE"}, [](Job) { return string("*"); }},
      {{"ArrayTaskID", 'K', "ARRAY_TASK_ID"},
       [](Job j) { return j.in_array ? j.indexes() : "N/A"; },
       nullptr,
       kPerTask},
      {{"TimeLeft", 'L', "TIME_LEFT"}, [](Job j) { return limit_text(time_left(j)); }, time_left},
      {{"TimeUsed", 'M', "TIME"}, [](Job j) { return short_duration(j.elapsed()); }, [](Job j) { return j.elapsed(); }},
      {{"NodeList", 'N', "NODELIST"}, [](Job j) { return j.node_list(); }},
      {{"Contiguous", 'O', "CONTIGUOUS"}, [](Job) { return string("0"); }},
      {{"Partition", 'P', "PARTITION"}, [](Job j) { return j.partition(); }},
      {{"PriorityLong", 'Q', "PRIORITY"}, [](Job j) { return to_string(j.shown_priority()); }, priority_order},
      {{"ReasonList", 'R', "NODELIST(REASON)"}, nodes_or_reason},
      {{"StartTime", 'S', "START_TIME"},
       [](Job j) { return date_text(start_or_estimate(j), "N/A"); },
       [](Job j) { return start_or_estimate(j).value_or(INT64_MAX); }},
      {{"State", 'T', "STATE"}, [](Job j) { return string(j.state->name); }, state_order},
      {{"UserID", 'U', "UID"}, number_or<attr::kOwnerUid, 0>},
      {{"SubmitTime", 'V', "SUBMIT_TIME"},
       [](Job j) { return date_text(j.number(attr::kQDate), "N/A"); },
       [](Job j) { return j.number(attr::kQDate).value_or(0); }},
      {{"Licenses", 'W', "LICENSES"}, text_or_null<attr::kConcurrencyLimits>},
      {{"CoreSpec", 'X', "CORE_SPEC"}, [](Job) { return string("N/A"); }},
      {{"SchedNodes", 'Y', "SCHEDNODES"}, [](Job) { return string("(null)"); }},
      {{"WorkDir", 'Z', "WORK_DIR"}, text_or_null<attr::kIwd>},
      {{"AllocNodes", 0, "ALLOC_NODES"}, text_or_null<attr::kSubmitHost>},
      {{"BatchFlag", 0, "BATCH_FLAG"}, [](Job j) { return string(j.is_batch() ? "1" : "0"); }},
      {{"cpus-per-task", 0, "CPUS_PER_TASK"}, number_or<attr::kCpusPerTask, 1>},
      {{"EligibleTime", 0, "ELIGIBLE_TIME"}, [](Job j) { return date_text(j.number(attr::kEligibleDate), "N/A"); }},
      {{"exit_code", 0, "EXIT_CODE"}, [](Job j) { return j.exit_code(); }},
      {{"NTPerNode", 0, "NTASKS_PER_NODE"}, number_or<attr::kTasksPerNode, 0>},
      {{"NumTasks", 0, "TASKS"}, [](Job j) { return to_string(j.tasks()); }},
      {{"PendingTime", 0, "PENDING_TIME"},
       [](Job j) {
         return to_string(j.start().value_or(j.end().value_or(j.now)) - j.number(attr::kQDate).value_or(0));
       }},
      {{"Requeue", 0, "REQUEUE"}, number_or<attr::kRequeue, 1>},
      {{"RestartCnt", 0, "RESTART_COUNT"}, [](const JobRow& job) { return std::to_string(job.restarts()); }},
      {{"StdErr", 0, "STDERR"}, stream_of<attr::kErr>, nullptr, kPerTask},
      {{"StdIn", 0, "STDIN"}, stream_of<attr::kIn>, nullptr, kPerTask},
      {{"StdOut", 0, "STDOUT"}, stream_of<attr::kOut>, nullptr, kPerTask},
      {{"tres-alloc|tres", 0, "TRES_ALLOC"}, [](Job j) { return format_tres(j.allocated_or_requested()); }},
      {{"tres-per-job", 0, "TRES_PER_JOB"}, [](Job) { return string("N/A"); }},
      {{"tres-per-task", 0, "TRES_PER_TASK"}, [](Job) { return string("N/A"); }},
  };
  return fields;
}

const std::vector<Field<StepRow>>& step_fields() {
  using Step = const StepRow&;
  static const std::vector<Field<StepRow>> fields = {
      {{"StepID", 'i', "STEPID"}, [](Step s) { return step_id(s.job->id(), s.step); }},
      {{"StepName|Name", 'j', "NAME"}, [](Step s) { return s.step.name; }},
      {{"UserName", 'u', "USER"}, [](Step s) { return s.job->text(attr::kOwner); }},
      {{"NumTasks", 'A', "TASKS"}, [](Step s) { return std::to_string(s.step.tasks); }},
      {{"TimeUsed", 'M', "TIME"},
       [](Step s) { return short_duration(step_elapsed(*s.job, s.step)); },
       [](Step s) { return step_elapsed(*s.job, s.step); }},
      {{"Nodes|NodeList", 'N', "NODELIST"}, [](Step s) { return compress_host_list(s.step.machines); }},
      {{"Partition", 'P', "PARTITION"}, [](Step s) { return s.job->partition(); }},
      {{"StartTime", 'S', "START_TIME"}, [](Step s) { return date_text(unix_seconds(s.step.started), ""); }},
      {{"UserID", 'U', "UID"}, [](Step s) { return number_or<attr::kOwnerUid, 0>(*s.job); }},
      {{"JobID", 0, "JOBID"}, [](Step s) { return s.job->raw_id(); }},
      {{"NumCPUs", 0, "CPUS"}, [](Step s) { return std::to_string(s.step.cpus); }},
  };
  return fields;
}

std::vector<StepRow> running_steps(const std::vector<JobRow>& jobs) {
  std::vector<StepRow> rows;
  for (const JobRow& job : jobs) {
    if (!job.running()) continue;
    for (StepRecord& step : steps_of(job)) {
      if (!step.ended) rows.push_back({&job, std::move(step)});
    }
  }
  return rows;
}

}  // namespace allot::tools::slurm
