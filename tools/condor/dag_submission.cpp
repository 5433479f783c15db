#include "tools/condor/dag_submission.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <ctime>

#include "schema/jobs/job_attributes.h"
#include "tools/cli/command.h"
#include "tools/client/foreground.h"
#include "tools/client/job_listing.h"
#include "tools/client/job_submission.h"
#include "tools/condor/dag_rescue.h"

namespace allot::tools::condor {
namespace {

constexpr ProcRange kOneJob{0, 1, 1};
constexpr int64_t kLeastSecondsToFinish = 60;
constexpr int64_t kMostSecondsToFinish = 600;

// Checks every node before it queues any.
class DagSubmission {
 public:
  DagSubmission(Client& client, const Dag& dag, DagRun run)
      : client_(client), dag_(dag), run_(std::move(run)), is_step_(dag.nodes.size()) {}

  Status check() {
    for (const size_t index : dag_.order) {
      const DagNode& node = dag_.nodes[index];
      const Result<bool> step = node.done ? false : check_node(node);
      if (!step) return located(fmt::format("{}: node {}", node.origin, printable(node.name)), step.error());
      is_step_[index] = *step;
    }
    return try_out(brief_job(last_job(dag_, run_)));
  }

  // Returns the workflow's id. If it fails or is interrupted midway, what was queued is removed.
  Result<int64_t> queue(const std::function<Status(int64_t)>& on_reserved) {
    ALLOT_ASSIGN(run_.id, reserve());
    if (on_reserved) ALLOT_TRY(on_reserved(run_.id));
    if (run_.batch_name.empty())
      run_.batch_name = fmt::format("{}+{}", run_.file.substr(run_.file.rfind('/') + 1), run_.id);
    ALLOT_TRY(take_dag_lock(run_.file, {run_.id, std::time(nullptr)}));
    CaughtSignals signals{SIGINT, SIGTERM, SIGHUP};
    const Status queued = queue_all(signals);
    if (queued) return run_.id;
    // The lock stays: the next submission learns from it which nodes were quick enough to finish.
    const ActOnJobs removal{.filter = {.constraint = fmt::format("{} == {}", dag_attr::kId, run_.id)},
                            .reason = "its workflow could not be queued whole"};
    const bool removed = client_.call<Acted>(removal).has_value();
    const std::string message = queued.error().message + (removed ? "; the nodes queued before it were removed" : "");
    if (interruption_) {
      warn(message);
      die_of_signal(*interruption_);
    }
    return Error{message, queued.error().retry_may_help};
  }

  std::set<std::string> warnings;

 private:
  Result<int64_t> reserve() {
    ALLOT_ASSIGN(const Submitted reserved, client_.call<Submitted>(ReserveCluster{}));
    return reserved.cluster;
  }

  // A site's budget may start no job without a time limit, and then the nodes have one too.
  ClusterJobs brief_job(classad::Ad ad) const {
    if (shortest_limit_)
      ad.set(attr::kTimeLimit, std::clamp(*shortest_limit_, kLeastSecondsToFinish, kMostSecondsToFinish));
    return like_jobs(ad, {kOneJob});
  }

  Status try_out(ClusterJobs jobs) {
    jobs.cluster = 0;
    ALLOT_ASSIGN(const Answer answer, send_submission(client_, {.jobs = std::move(jobs), .test_only = true}));
    warnings.insert(answer.warnings.begin(), answer.warnings.end());
    ALLOT_TRY(read_answer<Submitted>(answer));
    return {};
  }

  Result<SubmitFile> first_try_of(const DagNode& node) const {
    ALLOT_ASSIGN(SubmitFile file, node_submit_file(dag_, node, run_, 0));
    const bool follows_work =
        std::ranges::any_of(node.parents, [&](size_t parent) { return !dag_.nodes[parent].done; });
    if (follows_work || !node.pre_script.empty()) file.file_checks = FileChecks::none;
    return file;
  }

  // An earlier node or a script may write its file.
  static Result<bool> check_inner_workflow(const DagNode& node) {
    if (!node.parents.empty() || !node.pre_script.empty()) return true;
    ALLOT_TRY(in_node_folder(node, [&]() -> Status {
      ALLOT_TRY(read_dag(node.submit_file));
      return {};
    }));
    return true;
  }

  // Whether the node needs a step.
  Result<bool> check_node(const DagNode& node) {
    if (node.noop) return true;
    if (node.is_workflow) return check_inner_workflow(node);
    const Result<SubmitFile> file = first_try_of(node);
    if (!file && !node.pre_script.empty()) return true;  // the script may write it
    if (!file) return fail("{}; if an earlier node writes it, give this one a PRE script", file.error().message);
    ALLOT_ASSIGN(const SubmitFileJobs read, read_node_jobs(node, *file));
    warnings.insert(read.warnings.begin(), read.warnings.end());
    if (to_lower(file->text).find("leave_in_queue") != std::string::npos) {
      warnings.insert(file->name + ": leave_in_queue has no effect in a workflow");
    }
    if (read.count() > 0) ALLOT_TRY(try_out(read.jobs));
    if (const auto limit = read.jobs.ad.find(attr::kTimeLimit); limit != read.jobs.ad.end()) {
      shortest_limit_ = std::min(parse_integer(limit->second).value_or(INT64_MAX), shortest_limit_.value_or(INT64_MAX));
    }
    if (!node.pre_script.empty() || !node.post_script.empty() || read.awaits_files || read.count() == 0) return true;
    // The queue's own retries repeat one job as it is, and only after it has exited.
    const bool counts_tries = to_upper(file->text).find("$(RETRY)") != std::string::npos ||
                              std::ranges::any_of(node.variables, [](const auto& variable) {
                                return to_upper(variable.second).find("$(RETRY)") != std::string::npos;
                              });
    const auto is_set = [&](attr::Name name) { return read.jobs.ad.contains(name); };
    return node.retries > 0 &&
           (read.count() > 1 || counts_tries ||
            std::ranges::any_of(std::array{attr::kJobMaxRetries, attr::kTimeLimit, attr::kPeriodicRemove}, is_set));
  }

