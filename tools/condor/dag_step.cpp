#include "tools/condor/dag_step.h"

#include <algorithm>
#include <cstdio>

#include <sys/wait.h>
#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/base/units.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_state.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "tools/client/job_listing.h"
#include "tools/client/job_submission.h"
#include "tools/condor/dag_jobs.h"
#include "tools/condor/dag_rescue.h"
#include "tools/condor/dag_submission.h"

namespace allot::tools::condor {
namespace {

// What a step remembers, in its own ad, while it sleeps.
constexpr std::string_view kStepRetry = "DAGNodeRetry";
constexpr std::string_view kStepCluster = "DAGNodeCluster";
constexpr std::string_view kStepRefusals = "DAGNodeRefusals";

// The pause after each "not now" doubles from one second, so these last for over two hours.
constexpr int64_t kMostRefusals = 13;

// DAGMan's values of $RETURN where no job gave one.
constexpr int64_t kSubmitFailed = -1001;
constexpr int64_t kJobRemoved = -1002;

// A job of a workflow, as it sees itself.
struct WorkflowJob {
  Client client;
  JobFilter self;
  classad::Ad ad;
  DagRun run;
  Dag dag;
};

Result<WorkflowJob> this_workflow_job() {
  const std::optional<std::string> id = posix::environment_value("ALLOT_JOB_ID");
  if (!id) return fail("only the jobs that condor_submit_dag queues run this");
  ALLOT_ASSIGN(Client client, Client::connect_to_queue());
  ALLOT_ASSIGN(JobFilter self, job_filter({*id}));
  ALLOT_ASSIGN(const std::vector<ListedJobs> listing, list_jobs(client, {.filter = self, .queued = true}));
  if (listing.empty()) return fail("job {} is not in the queue", *id);
  ALLOT_ASSIGN(DagRun run, DagRun::load(*listing.front().ad));
  ALLOT_ASSIGN(Dag dag, read_dag(run.file));
  return WorkflowJob{std::move(client), std::move(self), *listing.front().ad, std::move(run), std::move(dag)};
}

void log_progress(std::string_view text) {
  fmt::print("{} {}\n", format_timestamp(read_clocks().wall), text);
  std::fflush(stdout);
}

class NodeStep {
 public:
  NodeStep(WorkflowJob& job, const DagNode& node)
      : job_(job),
        node_(node),
        retry_(job.ad.get_integer(kStepRetry).value_or(0)),
        cluster_(job.ad.get_integer(kStepCluster).value_or(0)),
        refusals_(std::clamp<int64_t>(job.ad.get_integer(kStepRefusals).value_or(0), 0, kMostRefusals)) {}

  Result<int> advance() {
    for (;; ++retry_, cluster_ = 0, refusals_ = 0) {
      ALLOT_ASSIGN(const std::optional<int64_t> result, attempt());
      if (!result) return kStepSleeps;
      log_progress(fmt::format(
          "node {} {}", node_.name,
          *result == 0 ? "succeeded"
                       : fmt::format("failed with {}, on try {} of {}", *result, retry_ + 1, node_.retries + 1)));
      if (*result == 0) return 0;
      if (retry_ >= node_.retries || node_.unless_exit == *result) return 1;
    }
  }

 private:
  // The result of the present try. Absent while its jobs are in the queue, or wait to be let in.
  Result<std::optional<int64_t>> attempt() {
    if (cluster_ == 0) {
      const int64_t prepared = refusals_ > 0 ? 0 : run_script(node_.pre_script, 0);
      if (prepared != 0) return std::optional<int64_t>(node_.pre_skip == prepared ? 0 : prepared);
      if (const Status submitted = submit(); !submitted) {
        log_progress(fmt::format("node {}: {}", node_.name, submitted.error().message));
        return after_refusal(submitted.error());
      }
      if (cluster_ == 0) return std::optional(judged(0));
    }
    ALLOT_ASSIGN(const std::optional<int64_t> returned, jobs_result());
    if (returned) return std::optional(judged(*returned));
    ALLOT_TRY(remember({{std::string(attr::kDependency), classad::quote(fmt::format("afterany:{}", cluster_))}}));
    return std::optional<int64_t>();
  }

