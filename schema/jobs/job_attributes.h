// The attributes of a job's ad that Allot reads or sets, as one table. Names compare in any letter case. An attribute
// with no row is the user's own: it may hold anything, and be edited at any time.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace allot::attr {

using Name = std::string_view;

// What it evaluates to.
enum class Type : uint8_t { any, boolean, integer, real, string };

enum class Setter : uint8_t {
  user,
  daemon,  // what a submission says of it is dropped
};

// When an edit may change it.
enum class Editable : uint8_t {
  never,
  until_started,  // it says whose the job is, so the policy chooses the job's defaults anew when it changes
  always,
};

enum Trait : uint32_t {
  kPlain = 0,
  kPrivate = 1U << 0,      // only the job's owner and admins may read it
  kTyped = 1U << 1,        // a job is refused if it has another type
  kPinned = 1U << 2,       // admission puts its value in place of an expression, so an edit of it is always admitted
  kPeriodic = 1U << 3,     // it may act on a job at any time while that is in the queue
  kReadAlone = 1U << 4,    // read only at a launch or an exit, when a job is alone in its block
  kNotAdmitted = 1U << 5,  // admission does not read it, unless an expression does
  kMacros = 1U << 6,       // $$() macros in it are filled in at each start
  kBareWord = 1U << 7,     // `allot qedit` takes its value without quotes
  // A listing asks only for the attributes that its reader needs.
  kSummary = 1U << 8,     // summarise_job()
  kSlurmRow = 1U << 9,    // squeue, sacct and scontrol
  kCondorRow = 1U << 10,  // the tables of condor_q and condor_history
};