  Result<ClusterJobs> jobs_of(size_t index) {
    const DagNode& node = dag_.nodes[index];
    const bool may_take_long = node.is_workflow || !node.pre_script.empty() || !node.post_script.empty();
    if (is_step_[index])
      return may_take_long ? like_jobs(step_job(node, run_), {kOneJob}) : brief_job(step_job(node, run_));
    ALLOT_ASSIGN(SubmitFile file, first_try_of(node));
    file.reserve_cluster = [this] { return reserve(); };
    file.overrides.set(dag_attr::kDecides, true);
    if (node.retries > 0) file.overrides.set(attr::kJobMaxRetries, node.retries);
    if (node.unless_exit)
      ALLOT_TRY(file.overrides.set_text(attr::kRetryUntil, fmt::format("ExitCode =?= {}", *node.unless_exit)));
    ALLOT_ASSIGN(SubmitFileJobs read, read_node_jobs(node, file));
    return std::move(read.jobs);
  }

  Result<int64_t> send(ClusterJobs jobs, std::string_view condition, const std::string& clusters) {
    if (!clusters.empty())
      jobs.ad[std::string(attr::kDependency)] = classad::quote(fmt::format("{}{}", condition, clusters));
    jobs.ad[std::string(attr::kKillOnInvalidDependency)] = "true";
    ALLOT_ASSIGN(const Answer answer, send_submission(client_, {.jobs = std::move(jobs)}));
    ALLOT_ASSIGN(const Submitted submitted, read_answer<Submitted>(answer));
    return submitted.cluster;
  }

  Status queue_all(CaughtSignals& signals) {
    std::vector<std::string> clusters(dag_.nodes.size());  // ":12", or empty for a node that is done
    for (const size_t index : dag_.order) {
      const DagNode& node = dag_.nodes[index];
      if (node.done) continue;
      interruption_ = signals.next();
      if (interruption_) return fail("the submission was interrupted at node {}", printable(node.name));
      std::string parents;
      for (const size_t parent : node.parents) parents += clusters[parent];
      ALLOT_ASSIGN(ClusterJobs jobs, jobs_of(index));
      const Result<int64_t> cluster = send(std::move(jobs), "afterok", parents);
      if (!cluster) return located("node " + printable(node.name), cluster.error());
      clusters[index] = fmt::format(":{}", *cluster);
    }
    ClusterJobs last = brief_job(last_job(dag_, run_));
    last.cluster = run_.id;
    ALLOT_TRY(send(std::move(last), "afterany", join(clusters, "")));
    return {};
  }

  Client& client_;
  const Dag& dag_;
  DagRun run_;
  std::vector<bool> is_step_;
  std::optional<int64_t> shortest_limit_;  // of the nodes' time limits
  std::optional<int> interruption_;        // the signal
};

// A run whose last job was removed leaves its lock, and has written no rescue file.
Status close_abandoned_run(const std::string& file, Dag dag) {
  ALLOT_ASSIGN(const std::optional<DagLock> lock, read_dag_lock(file));
  if (!lock) return {};
  // It may have been in another submit daemon's queue.
  ALLOT_ASSIGN(Client client, Client::connect());
  const ListJobs request{
      .filter = {.constraint = fmt::format("{} =?= {} && JobStatus != 4", dag_attr::kFile, classad::quote(file))},
      .queued = true,
      .attributes = {"Owner"},
      .limit = 1};
  ALLOT_ASSIGN(const std::vector<ListedJobs> queued, list_jobs(client, request));
  if (!queued.empty())
    return Error{fmt::format("{} is still in the queue as workflow {}; wait for it, or remove it with condor_rm", file,
                             lock->id),
                 true};
  ALLOT_TRY(close_dag_run(client, file, *lock, dag));
  return {};
}

}  // namespace

Result<std::string> resume_dag(const DagRun& run, Dag& dag) {
  ALLOT_TRY(close_abandoned_run(run.file, dag));
  return run.forced ? std::string() : apply_rescue_file(run.file, dag);
}

Result<QueuedDag> check_dag(Client& client, const Dag& dag, const DagRun& run) {
  DagSubmission submission(client, dag, run);
  ALLOT_TRY(submission.check());
  return QueuedDag{0, std::move(submission.warnings)};
}

Result<QueuedDag> queue_dag(Client& client, const Dag& dag, const DagRun& run,
                            const std::function<Status(int64_t)>& on_reserved) {
  DagSubmission submission(client, dag, run);
  ALLOT_TRY(submission.check());
  if (run.forced) ALLOT_TRY(retire_rescue_files(run.file));
  ALLOT_ASSIGN(const int64_t id, submission.queue(on_reserved));
  return QueuedDag{id, std::move(submission.warnings)};
}

}  // namespace allot::tools::condor