  Result<std::optional<int64_t>> after_refusal(const Error& refusal) {
    bool tries_again = refusal.retry_may_help && refusals_ < kMostRefusals;
    // Its jobs may have been queued, and only the answer lost.
    if (tries_again && cluster_ != 0) {
      ALLOT_ASSIGN(const std::optional<int64_t> returned, jobs_result());
      tries_again = returned == kSubmitFailed;
    }
    cluster_ = 0;
    if (!tries_again) return std::optional(judged(kSubmitFailed));
    const WallTime next = read_clocks().wall + Seconds{int64_t{1} << refusals_++};
    ALLOT_TRY(remember({{std::string(attr::kDeferralTime), std::to_string(unix_seconds(next))}}));
    return std::optional<int64_t>();
  }

  int64_t judged(int64_t returned) {
    return node_.post_script.empty() ? returned : run_script(node_.post_script, returned);
  }

  Status remember(AdText edits) {
    edits.emplace(kStepRetry, std::to_string(retry_));
    edits.emplace(kStepCluster, std::to_string(cluster_));
    edits.emplace(kStepRefusals, std::to_string(refusals_));
    ALLOT_ASSIGN(const Acted acted, job_.client.call<Acted>(ActOnJobs{
                                        .filter = job_.self, .action = JobAction::edit, .edits = std::move(edits)}));
    return acted.changed == 1 ? Status() : fail("cannot record the step's progress in its job");
  }

  // Leaves cluster_ at 0 if the node has no jobs.
  Status submit() {
    if (node_.noop) return {};
    if (node_.is_workflow) return in_node_folder(node_, [this] { return submit_workflow(); });
    ALLOT_ASSIGN(SubmitFile file, node_submit_file(job_.dag, node_, job_.run, retry_));
    ALLOT_ASSIGN(const Submitted reserved, job_.client.call<Submitted>(ReserveCluster{}));
    file.reserve_cluster = [&] { return reserved.cluster; };
    ALLOT_ASSIGN(SubmitFileJobs read, read_node_jobs(node_, file));
    if (read.count() == 0) return {};
    // Recorded first, so that a step that is killed here cannot queue the jobs twice.
    read.jobs.cluster = cluster_ = reserved.cluster;
    ALLOT_TRY(remember({}));
    ALLOT_TRY(submit_jobs(job_.client, std::move(read.jobs)));
    return {};
  }

  // Its last job stands for it. A later try runs only what the one before did not finish.
  Status submit_workflow() {
    const DagRun& outer = job_.run;
    const DagRun run{.file = posix::absolute_path(node_.submit_file),
                     .batch_name = outer.batch_name,
                     .priority = outer.priority + node_.priority.value_or(0),
                     .appended = outer.appended,
                     .forced = outer.forced && retry_ == 0,
                     .outer_ids = fmt::format("{}{}{}", outer.outer_ids, outer.outer_ids.empty() ? "" : ",", outer.id)};
    ALLOT_ASSIGN(Dag dag, read_dag(node_.submit_file));
    ALLOT_TRY(resume_dag(run, dag));
    ALLOT_ASSIGN(const QueuedDag queued, queue_dag(job_.client, dag, run, [this](int64_t id) {
                   cluster_ = id;
                   return remember({});
                 }));
    for (const std::string& warning : dag.warnings) log_progress(warning);
    for (const std::string& warning : queued.warnings) log_progress(warning);
    return {};
  }

