// The jobs that a workflow is made of.
//
// No process drives a workflow. Each node is one cluster that depends on its parents' clusters. For a plain node that
// is its own jobs. A node with scripts, or whose jobs cannot be known beforehand, is a *step*: a small job that runs
// the scripts, submits the node's jobs and sleeps in the queue on a dependency while they run. A last job, whose id is
// the workflow's, follows all the nodes and writes the rescue file.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/condor/dag_file.h"
#include "tools/submit_file/submit_file.h"

namespace allot::tools::condor {

namespace dag_attr {

inline constexpr std::string_view kId = "DAGManJobId";        // on every job but the last
inline constexpr std::string_view kOuterIds = "DAGOuterIds";  // on every job of a workflow within others
inline constexpr std::string_view kFile = "DAGFile";
inline constexpr std::string_view kNode = "DAGNodeName";
inline constexpr std::string_view kDecides = "DAGNodeDecides";     // this job's outcome is its node's
inline constexpr std::string_view kNodesTotal = "DAG_NodesTotal";  // only on the last job

}  // namespace dag_attr

// The exit code with which a step goes back to the queue.
inline constexpr int kStepSleeps = 85;

// One submission of a workflow.
struct DagRun {
  std::string file;  // absolute
  int64_t id = 0;
  std::string batch_name;
  int64_t max_jobs = 0;  // 0 is no cap
  int64_t priority = 0;
  std::vector<std::string> appended;
  bool forced = false;    // it runs every node, whatever an earlier run finished
  std::string outer_ids;  // of the workflows that it is within, joined by commas

  // As it is kept in the ad of a step.
  void store(classad::Ad& ad) const;
  static Result<DagRun> load(const classad::Ad& ad);
};

// The submit file of one attempt of a node, with the attributes that tie its jobs to the workflow.
Result<SubmitFile> node_submit_file(const Dag& dag, const DagNode& node, const DagRun& run, int64_t retry);
Status in_node_folder(const DagNode& node, const std::function<Status()>& work);
// Reads it from within the node's folder.
Result<SubmitFileJobs> read_node_jobs(const DagNode& node, const SubmitFile& file);

classad::Ad step_job(const DagNode& node, const DagRun& run);
classad::Ad last_job(const Dag& dag, const DagRun& run);

}  // namespace allot::tools::condor
