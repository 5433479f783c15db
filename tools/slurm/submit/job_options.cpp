#include "tools/slurm/submit/job_options.h"

#include <algorithm>

#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_state.h"
#include "schema/posix/process.h"
#include "tools/slurm/submit/gres_options.h"
#include "tools/slurm/submit/option_values.h"
#include "tools/slurm/submit/task_options.h"

namespace allot::tools::slurm {
namespace {

using Reader = Status (*)(JobRequest&, const std::string&);

// Who has an option. The first three are the values of Submitter.
constexpr unsigned kBatch = 1;
constexpr unsigned kRun = 2;
constexpr unsigned kAlloc = 4;
constexpr unsigned kStep = kRun | 8;
constexpr unsigned kJob = kBatch | kRun | kAlloc;
constexpr unsigned kJobOrStep = kJob | kStep;

struct JobOption {
  Option option;
  unsigned scope = kJob;
  Reader read = nullptr;      // without one, its name joins the request's flags
  std::string_view variable;  // after SBATCH_, SALLOC_ or SLURM_
};

// A known option that Allot cannot honour.
struct UnmetOption {
  Option option;
  unsigned scope = kJob;
  bool hint = false;          // it is reported, where any other is refused
  std::string_view harmless;  // values that ask for what Allot does anyway
};

template <const attr::Name& Name>
Status read_text(JobRequest& request, const std::string& text) {
  request.ad.erase(Name);
  if (!text.empty()) request.ad.set(Name, text);
  return {};
}

template <const attr::Name& Name, auto Value>
Status read_constant(JobRequest& request, const std::string& /*text*/) {
  request.ad.set(Name, Value);
  return {};
}

template <const attr::Name& Name>
Status read_stream(JobRequest& request, const std::string& text) {
  if (text.starts_with("~/")) {
    request.warnings.push_back(fmt::format(
        "no shell has expanded the ~ of '{}', so it names a folder ~; write the home folder out", printable(text)));
  }
  return read_text<Name>(request, iequals(text, "none") ? "/dev/null" : text);
}

template <auto Member>
Status read_count(JobRequest& request, const std::string& text) {
  ALLOT_ASSIGN(request.shape.*Member, parse_count(text));
  return {};
}

template <auto Member>
Status read_cpus(JobRequest& request, const std::string& text) {
  request.shape.cpus_per_task = request.shape.cpus_per_gpu = std::nullopt;
  return read_count<Member>(request, text);
}

template <auto Member>
Status read_gres(JobRequest& request, const std::string& text) {
  ALLOT_ASSIGN(request.shape.*Member, Member == &JobShape::gres ? parse_gres(text) : parse_gpus(text));
  return {};
}

// Each way to ask for memory replaces the others.
template <auto Member>
Status read_memory(JobRequest& request, const std::string& text) {
  ALLOT_ASSIGN(const int64_t mib, parse_slurm_size(text));
  request.shape.memory = request.shape.memory_per_cpu = request.shape.memory_per_gpu = std::nullopt;
  request.shape.*(mib == 0 ? &JobShape::memory : Member) = mib;
  return {};
}

template <auto Member>
Status read_member(JobRequest& request, const std::string& text) {
  request.*Member = text;
  return {};
}

template <auto Member>
Status read_task_hook(JobRequest& request, const std::string& text) {
  request.step.*Member = text.empty() || iequals(text, "none") ? "" : posix::shell_quoted(text);
  return {};
}

Status read_kill_on_bad_exit(JobRequest& request, const std::string& text) {
  const std::optional<bool> kill = text.empty() ? true : parse_boolean(text);
  if (!kill) return fail("'{}' is neither 0 nor 1", text);
  std::erase(request.flags, "kill-on-bad-exit");
  if (*kill) request.flags.emplace_back("kill-on-bad-exit");
  return {};
}

Status read_propagate(JobRequest& request, const std::string& text) {
  ALLOT_ASSIGN(const std::vector<std::string> names, posix::parse_limit_names(text.empty() ? "ALL" : text));
  request.limits = posix::own_resource_limits(names);
  request.limits.chosen = true;
  return {};
}

Status read_job_to_join(JobRequest& /*request*/, const std::string& /*text*/) {
  return {};  // srun reads it before any other option
}

constexpr Takes kFlag = Takes::nothing;
constexpr Takes kValue = Takes::value;
constexpr Takes kMaybe = Takes::optional_value;

// clang-format off
constexpr JobOption kJobOptions[] = {
  {{"account", 'A', kValue, "NAME", "charge this account"}, kJob, read_text<attr::kAccount>, "ACCOUNT"},
  {{"array", 'a', kValue, "INDEXES", "one task for each, as in 0-9, 1-7:2,20 or 0-99%4"}, kBatch, read_array,
   "ARRAY_INX"},
  {{"bb", 0, kValue, "capacity=SIZE", "space in the burst buffer, for the whole job"}, kJob, read_burst_buffer,
   "BURST_BUFFER"},
  {{"begin", 'b', kValue, "TIME", "start no earlier than this"}, kJob, read_begin},
  {{"chdir|workdir", 'D', kValue, "FOLDER", "run in this folder"}, kJobOrStep, read_text<attr::kIwd>},
  {{"comment", 0, kValue, "TEXT", "a remark, which listings show"}, kJob, read_text<attr::kComment>},
  {{"constraint", 'C', kValue, "FEATURES", "features joined by & and |"}, kJob, read_constraint, "CONSTRAINT"},
  {{"container-image", 0, kValue, "IMAGE", "run in this image, through Apptainer: a file, or NAME:TAG"}, kJobOrStep,
   read_container_image},
  {{"container-mounts", 0, kValue, "LIST", "SOURCE[:TARGET[:ro]] for the container to see"}, kJobOrStep,
   read_text<attr::kContainerMounts>},
  {{"container-workdir", 0, kValue, "FOLDER", "where to start within the container"}, kJobOrStep,
   read_text<attr::kContainerWorkDir>},
  {{"contiguous", 0, kFlag, "", "its machines must be neighbours in the configuration"}, kJob,
   read_constant<attr::kContiguous, true>},
  {{"cpu-bind|cpu_bind", 0, kValue, "TO", "bind each task to cores, threads, sockets, ldoms, map_cpu:, mask_cpu: or none"},
   kStep, read_cpu_binding, "CPU_BIND"},
  {{"cpus-per-gpu", 0, kValue, "N", "CPUs for each GPU"}, kJob, read_cpus<&JobShape::cpus_per_gpu>, "CPUS_PER_GPU"},
  {{"cpus-per-task", 'c', kValue, "N", "CPUs for each task"}, kJobOrStep, read_cpus<&JobShape::cpus_per_task>},
  {{"deadline", 0, kValue, "TIME", "remove the job if it cannot end by then"}, kJob, read_deadline},
  {{"dependency", 'd', kValue, "LIST", "wait for other jobs, as in afterok:7:8 or singleton"}, kJob,
   read_text<attr::kDependency>},
  {{"distribution", 'm', kValue, "HOW", "number tasks by block, cyclic or plane=N"}, kJobOrStep, read_distribution,
   "DISTRIBUTION"},
  {{"error", 'e', kValue, "PATTERN", "where errors go; else with the output"}, kBatch | kStep,
   read_stream<attr::kErr>, "ERROR"},
  {{"exact", 0, kFlag, "", "give a step only the CPUs that it asks for, as always"}, kStep},
  {{"exclude", 'x', kValue, "NODES", "keep off these machines"}, kJobOrStep, read_excluded_nodes},
  {{"exclusive", 0, kMaybe, "user", "take whole machines"}, kJobOrStep, read_exclusive, "EXCLUSIVE"},
  {{"export", 0, kValue, "LIST", "variables to pass: ALL, NONE, NAME or NAME=VALUE"}, kBatch | kStep,
   read_member<&JobRequest::exported>, "EXPORT"},
  {{"extra", 0, kValue, "TEXT", "a free text, which listings show"}, kJob, read_text<attr::kExtra>},
  {{"external-launcher", 0, kFlag, "", "for mpirun's daemons: share CPUs with other steps, and serve no MPI"}, kStep},
  {{"get-user-env", 0, kMaybe, "MODE", "add the variables of a login shell"}, kBatch, nullptr, "GET_USER_ENV"},
  {{"gpu-bind", 0, kValue, "HOW", "divide GPUs among tasks: single:N, per_task:N, map_gpu:, mask_gpu: or none"},
   kJobOrStep, read_gpu_binding, "GPU_BIND"},
  {{"gpus", 'G', kValue, "[TYPE:]N", "GPUs for the whole job"}, kJob, read_gres<&JobShape::gpus>, "GPUS"},
  {{"gpus-per-node", 0, kValue, "[TYPE:]N", "GPUs on each machine"}, kJob, read_gres<&JobShape::gpus_per_node>,
   "GPUS_PER_NODE"},
  {{"gpus-per-task", 0, kValue, "[TYPE:]N", "GPUs for each task"}, kJobOrStep, read_gres<&JobShape::gpus_per_task>,
   "GPUS_PER_TASK"},
  {{"gres", 0, kValue, "LIST", "NAME[:TYPE][:COUNT] on each machine"}, kJob, read_gres<&JobShape::gres>, "GRES"},
  {{"hold", 'H', kFlag, "", "wait for `scontrol release`"}, kJob,
   read_constant<attr::kJobStatus, static_cast<int>(JobStatus::held)>},
  {{"ignore-pbs", 0, kFlag, "", "say nothing of #PBS lines"}, kBatch, nullptr, "IGNORE_PBS"},
  {{"immediate", 'I', kMaybe, "SECONDS", "give up unless the job starts so soon"}, kRun | kAlloc, read_immediate,
   "IMMEDIATE"},
  {{"input", 'i', kValue, "PATTERN", "read standard input from this file"}, kBatch | kStep, read_stream<attr::kIn>,
   "INPUT"},
  {{"job-name", 'J', kValue, "NAME", "the name that listings show"}, kJobOrStep, read_text<attr::kJobBatchName>,
   "JOB_NAME"},
  {{"jobid", 0, kValue, "ID", "run a step in this job"}, kStep, read_job_to_join},
  {{"kill-command", 'K', kMaybe, "SIGNAL", "signal the command if the allocation ends first"}, kAlloc,
   read_kill_command},
  {{"kill-on-bad-exit", 'K', kMaybe, "0|1", "end all tasks when one fails"}, kStep, read_kill_on_bad_exit,
   "KILL_BAD_EXIT"},
  {{"kill-on-invalid-dep", 0, kValue, "yes|no", "cancel the job if a dependency can never be met"}, kBatch,
   read_kill_on_invalid},
  {{"label", 'l', kFlag, "", "start each line with its task's number"}, kStep, nullptr, "LABELIO"},
  {{"licenses", 'L', kValue, "LIST", "NAME[:COUNT], for the whole job"}, kJob, read_licences},
  {{"mail-type", 0, kValue, "EVENTS", "BEGIN, END, FAIL, REQUEUE, TIME_LIMIT, ALL or NONE"}, kJob, read_mail_type},
  {{"mail-user", 0, kValue, "ADDRESS", "whom to tell"}, kJob, read_text<attr::kMailUser>},
  {{"mem", 0, kValue, "SIZE", "memory on each machine; 0 is all of it"}, kJob, read_memory<&JobShape::memory>,
   "MEM_PER_NODE"},
  {{"mem-per-cpu", 0, kValue, "SIZE", "memory for each CPU"}, kJob, read_memory<&JobShape::memory_per_cpu>,
   "MEM_PER_CPU"},
  {{"mem-per-gpu", 0, kValue, "SIZE", "memory for each GPU"}, kJob, read_memory<&JobShape::memory_per_gpu>,
   "MEM_PER_GPU"},
  {{"mincpus", 0, kValue, "N", "at least so many CPUs on each machine"}, kJob, read_count<&JobShape::min_cpus>},
  {{"mpi", 0, kValue, "TYPE", "join the tasks as MPI ranks: pmix, pmi2 or none; or list these"}, kStep, read_mpi,
   "MPI_TYPE"},
  {{"nice", 0, kMaybe, "N", "lower the job's priority"}, kJob, read_nice},
  {{"no-requeue", 0, kFlag, "", "never run the job again"}, kBatch, read_constant<attr::kRequeue, false>,
   "NO_REQUEUE"},
  {{"no-shell", 0, kFlag, "", "run nothing, and leave the allocation for `srun --jobid`"}, kAlloc},
  {{"nodefile", 'F', kValue, "FILE", "as --nodelist, from a file"}, kJobOrStep,
   [](JobRequest& r, const std::string& file) { return read_required_nodes(r, file.starts_with('/') ? file : "./" + file); }},
  {{"nodelist", 'w', kValue, "NODES", "run on these machines"}, kJobOrStep, read_required_nodes},
  {{"nodes", 'N', kValue, "N[-M]", "the number of machines, or as many as are free in a range"}, kJobOrStep, read_node_count},
  {{"ntasks", 'n', kValue, "N", "the number of tasks"}, kJobOrStep, read_count<&JobShape::tasks>},
  {{"ntasks-per-gpu", 0, kValue, "N", "tasks for each GPU"}, kJobOrStep, read_count<&JobShape::tasks_per_gpu>},
  {{"ntasks-per-node|tasks-per-node", 0, kValue, "N", "tasks on each machine"}, kJobOrStep,
   read_count<&JobShape::tasks_per_node>},
  {{"open-mode", 0, kValue, "MODE", "append to or truncate the output files"}, kBatch | kStep, read_open_mode,
   "OPEN_MODE"},
  {{"output", 'o', kValue, "PATTERN", "where output goes; %j %A %a %x %u %N are filled in"}, kBatch | kStep,
   read_stream<attr::kOut>, "OUTPUT"},
  {{"overcommit", 'O', kFlag, "", "let the tasks on a machine share one task's CPUs"}, kJobOrStep, nullptr,
   "OVERCOMMIT"},
  {{"overlap", 0, kFlag, "", "share CPUs with the job's other steps"}, kStep, nullptr, "OVERLAP"},
  {{"oversubscribe", 's', kFlag, "", "share machines with other jobs"}, kJobOrStep,
   read_constant<attr::kExclusive, false>},
  {{"parsable", 0, kFlag, "", "print only the job's id"}, kBatch},
  {{"partition", 'p', kValue, "LIST", "run in the first of these that has room"}, kJob, read_text<attr::kPartition>,
   "PARTITION"},
  {{"preserve-env", 'E', kFlag}, kStep},
  {{"priority", 0, kValue, "LEVEL|N|TOP", "Lowest to Highest, as the job's template allows; a number is for admins"},
   kJob, read_priority},
  {{"propagate", 0, kMaybe, "LIMITS", "which of this shell's ulimits to pass on: ALL, NONE, STACK, NOFILE..."},
   kBatch | kStep, read_propagate},
  {{"pty", 0, kFlag, "", "give the first task a terminal"}, kStep},
  {{"qos", 'q', kValue, "NAME", "the quality of service"}, kJob, read_text<attr::kQos>, "QOS"},
  {{"quiet", 'Q', kFlag, "", "print only errors and warnings"}, kJobOrStep},
  {{"requeue", 0, kFlag, "", "run the job again if it is preempted or loses a machine"}, kBatch,
   read_constant<attr::kRequeue, true>, "REQUEUE"},
  {{"reservation", 0, kValue, "NAME", "run in this reservation"}, kJob, read_text<attr::kReservation>, "RESERVATION"},
  {{"signal", 0, kValue, "[B:]SIG[@SECONDS]", "warn the steps, or with B: the script, of the time limit"}, kJob,
   read_signal, "SIGNAL"},
  {{"task-epilog", 0, kValue, "PROGRAM", "run this after each task"}, kStep, read_task_hook<&StepLaunch::task_epilog>,
   "TASK_EPILOG"},
  {{"task-prolog", 0, kValue, "PROGRAM", "run this before each task, to set its variables"}, kStep,
   read_task_hook<&StepLaunch::task_prolog>, "TASK_PROLOG"},
  {{"spread-job", 0, kFlag, "", "deal its tasks among as many machines as are free"}, kJob},
  {{"template", 0, kValue, "NAME", "the job template, which names a resource pool"}, kJob,
   read_text<attr::kJobTemplate>, "TEMPLATE"},
  // --te is short for it in Slurm, which has no --template.
  {{"test-only|te", 0, kFlag, "", "check the job, and queue nothing"}, kBatch | kRun},
  {{"time", 't', kValue, "TIME", "the time limit: M, M:S, H:M:S or D-H[:M[:S]]"}, kJobOrStep, read_time_limit,
   "TIMELIMIT"},
  {{"tmp", 0, kValue, "SIZE", "scratch space on each machine"}, kJob, read_tmp},
  {{"tres-per-task", 0, kValue, "LIST", "for each task: cpu=N and gres/gpu[:TYPE]=N"}, kJobOrStep, read_tres_per_task},
  {{"unbuffered", 'u', kFlag, "", "pass output on as it comes, as always"}, kStep},
  {{"use-min-nodes", 0, kFlag, "", "of a range of machines, take the fewest"}, kJob},
  {{"verbose", 'v', kFlag, "", "print the job's attributes"}, kJobOrStep},
  {{"wait", 'W', kFlag, "", "return when the job ends, with its exit code"}, kBatch, nullptr, "WAIT"},
  {{"wckey", 0, kValue, "KEY", "a label for accounting"}, kJob, read_text<attr::kWcKey>, "WCKEY"},
  {{"wrap", 0, kValue, "COMMAND", "run this with /bin/sh, in place of a script"}, kBatch,
   read_member<&JobRequest::wrap>},
};

constexpr bool kHint = true;
constexpr UnmetOption kUnmetOptions[] = {
  {{"acctg-freq", 0, kValue}, kJob, kHint},
  {{"batch", 0, kValue}, kBatch},
  {{"bbf", 0, kValue}},
  {{"bcast", 0, kMaybe}, kRun},
  {{"container", 0, kValue}},
  {{"container-mount-home"}, kJob, kHint, "set"},
  {{"cluster-constraint", 0, kValue}, kJob, kHint},
  {{"container-id", 0, kValue}},
  {{"core-spec", 'S', kValue}, kJob, kHint, "0"},
  {{"cores-per-socket", 0, kValue}, kJob, kHint, "1"},
  {{"cpu-freq", 0, kValue}, kJob, kHint},
  {{"delay-boot", 0, kValue}, kJob, kHint},
  {{"disable-status", 'X'}, kRun, kHint, "set"},
  {{"epilog", 0, kValue}, kRun},
  {{"export-file", 0, kValue}, kBatch},
  {{"extra-node-info", 'B', kValue}, kJob, kHint},
  {{"gid", 0, kValue}},
  {{"gpu-freq", 0, kValue}, kJob, kHint},
  {{"gpus-per-socket", 0, kValue}},
  {{"gres-flags", 0, kValue}, kJob, kHint, "disable-binding"},
  {{"het-group", 0, kValue}, kRun},
  {{"hint", 0, kValue}, kJob, kHint, "multithread"},
  {{"mcs-label", 0, kValue}},
  {{"mem-bind|mem_bind", 0, kValue}, kJob, kHint, "q quiet no none"},
  {{"multi-prog"}, kRun},
  {{"network", 0, kValue}, kJob, kHint},
  {{"no-bell"}, kAlloc, kHint, "set"},
  {{"no-kill", 'k', kMaybe}, kJob, kHint, "off"},
  {{"ntasks-per-core", 0, kValue}, kJob, kHint},
  {{"ntasks-per-socket", 0, kValue}, kJob, kHint},
  {{"oom-kill-step", 0, kMaybe}, kJob, kHint},
  {{"power", 0, kValue}, kJob, kHint},
  {{"prefer", 0, kValue}, kJob, kHint},
  {{"profile", 0, kValue}, kJob, kHint, "none"},
  {{"prolog", 0, kValue}, kRun},
  {{"quit-on-interrupt"}, kRun, kHint, "set"},
  {{"reboot"}},
  {{"relative", 'r', kValue}, kRun},
  {{"resv-ports", 0, kMaybe}},
  {{"segment", 0, kValue}, kJob, kHint},
  {{"sockets-per-node", 0, kValue}, kJob, kHint, "1"},
  {{"stepmgr"}, kBatch | kAlloc, kHint, "set"},
  {{"switches", 0, kValue}, kJob, kHint},
  {{"thread-spec", 0, kValue}, kJob, kHint, "0"},
  {{"threads-per-core", 0, kValue}, kJob, kHint},
  {{"time-min", 0, kValue}, kJob, kHint},
  {{"tres-bind", 0, kValue}, kJob, kHint},
  {{"uid", 0, kValue}},
  {{"wait", 'W', kValue}, kRun, kHint, "0"},
  {{"wait-all-nodes", 0, kValue}, kBatch | kAlloc, kHint, "0 1"},
  {{"whole"}, kRun, kHint},
  {{"x11", 0, kMaybe}, kRun | kAlloc},
};
// clang-format on

std::string_view option_name(const Option& option) {
  return option.name.substr(0, option.name.find('|'));
}

template <class Row>
bool is_option(const Row& row, Submitter submitter, std::string_view name) {
  return (row.scope & static_cast<unsigned>(submitter)) != 0 && option_name(row.option) == name;
}

Status apply_option(JobRequest& request, const GivenOption& given, const std::string& label) {
  const std::string value = given.values.empty() ? "" : given.values.front();
  if (given.name == "clusters") request.cluster = value;
  for (const JobOption& row : kJobOptions) {
    if (!is_option(row, request.submitter, given.name)) continue;
    if (row.read != nullptr) return row.read(request, value);
    request.flags.emplace_back(given.name);
  }
  for (const UnmetOption& row : kUnmetOptions) {
    if (!is_option(row, request.submitter, given.name)) continue;
    if (!row.hint) return fail("Allot cannot honour this option");
    if (contains(split_list(row.harmless), value.empty() ? "set" : to_lower(value))) continue;
    request.warnings.push_back(
        fmt::format("{}{}{} is a hint that has no effect", label, value.empty() ? "" : "=", value));
  }
  return {};
}

// Within one source. Across sources, the later one wins.
Status check_exclusive_options(const std::vector<PlacedOption>& options, const std::vector<std::string>& names) {
  std::string_view first;
  for (const auto& [given, place] : options) {
    if (!contains(names, given.name)) continue;
    if (first.empty()) first = given.name;
    if (given.name == first) continue;
    return fail("{}{}--{} and --{} are mutually exclusive", place, place.empty() ? "" : ": ", first, given.name);
  }
  return {};
}

std::vector<PlacedOption> options_in_variables(Submitter submitter, bool within_job) {
  const std::string_view prefix = submitter == Submitter::sbatch   ? "SBATCH_"
                                  : submitter == Submitter::salloc ? "SALLOC_"
                                                                   : "SLURM_";
  const std::vector<std::string> about_a_step = {"kill-on-bad-exit", "label",       "open-mode",  "overcommit",
                                                 "overlap",          "mpi",         "cpu-bind",   "gpu-bind",
                                                 "distribution",     "task-prolog", "task-epilog"};
  std::vector<PlacedOption> options;
  const auto take = [&](std::string_view name, const std::string& variable, Takes takes) {
    const std::optional<std::string> value = posix::environment_value(variable.c_str());
    if (!value || (takes == kFlag && parse_boolean(*value) == false)) return;
    const bool bare = name == "exclusive" && *value != "user" && *value != "mcs";
    options.push_back({{name, {bare ? "" : *value}}, variable});
  };
  for (const JobOption& row : kJobOptions) {
    const std::string_view name = option_name(row.option);
    if (row.variable.empty() || !is_option(row, submitter, name)) continue;
    if (!within_job || contains(about_a_step, name))
      take(name, fmt::format("{}{}", prefix, row.variable), row.option.takes);
  }
  // Within a job, SLURM_TRES_PER_TASK would be the job's own.
  if (submitter != Submitter::srun) take("tres-per-task", fmt::format("{}TRES_PER_TASK", prefix), kValue);
  if (submitter == Submitter::srun) {
    take("cpus-per-task", "SRUN_CPUS_PER_TASK", kValue);
    take("export", "SLURM_EXPORT_ENV", kValue);
    take("export", "SRUN_EXPORT_ENV", kValue);
  }
  return options;
}

}  // namespace

std::vector<Option> job_options(Submitter submitter) {
  std::vector<Option> options;
  for (const JobOption& row : kJobOptions) {
    if ((row.scope & static_cast<unsigned>(submitter)) != 0) options.push_back(row.option);
  }
  for (const UnmetOption& row : kUnmetOptions) {
    if ((row.scope & static_cast<unsigned>(submitter)) != 0) options.push_back(row.option);
  }
  return options;
}

Status apply_options(JobRequest& request, const std::vector<PlacedOption>& options) {
  ALLOT_TRY(check_exclusive_options(options, {"mem", "mem-per-cpu", "mem-per-gpu"}));
  ALLOT_TRY(check_exclusive_options(options, {"cpus-per-task", "cpus-per-gpu"}));
  for (const auto& [given, place] : options) {
    const std::string label = fmt::format("{}{}--{}", place, place.empty() ? "" : ": ", given.name);
    if (const Status applied = apply_option(request, given, label); !applied) return located(label, applied.error());
  }
  request.shape.overcommit = request.has("overcommit");
  return {};
}

Status apply_variables_and_arguments(JobRequest& request, const Arguments& arguments, bool within_job) {
  ALLOT_TRY(apply_options(request, options_in_variables(request.submitter, within_job)));
  std::vector<PlacedOption> typed;
  typed.reserve(arguments.options.size());
  for (const GivenOption& given : arguments.options) typed.push_back({given, ""});
  return apply_options(request, typed);
}

bool applies_to_step(std::string_view name) {
  return std::none_of(std::begin(kJobOptions), std::end(kJobOptions), [&](const JobOption& row) {
    return is_option(row, Submitter::srun, name) && (row.scope & kStep) != kStep;
  });
}

}  // namespace allot::tools::slurm
