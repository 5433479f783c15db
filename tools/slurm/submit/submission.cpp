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

constexpr Seconds kYear{365 * 86400};

// Scripts and workflow tools look for these phrases. Each stands before the daemon's own sentence.
struct RefusalPhrase {
  std::string_view cue;  // in the refusal's code or message
  std::string_view phrase;
};

constexpr RefusalPhrase kRefusalPhrases[] = {
    {"ERR_INVALID_ARRAY", "Invalid job array specification"},
    {"ERR_INVALID_DEPENDENCY", "Job dependency problem"},
    {"ERR_INVALID_LICENSE", "Invalid license specification"},
    {"has no machine named", "Invalid node name specified"},
    {"no machine has the feature ", "Invalid feature specification"},
    {"ERR_NO_SUITABLE_NODE", "Requested node configuration is not available"},
    {"there is no partition", "Invalid partition name specified"},
    {"has no default partition", "No partition specified or system default partition"},
    {"is above the MaxTime", "Requested time limit is invalid (missing or exceeds some limit)"},
    {"is only for the groups", "User's group not permitted to use this partition"},
    {"a nice value below 0", "Invalid --nice value"},
    {"there is no QoS", "Invalid qos specification"},
    {"may not use QoS", "Invalid qos specification"},
    {"there is no account", "Invalid account or account/partition combination specified"},
    {"is not in account", "Invalid account or account/partition combination specified"},
    {"is in no account", "Invalid account or account/partition combination specified"},
    {"there is no reservation", "Requested reservation is invalid"},
};

std::string refusal_in_slurm_words(const Refusal& refusal) {
  if (refusal.blocker && refusal.blocker->kind == BlockKind::rule)
    return "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits): " + refusal.message;
  for (const auto& [cue, phrase] : kRefusalPhrases) {
    if (refusal.code == cue || refusal.message.find(cue) != std::string::npos)
      return fmt::format("{}: {}", phrase, refusal.message);
  }
  return refusal.message;
}

std::vector<const PartitionSpec*> partitions_asked(const JobRequest& request, const std::vector<PartitionSpec>& all) {
  const std::vector<std::string> names = split_list(request.ad.get_string(attr::kPartition).value_or(""));
  std::vector<const PartitionSpec*> asked;
  for (const PartitionSpec& partition : all) {
    if (names.empty() ? partition.is_default || all.size() == 1 : contains(names, partition.name))
      asked.push_back(&partition);
  }
  return asked;
}

bool holds_share(const Node& node, const JobShape& shape, const MachineShare& share) {
  const auto has = [&](const GresCount& gres) { return node.total("gres/" + gres.name) >= gres.count; };
  const int64_t memory = node.total("mem");
  return node.total("cpu") >= share.cpus && memory >= share.memory.value_or(0) &&
         memory / share.cpus >= shape.memory_per_cpu.value_or(0) &&
         std::all_of(share.gres.begin(), share.gres.end(), has);
}

// A job with no limit would get its partition's default, which is not what --time=0 asks for.
Status ask_for_longest_time(Client& client, JobRequest& request) {
  ALLOT_ASSIGN(const Policy policy, fetch_policy(client));
  for (const PartitionSpec* partition : partitions_asked(request, policy.settings.partitions)) {
    if (partition->default_time) request.ad.set(attr::kTimeLimit, partition->max_time.value_or(kYear).count());
  }
  return {};
}

// Tools read the default partition's name from sinfo and give it back, also where no partition is configured. And as in
// Slurm, a pool that keeps no QoS and enforces none does not mind a script that names one.
bool drop_unconfigured_names(Client& client, JobRequest& request) {
  const std::optional<std::string> qos = request.ad.get_string(attr::kQos);
  const bool implicit = request.ad.get_string(attr::kPartition) == kImplicitPartition;
  if (!qos && !implicit) return false;
  const Result<Policy> policy = fetch_policy(client);
  if (!policy) return false;
  const bool drops_partition = implicit && policy->settings.partitions.empty();
  const bool drops_qos = qos && policy->accounts.qos.size() == 1 && !policy->accounts.qos.contains(to_lower(*qos)) &&
                         !policy->settings.accounting.enforce_associations;
  if (drops_partition) request.ad.erase(attr::kPartition);
  if (drops_qos) {
    request.ad.erase(attr::kQos);
    warn(fmt::format("--qos={} has no effect, as this pool has no QoS but normal", *qos));
  }
  return drops_partition || drops_qos;
}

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

