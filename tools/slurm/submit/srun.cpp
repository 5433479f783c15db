#include <algorithm>
#include <cstdio>
#include <cstring>

#include "schema/jobs/container.h"
#include "schema/jobs/job_attributes.h"
#include "schema/posix/process.h"
#include "schema/resources/amount.h"
#include "tools/client/attach.h"
#include "tools/slurm/commands.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/job_names.h"
#include "tools/slurm/submit/allocation.h"
#include "tools/slurm/submit/exported_variables.h"
#include "tools/slurm/submit/gres_options.h"
#include "tools/slurm/submit/job_options.h"
#include "tools/slurm/submit/submission.h"
#include "tools/slurm/submit/task_options.h"

namespace allot::tools::slurm {
namespace {

int64_t gpus_held(const JobPlace& job) {
  int64_t gpus = 0;
  for (const ClaimPart& part : job.claim.parts) gpus += std::ranges::count(part.devices, "gres/gpu", &Device::resource);
  return gpus;
}

std::optional<int64_t> job_figure(const JobPlace& job, std::string_view name) {
  for (const std::string& entry : job.variables) {
    if (entry.starts_with(name) && entry[name.size()] == '=') return parse_integer(entry.substr(name.size() + 1));
  }
  return std::nullopt;
}

int32_t step_figure(std::optional<int64_t> figure) {
  return static_cast<int32_t>(std::min<int64_t>(figure.value_or(0), INT32_MAX));
}

// What the options leave open is as the job's own options had it.
void size_step(StepLaunch& step, const JobShape& shape, const JobPlace& job) {
  const auto machines = static_cast<int64_t>(job.claim.parts.size());
  const int64_t job_tasks = job_figure(job, "SLURM_NTASKS").value_or(machines);
  const int64_t job_tasks_on_each = (job_tasks + machines - 1) / machines;
  const bool counts_tasks = shape.tasks || shape.tasks_per_node;
  if (shape.min_nodes) {
    const int64_t most = std::max(std::min(shape.max_nodes.value_or(machines), machines), *shape.min_nodes);
    step.machines = step_figure(std::min(most, shape.tasks.value_or(most)));
    if (!counts_tasks && most == machines) step.tasks = step_figure(job_tasks);
    if (!counts_tasks && most < machines)
      step.tasks_per_machine = step_figure(job_figure(job, "SLURM_NTASKS_PER_NODE"));
  }
  // A step with more tasks than the job was sized for cannot give each as much.
  if (shape.tasks.value_or(0) <= job_tasks && shape.tasks_per_node.value_or(0) <= job_tasks_on_each) {
    if (!shape.cpus_per_task) step.cpus_per_task = step_figure(job_figure(job, "SLURM_CPUS_PER_TASK"));
    const auto inherited = parse_gpus(posix::environment_value("SLURM_GPUS_PER_TASK").value_or(""));
    // An edit of the job's GPUs leaves the variable as it was.
    if (inherited && step_figure(count_gpus(*inherited)) * job_tasks <= gpus_held(job))
      step.gpus_per_task = step_figure(count_gpus(*inherited));
  }
  if (!shape.gpus_per_task.empty()) step.gpus_per_task = step_figure(count_gpus(shape.gpus_per_task));
}

// Empty unless the job holds it. A step that asks for another has been warned.
std::string gpu_type_asked(const JobShape& shape, const JobPlace& job) {
  std::vector<std::string> names;
  for (const auto* items : {&shape.gres, &shape.gpus, &shape.gpus_per_node, &shape.gpus_per_task}) {
    for (const GresCount& item : *items) {
      if (item.name.starts_with("gpu:") && !contains(names, item.name)) names.push_back(item.name);
    }
  }
  const bool held = names.size() == 1 && job.claim.charged.contains(std::string(kGresPrefix) + names[0]);
  return held ? names[0].substr(names[0].find(':') + 1) : "";
}

// For a step within a job, which may ask for only some of the job's GPUs.
void choose_step_gpus(StepLaunch& step, const JobShape& shape, const Arguments& arguments, const JobPlace& job) {
  if (gpus_held(job) == 0) return;
  const int64_t on_each = std::max(count_gpus(shape.gres), count_gpus(shape.gpus_per_node));
  if (on_each > 0 || iequals(arguments.value("gres").value_or(""), "none"))
    step.gpus_per_machine = step_figure(on_each);
  step.gpus_in_all = step_figure(count_gpus(shape.gpus));
  if ((step.gpus_per_machine || step.gpus_in_all > 0) && shape.gpus_per_task.empty()) step.gpus_per_task = 0;
  step.gpu_type = gpu_type_asked(shape, job);
  if (!shape.tasks_per_gpu || shape.tasks || shape.tasks_per_node) return;
  const auto for_gpus = [&](int64_t gpus) {
    return step_figure(int64_t{step_figure(shape.tasks_per_gpu)} * step_figure(gpus));
  };
  step.tasks = on_each > 0 ? 0 : for_gpus(step.gpus_in_all > 0 ? step.gpus_in_all : gpus_held(job));
  step.tasks_per_machine = for_gpus(on_each);
}

void bind_tasks_per_gpu(StepLaunch& step, const JobShape& shape) {
  const auto inherited = parse_integer(posix::environment_value("SLURM_NTASKS_PER_GPU").value_or(""));
  const int32_t sharing = step_figure(shape.tasks_per_gpu ? shape.tasks_per_gpu : inherited);
  if (sharing <= 0 || step.gpus_per_task > 0 || step.gpu_binding.to != BindTo::nothing || step.gpu_binding.count > 0)
    return;
  step.gpu_binding = {.to = BindTo::shared_gpu, .count = sharing, .verbose = step.gpu_binding.verbose};
}

bool uses_newer_fields(const StepLaunch& step) {
  return step.mpi > MpiType::none || step.plane > 0 || step.cpu_binding.to != BindTo::nothing ||
         step.gpu_binding.to != BindTo::nothing || step.gpus_per_machine || step.gpus_in_all > 0 || step.container ||
         !step.task_prolog.empty() || !step.task_epilog.empty();
}

// Whether a step gets what one of a job's options asks for, because it is all that the job has or is only GPUs.
bool is_met_anyway(std::string_view option, const JobShape& shape, const JobPlace& job) {
  const Tres& held = job.claim.parts.front().resources;
  if (option == "mem") return shape.memory == 0 || shape.memory == amount_of(held, "mem").ceil();
  if (option == "mem-per-cpu") return shape.memory_per_cpu == job_figure(job, "SLURM_MEM_PER_CPU");
  if (option != "gres") return option == "gpus" || option == "gpus-per-node";
  return std::ranges::all_of(shape.gres, [&](const GresCount& item) {
    const int64_t has = amount_of(held, std::string(kGresPrefix) + item.name).floor();
    return is_gpu(item) || has == 0 || has == item.count;
  });
}

void warn_of_unmet_gres(JobRequest& request, const JobPlace& job) {
  const JobShape& shape = request.shape;
  const Tres& held = job.claim.charged;
  for (const auto* items : {&shape.gres, &shape.gpus, &shape.gpus_per_node, &shape.gpus_per_task}) {
    for (const GresCount& item : *items) {
      const std::string resource = std::string(kGresPrefix) + item.name;
      const Amount amount = amount_of(held, resource);
      if (amount == Amount{} && !(item.name == "gpu" && gpus_held(job) > 0)) {
        request.warnings.push_back(fmt::format("the job holds no {}, so the step gets {}", item.name,
                                               is_gpu(item) && gpus_held(job) > 0 ? "GPUs of another type" : "none"));
      } else if (amount < amount_of(held, resource.substr(0, resource.find(':'))) &&
                 item.name != "gpu:" + gpu_type_asked(shape, job)) {
        request.warnings.push_back(
            fmt::format("a step cannot choose among the types that its job holds, so it may not get {}", item.name));
      }
    }
  }
}

// A script may set SLURM_NTASKS in place of --ntasks. Within a step the variable is that step's own.
std::optional<int64_t> tasks_set_by_script(const Arguments& arguments, const JobPlace& job) {
  if (arguments.has("jobid") || posix::environment_value("SLURM_STEP_ID")) return std::nullopt;
  const auto tasks = parse_integer(posix::environment_value("SLURM_NTASKS").value_or(""));
  return tasks > 0 && tasks != job_figure(job, "SLURM_NTASKS") ? tasks : std::nullopt;
}

// An older mpirun does not say --external-launcher. Within a task it would wait for ever for that task's own CPUs.
bool is_mpirun_daemon(const std::string& program) {
  return contains({"orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy"}, base_name(program));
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
                  .umask = current_umask(),
                  .limits = request.limits,
                  .overcommit = shape.overcommit,
                  .mpi = request.step.mpi,
                  .plane = request.step.plane,
                  .cpu_binding = request.step.cpu_binding,
                  .gpu_binding = request.step.gpu_binding,
                  .task_prolog = request.step.task_prolog,
                  .task_epilog = request.step.task_epilog};
  ALLOT_ASSIGN(step.container, container_of(request.ad));
  ALLOT_ASSIGN(step.environment, exported_variables(request.exported, posix::current_environment()));
  if (!exports_all(request.exported))
    step.environment = overlaid({"PATH=" + posix::environment_value("PATH").value_or("")}, step.environment);
  step.environment = overlaid(std::move(step.environment), shape_variables(shape));
  size_step(step, shape, job);
  if (request.has("external-launcher") || is_mpirun_daemon(command[0])) {
    step.overlap = true;
    step.mpi = MpiType::none;
    step.gpus_per_task = 0;
    step.cpu_binding = step.gpu_binding = {};
  } else {
    bind_tasks_per_gpu(step, shape);
  }
  if (request.has("pty")) step.terminal.emplace();
  return step;
}

Result<int> report_step(const JobPlace& job, const Result<Outcome>& outcome) {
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
  const JobSelector& jobs = names[0].jobs;
  const Result<JobPlace> job = locate_job({jobs.cluster, jobs.procs.empty() ? 0 : jobs.procs[0].first});
  if (!job) return located("Unable to confirm allocation for job " + id, job.error());
  if (!request.shape.tasks && !request.shape.tasks_per_node) request.shape.tasks = tasks_set_by_script(arguments, *job);
  ALLOT_ASSIGN(StepLaunch step, step_of(request, command_words(arguments), *job));
  choose_step_gpus(step, request.shape, arguments, *job);
  warn_of_unmet_gres(request, *job);
  for (const GivenOption& given : arguments.options) {
    if (!applies_to_step(given.name) && !is_met_anyway(given.name, request.shape, *job))
      request.warnings.push_back(
          fmt::format("--{} has no effect on a step, which shares all that its job has", given.name));
  }
  print_warnings(request);
  if (const auto limit = request.ad.get_integer(attr::kTimeLimit)) step.time_limit = Seconds{*limit};
  step.wants_receipt = uses_newer_fields(step);
  return report_step(*job, run_step(*job, std::move(step)));
}

Result<int> run_in_allocation(Client& client, JobPlace job, JobRequest& request,
                              const std::vector<std::string>& command) {
  while (true) {
    ALLOT_ASSIGN(StepLaunch step, step_of(request, command, job));
    step.wants_receipt = uses_newer_fields(step);
    const Result<Outcome> outcome = run_step(job, std::move(step));
    if (outcome && outcome->cause != EndCause::never_started) return report_step(job, outcome);
    ALLOT_ASSIGN(std::optional<JobPlace> next, wait_for_replacement(client, job, outcome.has_value()));
    if (!next) return report_step(job, outcome);
    job = *std::move(next);
  }
}

Result<int> run_in_new_job(JobRequest& request, const std::vector<std::string>& command) {
  ALLOT_TRY(exported_variables(request.exported, {}));
  ALLOT_TRY(container_of(request.ad));
  ALLOT_ASSIGN(Client client, Client::connect());
  if (request.has("test-only")) {
    ALLOT_TRY(submit_request(client, request));
    return 0;
  }
  ALLOT_ASSIGN(const JobPlace job, allocate(client, request));
  Result<int> code = run_in_allocation(client, job, request, command);
  if (const Status finished = finish_allocation(client, job.claim.job, code ? *code : 1); !finished)
    warn(finished.error().message);
  return code;
}

Result<int> run_srun(const Arguments& arguments) {
  if (arguments.value("mpi") == "list") return list_mpi_types();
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
