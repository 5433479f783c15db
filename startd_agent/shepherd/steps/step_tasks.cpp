// How a Step makes the processes of its tasks.
#include <algorithm>
#include <numeric>

#include <sys/stat.h>
#include <unistd.h>

#include "schema/base/text.h"
#include "schema/jobs/step_layout.h"
#include "startd_agent/shepherd/steps/step.h"
#include "startd_agent/shepherd/tasks/container.h"
#include "startd_agent/shepherd/tasks/task_hooks.h"

namespace allot::agent {
namespace {

std::string stream_file(const std::string& pattern, const Variables& task) {
  return iequals(pattern, "none") ? "/dev/null" : task_file_name(pattern, task);
}

std::vector<std::string> names_at(const std::vector<std::string>& names, const std::vector<int>& indexes) {
  std::vector<std::string> chosen;
  chosen.reserve(indexes.size());
  for (const int index : indexes) chosen.push_back(names[index]);
  return chosen;
}

// A place that has come through a daemon of release 0.1.0 names none, even if the step asks for some.
std::vector<int> gpus_of_step(const StepLaunch& step, const StepShare& share, int64_t job_gpus) {
  if (!share.gpus.empty() || step.gpus_per_machine) return share.gpus;
  std::vector<int> gpus(step.gpus_per_task > 0 ? std::min(job_gpus, int64_t{share.tasks} * step.gpus_per_task)
                                               : job_gpus);
  std::iota(gpus.begin(), gpus.end(), 0);
  return gpus;
}

}  // namespace

Status Step::start_tasks(const StepPlace& place, const CpuUsers& cpu_users) {
  const Variables shared = step_variables(context_.order, context_.surroundings, launch_, place);
  ALLOT_TRY(bind_tasks(place.shares[share_], cpu_users));
  ALLOT_ASSIGN(std::vector<posix::Descriptor> pmi_sockets, start_pmi(place, shared));
  // Only the first task empties a file that they all write to, so the others wait until it has opened its files.
  ALLOT_ASSIGN(posix::Pipe gate, posix::make_pipe());
  for (int task = 0; task < place.shares[share_].tasks; ++task) {
    ALLOT_ASSIGN(ProcessPlan plan, plan_task(shared, place, task));
    plan.holds = gate.write.get();
    if (task > 0) plan.wait_for = gate.read.get();
    if (!pmi_sockets.empty()) plan.pmi = std::move(pmi_sockets[task]);
    ALLOT_ASSIGN(const int pid, context_.launcher.start_task(std::move(plan)));
    gate.write.reset();
    living_[pid] = sessions_.size();
    sessions_.push_back(pid);
  }
  results_[machine()].by_task.resize(sessions_.size());
  return {};
}

Status Step::bind_tasks(const StepShare& share, const CpuUsers& cpu_users) {
  const Order& order = context_.order;
  step_gpus_ = gpus_of_step(launch_, share, std::ssize(gpu_ids(order)));
  Result<ByTask> gpus = bind_gpus(launch_, share.tasks, step_gpus_);
  if (!gpus) return located(machine(), gpus.error());
  gpus_ = *std::move(gpus);
  if (launch_.cpu_binding.to == BindTo::nothing) return {};
  if (order.cpus.empty()) {
    line().send(
        {.error = fmt::format(
             "srun: warning: --cpu-bind has no effect on {}, which has no free cores to set aside for the job\n",
             machine())});
    return {};
  }
  Result<ByTask> cpus = bind_cpus(launch_, share.tasks, order.cpus, cpu_users);
  if (!cpus) return located(machine(), cpus.error());
  cpus_ = *std::move(cpus);
  return {};
}

Result<std::vector<posix::Descriptor>> Step::start_pmi(const StepPlace& place, const Variables& shared) {
  const MpiType type = launch_.mpi.value_or(context_.order.mpi_default);
  if (type == MpiType::none) return std::vector<posix::Descriptor>{};
  // MPI libraries name their shared memory after it, and two pools may share a machine.
  std::string name =
      fmt::format("allot.{}.{}.{:x}", context_.order.claim.job.cluster, place.number, std::hash<std::string>{}(key()));
  return pmi_.start(context_.launcher, type,
                    {std::move(name), place, static_cast<int>(share_), context_.surroundings.scratch}, shared);
}

Variables Step::task_variables(Variables shared, const StepPlace& place, int local_task) const {
  const Order& order = context_.order;
  add_task_variables(shared, place, share_, local_task);
  show_gpus(shared, order.gpu_runtime, names_at(visible_gpus(order, context_.surroundings), gpus_[local_task]));
  shared.erase("SLURM_STEP_GPUS");
  if (!step_gpus_.empty()) shared.set("SLURM_STEP_GPUS", join(names_at(gpu_ids(order), step_gpus_)));
  if (shared.get("SLURM_GPUS_ON_NODE")) shared.set("SLURM_GPUS_ON_NODE", std::ssize(step_gpus_));
  return shared;
}

std::string Step::binding_notice(const ProcessPlan& plan, int local_task) const {
  const std::string task =
      fmt::format("{}, task {} {}", machine(), plan.variables.get("SLURM_PROCID").value_or(""), local_task);
  std::string notice;
  if (launch_.cpu_binding.verbose) {
    notice += plan.cpus.empty() ? fmt::format("cpu-bind=NONE - {}\n", task)
                                : fmt::format("cpu-bind=MASK - {}: mask {} set\n", task, mask_text(plan.cpus));
  }
  if (launch_.gpu_binding.verbose)
    notice += fmt::format("gpu-bind - {}: mask {} set\n", task, mask_text(gpus_[local_task]));
  return notice;
}

Result<ProcessPlan> Step::plan_task(const Variables& shared, const StepPlace& place, int local_task) {
  // The task before it that would have the same files: the machine's first, or else the step's.
  Variables earlier = shared;
  add_task_variables(earlier, place, local_task > 0 ? share_ : 0, 0);
  ProcessPlan plan{.words = launch_.command,
                   .variables = task_variables(shared, place, local_task),
                   .folder = launch_.folder,
                   .umask = launch_.umask.value_or(022),
                   .limits = launch_.limits,
                   .make_folders = true,
                   .cpus = cpus_.empty() ? std::vector<int>{} : cpus_[local_task],
                   .task_prolog = launch_.task_prolog};
  plan.notice = binding_notice(plan, local_task);
  if (const std::optional<Container>& container =
          launch_.container ? launch_.container : context_.order.launch.container) {
    plan_container(plan, *container, context_.order, context_.surroundings);
    // Each task may have a user namespace of its own, and then cannot reach another's descriptors or memory. UCX, which
    // carries MPICH's messages, would try to and abort.
    plan.variables.set_if_absent("UCX_POSIX_USE_PROC_LINK", "n");
    plan.variables.set_if_absent("UCX_MODULES", "^cma");
  }
  ALLOT_TRY(plan_streams(plan, earlier, rank_of(place.shares[share_], local_task)));
  return plan;
}

Status Step::plan_streams(ProcessPlan& plan, const Variables& first_task, int task) {
  const uint32_t uid = context_.order.user.uid;
  if (launch_.terminal) {
    // As in Slurm, the other tasks have no streams.
    plan.terminal = task == 0;
    if (plan.terminal) {
      ALLOT_ASSIGN(plan.streams[0].descriptor, streams_.add_terminal(uid, *launch_.terminal));
    }
    return {};
  }
  if (launch_.input.empty() || iequals(launch_.input, "all") || launch_.input == std::to_string(task)) {
    ALLOT_ASSIGN(plan.streams[0].descriptor, streams_.add_input(uid));
  } else if (!parse_integer(launch_.input)) {
    plan.streams[0].path = stream_file(launch_.input, plan.variables);
  }
  if (launch_.label) plan.file_label = fmt::format("{:{}}: ", task, std::to_string(record_.tasks - 1).size());
  for (const int target : {STDOUT_FILENO, STDERR_FILENO}) {
    const bool is_error = target == STDERR_FILENO;
    const std::string& pattern = is_error && !launch_.error.empty() ? launch_.error : launch_.output;
    StreamPlan& stream = plan.streams[target];
    stream.path = stream_file(pattern, plan.variables);
    stream.truncate = !launch_.append && (task == 0 || stream.path != stream_file(pattern, first_task));
    // A file takes the place of the error pipe only once it is open, so a failure to open it is heard of.
    if (!pattern.empty() && !is_error) continue;
    const bool by_line = launch_.label || record_.tasks > 1;
    ALLOT_ASSIGN(
        stream.descriptor,
        streams_.add_output(uid, is_error, by_line ? std::optional(LineLabeller(plan.file_label)) : std::nullopt));
  }
  return {};
}

void Step::start_epilog(int local_task) {
  const Order& order = context_.order;
  if (!place_ || (launch_.task_epilog.empty() && order.hooks.task_epilog.empty())) return;
  const StepPlace& place = *place_;
  const Result<int> pid = context_.launcher.start_helper({}, [&] {
    Variables variables =
        task_variables(step_variables(order, context_.surroundings, launch_, place), place, local_task);
    variables.set("SLURM_TASK_PID", sessions_[local_task]);
    umask(launch_.umask.value_or(022));
    run_task_epilogs({launch_.task_epilog, order.hooks.task_epilog}, std::move(variables), launch_.folder,
                     order.hooks.timeout);
  });
  if (pid) {
    epilogs_.insert(*pid);
  } else {
    line().send({.error = fmt::format("srun: error: {}: no task epilog ran: {}\n", machine(), pid.error().message)});
  }
}

}  // namespace allot::agent