void add_submitter_facts(JobRequest& request) {
  classad::Ad& ad = request.ad;
  ad.set(attr::kDialect, "slurm");
  ad.set(attr::kStrictLimits, true);
  ad.set(attr::kIwd, working_folder(request));
  ad.set(attr::kSubmitDir, working_folder({}));
  ad.set(attr::kSubmitHost, posix::host_name());
  ad.set(attr::kUmask, current_umask());
}

Result<Answer> submit_on(Client& client, JobRequest& request, int64_t machines) {
  if (machines > 1 && request.has("matching-features"))
    return fail("--constraint: [...] cannot be honoured on several machines: name one feature");
  ALLOT_ASSIGN(const MachineShare share, share_among(request.shape, machines));
  write_share(request.ad, request.shape, share);
  const std::vector<ProcRange> procs = request.array.empty() ? std::vector{ProcRange{0, 1, 1}} : request.array;
  return send_submission(client, {.jobs = like_jobs(request.ad, procs), .test_only = request.has("test-only")});
}

void describe_submission(const JobRequest& request) {
  if (request.has("verbose")) {
    for (const auto& [name, text] : request.ad.to_text()) {
      if (name != attr::kEnvironment && name != attr::kBatchScript) tell(request, fmt::format("{} = {}", name, text));
    }
  }
  if (!request.has("test-only")) return;
  const int64_t machines = request.ad.get_integer(attr::kNumNodes).value_or(1);
  tell(request, fmt::format("Job would be accepted, using {} processors on {} node{}",
                            machines * request.ad.get_integer(attr::kRequestCpus).value_or(1), machines,
                            machines == 1 ? "" : "s"));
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

std::optional<int64_t> machines_that_fit(const JobRequest& request, const MachineView& view) {
  std::optional<int64_t> fewest;
  for (const PartitionSpec* partition : partitions_asked(request, view.partitions)) {
    const std::vector<const Node*> nodes = view.nodes_of(*partition);
    const int64_t most = std::min(fewest.value_or(most_machines(request.shape)), static_cast<int64_t>(nodes.size()));
    for (int64_t machines = fewest_machines(request.shape); machines <= most; ++machines) {
      const Result<MachineShare> share = share_among(request.shape, machines);
      const auto fits = [&](const Node* node) { return holds_share(*node, request.shape, *share); };
      if (!share || std::count_if(nodes.begin(), nodes.end(), fits) < machines) continue;
      fewest = machines;
      break;
    }
  }
  return fewest == fewest_machines(request.shape) ? std::nullopt : fewest;
}

Result<Submitted> submit_request(Client& client, JobRequest& request) {
  ALLOT_TRY(check_cluster_names(request.cluster));
  const int64_t fewest = fewest_machines(request.shape);
  warn_of_overruled_options(request, fewest);
  add_submitter_facts(request);
  if (request.unlimited_time) ALLOT_TRY(ask_for_longest_time(client, request));
  ALLOT_ASSIGN(Answer answer, submit_on(client, request, fewest));
  if (answer.refusal && drop_unconfigured_names(client, request)) {
    ALLOT_ASSIGN(answer, submit_on(client, request, fewest));
  }
  if (answer.refusal && most_machines(request.shape) > fewest) {
    const Result<MachineView> view = MachineView::fetch(client);
    if (const auto machines = view ? machines_that_fit(request, *view) : std::nullopt) {
      ALLOT_ASSIGN(answer, submit_on(client, request, *machines));
    }
  }
  if (const std::optional<Refusal>& refusal = answer.refusal) {
    if (refusal->blocker && refusal->blocker->kind == BlockKind::rule)
      fmt::print(stderr, "{}: error: {}\n", name_of(request.submitter), refusal->blocker->slurm_reason);
    return located(
        request.submitter == Submitter::sbatch ? "Batch job submission failed" : "Unable to allocate resources",
        Error{refusal_in_slurm_words(*refusal), refusal->retry_may_help});
  }
  // Slurm queues a job that a cap holds back in silence, and programs that call sbatch parse all that it prints.
  if (request.submitter != Submitter::sbatch || request.has("test-only") || isatty(STDERR_FILENO) != 0)
    Client::print_warnings(answer);
  describe_submission(request);
  return read_answer<Submitted>(answer);
}

}  // namespace allot::tools::slurm
