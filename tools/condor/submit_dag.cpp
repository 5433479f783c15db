// condor_submit_dag.
#include <algorithm>
#include <cstdio>

#include "schema/posix/files.h"
#include "tools/condor/commands.h"
#include "tools/condor/dag_step.h"
#include "tools/condor/dag_submission.h"
#include "tools/condor/job_cells.h"

namespace allot::tools::condor {
namespace {

Result<DagRun> run_from_options(const Arguments& arguments, const Dag& dag) {
  DagRun run{.file = posix::absolute_path(arguments.operands[0]),
             .batch_name = arguments.value("batch-name").value_or(""),
             .appended = arguments.values("append-to-nodes"),
             .forced = arguments.has("force")};
  ALLOT_ASSIGN(const std::optional<int64_t> max_jobs, count_option(arguments, "maxjobs"));
  run.max_jobs = max_jobs.value_or(0);
  if (run.max_jobs > 0 && !dag.max_jobs.empty())
    return fail("-maxjobs cannot be given for a workflow with MAXJOBS lines: a job has one cap");
  const std::optional<int64_t> priority = parse_integer(arguments.value("priority").value_or("0"));
  if (!priority) return fail("-priority needs a whole number");
  run.priority = *priority;
  return run;
}

Result<int> run_submit_dag(const Arguments& arguments) {
  if (arguments.operands.size() != 1) return fail("give one DAG file");
  const std::string& name = arguments.operands[0];
  ALLOT_ASSIGN(Dag dag, read_dag(name));
  ALLOT_ASSIGN(const DagRun run, run_from_options(arguments, dag));
  ALLOT_ASSIGN(Client client, Client::connect_to_queue());
  ALLOT_ASSIGN(const std::string rescue, resume_dag(run, dag));
  if (!run.forced && rescue.empty() && posix::exists(run.file + ".dagman.log"))
    return fail("{} has run to its end, as {}.dagman.log shows; give -force to run it all again", name, name);
  if (!rescue.empty()) fmt::print("Running rescue DAG {}\n", rescue);
  ALLOT_ASSIGN(const QueuedDag queued,
               arguments.has("no_submit") ? check_dag(client, dag, run) : queue_dag(client, dag, run));
  const auto to_run = std::ranges::count(dag.nodes, false, &DagNode::done);
  if (arguments.has("no_submit")) {
    fmt::print("{} is valid, with {} of {} nodes to run. Nothing was queued.\n", name, to_run, dag.nodes.size());
  } else {
    fmt::print(
        "Queued {} of {} nodes. To wait for them: condor_wait {}.dagman.log\nSubmitting job(s).\n1 job(s) submitted to "
        "cluster {}.\n",
        to_run, dag.nodes.size(), name, queued.id);
  }
  std::fflush(stdout);
  for (const std::string& warning : dag.warnings) warn(warning);
  for (const std::string& warning : queued.warnings) warn(warning);
  if (arguments.has("maxidle")) warn("-maxidle has no effect: every node is queued at once");
  return 0;
}

}  // namespace

std::vector<Command> dag_commands() {
  return {
      {
          .name = "condor_submit_dag",
          .borrowed = true,
          .summary = "Queue a workflow of jobs that depend on one another",
          .usage = "[options] FILE",
          .syntax = Syntax::condor,
          .options = {{"force", 0, Takes::nothing, "", "run every node, whatever an earlier run finished"},
                      {"maxjobs", 0, Takes::value, "N", "run at most N of its jobs at once"},
                      {"batch-name", 0, Takes::value, "NAME", "the name under which condor_q groups the jobs"},
                      {"priority", 0, Takes::value, "N", "added to each node's priority"},
                      {"append-to-nodes", 0, Takes::value, "LINE", "as if the line stood in each node's submit file"},
                      {"no_submit", 0, Takes::nothing, "", "check the workflow, and queue nothing"},
                      {"maxidle", 0, Takes::value, "N", ""},
                      // Its scripts always get the caller's environment, and it keeps no submit file of its own.
                      {"import_env|update_submit", 0, Takes::nothing, "", ""}},
          .notes =
              "It reads JOB, SPLICE, SUBDAG, PARENT and CHILD, VARS, RETRY, SCRIPT, CATEGORY, MAXJOBS and PRIORITY.\n"
              "After a failure, submit the same file again: the nodes that succeeded are not repeated.",
          .examples = "condor_submit_dag diamond.dag\ncondor_wait diamond.dag.dagman.log",
          .run = run_submit_dag,
      },
      {.name = "dag-step", .summary = "Run the scripts of a workflow's node", .run = run_dag_step, .hidden = true},
      {.name = "dag-finish", .summary = "Record how far a workflow got", .run = run_dag_finish, .hidden = true},
  };
}

}  // namespace allot::tools::condor
