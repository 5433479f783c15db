// The attributes of a job's ad that Allot reads or sets. Names compare in any letter case.
#pragma once

#include <string_view>

namespace allot {

enum class JobStatus { idle = 1, running = 2, removed = 3, completed = 4, held = 5 };

namespace attr {

using Name = std::string_view;

// Set by the submit daemon, and not editable.
inline constexpr Name kClusterId = "ClusterId";
inline constexpr Name kProcId = "ProcId";
inline constexpr Name kGlobalJobId = "GlobalJobId";  // SUBMITTER#CLUSTER.PROC
inline constexpr Name kOwner = "Owner";
inline constexpr Name kOwnerUid = "OwnerUid";
inline constexpr Name kOwnerGid = "OwnerGid";
inline constexpr Name kQDate = "QDate";          // Unix seconds, as all dates are
inline constexpr Name kJobStatus = "JobStatus";  // see JobStatus above; a tool may submit a job as held
inline constexpr Name kEnteredCurrentStatus = "EnteredCurrentStatus";
inline constexpr Name kEligibleDate = "EligibleDate";
inline constexpr Name kJobStartDate = "JobStartDate";
inline constexpr Name kJobCurrentStartDate = "JobCurrentStartDate";
inline constexpr Name kCompletionDate = "CompletionDate";
inline constexpr Name kNumJobStarts = "NumJobStarts";
inline constexpr Name kNumRestarts = "NumRestarts";  // SLURM_RESTART_COUNT
inline constexpr Name kNumJobCompletions = "NumJobCompletions";
inline constexpr Name kNumHolds = "NumHolds";
inline constexpr Name kRemoteHost = "RemoteHost";  // slot1@MACHINE, while it runs
inline constexpr Name kLastRemoteHost = "LastRemoteHost";
inline constexpr Name kFailedNodes = "FailedNodes";  // those that could not launch it, since its last attempt
inline constexpr Name kLastLaunchFailure = "LastLaunchFailure";
inline constexpr Name kFinalLaunch = "FinalLaunch";    // no other machine suits it, so the next failure is its own
inline constexpr Name kAvoidedNodes = "AvoidedNodes";  // FailedNodes, and those that its submission keeps off
inline constexpr Name kAllocNodes = "AllocNodes";      // machine names, joined by commas
inline constexpr Name kReqTres = "ReqTRES";            // as Slurm spells it: cpu=2,mem=1G
inline constexpr Name kAllocTres = "AllocTRES";
inline constexpr Name kRemoteWallClockTime = "RemoteWallClockTime";  // seconds, over all ended attempts
inline constexpr Name kRemoteUserCpu = "RemoteUserCpu";
inline constexpr Name kRemoteSysCpu = "RemoteSysCpu";
inline constexpr Name kMemoryUsage = "MemoryUsage";  // peak, MiB
inline constexpr Name kTresUsageIn = "TRESUsageIn";  // name=number,... in the units of Measured
inline constexpr Name kTresUsageOut = "TRESUsageOut";
inline constexpr Name kExitCode = "ExitCode";
inline constexpr Name kExitBySignal = "ExitBySignal";
inline constexpr Name kExitSignal = "ExitSignal";
inline constexpr Name kEndState =
    "EndState";  // COMPLETED, FAILED, CANCELLED, TIMEOUT, OUT_OF_MEMORY, PREEMPTED, NODE_FAIL or REQUEUED
inline constexpr Name kEndReason = "EndReason";  // a sentence, where there is more to say than the exit code
inline constexpr Name kRemoveReason = "RemoveReason";
inline constexpr Name kRemovedByUid = "RemovedByUid";
inline constexpr Name kHoldReason = "HoldReason";
inline constexpr Name kHoldReasonCode = "HoldReasonCode";
inline constexpr Name kHoldReasonSubCode = "HoldReasonSubCode";
inline constexpr Name kHeldByAdmin = "HeldByAdmin";
inline constexpr Name kLastRejMatchReason = "LastRejMatchReason";  // a sentence
inline constexpr Name kPendingReason = "PendingReason";            // CraneSched's name
inline constexpr Name kUnmetDependency = "UnmetDependency";        // afterok:3(unfulfilled),afterok:4_1(failed)
inline constexpr Name kSlurmReason = "SlurmReason";                // Slurm's name; also set while held
inline constexpr Name kDefaulted = "DefaultedAttributes";          // those that the policy chose, joined by commas
inline constexpr Name kPartitionChoices = "PartitionChoices";      // the list, while Partition is the one chosen
inline constexpr Name kAllowedNodes = "AllowedNodes";              // these two are its template's restrictions
inline constexpr Name kAllowedFeatures = "AllowedFeatures";
inline constexpr Name kFairShareGroup = "FairShareGroup";  // the accounting group that shares in place of its owner

// What to run.
inline constexpr Name kDialect = "Dialect";  // "native", "condor" or "slurm": decides the job's variables and defaults
inline constexpr Name kCmd = "Cmd";
inline constexpr Name kArguments = "Arguments";      // HTCondor's new syntax, without the outer double quotes
inline constexpr Name kArgs = "Args";                // HTCondor's old syntax
inline constexpr Name kEnvironment = "Environment";  // as Arguments; only its owner and admins are shown it
inline constexpr Name kBatchScript = "BatchScript";  // run in place of Cmd; only its owner and admins are shown it
inline constexpr Name kIwd = "Iwd";
inline constexpr Name kIn = "In";
inline constexpr Name kOut = "Out";
inline constexpr Name kErr = "Err";
inline constexpr Name kFilePatterns = "FilePatterns";  // In, Out and Err hold Slurm's % patterns; %i is CLUSTER.PROC
inline constexpr Name kMatchValues = "MatchValues";    // as Arguments: each $$() macro, then its value; also secret
inline constexpr Name kAppendOutput = "AppendOutput";
inline constexpr Name kUmask = "Umask";
inline constexpr Name kResourceLimits = "ResourceLimits";  // its submitter's soft ones: CORE=0,STACK=unlimited
inline constexpr Name kResourceLimitsChosen = "ResourceLimitsChosen";  // by --propagate, so all of them apply
inline constexpr Name kUserLog = "UserLog";
inline constexpr Name kAttached =
    "Attached";  // its streams go to the submitting tool, and it is removed if that goes away
inline constexpr Name kTerminal = "Terminal";
inline constexpr Name kKillSig = "KillSig";
inline constexpr Name kWarningSignal = "WarningSignal";  // [B:]NUMBER@SECONDS
inline constexpr Name kSubmitDir = "SubmitDir";
inline constexpr Name kSubmitHost = "SubmitHost";
inline constexpr Name kShouldTransferFiles = "ShouldTransferFiles";
inline constexpr Name kWhenToTransferOutput = "WhenToTransferOutput";
inline constexpr Name kTransferExecutable = "TransferExecutable";
inline constexpr Name kTransferInput = "TransferInput";
inline constexpr Name kTransferOutput = "TransferOutput";
inline constexpr Name kTransferOutputRemaps = "TransferOutputRemaps";

// What it needs. Any other RequestNAME asks for the machine resource gres/name.
inline constexpr Name kRequestCpus = "RequestCpus";      // on each machine, as are the next four
inline constexpr Name kRequestMemory = "RequestMemory";  // MiB; 0 with the Slurm dialect is all of it
inline constexpr Name kRequestDisk = "RequestDisk";      // KiB
inline constexpr Name kRequestGpus = "RequestGpus";
inline constexpr Name kGres = "Gres";  // NAME[:TYPE]:COUNT,... for typed requests; it replaces RequestNAME
inline constexpr Name kMemoryPerCpu = "MemoryPerCpu";  // MiB, in place of RequestMemory
inline constexpr Name kNumNodes = "NumNodes";
inline constexpr Name kNumTasks = "NumTasks";
inline constexpr Name kTasksPerNode = "TasksPerNode";
inline constexpr Name kCpusPerTask = "CpusPerTask";
// What sbatch worked the sizes out from, for scontrol update to do so again. The first two are written as Gres is.
inline constexpr Name kGpusPerJob = "GpusPerJob";
inline constexpr Name kGpusPerTask = "GpusPerTask";
inline constexpr Name kCpusPerGpu = "CpusPerGpu";
inline constexpr Name kMemoryPerGpu = "MemoryPerGpu";  // MiB
inline constexpr Name kExclusive = "Exclusive";
inline constexpr Name kFeatures = "Features";
inline constexpr Name kRequiredNodes = "RequiredNodes";  // names joined by commas
inline constexpr Name kExcludedNodes = "ExcludedNodes";
inline constexpr Name kConcurrencyLimits = "ConcurrencyLimits";  // a string, or an expression over the slot
inline constexpr Name kStrictLimits =
    "StrictLimits";  // refuse, as sbatch does, a licence or hardware that the pool lacks
inline constexpr Name kRequirements = "Requirements";
inline constexpr Name kRank = "Rank";
inline constexpr Name kTimeLimit = "TimeLimit";  // seconds

// Whose it is, and when it may go.
inline constexpr Name kPartition = "Partition";  // a list while it waits, the one chosen once it runs
inline constexpr Name kQos = "QOS";
inline constexpr Name kAccount = "Account";
inline constexpr Name kAcctGroup = "AcctGroup";
inline constexpr Name kAcctGroupUser = "AcctGroupUser";
inline constexpr Name kAccountingGroup = "AccountingGroup";
inline constexpr Name kResourcePool = "ResourcePool";
inline constexpr Name kJobTemplate = "JobTemplate";
inline constexpr Name kReservation = "Reservation";
inline constexpr Name kJobPrio = "JobPrio";
inline constexpr Name kPriorityLevel = "PriorityLevel";  // Lowest to Highest, within its template's bounds
inline constexpr Name kNice = "Nice";
inline constexpr Name kJobBatchName = "JobBatchName";  // also Slurm's job name
inline constexpr Name kComment = "Comment";
inline constexpr Name kWcKey = "WCKey";
inline constexpr Name kDeferralTime = "DeferralTime";  // not before this date
inline constexpr Name kDependency = "Dependency";      // Slurm's syntax; a job is CLUSTER, CLUSTER_PROC or CLUSTER.PROC
inline constexpr Name kKillOnInvalidDependency = "KillOnInvalidDependency";
inline constexpr Name kMaxRunning = "MaxRunning";        // of its cluster at once
inline constexpr Name kThrottleGroup = "ThrottleGroup";  // its owner's clusters with this name share MaxRunning
inline constexpr Name kArrayTasks = "ArrayTasks";        // as typed, without %N; set only on a Slurm array
inline constexpr Name kRequeue = "Requeue";              // false: a lost machine or a preemption ends it
inline constexpr Name kMailUser = "MailUser";
inline constexpr Name kMailEvents =
    "MailEvents";  // BEGIN, END, FAIL, REQUEUE, TIME_LIMIT or ARRAY_TASKS, joined by commas

// Its own policy.
inline constexpr Name kJobMaxRetries = "JobMaxRetries";
inline constexpr Name kJobSuccessExitCode = "JobSuccessExitCode";
inline constexpr Name kRetryUntil = "RetryUntil";
inline constexpr Name kOnExitRemove = "OnExitRemove";
inline constexpr Name kOnExitHold = "OnExitHold";
inline constexpr Name kOnExitHoldReason = "OnExitHoldReason";
inline constexpr Name kOnExitHoldSubCode = "OnExitHoldSubCode";
inline constexpr Name kPeriodicHold = "PeriodicHold";
inline constexpr Name kPeriodicHoldReason = "PeriodicHoldReason";
inline constexpr Name kPeriodicHoldSubCode = "PeriodicHoldSubCode";
inline constexpr Name kPeriodicRelease = "PeriodicRelease";
inline constexpr Name kPeriodicRemove = "PeriodicRemove";
inline constexpr Name kLeaveJobInQueue = "LeaveJobInQueue";

}  // namespace attr
}  // namespace allot
