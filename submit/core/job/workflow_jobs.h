// The jobs that `condor_submit_dag` adds to a workflow's own. They are known only by their ads.
#pragma once

#include "submit/core/job/job_ad.h"

namespace allot::submit {

// The last job, or a step that has submitted its node's jobs. If it ran early, it would take those to have failed.
inline bool awaits_workflow_results(const Ad& job) {
  return job.contains("DAG_NodesTotal") || job.contains("DAGNodeCluster");
}

// A step that has yet to submit its node's jobs.
inline bool is_unexpanded_step(const Ad& job) {
  return text_of(job, attr::kArguments) == "dag-step" && !job.contains("DAGNodeCluster");
}

}  // namespace allot::submit