  // 0, or the first failure among the jobs. Absent while any has yet to end.
  Result<std::optional<int64_t>> jobs_result() {
    const ListJobs request{.filter = {.ids = {{cluster_}}},
                           .queued = true,
                           .ended = true,
                           .attributes = split_list("JobStatus EndState ExitCode ExitSignal")};
    ALLOT_ASSIGN(const std::vector<ListedJobs> listing, list_jobs(job_.client, request));
    int64_t returned = listing.empty() ? kSubmitFailed : 0;
    for (const ListedJobs& jobs : listing) {
      const auto status = static_cast<JobStatus>(jobs.ad->get_integer(attr::kJobStatus).value_or(0));
      if (status != JobStatus::completed && status != JobStatus::removed) return std::optional<int64_t>();
      if (returned != 0 || end_state_of(*jobs.ad) == EndState::completed) continue;
      returned = jobs.ad->get_integer(attr::kExitCode).value_or(-jobs.ad->get_integer(attr::kExitSignal).value_or(0));
      if (status == JobStatus::removed || returned == 0) returned = kJobRemoved;
    }
    return std::optional(returned);
  }

  // Its exit code, or minus the signal that ended it. 0 if there is no script.
  int64_t run_script(std::vector<std::string> words, int64_t returned) const {
    if (words.empty()) return 0;
    const std::map<std::string, std::string, ILess> macros = {
        {"$JOB", node_.name},
        {"$NODE", node_.name},
        {"$RETRY", std::to_string(retry_)},
        {"$MAX_RETRIES", std::to_string(node_.retries)},
        {"$JOBID", fmt::format("{}.0", cluster_)},
        {"$CLUSTERID", std::to_string(cluster_)},
        {"$DAGID", std::to_string(job_.run.id)},
        {"$RETURN", std::to_string(returned)},
        {"$PRE_SCRIPT_RETURN", node_.pre_script.empty() ? "-1" : "0"}};
    for (std::string& word : words) {
      if (const auto found = macros.find(word); found != macros.end()) word = found->second;
    }
    const std::string folder = posix::absolute_path(node_.folder.empty() ? "." : node_.folder);
    if (!words[0].starts_with('/') && posix::exists(folder + "/" + words[0])) words[0] = folder + "/" + words[0];
    const Result<int> process =
        posix::spawn({.words = std::move(words), .folder = folder}, {-1, STDOUT_FILENO, STDERR_FILENO});
    if (!process) {
      log_progress(fmt::format("node {}: {}", node_.name, process.error().message));
      return 127;
    }
    int status = 0;
    while (waitpid(*process, &status, 0) < 0 && errno == EINTR) {
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }

  WorkflowJob& job_;
  const DagNode& node_;
  int64_t retry_;
  int64_t cluster_;   // of the present try's jobs, once they are submitted
  int64_t refusals_;  // of those jobs, for now
};

}  // namespace

Result<int> run_dag_step(const Arguments& /*arguments*/) {
  ALLOT_ASSIGN(WorkflowJob job, this_workflow_job());
  const std::string name = job.ad.get_string(dag_attr::kNode).value_or("");
  const auto found = job.dag.by_name.find(name);
  if (found == job.dag.by_name.end()) return fail("{} no longer has the node {}", job.run.file, name);
  return NodeStep(job, job.dag.nodes[found->second]).advance();
}

Result<int> run_dag_finish(const Arguments& /*arguments*/) {
  ALLOT_ASSIGN(WorkflowJob job, this_workflow_job());
  ALLOT_ASSIGN(const std::optional<DagLock> lock, read_dag_lock(job.run.file));
  ALLOT_ASSIGN(const DagOutcome outcome,
               close_dag_run(job.client, job.run.file, {job.run.id, lock ? lock->since : 0}, job.dag));
  log_progress(fmt::format("workflow {}: {} of {} nodes are done", job.run.id, outcome.done, job.dag.nodes.size()));
  if (outcome.rescue_file.empty()) return 0;
  log_progress(fmt::format("failed: {}; wrote {}", outcome.failed.empty() ? "none" : join(outcome.failed, " "),
                           outcome.rescue_file));
  return 1;
}

}  // namespace allot::tools::condor
