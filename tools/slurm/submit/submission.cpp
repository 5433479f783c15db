#include "tools/slurm/submit/submission.h"

#include <algorithm>
#include <cstdio>

#include <sys/stat.h>
#include <unistd.h>

#include "schema/jobs/job_attributes.h"
#include "schema/posix/files.h"
#include "schema/posix/users.h"
#include "tools/client/job_submission.h"
#include "tools/slurm/conventions.h"

namespace allot::tools::slurm {
namespace {

// Scripts and workflow tools look for these phrases. Each stands before the daemon's own sentence.
struct RefusalPhrase {
  RefusalCause cause;
  std::string_view phrase;
  std::string_view code;  // all that a daemon of release 0.1.0 gives
};

constexpr RefusalPhrase kRefusalPhrases[] = {
    {RefusalCause::invalid_array, "Invalid job array specification", "ERR_INVALID_ARRAY"},
    {RefusalCause::invalid_dependency, "Job dependency problem", "ERR_INVALID_DEPENDENCY"},
    {RefusalCause::invalid_licence, "Invalid license specification", "ERR_INVALID_LICENSE"},
    {RefusalCause::unknown_machine, "Invalid node name specified"},
    {RefusalCause::unknown_feature, "Invalid feature specification"},
    {RefusalCause::no_suitable_machine, "Requested node configuration is not available", "ERR_NO_SUITABLE_NODE"},
    {RefusalCause::unknown_partition, "Invalid partition name specified"},
    {RefusalCause::no_default_partition, "No partition specified or system default partition"},
    {RefusalCause::above_partition_time, "Requested time limit is invalid (missing or exceeds some limit)"},
    {RefusalCause::group_not_allowed, "User's group not permitted to use this partition"},
    {RefusalCause::access_denied, "Access/permission denied"},
    {RefusalCause::negative_nice, "Invalid --nice value"},
    {RefusalCause::invalid_qos, "Invalid qos specification"},
    {RefusalCause::invalid_account, "Invalid account or account/partition combination specified"},
    {RefusalCause::unknown_reservation, "Requested reservation is invalid"},
};

void warn_of_overruled_options(JobRequest& request, int64_t machines) {
  const JobShape& shape = request.shape;
  const Result<MachineShare> share = share_among(shape, machines);
  if (shape.min_nodes.value_or(0) > machines)
    request.warnings.push_back(fmt::format("there are fewer tasks than nodes, so the job takes {}", machines));
  if (shape.tasks && shape.tasks_per_node && *shape.tasks > *shape.tasks_per_node * machines)
    request.warnings.emplace_back("--ntasks-per-node has no effect, as --nodes and --ntasks need more on each");
  if (share && shape.cpus_per_gpu && count_gpus(share->gres) == 0)
    request.warnings.emplace_back("--cpus-per-gpu has no effect on a job with no GPUs");
  if (const std::string folder = working_folder(request); !posix::is_folder(folder))
    request.warnings.push_back(
        fmt::format("there is no folder {} here; the job fails unless its machine has one", folder));
  print_warnings(request);
}

// The start of it, since --wrap may hold a whole script.
std::string own_command_line() {
  constexpr size_t kLongest = 1024;
  const Result<std::string> words = posix::read_file("/proc/self/cmdline");
  return words ? join(split_list(words->substr(0, kLongest), std::string_view("\0", 1)), " ") : "";
}

void add_submitter_facts(JobRequest& request) {
  classad::Ad& ad = request.ad;
  ad.set(attr::kDialect, "slurm");
  ad.set(attr::kStrictLimits, true);
  ad.set(attr::kIwd, working_folder(request));
  ad.set(attr::kSubmitDir, working_folder({}));
  ad.set(attr::kSubmitHost, posix::host_name());
  ad.set(attr::kUmask, current_umask());
  ad.set(attr::kSubmitLine, own_command_line());
}

void bound_machines(JobRequest& request) {
  JobShape& shape = request.shape;
  if (request.has("spread-job") && !shape.max_nodes && shape.tasks) shape.max_nodes = most_machines(shape);
  if (!request.has("use-min-nodes") || shape.max_nodes <= shape.min_nodes) return;
  if (shape.tasks || !shape.gpus.empty()) {
    request.warnings.emplace_back(
        "--use-min-nodes has no effect with --ntasks or --gpus; leave out --nodes for the fewest");
  } else {
    shape.max_nodes = shape.min_nodes;
  }
}

Result<Submit> submission_of(JobRequest& request) {
  bound_machines(request);
  const int64_t fewest = fewest_machines(request.shape);
  warn_of_overruled_options(request, fewest);
  add_submitter_facts(request);
  if (request.unlimited_time) request.ad.set(attr::kTimeLimit, kUnlimitedTime);
  ALLOT_ASSIGN(const MachineShare share, share_among(request.shape, fewest));
  write_share(request.ad, request.shape, share);
  const std::vector<ProcRange> procs = request.array.empty() ? std::vector{ProcRange{0, 1, 1}} : request.array;
  return Submit{.jobs = like_jobs(request.ad, procs),
                .test_only = request.has("test-only"),
                .slurm = SlurmOptions{request.shape}};
}

Error refused_request(const JobRequest& request, Refusal refusal) {
  for (const std::string& note : refusal.notes) fmt::print(stderr, "{}: error: {}\n", name_of(request.submitter), note);
  if (!refusal.notes.empty()) refusal.message = "the site's filter refuses it";
  if (refusal.blocker && refusal.blocker->kind == BlockKind::rule)
    fmt::print(stderr, "{}: error: {}\n", name_of(request.submitter), refusal.blocker->slurm_reason);
  return located(
      request.submitter == Submitter::sbatch ? "Batch job submission failed" : "Unable to allocate resources",
      Error{refusal_in_slurm_words(refusal), refusal.retry_may_help});
}

Status take_daemons_choices(classad::Ad& ad, const AdText& chosen) {
  if (chosen.contains(attr::kQos))
    warn(fmt::format("--qos={} has no effect, as this pool has no QoS but normal", ad.get(attr::kQos).display()));
  if (chosen.contains(attr::kFixedPriority))
    warn("--priority has no effect: only an admin or an operator may set a number");
  if (chosen.contains(attr::kBurstBufferSize)) warn("the job gets no burst buffer, as this pool has none");
  for (const auto& [name, text] : chosen) {
    ad.erase(name);
    if (text != "undefined") ALLOT_TRY(ad.set_text(name, text));
  }
  return {};
}

void describe_submission(const JobRequest& request) {
  if (request.has("verbose")) {
    for (const auto& [name, text] : request.ad.to_text()) {
      if (!attr::has_trait(name, attr::kPrivate)) tell(request, fmt::format("{} = {}", name, text));
    }
  }
  if (!request.has("test-only")) return;
  const int64_t machines = request.ad.get_integer(attr::kNumNodes).value_or(1);
  const int64_t most = request.ad.get_integer(attr::kMaxNodes).value_or(machines);
  const int64_t for_tasks = request.ad.contains(attr::kMaxNodes) ? request.ad.get_integer(attr::kNumTasks).value_or(0) *
                                                                       request.shape.cpus_per_task.value_or(1)
                                                                 : 0;
  const int64_t cpus = std::max(machines * request.ad.get_integer(attr::kRequestCpus).value_or(1), for_tasks);
  tell(request, fmt::format("Job would be accepted, using {} processors on {} node{}{}", cpus, machines,
                            machines == 1 ? "" : "s", most == machines ? "" : " or more"));
}

}  // namespace

std::string_view name_of(Submitter submitter) {
  return submitter == Submitter::sbatch ? "sbatch" : submitter == Submitter::srun ? "srun" : "salloc";
}

void tell(const JobRequest& request, std::string_view text) {
  if (!request.has("quiet")) fmt::print(stderr, "{}: {}\n", name_of(request.submitter), text);
}

void print_warnings(JobRequest& request) {
  for (const std::string& warning : std::exchange(request.warnings, {})) warn(warning);
}

std::string working_folder(const JobRequest& request) {
  std::string folder = posix::absolute_path(request.ad.get_string(attr::kIwd).value_or("."));
  while (folder.size() > 1 && (folder.ends_with('/') || folder.ends_with("/."))) folder.pop_back();
  return folder;
}

uint32_t current_umask() {
  const mode_t mask = umask(0);
  umask(mask);
  return mask;
}

std::string refusal_in_slurm_words(const Refusal& refusal) {
  if (refusal.blocker && refusal.blocker->kind == BlockKind::rule)
    return "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits): " + refusal.message;
  const bool has_only_code = refusal.cause == RefusalCause::unspecified && !refusal.code.empty();
  for (const auto& [cause, phrase, code] : kRefusalPhrases) {
    if (has_only_code ? refusal.code == code : refusal.cause == cause)
      return fmt::format("{}: {}", phrase, refusal.message);
  }
  return refusal.message;
}

Result<Submitted> submit_request(Client& client, JobRequest& request) {
  ALLOT_TRY(check_cluster_names(request.cluster));
  ALLOT_ASSIGN(Submit submission, submission_of(request));
  ALLOT_ASSIGN(const Answer answer, send_submission(client, std::move(submission)));
  if (answer.refusal) return refused_request(request, *answer.refusal);
  ALLOT_ASSIGN(Submitted submitted, read_answer<Submitted>(answer));
  for (const std::string& note : submitted.notes) tell(request, note);
  ALLOT_TRY(take_daemons_choices(request.ad, submitted.chosen));
  // Slurm queues a job that a cap holds back in silence, and programs that call sbatch parse all that it prints.
  if (request.submitter != Submitter::sbatch || request.has("test-only") || isatty(STDERR_FILENO) != 0)
    Client::print_warnings(answer);
  describe_submission(request);
  return submitted;
}

}  // namespace allot::tools::slurm
