#include <algorithm>
#include <cstdio>
#include <cstring>

#include "schema/job_attributes.h"
#include "schema/posix/process.h"
#include "tools/client/attach.h"
#include "tools/slurm/commands.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/job_names.h"
#include "tools/slurm/submit/allocation.h"
#include "tools/slurm/submit/exported_variables.h"
#include "tools/slurm/submit/job_options.h"
#include "tools/slurm/submit/submission.h"

namespace allot::tools::slurm {
namespace {

std::optional<int64_t> job_figure(const JobPlace& job, std::string_view name) {
  for (const std::string& entry : job.variables) {
    if (entry.starts_with(name) && entry[name.size()] == '=') return parse_integer(entry.substr(name.size() + 1));
  }
  return std::nullopt;
}

int32_t step_figure(std::optional<int64_t> figure) {
  return static_cast<int32_t>(std::min<int64_t>(figure.value_or(0), INT32_MAX));
}

Result<StepLaunch> step_of(const JobRequest& request, const std::vector<std::string>& command, const JobPlace& job) {
  const JobShape& shape = request.shape;
  const auto text = [&](attr::Name name) { return request.ad.get_string(name).value_or(""); };
  StepLaunch step{.name = text(attr::kJobBatchName),
                  .command = command,
                  .folder = working_folder(request),
                  .tasks = step_figure(shape.tasks),
                  .cpus_per_task = step_figure(shape.cpus_per_task),
                  .tasks_per_machine = step_figure(shape.tasks_per_node),
                  .only_on = split_list(text(attr::kRequiredNodes)),
                  .not_on = split_list(text(attr::kExcludedNodes)),
                  .overlap = request.has("overlap") || shape.overcommit,
                  .input = text(attr::kIn),
                  .output = text(attr::kOut),
                  .error = text(attr::kErr),
                  .append = request.ad.get_boolean(attr::kAppendOutput).value_or(false),
                  .label = request.has("label"),
                  .kill_on_bad_exit = request.has("kill-on-bad-exit"),
                  .umask = current_umask()};
  ALLOT_ASSIGN(step.environment, exported_variables(request.exported, posix::current_environment()));
  if (!exports_all(request.exported))
    step.environment = overlaid({"PATH=" + posix::environment_value("PATH").value_or("")}, step.environment);
  const auto machines = static_cast<int64_t>(job.claim.parts.size());
  if (shape.min_nodes) {
    const int64_t most = std::max(std::min(shape.max_nodes.value_or(machines), machines), *shape.min_nodes);
    step.machines = step_figure(std::min(most, shape.tasks.value_or(most)));
  }
  // The job's CPUs for each task hold for a step, unless it has more tasks than the job was sized for.
  if (!shape.cpus_per_task && shape.tasks.value_or(0) <= job_figure(job, "SLURM_NTASKS").value_or(machines) &&
      shape.tasks_per_node.value_or(0) <= job_figure(job, "SLURM_NTASKS_PER_NODE").value_or(1))
    step.cpus_per_task = step_figure(job_figure(job, "SLURM_CPUS_PER_TASK"));
  for (const GresCount& gpus : shape.gpus_per_task) step.gpus_per_task += step_figure(gpus.count);
  if (request.has("pty")) step.terminal.emplace();
  return step;
}

Result<int> run_and_report(const JobPlace& job, StepLaunch step) {
  Result<Outcome> outcome = run_step(job, std::move(step));
  if (!outcome) return located(fmt::format("Unable to create step for job {}", job.claim.job.cluster), outcome.error());
  std::string failure = outcome->detail;
  if (failure.empty() && outcome->signal != 0) failure = fmt::format("a task ended: {}", strsignal(outcome->signal));
  if (failure.empty() && outcome->exit_code != 0) failure = fmt::format("Exited with exit code {}", outcome->exit_code);
  if (!failure.empty()) fmt::print(stderr, "srun: error: {}\n", failure);
  return shell_status(*outcome);
}

Result<int> run_in_job(const std::string& id, JobRequest& request, const Arguments& arguments) {
  ALLOT_ASSIGN(const std::vector<NamedJob> names, parse_job_names({id}));
  if (names.size() != 1 || names[0].step || count_indexes(names[0].jobs.procs) > 1)
    return fail("'{}' is not the id of one job", id);
  if (request.has("test-only")) return fail("--test-only checks a new job, and this would be a step of job {}", id);
  for (const GivenOption& given : arguments.options) {
    if (!applies_to_step(given.name))
      request.warnings.push_back(
          fmt::format("--{} has no effect on a step, which shares all that its job has", given.name));
  }
  print_warnings(request);
  const JobSelector& jobs = names[0].jobs;
  ALLOT_ASSIGN(Client client, Client::connect());
  const Result<JobPlace> job = locate_job(client, {jobs.cluster, jobs.procs.empty() ? 0 : jobs.procs[0].first});
  if (!job) return located("Unable to confirm allocation for job " + id, job.error());
  ALLOT_ASSIGN(StepLaunch step, step_of(request, command_words(arguments), *job));
  if (const auto limit = request.ad.get_integer(attr::kTimeLimit)) step.time_limit = Seconds{*limit};
  return run_and_report(*job, std::move(step));
}

Result<int> run_in_new_job(JobRequest& request, const std::vector<std::string>& command) {
  ALLOT_TRY(exported_variables(request.exported, {}));
  ALLOT_ASSIGN(Client client, Client::connect());
  if (request.has("test-only")) {
    ALLOT_TRY(submit_request(client, request));
    return 0;
  }
  ALLOT_ASSIGN(const JobPlace job, allocate(client, request));
  ALLOT_ASSIGN(StepLaunch step, step_of(request, command, job));
  Result<int> code = run_and_report(job, std::move(step));
  if (const Status finished = finish_allocation(client, job.claim.job, code ? *code : 1); !finished)
    warn(finished.error().message);
  return code;
}

Result<int> run_srun(const Arguments& arguments) {
  const std::vector<std::string> command = command_words(arguments);
  const std::optional<std::string> job = option_or_variable(arguments, "jobid", "SLURM_JOB_ID");
  JobRequest request{.submitter = Submitter::srun};
  if (!command.empty()) request.ad.set(attr::kJobBatchName, base_name(command[0]));
  ALLOT_TRY(apply_variables_and_arguments(request, arguments, job.has_value()));
  if (command.empty() && !request.has("test-only")) return fail("No command given to execute.");
  return job ? run_in_job(*job, request, arguments) : run_in_new_job(request, command);
}

}  // namespace

Command srun_command() {
  return {
      .name = "srun",
      .summary = "Run tasks in the foreground, as Slurm's srun does",
      .usage = "[options] COMMAND [ARGUMENT...]",
      .syntax = Syntax::gnu_ordered,
      .options = job_options(Submitter::srun),
      .notes = "Within a job it starts a step on the job's resources. Elsewhere it first waits for a job of its own.",
      .examples = "srun -n 4 --label hostname\nsrun --gpus=1 --pty bash",
      .run = as_slurm<run_srun>};
}

}  // namespace allot::tools::slurm
