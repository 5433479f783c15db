#include "submit/core/launch/job_environment.h"

#include <algorithm>
#include <array>
#include <span>

#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/jobs/argument_list.h"
#include "schema/jobs/job_variables.h"
#include "schema/jobs/machine_shares.h"
#include "schema/resources/amount.h"
#include "schema/resources/slot_match.h"

namespace allot::submit {
namespace {

using Variables = std::map<std::string, std::string, std::less<>>;

// HTCondor sets these to the job's CPUs, so that numerical libraries keep within them.
constexpr std::array kThreadVariables{"CUBACORES",
                                      "GOMAXPROCS",
                                      "JULIA_NUM_THREADS",
                                      "MKL_NUM_THREADS",
                                      "NUMEXPR_NUM_THREADS",
                                      "OMP_NUM_THREADS",
                                      "OMP_THREAD_LIMIT",
                                      "OPENBLAS_NUM_THREADS",
                                      "PYTHON_CPU_COUNT",
                                      "ROOT_MAX_THREADS",
                                      "TF_LOOP_PARALLEL_ITERATIONS",
                                      "TF_NUM_THREADS"};

struct CopiedVariable {
  std::string_view variable;
  attr::Name attribute;
};

// Each is set only if the job has the attribute.
constexpr std::array kCopiedVariables{
    CopiedVariable{"SLURM_JOB_NAME", attr::kJobBatchName},
    CopiedVariable{"SLURM_JOB_ACCOUNT", attr::kAccount},
    CopiedVariable{"SLURM_JOB_QOS", attr::kQos},
    CopiedVariable{"SLURM_JOB_PARTITION", attr::kPartition},
    CopiedVariable{"SLURM_JOB_RESERVATION", attr::kReservation},
    CopiedVariable{"SLURM_JOB_DEPENDENCY", attr::kDependency},
    CopiedVariable{"SLURM_JOB_LICENSES", attr::kConcurrencyLimits},
    CopiedVariable{"SLURM_SUBMIT_DIR", attr::kSubmitDir},
    CopiedVariable{"SLURM_SUBMIT_HOST", attr::kSubmitHost},
    CopiedVariable{"SLURM_NTASKS", attr::kNumTasks},
    CopiedVariable{"SLURM_NPROCS", attr::kNumTasks},
    CopiedVariable{"SLURM_NTASKS_PER_NODE", attr::kTasksPerNode},
    CopiedVariable{"SLURM_CPUS_PER_TASK", attr::kCpusPerTask},
    CopiedVariable{"SLURM_MEM_PER_CPU", attr::kMemoryPerCpu},
};

// "db:1,vcs:2".
std::string limits_with_amounts(const Tres& charged) {
  std::vector<std::string> items;
  for (const auto& [name, amount] : charged) {
    if (name.starts_with(kTokenPrefix))
      items.push_back(fmt::format("{}:{}", name.substr(kTokenPrefix.size()), to_string(amount)));
  }
  return join(items);
}

// Slurm's short form of a figure for each machine: "4(x2),3".
std::string for_each_machine(const std::vector<int64_t>& figures) {
  std::vector<std::string> runs;
  for (size_t at = 0, end = 0; at < figures.size(); at = end) {
    while (end < figures.size() && figures[end] == figures[at]) ++end;
    runs.push_back(end - at == 1 ? std::to_string(figures[at]) : fmt::format("{}(x{})", figures[at], end - at));
  }
  return join(runs);
}

std::vector<int64_t> tasks_on_machines(const Ad& ad, const Claim& claim, const std::vector<int64_t>& cpus) {
  const int64_t machines = std::ssize(cpus);
  const int64_t total = number_of(ad, attr::kNumTasks);
  std::vector<int64_t> tasks;
  for (int64_t i = 0; i < machines; ++i) {
    const int64_t room = std::max<int64_t>(cpus[i] / std::max<int64_t>(number_of(ad, attr::kCpusPerTask), 1), 1);
    tasks.push_back(claim.parts[i].tasks > 0 ? claim.parts[i].tasks
                    : total > 0              ? total / machines + (i < total % machines ? 1 : 0)
                                             : number_of(ad, attr::kTasksPerNode, room));
  }
  return tasks;
}

void add_allocation(const Ad& ad, const Claim& claim, Variables& set) {
  if (claim.parts.empty()) return;
  std::vector<std::string> machines;
  std::vector<int64_t> cpus;
  for (const ClaimPart& part : claim.parts) {
    machines.push_back(part.machine);
    cpus.push_back(amount_of(part.resources, "cpu").ceil());
  }
  set["SLURM_JOB_NODELIST"] = set["SLURM_NODELIST"] = compress_host_list(machines);
  set["SLURM_JOB_NUM_NODES"] = set["SLURM_NNODES"] = std::to_string(machines.size());
  set["SLURM_JOB_CPUS_PER_NODE"] = for_each_machine(cpus);
  set["SLURM_TASKS_PER_NODE"] = for_each_machine(tasks_on_machines(ad, claim, cpus));
  if (const int64_t each = number_of(ad, attr::kTasksPerNode); each > 0 && !set.contains("SLURM_NTASKS")) {
    set["SLURM_NTASKS"] = set["SLURM_NPROCS"] = std::to_string(std::min(each, kProcLimit) * std::ssize(machines));
  }

  const ClaimPart& first = claim.parts.front();
  set["SLURM_CPUS_ON_NODE"] = std::to_string(cpus.front());
  if (!set.contains("SLURM_MEM_PER_CPU")) set["SLURM_MEM_PER_NODE"] = to_string(amount_of(first.resources, "mem"));
  if (const Amount gpus = amount_of(first.resources, "gres/gpu"); gpus > Amount{}) {
    set["SLURM_GPUS_ON_NODE"] = std::to_string(gpus.ceil());
    set["SLURM_JOB_GPUS"] = join(gpu_ids_of(first));
  }
  if (const Amount shards = amount_of(first.resources, kShardResource); shards > Amount{})
    set["SLURM_SHARDS_ON_NODE"] = to_string(shards);
  // An allocation's command runs where it was submitted, and is not a task.
  if (given(ad, attr::kCmd) == nullptr && given(ad, attr::kBatchScript) == nullptr) return;
  set["SLURMD_NODENAME"] = first.machine;
  set["SLURM_NODEID"] = set["SLURM_PROCID"] = set["SLURM_LOCALID"] = set["SLURM_GTIDS"] = "0";
}

// sbatch gives the job its options for GPUs as variables, and an edit may have taken some of those GPUs away since.
bool overstates_gpus(std::string_view entry, const Claim& claim) {
  const bool of_each = entry.starts_with("SLURM_GPUS_PER_NODE=");
  if ((!of_each && !entry.starts_with("SLURM_GPUS=")) || claim.parts.empty()) return false;
  const std::string_view value = entry.substr(entry.find('=') + 1);
  const int64_t stated = parse_integer(value.substr(value.rfind(':') + 1)).value_or(0);
  int64_t held = 0;
  for (const ClaimPart& part : std::span(claim.parts).first(of_each ? 1 : claim.parts.size()))
    held += std::ssize(gpu_ids_of(part));
  return stated > held;
}

void add_array(const Jobs& job, Variables& set) {
  const std::vector<ProcRange>& procs = job.cluster->procs;
  int64_t count = 0;
  for (const ProcRange& range : procs) count += range.count;
  set["SLURM_ARRAY_JOB_ID"] = std::to_string(job.cluster->number);
  set["SLURM_ARRAY_TASK_ID"] = std::to_string(job.procs.first);
  set["SLURM_ARRAY_TASK_COUNT"] = std::to_string(count);
  set["SLURM_ARRAY_TASK_MIN"] = std::to_string(procs.front().first);
  set["SLURM_ARRAY_TASK_MAX"] = std::to_string(last_proc(procs.back()));
  set["SLURM_ARRAY_TASK_STEP"] = std::to_string(procs.size() == 1 ? procs.front().step : 1);
}

void add_slurm(const Jobs& job, const Claim& claim, const Settings& settings, Variables& set) {
  const Ad& ad = job.ad;
  for (const auto& [variable, attribute] : kCopiedVariables) {
    if (const classad::Value value = ad.get(attribute); !value.is_undefined()) set.emplace(variable, value.display());
  }
  // Of its alternatives, and of the magnetic reservations, what it was given.
  if (text_of(ad, attr::kConcurrencyLimits).find('|') != std::string::npos) set["SLURM_JOB_LICENSES"] = claim.limits;
  if (!claim.facts.reservation.empty()) set["SLURM_JOB_RESERVATION"] = claim.facts.reservation;
  set.emplace("SLURM_SUBMIT_DIR", text_of(ad, attr::kIwd));
  set["SLURM_JOB_ID"] = set["SLURM_JOBID"] = std::to_string(slurm_job_id(job));
  set["SLURM_JOB_USER"] = job.cluster->owner->user;
  set["SLURM_JOB_UID"] = std::to_string(job.cluster->owner->uid);
  set["SLURM_JOB_GID"] = std::to_string(job.cluster->owner->gid);
  set["SLURM_CLUSTER_NAME"] = settings.cluster_name;
  set["SLURM_JOB_START_TIME"] = std::to_string(unix_seconds(claim.started));
  if (claim.facts.time_limit) {
    set["SLURM_JOB_END_TIME"] = std::to_string(unix_seconds(claim.started + *claim.facts.time_limit));
  }
  if (const int64_t restarts = number_of(ad, attr::kNumRestarts); restarts > 0) {
    set["SLURM_RESTART_COUNT"] = std::to_string(restarts);
  }
  if (given(ad, attr::kBatchScript) != nullptr) set["ENVIRONMENT"] = "BATCH";
  if (const auto append = ad.get_boolean(attr::kAppendOutput)) set["SLURM_OPEN_MODE"] = *append ? "a" : "t";
  add_allocation(ad, claim, set);
  if (given(ad, attr::kArrayTasks) != nullptr) add_array(job, set);
}

}  // namespace

int64_t slurm_job_id(const Jobs& job) {
  return given(job.ad, attr::kArrayTasks) != nullptr ? task_id(job.first(), job.ad.get_integer(attr::kArrayBaseId))
                                                     : job.cluster->number;
}

Result<std::vector<std::string>> environment_of(const Jobs& job, const Claim& claim, const Settings& settings) {
  ALLOT_ASSIGN(std::vector<std::string> entries, job_environment(job.ad));
  Variables set{{"ALLOT_JOB_ID", to_string(job.first())},
                {"ALLOT_CLUSTER_ID", std::to_string(job.cluster->number)},
                {"ALLOT_PROC_ID", std::to_string(job.procs.first)},
                {"ALLOT_ATTEMPT", std::to_string(claim.attempt)}};
  if (const std::string limits = limits_with_amounts(claim.charged); !limits.empty()) set["ALLOT_LIMITS"] = limits;
  if (const Amount gpus = claim.parts.empty() ? Amount{} : amount_of(claim.parts.front().resources, "gres/gpu");
      gpus.floor() != gpus.ceil())
    set["ALLOT_GPU_FRACTION"] = to_string(gpus);
  const JobDialect dialect = dialect_of(job.ad);
  if (dialect == JobDialect::slurm) add_slurm(job, claim, settings, set);
  if (dialect == JobDialect::condor && !claim.parts.empty()) {
    const ClaimPart& part = claim.parts.front();
    const std::string cpus = std::to_string(amount_of(part.resources, "cpu").ceil());
    for (const char* name : kThreadVariables) set[name] = cpus;
    // The job's own choice of threads stands.
    for (const std::string& entry : entries) {
      const std::string name = entry.substr(0, entry.find('='));
      if (!name.starts_with("ALLOT_")) set.erase(name);
    }
    set["BATCH_SYSTEM"] = "HTCondor";
    set["_CONDOR_SLOT"] = fmt::format("slot{}", part.slot);
    set["_CONDOR_JOB_IWD"] = text_of(job.ad, attr::kIwd);
  }
  std::erase_if(entries, [&](std::string_view entry) {
    return set.contains(entry.substr(0, entry.find('='))) || names_a_holding(entry) ||
           (dialect == JobDialect::slurm && overstates_gpus(entry, claim));
  });
  for (const auto& [name, value] : set) entries.push_back(name + '=' + value);
  return entries;
}

}  // namespace allot::submit
