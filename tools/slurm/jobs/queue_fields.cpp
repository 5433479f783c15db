#include "tools/slurm/jobs/queue_fields.h"

#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/jobs/job_id.h"
#include "schema/posix/users.h"
#include "schema/resources/amount.h"
#include "tools/slurm/conventions.h"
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

template <const attr::Name& Name>
std::string per_gpu_text(Job job) {
  const std::optional<int64_t> each = job.number(Name);
  return each ? fmt::format("gres/gpu:{}", *each) : "N/A";
}

std::string burst_buffer_text(Job job) {
  for (const auto& [name, amount] : job.requested()) {
    if (name.starts_with(kBurstBufferPrefix)) return "capacity=" + memory_text(amount.ceil(), job.sizes_in_mib);
  }
  return "(null)";
}

constexpr std::string_view kZero = "0";
constexpr std::string_view kNull = "(null)";
constexpr std::string_view kNotApplicable = "N/A";
constexpr std::string_view kNoFederation = "NA";
constexpr std::string_view kNoTime = "0:00";
constexpr std::string_view kNotSet = "NotSet";

template <class Row, const std::string_view& Text>
std::string always(Row /*row*/) {
  return std::string(Text);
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
       [](Job j) { return memory_text(j.number(attr::kRequestDisk).value_or(0) / 1024, j.sizes_in_mib); }},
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
       [](Job j) { return memory_text(j.least_memory(), j.sizes_in_mib); },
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
      {{"NumNodes", 'D', "NODES"}, [](Job job) { return std::to_string(job.machines()); }},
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
      {{"Contiguous", 'O', "CONTIGUOUS"},
       [](Job job) { return string(job.ad->get(attr::kContiguous).is_true() ? "1" : "0"); }},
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
      {{"tres-alloc|tres", 0, "TRES_ALLOC"},
       [](Job j) { return tres_text(j.allocated_or_requested(), j.sizes_in_mib); }},
      {{"tres-per-job", 0, "TRES_PER_JOB"}, [](Job j) { return or_not_applicable(j.tres_per_job()); }},
      {{"tres-per-task", 0, "TRES_PER_TASK"}, [](Job j) { return or_not_applicable(j.tres_per_task()); }},
      {{"AccrueTime", 0, "ACCRUE_TIME"}, [](Job j) { return date_text(j.number(attr::kEligibleDate), "N/A"); }},
      {{"admin_comment", 0, "ADMIN_COMMENT"}, text_or_null<attr::kAdminComment>},
      {{"BurstBuffer", 0, "BURST_BUFFER"}, burst_buffer_text},
      {{"Cluster", 0, "CLUSTER"}, [](Job) { return cluster_name(); }},
      {{"cpus-per-tres", 0, "CPUS_PER_TRES"}, per_gpu_text<attr::kCpusPerGpu>},
      {{"Deadline", 0, "DEADLINE"}, [](Job j) { return date_text(j.number(attr::kDeadline), "N/A"); }},
      {{"DerivedEC", 0, "DERIVED_EC"}, derived_exit_code},
      {{"MaxCPUs", 0, "MAX_CPUS"}, [](Job j) { return to_string(j.count_of("cpu")); }},
      {{"MaxNodes", 0, "MAX_NODES"},
       [](Job job) {
         return std::to_string(std::max<int64_t>(job.number(attr::kMaxNodes).value_or(0), job.machines()));
       }},
      {{"mem-per-tres", 0, "MEM_PER_TRES"}, per_gpu_text<attr::kMemoryPerGpu>},
      {{"system_comment", 0, "SYSTEM_COMMENT"},
       [](Job j) { return or_null(j.text(j.held() ? attr::kHoldReason : attr::kEndReason)); }},
      // These mean nothing here, and show what Slurm does for a job that does not use them.
      {{"AllocSID", 0, "ALLOC_SID"}, always<Job, kZero>},
      {{"AssocID", 0, "ASSOC_ID"}, always<Job, kZero>},
      {{"BoardsPerNode", 0, "BOARDS_PER_NODE"}, always<Job, kZero>},
      {{"BurstBufferState", 0, "BURST_BUFFER_STATE"}, always<Job, kNull>},
      {{"ClusterFeature", 0, "CLUSTER_FEATURES"}, always<Job, kNull>},
      {{"Container", 0, "CONTAINER"}, always<Job, kNull>},
      {{"ContainerID", 0, "CONTAINERID"}, always<Job, kNull>},
      {{"DelayBoot", 0, "DELAY_BOOT"}, always<Job, kNoTime>},
      {{"HetJobID", 0, "HET_JOB_ID"}, always<Job, kNotApplicable>},
      {{"HetJobIDSet", 0, "HET_JOB_ID_SET"}, always<Job, kNotApplicable>},
      {{"HetJobOffset", 0, "HET_JOB_OFFSET"}, always<Job, kNotApplicable>},
      {{"LastSchedEval", 0, "LAST_SCHED_EVAL"}, always<Job, kNotApplicable>},
      {{"MCSLabel", 0, "MCSLABEL"}, always<Job, kNull>},
      {{"MinTime", 0, "TIME_MIN"}, always<Job, kNoTime>},
      {{"Network", 0, "NETWORK"}, always<Job, kNull>},
      {{"NTPerBoard", 0, "NTASKS_PER_BOARD"}, always<Job, kZero>},
      {{"NTPerCore", 0, "NTASKS_PER_CORE"}, always<Job, kNotApplicable>},
      {{"NTPerSocket", 0, "NTASKS_PER_SOCKET"}, always<Job, kNotApplicable>},
      {{"Origin", 0, "ORIGIN"}, always<Job, kNoFederation>},
      {{"OriginRaw", 0, "ORIGIN_RAW"}, always<Job, kNoFederation>},
      {{"PreemptTime", 0, "PREEMPT_TIME"}, always<Job, kNotApplicable>},
      {{"Prefer", 0, "PREFER"}, always<Job, kNull>},
      {{"Profile", 0, "PROFILE"}, always<Job, kNotSet>},
      {{"Reboot", 0, "REBOOT"}, always<Job, kZero>},
      {{"ReqSwitch", 0, "REQ_SWITCH"}, always<Job, kZero>},
      {{"ResizeTime", 0, "RESIZE_TIME"}, always<Job, kNotApplicable>},
      {{"SiblingsActive", 0, "ACTIVE_SIBLINGS"}, always<Job, kNoFederation>},
      {{"SiblingsActiveRaw", 0, "ACTIVE_SIBLINGS_RAW"}, always<Job, kNoFederation>},
      {{"SiblingsViable", 0, "VIABLE_SIBLINGS"}, always<Job, kNoFederation>},
      {{"SiblingsViableRaw", 0, "VIALBLE_SIBLINGS_RAW"}, always<Job, kNoFederation>},
      {{"SPerBoard", 0, "SOCKETS_PER_BOARD"}, always<Job, kZero>},
      {{"tres-bind", 0, "TRES_BIND"}, always<Job, kNotApplicable>},
      {{"tres-freq", 0, "TRES_FREQ"}, always<Job, kNotApplicable>},
      {{"tres-per-socket", 0, "TRES_PER_SOCKET"}, always<Job, kNotApplicable>},
      {{"Wait4Switch", 0, "WAIT4SWITCH"}, always<Job, kNoTime>},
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
      {{"ArrayJobID", 0, "ARRAY_JOB_ID"}, [](Step s) { return std::to_string(s.job->in_array ? s.job->cluster : 0); }},
      {{"ArrayTaskID", 0, "ARRAY_TASK_ID"}, [](Step s) { return s.job->in_array ? s.job->indexes() : "N/A"; }},
      {{"Cluster", 0, "CLUSTER"}, [](Step) { return cluster_name(); }},
      {{"StepState", 0, "STATE"}, [](Step s) { return std::string(step_state(s.step, *s.job)); }},
      {{"TimeLimit", 'l', "TIME_LIMIT", 10, false}, [](Step) { return std::string("N/A"); }},
      {{"Container", 0, "CONTAINER"}, always<Step, kNull>},
      {{"ContainerID", 0, "CONTAINERID"}, always<Step, kNull>},
      {{"CPUFreq", 0, "CPU_FREQ"}, always<Step, kNull>},
      {{"cpus-per-tres", 0, "CPUS_PER_TRES"}, always<Step, kNull>},
      {{"mem-per-tres", 0, "MEM_PER_TRES"}, always<Step, kNull>},
      {{"Network", 0, "NETWORK"}, always<Step, kNull>},
      {{"ResvPort", 0, "RESERVED_PORTS"}, always<Step, kNull>},
      {{"tres-bind", 0, "TRES_BIND"}, always<Step, kNull>},
      {{"tres-freq", 0, "TRES_FREQ"}, always<Step, kNull>},
      {{"tres-per-job", 0, "TRES_PER_JOB"}, always<Step, kNull>},
      {{"tres-per-node", 0, "TRES_PER_NODE"}, always<Step, kNull>},
      {{"tres-per-socket", 0, "TRES_PER_SOCKET"}, always<Step, kNull>},
      {{"tres-per-step", 0, "TRES_PER_STEP"}, always<Step, kNull>},
      {{"tres-per-task", 0, "TRES_PER_TASK"}, always<Step, kNull>},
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