// ROW(constant, name, Type, Setter, Editable, traits)
// clang-format off
#define ALLOT_JOB_ATTRIBUTES(ROW) \
  /* What the submit daemon knows of it. */ \
  ROW(kClusterId, "ClusterId", integer, daemon, never, kPlain) \
  ROW(kProcId, "ProcId", integer, daemon, never, kNotAdmitted) \
  ROW(kGlobalJobId, "GlobalJobId", string, daemon, never, kReadAlone | kNotAdmitted) /* SUBMITTER#CLUSTER.PROC */ \
  ROW(kArrayBaseId, "ArrayBaseId", integer, daemon, never, kSlurmRow) /* a task's SLURM_JOB_ID, less its index */ \
  ROW(kOwner, "Owner", string, daemon, never, kSummary | kSlurmRow | kCondorRow) \
  ROW(kOwnerUid, "OwnerUid", integer, daemon, never, kSlurmRow) \
  ROW(kOwnerGid, "OwnerGid", integer, daemon, never, kSlurmRow) \
  ROW(kQDate, "QDate", integer, daemon, never, kSummary | kSlurmRow | kCondorRow) \
      /* Unix seconds, as all dates are */ \
  ROW(kJobStatus, "JobStatus", integer, user, never, kSummary | kSlurmRow | kCondorRow) \
      /* see job_state.h; a tool may submit a job as held */ \
  ROW(kEnteredCurrentStatus, "EnteredCurrentStatus", integer, daemon, never, kSlurmRow | kCondorRow) \
  ROW(kEligibleDate, "EligibleDate", integer, daemon, never, kSlurmRow) \
  ROW(kJobStartDate, "JobStartDate", integer, daemon, never, kPlain) \
  ROW(kJobCurrentStartDate, "JobCurrentStartDate", integer, daemon, never, \
      kSummary | kSlurmRow | kCondorRow) \
  ROW(kCompletionDate, "CompletionDate", integer, daemon, never, kSummary | kSlurmRow | kCondorRow) \
  /* Four of those dates again, in milliseconds, for a replay. */ \
  ROW(kQDateMs, "QDateMs", integer, daemon, never, kPlain) \
  ROW(kEligibleDateMs, "EligibleDateMs", integer, daemon, never, kPlain) /* absent if that was at its submission */ \
  ROW(kStartDateMs, "JobCurrentStartDateMs", integer, daemon, never, kPlain) \
  ROW(kEndDateMs, "CompletionDateMs", integer, daemon, never, kSlurmRow) \
  ROW(kTokenChanges, "TokenChanges", string, daemon, never, kPlain) /* see token_changes.h */ \
  ROW(kNumJobStarts, "NumJobStarts", integer, daemon, never, kSlurmRow) \
  ROW(kNumRestarts, "NumRestarts", integer, daemon, never, kSlurmRow) /* SLURM_RESTART_COUNT */ \
  ROW(kNumJobCompletions, "NumJobCompletions", integer, daemon, never, kPlain) \
  ROW(kNumHolds, "NumHolds", integer, daemon, never, kPlain) \
  ROW(kNumDenials, "NumDenials", integer, daemon, never, kPlain) /* denied checkouts in a row */ \
  ROW(kRemoteHost, "RemoteHost", string, daemon, never, kSlurmRow | kCondorRow) /* slot1@MACHINE, while it runs */ \
  ROW(kLastRemoteHost, "LastRemoteHost", string, daemon, never, kPlain) \
  ROW(kFailedNodes, "FailedNodes", string, daemon, never, kPlain) \
      /* those that could not launch it, since its last attempt */ \
  ROW(kLastLaunchFailure, "LastLaunchFailure", string, daemon, never, kPlain) \
  ROW(kFinalLaunch, "FinalLaunch", boolean, daemon, never, kPlain) \
      /* no other machine suits it, so the next failure is its own */ \
  ROW(kAvoidedNodes, "AvoidedNodes", string, daemon, never, kPlain) \
      /* FailedNodes, and those that its submission keeps off */ \
  ROW(kAllocNodes, "AllocNodes", string, daemon, never, kSummary | kSlurmRow) \
      /* machine names, joined by commas */ \
  ROW(kReqTres, "ReqTRES", string, daemon, never, kSlurmRow) /* as Slurm spells it: cpu=2,mem=1G */ \
  ROW(kAllocTres, "AllocTRES", string, daemon, never, kSummary | kSlurmRow) \
  ROW(kAllocShares, "AllocShares", string, daemon, never, kSlurmRow) \
      /* see machine_shares.h; only where it holds GPUs, or has several machines */ \
  ROW(kAssignedGpus, "AssignedGPUs", string, daemon, never, kPlain) /* on its first machine */ \
  ROW(kAllocLimits, "AllocLimits", string, daemon, never, kSummary) \
      /* the tokens that it holds; absent if it asks for none and has taken none */ \
  ROW(kMagneticReservation, "MagneticReservation", string, daemon, never, kSlurmRow) \
      /* the one that it started in without naming it */ \
  ROW(kRemoteWallClockTime, "RemoteWallClockTime", integer, daemon, never, kSummary | kCondorRow) \
      /* seconds, over all ended attempts */ \
  ROW(kRemoteUserCpu, "RemoteUserCpu", real, daemon, never, kSlurmRow) \
  ROW(kRemoteSysCpu, "RemoteSysCpu", real, daemon, never, kSlurmRow) \
  ROW(kMemoryUsage, "MemoryUsage", integer, daemon, never, kCondorRow | kSlurmRow) /* peak on its fullest machine, MiB */ \
  ROW(kGpusAverageUsage, "GPUsAverageUsage", real, daemon, never, kPlain) /* how many were busy */ \
  ROW(kGpusMemoryUsage, "GPUsMemoryUsage", integer, daemon, never, kPlain) /* peak, MiB */ \
  ROW(kMeasuredDate, "MeasuredDate", integer, daemon, never, kSlurmRow) /* of its use, while it runs */ \
  ROW(kOutputPath, "OutputPath", string, daemon, never, kSlurmRow) \
      /* these two once it has started, where Out and Err have patterns or macros */ \
  ROW(kErrorPath, "ErrorPath", string, daemon, never, kSlurmRow) \
  ROW(kAwaitedTokens, "AwaitedTokens", string, daemon, never, kSummary | kSlurmRow) /* in mid-job */ \
  ROW(kOutOfTouch, "OutOfTouch", boolean, daemon, never, kSummary) \
      /* it was running when the negotiator was last heard, and may have ended since */ \
  ROW(kTresUsageIn, "TRESUsageIn", string, daemon, never, kSlurmRow) /* name=number,... in the units of Measured */ \
  ROW(kTresUsageOut, "TRESUsageOut", string, daemon, never, kSlurmRow) \
  ROW(kExitCode, "ExitCode", integer, daemon, never, kSummary | kSlurmRow) \
  ROW(kExitBySignal, "ExitBySignal", boolean, daemon, never, kSummary | kSlurmRow) \
  ROW(kExitSignal, "ExitSignal", integer, daemon, never, kSummary | kSlurmRow) \
  ROW(kEndState, "EndState", string, daemon, never, kSummary | kSlurmRow) /* a name from job_state.h */ \
  ROW(kEndReason, "EndReason", string, daemon, never, kSummary | kSlurmRow) \
      /* a sentence, where there is more to say than the exit code */ \
  ROW(kRemoveReason, "RemoveReason", string, daemon, never, kSummary) \
  ROW(kRemovedByUid, "RemovedByUid", integer, daemon, never, kSlurmRow) \
  ROW(kHoldReason, "HoldReason", string, user, never, kSummary | kSlurmRow | kCondorRow) \
  ROW(kHoldReasonCode, "HoldReasonCode", integer, daemon, never, kCondorRow) /* see job_state.h */ \
  ROW(kHoldReasonSubCode, "HoldReasonSubCode", integer, daemon, never, kCondorRow) \
  ROW(kHeldByAdmin, "HeldByAdmin", boolean, daemon, never, kPlain) \
  ROW(kCostlyAttribute, "CostlyAttribute", string, daemon, never, kPlain) \
      /* the one whose expression needed too much work, on a job held for that */ \
  ROW(kLastRejMatchReason, "LastRejMatchReason", string, daemon, never, kSummary) /* a sentence */ \
  ROW(kPendingReason, "PendingReason", string, daemon, never, kSummary) /* CraneSched's name */ \
  ROW(kUnmetDependency, "UnmetDependency", string, daemon, never, kSlurmRow) \
      /* afterok:3(unfulfilled),afterok:4_1(failed) */ \
  ROW(kSlurmReason, "SlurmReason", string, daemon, never, kSlurmRow) /* Slurm's name; also set while held */ \
  ROW(kDefaulted, "DefaultedAttributes", string, daemon, never, kSlurmRow) \
      /* those that the policy chose, joined by commas */ \
  ROW(kPartitionChoices, "PartitionChoices", string, daemon, never, kPlain) \
      /* the list, while Partition is the one chosen */ \
  ROW(kAllowedNodes, "AllowedNodes", string, daemon, never, kPlain) /* these two are its template's restrictions */ \
  ROW(kAllowedFeatures, "AllowedFeatures", string, daemon, never, kPlain) \
  ROW(kReservationGroups, "ReservationGroups", string, daemon, never, kPlain) \
      /* its owner's Unix groups that a magnetic reservation names, joined by commas */ \
  ROW(kFairShareGroup, "FairShareGroup", string, daemon, never, kPlain) \
      /* the accounting group that shares in place of its owner */ \
  ROW(kResourcePoolId, "ResourcePoolId", string, daemon, never, kPlain) \
      /* what the policy knows its ResourcePool as, if that has been renamed */ \
 \
  /* The submit daemon sets these too, but does not keep users from doing so. */ \
  ROW(kLastHoldReason, "LastHoldReason", string, user, always, kPlain) \
  ROW(kReleaseReason, "ReleaseReason", string, user, always, kPlain) \
  ROW(kDeniedUntil, "DeniedUntil", integer, user, always, kPlain) /* the end of its pause after a denied checkout */ \
  ROW(kFinalLaunchDate, "FinalLaunchDate", integer, user, always, kPlain) \
      /* when it stops waiting for a machine that is drained or away */ \
 \
  /* What to run. */ \
  ROW(kDialect, "Dialect", string, user, never, kSlurmRow) \
      /* "native", "condor" or "slurm": decides the job's variables and defaults */ \
  ROW(kCmd, "Cmd", string, user, always, \
      kTyped | kReadAlone | kNotAdmitted | kMacros | kSummary | kSlurmRow | kCondorRow) \
  ROW(kArguments, "Arguments", string, user, always, \
      kReadAlone | kNotAdmitted | kMacros | kSummary | kCondorRow) \
      /* HTCondor's new syntax, without the outer double quotes */ \
  ROW(kArgs, "Args", string, user, always, kReadAlone | kNotAdmitted | kMacros | kSummary | kCondorRow) \
      /* HTCondor's old syntax */ \
  ROW(kEnvironment, "Environment", string, user, always, kPrivate | kReadAlone | kNotAdmitted | kMacros) \
      /* as Arguments */ \
  ROW(kOldEnvironment, "Env", string, user, always, kPrivate) /* HTCondor's old syntax, which is kept and not read */ \
  ROW(kBatchScript, "BatchScript", string, user, always, kPrivate) /* run in place of Cmd */ \
  ROW(kIwd, "Iwd", string, user, always, kTyped | kNotAdmitted | kSlurmRow) \
  ROW(kIn, "In", string, user, always, kTyped | kReadAlone | kNotAdmitted | kMacros | kSlurmRow) \
  ROW(kOut, "Out", string, user, always, kTyped | kReadAlone | kNotAdmitted | kMacros | kSlurmRow) \
  ROW(kErr, "Err", string, user, always, kTyped | kReadAlone | kNotAdmitted | kMacros | kSlurmRow) \
  ROW(kFilePatterns, "FilePatterns", boolean, user, always, kSlurmRow) \
      /* In, Out and Err hold Slurm's % patterns; %i is CLUSTER.PROC */ \
  ROW(kMatchValues, "MatchValues", string, daemon, never, kPrivate) \
      /* as Arguments: each $$() macro, then its value */ \
  ROW(kAppendOutput, "AppendOutput", boolean, user, always, kPlain) \
  ROW(kUmask, "Umask", integer, user, always, kPlain) \
  ROW(kResourceLimits, "ResourceLimits", string, user, always, kPlain) \
      /* its submitter's soft ones: CORE=0,STACK=unlimited */ \
  ROW(kResourceLimitsChosen, "ResourceLimitsChosen", boolean, user, always, kPlain) \
      /* by --propagate, so all of them apply */ \
  ROW(kUserLog, "UserLog", string, user, always, kTyped | kNotAdmitted) \
  ROW(kAttached, "Attached", boolean, user, never, kPlain) \
      /* its streams go to the submitting tool, and it is removed if that goes away */ \
  ROW(kTerminal, "Terminal", boolean, user, always, kPlain) \
  ROW(kKillSig, "KillSig", any, user, always, kPlain) \
  ROW(kWarningSignal, "WarningSignal", string, user, always, kPlain) /* [B:]NUMBER@SECONDS */ \
  ROW(kContainerImage, "ContainerImage", string, user, always, kTyped | kSlurmRow) /* a path, or docker://NAME */ \
  ROW(kContainerMounts, "ContainerMounts", string, user, always, kTyped) /* SOURCE[:TARGET[:ro]],... */ \
  ROW(kContainerWorkDir, "ContainerWorkDir", string, user, always, kTyped) \
  ROW(kTransferContainer, "TransferContainer", boolean, user, always, kPlain) \
  ROW(kSubmitDir, "SubmitDir", string, user, always, kPlain) \
  ROW(kSubmitHost, "SubmitHost", string, user, always, kSlurmRow) \
  ROW(kShouldTransferFiles, "ShouldTransferFiles", string, user, always, kPlain) \
  ROW(kWhenToTransferOutput, "WhenToTransferOutput", string, user, always, kPlain) \
  ROW(kTransferExecutable, "TransferExecutable", boolean, user, always, kPlain) \
  ROW(kTransferInput, "TransferInput", string, user, always, kReadAlone | kNotAdmitted | kMacros) \
  ROW(kTransferOutput, "TransferOutput", string, user, always, kReadAlone | kNotAdmitted | kMacros) \
  ROW(kTransferOutputRemaps, "TransferOutputRemaps", string, user, always, kNotAdmitted | kMacros) \
 \
  /* What it needs. Any other RequestNAME asks for the machine resource gres/name. */ \
  ROW(kRequestCpus, "RequestCpus", real, user, always, kSummary | kSlurmRow) \
      /* on each machine, as are the next four */ \
  ROW(kRequestMemory, "RequestMemory", real, user, always, kSummary | kSlurmRow) \
      /* MiB; 0 with the Slurm dialect is all of it */ \
  ROW(kRequestDisk, "RequestDisk", real, user, always, kSlurmRow) /* KiB */ \
  ROW(kRequestGpus, "RequestGpus", real, user, always, kSummary | kSlurmRow) \
  ROW(kGres, "Gres", string, user, always, kTyped | kSummary | kSlurmRow) \
      /* NAME[:TYPE]:COUNT,... for typed requests; it replaces RequestNAME */ \
  ROW(kMemoryPerCpu, "MemoryPerCpu", real, user, always, kSlurmRow) /* MiB, in place of RequestMemory */ \
  ROW(kMinCpusPerNode, "MinCpusPerNode", integer, user, always, kTyped | kPinned | kSlurmRow) \
      /* with it, the policy chooses RequestCpus, which is at least this */ \
  ROW(kBurstBufferSize, "BurstBufferSize", real, user, always, kPlain) /* MiB, for the whole job */ \
  ROW(kNumNodes, "NumNodes", integer, user, always, kSummary | kSlurmRow) \
  ROW(kMaxNodes, "MaxNodes", integer, user, always, kTyped | kSummary | kSlurmRow) \
      /* with it, NumNodes is the fewest and the sizes above are the least on each; 0 is any number */ \
  ROW(kContiguous, "Contiguous", boolean, user, always, kSlurmRow) \
  ROW(kRequireGpus, "RequireGPUs", boolean, user, always, kPlain) /* an expression over each GPU that it gets */ \
  ROW(kNumTasks, "NumTasks", integer, user, always, kSummary | kSlurmRow) \
  ROW(kTasksPerNode, "TasksPerNode", integer, user, always, kSlurmRow) \
  ROW(kCpusPerTask, "CpusPerTask", integer, user, always, kSlurmRow) \
  /* What sbatch worked the sizes out from, for scontrol update to do so again. The first two are as Gres. */ \
  ROW(kGpusPerJob, "GpusPerJob", string, user, always, kSummary | kSlurmRow) \
  ROW(kGpusPerTask, "GpusPerTask", string, user, always, kSlurmRow) \
  ROW(kCpusPerGpu, "CpusPerGpu", integer, user, always, kSlurmRow) \
  ROW(kMemoryPerGpu, "MemoryPerGpu", integer, user, always, kSlurmRow) /* MiB */ \
  ROW(kOvercommit, "Overcommit", boolean, user, always, kSlurmRow) /* the tasks on a machine share one task's CPUs */ \
  ROW(kExclusive, "Exclusive", boolean, user, always, kPinned | kSlurmRow) \
  ROW(kFeatures, "Features", string, user, always, kTyped | kPinned | kSlurmRow) \
  ROW(kRequiredNodes, "RequiredNodes", string, user, always, kSlurmRow) /* names joined by commas */ \
  ROW(kExcludedNodes, "ExcludedNodes", string, user, always, kSlurmRow) \
  ROW(kConcurrencyLimits, "ConcurrencyLimits", string, user, always, kBareWord | kSummary | kSlurmRow) \
      /* a string, or an expression over the slot */ \
  ROW(kStrictLimits, "StrictLimits", boolean, user, always, kPlain) \
      /* refuse, as sbatch does, a licence or hardware that the pool lacks */ \
  ROW(kRequirements, "Requirements", boolean, user, always, kPlain) \
  ROW(kRank, "Rank", real, user, always, kPlain) \
  ROW(kTimeLimit, "TimeLimit", integer, user, always, kSlurmRow) /* seconds */ \
 \
  /* Whose it is, and when it may go. */ \
  ROW(kPartition, "Partition", string, user, until_started, \
      kTyped | kBareWord | kSummary | kSlurmRow) \
      /* a list while it waits, the one chosen once it runs */ \
  ROW(kQos, "QOS", string, user, until_started, kTyped | kBareWord | kSummary | kSlurmRow) \
  ROW(kAccount, "Account", string, user, until_started, \
      kTyped | kBareWord | kSummary | kSlurmRow) \
  ROW(kAcctGroup, "AcctGroup", string, user, until_started, kPlain) \
  ROW(kAcctGroupUser, "AcctGroupUser", string, user, always, kPlain) \
  ROW(kAccountingGroup, "AccountingGroup", string, user, until_started, kPlain) \
  ROW(kResourcePool, "ResourcePool", string, user, until_started, kTyped | kBareWord | kSlurmRow) \
  ROW(kJobTemplate, "JobTemplate", string, user, until_started, kTyped | kBareWord | kSlurmRow) \
  ROW(kReservation, "Reservation", string, user, until_started, kTyped | kBareWord | kSlurmRow) \
  ROW(kJobPrio, "JobPrio", integer, user, always, kTyped | kSlurmRow | kCondorRow) \
  ROW(kPriorityLevel, "PriorityLevel", string, user, always, kTyped | kPinned | kBareWord) \
      /* Lowest to Highest, within its template's bounds */ \
  ROW(kNice, "Nice", integer, user, always, kTyped | kSlurmRow) \
  ROW(kFixedPriority, "FixedPriority", integer, user, always, kTyped | kSlurmRow) \
      /* an operator's, in place of what the policy gives, until it is next released */ \
  ROW(kJobBatchName, "JobBatchName", string, user, always, \
      kNotAdmitted | kBareWord | kSummary | kSlurmRow | kCondorRow) /* also Slurm's job name */ \
  ROW(kComment, "Comment", string, user, always, kBareWord | kSlurmRow) \
  ROW(kAdminComment, "AdminComment", string, user, always, kBareWord | kSlurmRow) /* only an operator sets it */ \
  ROW(kExtra, "SlurmExtra", string, user, always, kSlurmRow) \
  ROW(kDeadline, "SlurmDeadline", integer, user, always, kSlurmRow) /* only shown: PeriodicRemove acts on it */ \
  ROW(kSubmitLine, "SubmitLine", string, user, always, kPrivate | kNotAdmitted | kSlurmRow) \
  ROW(kWcKey, "WCKey", string, user, always, kSlurmRow) \
  ROW(kDeferralTime, "DeferralTime", integer, user, always, kTyped | kSlurmRow) /* not before this date */ \
  ROW(kDependency, "Dependency", string, user, always, kTyped | kBareWord) \
      /* Slurm's syntax; a job is CLUSTER, CLUSTER_PROC or CLUSTER.PROC */ \
  ROW(kKillOnInvalidDependency, "KillOnInvalidDependency", boolean, user, always, kPlain) \
  ROW(kMaxRunning, "MaxRunning", integer, user, always, kTyped | kSlurmRow) /* of its cluster at once */ \
  ROW(kThrottleGroup, "ThrottleGroup", string, user, never, kPlain) \
      /* its owner's clusters with this name share MaxRunning */ \
  ROW(kArrayTasks, "ArrayTasks", string, user, never, kSlurmRow) \
      /* as typed, without %N; set only on a Slurm array */ \
  ROW(kRequeue, "Requeue", boolean, user, always, kSlurmRow) /* false: a lost machine or a preemption ends it */ \
  ROW(kMailUser, "MailUser", string, user, always, kSlurmRow) \
  ROW(kMailEvents, "MailEvents", string, user, always, kSlurmRow) \
      /* BEGIN, END, FAIL, REQUEUE, TIME_LIMIT or ARRAY_TASKS, joined by commas */ \
 \
  /* Its own policy. */ \
  ROW(kJobMaxRetries, "JobMaxRetries", integer, user, always, kTyped) \
  ROW(kJobSuccessExitCode, "JobSuccessExitCode", integer, user, always, kTyped) \
  ROW(kRetryUntil, "RetryUntil", any, user, always, kReadAlone) \
  ROW(kOnExitRemove, "OnExitRemove", boolean, user, always, kReadAlone) \
  ROW(kOnExitHold, "OnExitHold", boolean, user, always, kReadAlone) \
  ROW(kOnExitHoldReason, "OnExitHoldReason", string, user, always, kPlain) \
  ROW(kOnExitHoldSubCode, "OnExitHoldSubCode", integer, user, always, kPlain) \
  ROW(kPeriodicHold, "PeriodicHold", boolean, user, always, kPeriodic) \
  ROW(kPeriodicHoldReason, "PeriodicHoldReason", string, user, always, kPlain) \
  ROW(kPeriodicHoldSubCode, "PeriodicHoldSubCode", integer, user, always, kPlain) \
  ROW(kPeriodicRelease, "PeriodicRelease", boolean, user, always, kPeriodic) \
  ROW(kPeriodicRemove, "PeriodicRemove", boolean, user, always, kPeriodic) \
  ROW(kLeaveJobInQueue, "LeaveJobInQueue", boolean, user, always, kPeriodic)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name to declare
#define ALLOT_ATTRIBUTE_NAME(constant, name, ...) inline constexpr Name constant = name;
ALLOT_JOB_ATTRIBUTES(ALLOT_ATTRIBUTE_NAME)
#undef ALLOT_ATTRIBUTE_NAME

struct Description {
  Name name;
  Type type = Type::any;
  Setter setter = Setter::user;
  Editable editable = Editable::always;
  uint32_t traits = kPlain;

  bool has(Trait trait) const { return (traits & trait) != 0; }
};

std::span<const Description> all();
// That of the user's own attributes, which has no name, if the table has no row.
const Description& description_of(std::string_view name);

// These take one trait, and keep the table's order.
std::span<const Name> names_with(Trait trait);
std::vector<std::string> list_of(Trait trait);
bool has_trait(std::string_view name, Trait trait);

// It reads the whole table, so keep the result.
std::vector<Name> names_where(bool (*is_wanted)(const Description&));

}  // namespace allot::attr
