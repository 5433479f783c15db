#include "tools/submit_file/keywords.h"

#include <map>

#include "schema/jobs/job_attributes.h"
#include "tools/submit_file/conversions.h"

namespace allot::tools {
namespace {

constexpr std::string_view kNoCredentials = "credentials are not forwarded; send them with transfer_input_files";
constexpr std::string_view kNoCheckpoints =
    "to keep files between attempts, use when_to_transfer_output = ON_EXIT_OR_EVICT";
constexpr std::string_view kNoCron = "a job runs once; to start it later, use deferral_time";

constexpr Keyword kKeywords[] = {
    {"universe|JobUniverse", "JobUniverse", convert::universe},
    {"executable|cmd", attr::kCmd, convert::executable},
    {"container_image", attr::kContainerImage, convert::container_image},
    {"docker_image", attr::kContainerImage, convert::container_image},
    {"transfer_container", "", convert::nothing},
    {"container_target_dir", "", convert::ignored, "the job's folder has the same path in the container"},
    {"docker_network_type", "", convert::ignored, "a container has the machine's network"},
    {"docker_pull_policy", "", convert::ignored, "Apptainer fetches an image whenever it has changed"},
    {"shell", "", convert::shell},
    {"arguments|args", "", convert::arguments},
    {"environment|env", attr::kEnvironment, convert::environment},
    {"getenv|get_env", attr::kEnvironment, convert::environment},
    {"initialdir|initial_dir|iwd|job_iwd", attr::kIwd, convert::initial_folder},
    {"input|stdin", attr::kIn, convert::text},
    {"output|stdout", attr::kOut, convert::text},
    {"error|stderr", attr::kErr, convert::text},
    {"log|UserLog", attr::kUserLog, convert::event_log},
    {"stream_output|StreamOut", "StreamOut", convert::streaming},
    {"stream_error|StreamErr", "StreamErr", convert::streaming},
    {"kill_sig|KillSig", attr::kKillSig, convert::signal},

    {"should_transfer_files|ShouldTransferFiles", attr::kShouldTransferFiles, convert::choice, "YES, NO, IF_NEEDED"},
    {"when_to_transfer_output|WhenToTransferOutput", attr::kWhenToTransferOutput, convert::choice,
     "ON_EXIT, ON_EXIT_OR_EVICT, ON_SUCCESS"},
    {"transfer_executable|TransferExecutable", attr::kTransferExecutable, convert::boolean},
    {"transfer_input_files|TransferInputFiles", attr::kTransferInput, convert::transfer_list},
    {"transfer_output_files|TransferOutputFiles", attr::kTransferOutput, convert::transfer_list},
    {"transfer_output_remaps|TransferOutputRemaps", attr::kTransferOutputRemaps, convert::output_remaps},

    {"request_cpus|RequestCpus", attr::kRequestCpus, convert::request},
    {"request_gpus|RequestGpus", attr::kRequestGpus, convert::request},
    {"require_gpus|RequireGPUs", attr::kRequireGpus, convert::gpu_requirement},
    {"gpus_minimum_capability", attr::kRequireGpus, convert::gpu_requirement, "Capability >="},
    {"gpus_maximum_capability", attr::kRequireGpus, convert::gpu_requirement, "Capability <="},
    {"gpus_minimum_memory", attr::kRequireGpus, convert::gpu_requirement, "GlobalMemoryMb >="},
    {"gpus_minimum_runtime", attr::kRequireGpus, convert::gpu_requirement, "MaxSupportedVersion >="},
    {"request_memory|RequestMemory", attr::kRequestMemory, convert::size_request},
    {"request_disk|RequestDisk", attr::kRequestDisk, convert::size_request},
    {"requirements", attr::kRequirements, convert::expression},
    {"rank|preferences", attr::kRank, convert::expression},
    {"concurrency_limits|ConcurrencyLimits", attr::kConcurrencyLimits, convert::limits},
    {"concurrency_limits_expr", attr::kConcurrencyLimits, convert::expression},
    {"machine_count|node_count", "", convert::machine_count},

    {"priority|prio", attr::kJobPrio, convert::integer},
    {"batch_name|JobBatchName", attr::kJobBatchName, convert::text},
    {"batch_id", "JobBatchId", convert::text},
    {"description", "JobDescription", convert::text},
    {"accounting_group", "", convert::accounting},
    {"accounting_group_user", "", convert::accounting},
    {"hold", "", convert::hold},
    {"deferral_time|DeferralTime", attr::kDeferralTime, convert::count},
    {"max_materialize|max_running", attr::kMaxRunning, convert::count},
    {"notification", "JobNotification", convert::notification},
    {"notify_user|NotifyUser", attr::kMailUser, convert::text},

    {"max_retries|JobMaxRetries", attr::kJobMaxRetries, convert::count},
    {"retry_until", attr::kRetryUntil, convert::retry_rule},
    {"success_exit_code", attr::kJobSuccessExitCode, convert::retry_rule},
    {"on_exit_remove|OnExitRemove", attr::kOnExitRemove, convert::expression},
    {"on_exit_hold|OnExitHold", attr::kOnExitHold, convert::expression},
    {"on_exit_hold_reason", attr::kOnExitHoldReason, convert::expression},
    {"on_exit_hold_subcode", attr::kOnExitHoldSubCode, convert::expression},
    {"periodic_hold|PeriodicHold", attr::kPeriodicHold, convert::expression},
    {"periodic_hold_reason", attr::kPeriodicHoldReason, convert::expression},
    {"periodic_hold_subcode", attr::kPeriodicHoldSubCode, convert::expression},
    {"periodic_release|PeriodicRelease", attr::kPeriodicRelease, convert::expression},
    {"periodic_remove|PeriodicRemove", attr::kPeriodicRemove, convert::expression},
    {"leave_in_queue|LeaveJobInQueue", attr::kLeaveJobInQueue, convert::expression},
    {"allowed_job_duration", attr::kTimeLimit, convert::duration},
    {"allowed_execute_duration", attr::kTimeLimit, convert::duration},

    // Allot's own.
    {"partition", attr::kPartition, convert::text},
    {"qos", attr::kQos, convert::text},
    {"account", attr::kAccount, convert::text},
    {"time_limit|TimeLimit", attr::kTimeLimit, convert::duration},
    {"job_template", attr::kJobTemplate, convert::text},
    {"reservation", attr::kReservation, convert::text},
    {"dependency", attr::kDependency, convert::text},
    {"gres", attr::kGres, convert::text},
    {"node_features", attr::kFeatures, convert::text},

    // These tune parts of HTCondor that Allot has no need of.
    {"max_idle|materialize_max_idle", "", convert::nothing},
    {"copy_to_spool", "", convert::nothing},
    {"skip_filechecks", "", convert::nothing},
    {"run_as_owner", "", convert::nothing},
    {"keep_claim_idle", "", convert::nothing},
    {"image_size", "", convert::nothing},
    {"want_graceful_removal", "", convert::nothing},
    {"stream_input", "", convert::nothing},

    {"nice_user", "", convert::ignored, "use a lower priority or QoS"},
    {"job_lease_duration", "", convert::ignored, "the pool's CLAIM_LEASE applies"},
    {"job_max_vacate_time|kill_sig_timeout", "", convert::ignored, "the pool's KillWait applies"},
    {"max_job_retirement_time", "", convert::ignored, "the pool's PreemptExemptTime applies"},
    {"remove_kill_sig", "", convert::ignored, "kill_sig applies"},
    {"hold_kill_sig", "", convert::ignored, "kill_sig applies"},
    {"log_xml", "", convert::ignored, "the event log is plain text"},
    {"job_ad_information_attrs", "", convert::ignored, "read attributes with condor_q or condor_history"},
    {"job_machine_attrs", "", convert::ignored, "only LastRemoteHost is kept"},
    {"submit_event_notes", "", convert::ignored, "the event log has no notes"},
    {"email_attributes", "", convert::ignored, "the site's mail hook writes the message"},
    {"deferral_window", "", convert::ignored, "a job that misses its time starts late"},
    {"deferral_prep_time", "", convert::ignored, "a job is matched when its time comes"},
    {"next_job_start_delay", "", convert::ignored, "use max_running or a concurrency limit"},
    {"coresize|core_size", "", convert::ignored, "use ulimit in the job"},
    {"stack_size", "", convert::ignored, "use ulimit in the job"},
    {"max_transfer_input_mb", "", convert::ignored, "transfers have no size limit"},
    {"max_transfer_output_mb", "", convert::ignored, "transfers have no size limit"},
    {"want_io_proxy", "", convert::ignored, "a job can call allot or condor_qedit instead"},
    {"retry_request_memory", "", convert::ignored, "make request_memory an expression of NumJobStarts"},

    {"x509userproxy", "", convert::refused, kNoCredentials},
    {"use_x509userproxy", "", convert::refused, kNoCredentials},
    {"use_oauth_services", "", convert::refused, kNoCredentials},
    {"use_scitokens", "", convert::refused, kNoCredentials},
    {"checkpoint_exit_code", "", convert::refused, kNoCheckpoints},
    {"transfer_checkpoint_files", "", convert::refused, kNoCheckpoints},
    {"cron_minute", "", convert::refused, kNoCron},
    {"cron_hour", "", convert::refused, kNoCron},
    {"cron_day_of_month", "", convert::refused, kNoCron},
    {"cron_month", "", convert::refused, kNoCron},
    {"cron_day_of_week", "", convert::refused, kNoCron},
    {"grid_resource", "", convert::refused, "an admin can reach another cluster with `allot pilot`"},
    {"output_destination", "", convert::refused, "use transfer_output_remaps"},
    {"preserve_relative_paths", "", convert::refused, "send the whole folder instead"},
    {"encrypt_execute_directory", "", convert::refused, "scratch folders are not encrypted"},
    {"noop_job", "", convert::refused, "use executable = /bin/true"},
};

const std::map<std::string, const Keyword*, ILess>& keywords_by_name() {
  static const auto table = [] {
    std::map<std::string, const Keyword*, ILess> rows;
    for (const Keyword& keyword : kKeywords) {
      for (const std::string_view name : split_exact(keyword.names, '|')) rows.emplace(name, &keyword);
    }
    return rows;
  }();
  return table;
}

}  // namespace

const Keyword* find_keyword(std::string_view name) {
  const auto found = keywords_by_name().find(name);
  return found == keywords_by_name().end() ? nullptr : found->second;
}

std::vector<std::string> keyword_names() {
  std::vector<std::string> names;
  for (const auto& [name, keyword] : keywords_by_name()) names.push_back(name);
  return names;
}

}  // namespace allot::tools
