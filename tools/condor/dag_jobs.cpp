#include "tools/condor/dag_jobs.h"

#include <fcntl.h>
#include <unistd.h>

#include "config/language/source.h"
#include "schema/jobs/argument_list.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_variables.h"
#include "schema/posix/descriptor.h"
#include "schema/posix/files.h"

namespace allot::tools::condor {
namespace {

// Ahead of the user's other jobs: these take a moment, and more work waits behind them.
constexpr int kBookkeepingPriority = 1'000'000;

classad::Ad bookkeeping_job(const DagRun& run, std::string_view command) {
  classad::Ad ad;
  run.store(ad);
  ad.set(attr::kDialect, "condor");
  ad.set(attr::kCmd, posix::program_folder() + "/allot");
  ad.set(attr::kArguments, command);
  ad.set(attr::kEnvironment, without_match_macros(join_arguments(current_environment())));
  ad.set(attr::kIwd, posix::absolute_path("."));
  ad.set(attr::kOut, run.file + ".dagman.out");
  ad.set(attr::kErr, run.file + ".dagman.out");
  ad.set(attr::kAppendOutput, true);
  ad.set(attr::kShouldTransferFiles, "NO");
  ad.set(attr::kJobPrio, kBookkeepingPriority);
  return ad;
}

}  // namespace

void DagRun::store(classad::Ad& ad) const {
  ad.set(dag_attr::kFile, file);
  ad.set(dag_attr::kId, id);
  ad.set(attr::kJobBatchName, batch_name);
  ad.set("DAGMaxJobs", max_jobs);
  ad.set("DAGPriority", priority);
  ad.set("DAGAppended", join_arguments(appended));
  if (forced) ad.set("DAGForced", true);
  if (!outer_ids.empty()) ad.set(dag_attr::kOuterIds, outer_ids);
}

Result<DagRun> DagRun::load(const classad::Ad& ad) {
  const std::optional<std::string> file = ad.get_string(dag_attr::kFile);
  if (!file) return fail("this job is no part of a workflow");
  ALLOT_ASSIGN(std::vector<std::string> appended, split_arguments(ad.get_string("DAGAppended").value_or("")));
  return DagRun{*file,
                ad.get_integer(dag_attr::kId).value_or(ad.get_integer(attr::kClusterId).value_or(0)),
                ad.get_string(attr::kJobBatchName).value_or(""),
                ad.get_integer("DAGMaxJobs").value_or(0),
                ad.get_integer("DAGPriority").value_or(0),
                std::move(appended),
                ad.get("DAGForced").is_true(),
                ad.get_string(dag_attr::kOuterIds).value_or("")};
}

Result<SubmitFile> node_submit_file(const Dag& dag, const DagNode& node, const DagRun& run, int64_t retry) {
  const bool within_folder = !node.folder.empty() && !node.submit_text && !node.submit_file.starts_with('/');
  SubmitFile file{.name = within_folder ? node.folder + "/" + node.submit_file : node.submit_file};
  ALLOT_ASSIGN(file.text,
               node.submit_text ? Result<std::string>(*node.submit_text) : config::read_source_file(file.name));
  file.predefined = {{"JOB", node.name},
                     {"NODE_NAME", node.name},
                     {"DAG_NODE_NAME", node.name},
                     {"RETRY", std::to_string(retry)},
                     {"DAGManJobId", std::to_string(run.id)}};
  file.predefined.insert(file.predefined.end(), node.variables.begin(), node.variables.end());
  file.appended = node.appended;
  file.appended.insert(file.appended.end(), run.appended.begin(), run.appended.end());

  classad::Ad& ad = file.overrides;
  ad.set(dag_attr::kFile, run.file);
  ad.set(dag_attr::kId, run.id);
  if (!run.outer_ids.empty()) ad.set(dag_attr::kOuterIds, run.outer_ids);
  ad.set(dag_attr::kNode, node.name);
  ad.set(attr::kJobBatchName, run.batch_name);
  ad.set(attr::kLeaveJobInQueue, false);  // what depends on a job waits until it has left
  if (node.priority || run.priority != 0) ad.set(attr::kJobPrio, node.priority.value_or(0) + run.priority);
  if (const auto cap = dag.max_jobs.find(node.category); cap != dag.max_jobs.end() || run.max_jobs > 0) {
    ad.set(attr::kThrottleGroup, fmt::format("dag {} {}", run.id, run.max_jobs > 0 ? "" : node.category));
    ad.set(attr::kMaxRunning, run.max_jobs > 0 ? run.max_jobs : cap->second);
  }
  return file;
}

Status in_node_folder(const DagNode& node, const std::function<Status()>& work) {
  if (node.folder.empty()) return work();
  ALLOT_ASSIGN(const posix::Descriptor here, posix::open_file(".", O_PATH));
  if (chdir(node.folder.c_str()) != 0) return system_failure(node.folder);
  Status done = work();
  if (fchdir(here.get()) != 0) return system_failure("cannot return to the workflow's folder");
  return done;
}

Result<SubmitFileJobs> read_node_jobs(const DagNode& node, const SubmitFile& file) {
  SubmitFileJobs jobs;
  ALLOT_TRY(in_node_folder(node, [&]() -> Status {
    ALLOT_ASSIGN(jobs, read_submit_file(file));
    return {};
  }));
  return jobs;
}

classad::Ad step_job(const DagNode& node, const DagRun& run) {
  classad::Ad ad = bookkeeping_job(run, "dag-step");
  ad.set(dag_attr::kNode, node.name);
  ad.set(dag_attr::kDecides, true);
  ad.set("JobDescription", "step of " + node.name);
  ALLOT_INVARIANT(ad.set_text(attr::kOnExitRemove, fmt::format("ExitCode =!= {}", kStepSleeps)));
  return ad;
}

classad::Ad last_job(const Dag& dag, const DagRun& run) {
  classad::Ad ad = bookkeeping_job(run, "dag-finish");
  ad.erase(dag_attr::kId);
  ad.set(dag_attr::kNodesTotal, dag.nodes.size());
  ad.set("JobDescription", "end of " + run.file.substr(run.file.rfind('/') + 1));
  ad.set(attr::kUserLog, run.file + ".dagman.log");
  return ad;
}

}  // namespace allot::tools::condor
