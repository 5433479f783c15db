#include "config/ignored_keys.h"

#include <algorithm>

#include <fnmatch.h>

#include "config/language/records.h"
#include "schema/base/text.h"

namespace allot::config {
namespace {

struct Consequence {
  std::string_view keys;    // patterns, each for a key or for KEY=VALUE; the first row that matches decides
  std::string_view advice;  // empty if it is harmless
};

// clang-format off
constexpr Consequence kConsequences[] = {
    {"*=no *=none */none *=0 *=false *=off *= *=unlimited *=infinite AllocNodes=all", ""},
    {"TaskPlugin=*cgroup* TaskPlugin=*affinity* TaskPluginParam JobAcctGatherParams=*OverMemoryKill* MemLimitEnforce "
     "CGROUP_MEMORY_LIMIT_POLICY ASSIGN_CPU_AFFINITY ENFORCE_CPU_AFFINITY STARTER_HIDE_GPU_DEVICES",
     "Jobs are not held to their CPUs, memory and GPUs. Set ENFORCE_REQUESTS = true, or keep cgroup.conf beside this file."},
    {"AllowedRAMSpace=100 MaxRAMPercent=100 ConstrainSwapSpace=yes", ""},
    {"AllowedRAMSpace AllowedSwapSpace MaxRAMPercent MaxSwapPercent MinRAMSpace VSizeFactor",
     "A confined job gets exactly the memory that it asks for, and no swap. Raise DefMemPerCPU if jobs counted on more."},
    {"SelectType=*linear SelectTypeParameters=CR_Socket*",
     "Jobs share machines, CPU by CPU. For whole machines, set OverSubscribe=EXCLUSIVE on the partition."},
    {"OverSubscribe Shared PreemptMode=GANG SchedulerTimeSlice",
     "No CPU is given to two jobs at once. To overcommit a machine, give it more CPUs on its NodeName= line."},
    {"CoreSpecCount CpuSpecList MemSpecLimit RESERVED_DISK RESERVED_SWAP RestrictedCoresPerGPU",
     "Nothing is kept back for the system. Lower CPUs, RealMemory or TmpDisk on the NodeName= line."},
    {"MaxCPUsPerSocket", "Use MaxCPUsPerNode on the partition."},
    {"AllocNodes", "Jobs are accepted from every login node. Use AllowGroups or AllowAccounts on the partition."},
    {"Alternate", "A job that names a drained partition is refused. Let jobs name several partitions."},
    {"DisableRootJobs", "Set ALLOW_ROOT_JOBS = false, which holds for the whole pool."},
    {"ExclusiveTopo MCSPlugin MCSParameters", "Jobs of all groups share machines. ExclusiveUser=YES on a partition keeps users apart."},
    {"OverTimeLimit", "Only the pool's own OverTimeLimit counts, and not a partition's."},
    {"LLN SelectTypeParameters=CR_LLN NEGOTIATOR_PRE_JOB_RANK NEGOTIATOR_POST_JOB_RANK NEGOTIATOR_DEPTH_FIRST",
     "Machines are filled one by one, the lightest first. Order them with Weight on their NodeName= lines."},
    {"TopologyPlugin=*tree TopologyPlugin=*block TopologyPlugin=*torus Topology",
     "A job's machines are not chosen by switch. Give each switch's machines a feature, and ask with --constraint=[a|b]."},
    {"Cores CPUs Links", "A job's CPUs and GPUs are not chosen for being near each other. srun's --cpu-bind can name CPUs."},
    {"MultipleFiles", "These devices are not told apart. Leave MIG instances to discovery."},
    {"JobSubmitPlugins CliFilterPlugins JOB_TRANSFORM_* SUBMIT_ATTRS SUBMIT_EXPRS APPEND_REQUIREMENTS APPEND_REQ_* "
     "APPEND_RANK JOB_DEFAULT_REQUESTCPUS JOB_DEFAULT_REQUESTDISK",
     "Jobs are not checked or changed by it. Use job_submit.lua or a SUBMIT_REQUIREMENT."},
    {"JOB_DEFAULT_REQUESTMEMORY", "A job that asks for no memory gets DefMemPerCPU or DefMemPerNode."},
    {"PlugStackConfig SPANK", "SPANK plugins do not run. Use Prolog, TaskProlog or JOB_WRAPPER, and --container-image for containers."},
    {"PrologSlurmctld EpilogSlurmctld ResvProlog ResvEpilog SrunProlog SrunEpilog UnkillableStepProgram *_HOOK_*",
     "The program does not run. Prolog, Epilog and TaskProlog run on a job's machines."},
    {"PrologFlags=*x11* X11Parameters", "X11 is not forwarded. With pam_allot, `ssh -X` to the job's machine does that."},
    {"UsePAM PrologFlags=*contain*", "To keep users off machines where they have no job, install pam_allot."},
    {"JobContainerType MOUNT_UNDER_SCRATCH", "Jobs share /tmp. Each has a scratch folder of its own, in $TMPDIR."},
    {"PrivateData", "Every user sees these. Allot hides only jobs, usage, users, accounts and reservations."},
    {"AccountingStorageEnforce=wckeys TrackWCKey", "A job's wckey is recorded, and not checked. Check it in job_submit.lua."},
    {"AccountingStorageEnforce", "Every job and step is recorded. MAX_HISTORY_JOBS bounds the history."},
    {"PriorityFlags=DEPTH_OBLIVIOUS PriorityFlags=NO_FAIR_TREE FairShareDampeningFactor",
     "Fair share is always Fair Tree, so jobs may start in another order. `allot simulate` shows how."},
    {"PriorityFlags=MAX_TRES_GRES", "Billing sums the weights. PriorityFlags=MAX_TRES takes the largest."},
    {"PriorityFlags=INCR_ONLY PrioritySiteFactorPlugin", "Priority follows the formula alone. An admin can set a job's Nice."},
    {"PreemptMode PreemptParameters", "Victims are chosen by tier, and the youngest first. PreemptMode=within is set on a QoS."},
    {"SchedulerParameters=*kill_invalid_depend*", "Set DependencyParameters=kill_invalid_depend."},
    {"SchedulerParameters=*bf_min_age_reserve* SchedulerParameters=*bf_job_part_count_reserve* "
     "SchedulerParameters=*assoc_limit_stop* SchedulerParameters=*max_array_tasks* "
     "SchedulerParameters=*nohold_on_prolog_fail* SchedulerParameters=*pack_serial_at_end*",
     "Room is kept for blocked jobs as EARMARK_AFTER and EARMARK_DEPTH say, and MaxArraySize bounds arrays."},
    {"SuspendProgram ResumeProgram", "Machines are not powered down and up. Use pilots for machines that come and go."},
    {"RequeueExit RequeueExitHold", "No exit code requeues a job. It can run `scontrol requeue`, or be submitted with max_retries."},
    {"InactiveLimit MaxStepCount MaxTasksPerNode", "There is no such limit. A job's time limit ends it."},
    {"JobFileAppend", "A job's output file is emptied when it starts. Give --open-mode=append, or set SBATCH_OPEN_MODE."},
    {"ScronParameters", "There is no scrontab. Have cron run sbatch."},
    {"HealthCheckNodeState=ANY HealthCheckNodeState=CYCLE", ""},
    {"HealthCheckNodeState", "The check runs on every machine, and beside its jobs."},
    {"ResvOverRun", "The end of a reservation stops no job. A job's time limit does."},
    {"KillOnBadExit WaitTime", "A step's other tasks run on when one ends. Give srun --kill-on-bad-exit."},
    {"AccountingStorageExternalHost FederationParameters FLOCK_TO FLOCK_FROM", "Jobs stay in this pool. Pilots borrow machines from another."},
    {"JobCompType JobCompLoc JobCompHost", "Ended jobs are not sent there. Read them with sacct or the API."},
    {"AcctGatherEnergyType", "No energy is recorded. Set ENERGY_HOOK."},
    {"BackupController SlurmctldPrimary* HAD_*", "There is one head, unless HEAD_ETCD is set."},
    {"ALLOW_* DENY_* HOSTALLOW_* HOSTDENY_*",
     "Machines join with `allot invite`, and every user of a login node may submit. QUEUE_SUPER_USERS names admins."},
    {"SYSTEM_PERIODIC_* SYSTEM_ON_EXIT_*",
     "The pool holds and removes no job by it. Use MaxTime, ENFORCE_REQUESTS, or a job's own periodic_remove."},
    {"PREEMPT SUSPEND CONTINUE KILL WANT_* RANK PREEMPTION_* MAXJOBRETIREMENTTIME MachineMaxVacateTime "
     "NEGOTIATOR_CONSIDER_PREEMPTION use?POLICY*",
     "A machine's policy is START alone. Jobs are preempted by partition or QoS, as PreemptType says."},
    {"SLOT_TYPE_*_PARTITIONABLE=true SLOT_TYPE_1=100% SLOT_TYPE_1=*cpus=100% NUM_SLOTS_TYPE_1=1", ""},
    {"SLOT_TYPE_* NUM_SLOTS_TYPE_* use?FEATURE*", "A machine has one slot that jobs share, or NUM_SLOTS like ones."},
    {"MAX_JOBS_RUNNING MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER", "Write a record such as LimitName=all Max=jobs:500."},
    {"DEFAULT_PRIO_FACTOR *_PRIO_FACTOR* GROUP_AUTOREGROUP* GROUP_SORT_EXPR",
     "Users' shares are set on their accounts, and a group borrows with GROUP_ACCEPT_SURPLUS."},
    {"SINGULARITY_JOB SINGULARITY_IMAGE_EXPR DOCKER*", "Only a job that names an image runs in a container. JOB_WRAPPER can force one."},
    {"STARTD_CRON_* SCHEDD_CRON_* STARTER_JOB_ENVIRONMENT", "It is not run or set. Use HealthCheckProgram, STARTD_ATTRS or TaskProlog."},
    {"SLOT*_USER STARTER_ALLOW_RUNAS_OWNER", "Every job runs as its submitter, who must exist on each machine."},
    // How Slurm's own daemons run.
    {"Slurm* Control* Backup* Auth* Cred* Crypto* AccountingStor* AcctGather* JobAcct* JobComp* Proctrack* Switch* "
     "StateSaveLocation *Timeout *Interval *LogFile *Port *Debug* *Plugin *Type *Param *Params *Parameters GresTypes "
     "ReturnToService MinJobAge MaxJobId MaxNodeCount MaxDBDMsgs FastSchedule CacheGroups TreeWidth TmpFS PluginDir "
     "PrologFlags PriorityCalcPeriod PriorityFlags CompleteWait GroupUpdate* LogTimeFormat MailDomain Mpi* "
     "JobCredential* Suspend* Resume* PowerDown* KeepAliveTime EpilogMsgTime NodeHostname BcastAddr "
     "CpuBind CpuFreq* TRESWeights FrontendName Flags Cgroup* ConstrainKmemSpace MemorySwappiness EnableControllers "
     "IgnoreSystemd* TaskAffinity AllowedDevicesFile", ""},
    // And HTCondor's.
    {"*_LOG *_DIR *_FILE *_ARGS *_NAME *_HOST *_DOMAIN *_ADDRESS *_INTERFACE *_INTERVAL *_DELAY *_PORT SEC_* "
     "use?ROLE* use?SECURITY* DAEMON_LIST CONDOR_* LOG SPOOL LOCK RUN BIN SBIN LIB LIBEXEC INCLUDE SHARE MAIL JAVA* "
     "COLLECTOR* CCB_* SHARED_PORT* USE_* ENABLE_* MASTER* SHADOW* PROCD* STARTD STARTER SCHEDD NEGOTIATOR "
     "JOB_START_* MAX_HISTORY_* HISTORY CLAIM_WORKLIFE TRUST_* DISCARD_* BASE_CGROUP", ""},
};
// clang-format on

// KEY=VALUE, or KEY alone where its value is not known.
std::string ignored_setting(const std::string& line, const Settings& settings) {
  std::string key = line.substr(line.find(": ") + 2);
  const size_t remark = key.rfind(" (");
  if (remark != std::string::npos) return key.substr(0, remark);
  const auto value = settings.values.find(key);
  return value == settings.values.end() ? key : key + "=" + std::string(without_comment(value->second));
}

const Consequence* consequence_of(const std::string& setting) {
  const std::string key = setting.substr(0, setting.find('='));
  const auto matches = [&](const std::string& pattern) {
    const bool reads_value = pattern.find_first_of("=/") != std::string::npos;
    return fnmatch(pattern.c_str(), (reads_value ? setting : key).c_str(), FNM_CASEFOLD) == 0;
  };
  const auto* const found = std::ranges::find_if(
      kConsequences, [&](const Consequence& row) { return std::ranges::any_of(split_list(row.keys, " "), matches); });
  return found == std::end(kConsequences) ? nullptr : found;
}

}  // namespace

IgnoredKeys sort_ignored_keys(const LoadedSettings& loaded) {
  IgnoredKeys sorted;
  for (const std::string& line : loaded.unused) {
    const Consequence* consequence = consequence_of(ignored_setting(line, loaded.settings));
    if (consequence == nullptr) {
      sorted.unknown.push_back(line);
    } else if (consequence->advice.empty()) {
      sorted.harmless.push_back(line);
    } else {
      sorted.weighty.push_back({line, std::string(consequence->advice)});
    }
  }
  return sorted;
}

}  // namespace allot::config
