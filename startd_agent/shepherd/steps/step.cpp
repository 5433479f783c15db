#include "startd_agent/shepherd/steps/step.h"

#include <algorithm>
#include <csignal>

#include <unistd.h>

#include "schema/base/text.h"
#include "schema/transfer/file_names.h"
#include "startd_agent/containment/process_tree.h"
#include "startd_agent/shepherd/meter.h"

namespace allot::agent {
namespace {

// A step that was cut short is worse than any exit, and a signal worse than any exit code.
void keep_worse(Outcome& worst, const Outcome& other) {
  if (std::pair(other.signal, other.exit_code) > std::pair(worst.signal, worst.exit_code)) {
    worst.signal = other.signal;
    worst.exit_code = other.exit_code;
  }
  if (worst.cause == EndCause::exited && other.cause != EndCause::exited) {
    worst.cause = other.cause;
    worst.detail = other.detail;
  }
}

bool failed_of_itself(const Outcome& outcome) {
  return outcome.cause == EndCause::exited && (outcome.exit_code != 0 || outcome.signal != 0);
}

std::string stream_file(const std::string& pattern, const Variables& task) {
  return iequals(pattern, "none") ? "/dev/null" : task_file_name(pattern, task);
}

}  // namespace

void Step::start(StepPlace place, std::vector<size_t> gpus, Now now) {
  gpus_ = std::move(gpus);
  record_ = {.number = place.number,
             .name = launch_.name.empty() ? transfer::last_name(launch_.command[0]) : launch_.name,
             .started = now.wall};
  for (const StepShare& share : place.shares) {
    record_.tasks += share.tasks;
    record_.machines.push_back(share.machine);
  }
  record_.cpus = record_.tasks * std::max(launch_.cpus_per_task, 1);
  if (launch_.time_limit) time_limit_ = now.boot + *launch_.time_limit;
  const size_t share =
      std::find(record_.machines.begin(), record_.machines.end(), machine()) - record_.machines.begin();
  place_ = place;
  const Status started = share < place.shares.size() ? start_tasks(share) : Status{};
  streams_.all_added();
  line().send({.place = std::move(place)});
  if (!started) {
    cancel(EndCause::launch_failed, started.error().message, now);
    line().send({.cancel_elsewhere = true});
  }
  end_if_done(now);
}

Status Step::start_tasks(size_t share) {
  const StepPlace place = place_.value_or(StepPlace{});
  const Variables shared = step_variables(context_.order, context_.surroundings, launch_, place);
  // Only the first task empties a file that they all write to, so the others wait until it has run its program.
  ALLOT_ASSIGN(posix::Pipe gate, posix::make_pipe());
  for (int task = 0; task < place.shares[share].tasks; ++task) {
    ALLOT_ASSIGN(ProcessPlan plan, plan_task(shared, share, task));
    plan.holds = gate.write.get();
    if (task > 0) plan.wait_for = gate.read.get();
    ALLOT_ASSIGN(const int pid, context_.launcher.start_task(std::move(plan)));
    gate.write.reset();
    living_[pid] = sessions_.size();
    sessions_.push_back(pid);
  }
  results_[machine()].by_task.resize(sessions_.size());
  return {};
}

Result<ProcessPlan> Step::plan_task(Variables variables, size_t share, int local_task) {
  const StepPlace place = place_.value_or(StepPlace{});
  // The task before it that would have the same files: the machine's first, or else the step's.
  Variables earlier = variables;
  add_task_variables(earlier, place, local_task > 0 ? share : 0, 0);
  add_task_variables(variables, place, share, local_task);
  std::vector<std::string> step_gpus = visible_gpus(context_.order, {});
  if (launch_.gpus_per_task > 0) {
    const std::vector<std::string> job_gpus = std::exchange(step_gpus, {});
    for (const size_t gpu : gpus_) step_gpus.push_back(job_gpus[gpu]);
    const std::vector<std::string> all = visible_gpus(context_.order, context_.surroundings);
    std::vector<std::string> own;
    for (size_t i = 0; i < gpus_.size(); ++i) {
      if (static_cast<int>(i) / launch_.gpus_per_task == local_task) own.push_back(all[gpus_[i]]);
    }
    show_gpus(variables, context_.order.gpu_runtime, own);
  }
  if (!step_gpus.empty()) variables.set("SLURM_STEP_GPUS", join(step_gpus));
  ProcessPlan plan{.words = launch_.command,
                   .variables = std::move(variables),
                   .folder = launch_.folder,
                   .umask = launch_.umask.value_or(022),
                   .limits = launch_.limits,
                   .make_folders = true};
  ALLOT_TRY(plan_streams(plan, earlier, place.shares[share].first_task + local_task));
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

void Step::refuse(const std::string& why, Now now) {
  cancel(EndCause::launch_failed, why, now);
  end_if_done(now);
}

bool Step::on_exit(int pid, int status, const rusage& usage, Now now) {
  const auto task = living_.extract(pid);
  if (task.empty()) return false;
  Meter meter;
  meter.add_reaped(usage);
  std::vector<Measured>& by_task = results_[machine()].by_task;
  by_task.resize(sessions_.size());
  by_task[task.mapped()] = meter.measured();
  Outcome outcome;
  set_wait_status(outcome, status);
  // What the others die of after a task has failed says nothing new.
  if (!cancelled_ || cancelled_->cause != EndCause::exited) keep_worse(worst_, outcome);
  if (status != 0 && launch_.kill_on_bad_exit && !cancelled_) {
    cancel(EndCause::exited, "", now);
    line().send({.cancel_elsewhere = true});
  }
  if (living_.empty()) {
    signal(SIGKILL);
    sessions_.clear();
    streams_.drain();
  }
  end_if_done(now);
  return true;
}

std::vector<Measured> Step::use_so_far(const std::map<int, Measured>& by_session) const {
  const auto own = results_.find(machine());
  if (own == results_.end()) return {};
  std::vector<Measured> by_task = own->second.by_task;
  bool any = living_.empty();
  for (const auto& [pid, task] : living_) {
    const auto sampled = by_session.find(pid);
    if (sampled == by_session.end() || task >= by_task.size()) continue;
    by_task[task] = sampled->second;
    any = true;
  }
  return any ? by_task : std::vector<Measured>();
}

void Step::signal(int number) {
  if (sessions_.empty()) return;
  const auto is_ours = [this](int id) { return std::find(sessions_.begin(), sessions_.end(), id) != sessions_.end(); };
  for (const int pid : descendants_of(getpid())) {
    if (living_.contains(pid) || is_ours(getsid(pid))) kill(pid, number);
  }
}

void Step::cancel(EndCause cause, std::string detail, Now now) {
  if (cancelled_) return;
  cancelled_ = {.cause = cause, .detail = std::move(detail)};
  signal(SIGTERM);
  signal(SIGCONT);
  kill_at_ = now.boot + context_.order.kill_wait;
}

void Step::on_job_stopping(const Outcome& reason) {
  if (!cancelled_) cancelled_ = {.cause = place_ ? reason.cause : EndCause::never_started, .detail = reason.detail};
}

void Step::on_job_over(Now now) {
  on_job_stopping({.cause = EndCause::stopped, .detail = "the job has ended"});
  for (const std::string& name : record_.machines) results_.try_emplace(name);
  end_if_done(now);
}

void Step::watch(PollSet& polls) const {
  streams_.watch(polls);
  if (living_.empty()) return;
  if (time_limit_ && !cancelled_) polls.wake_at(*time_limit_);
  if (kill_at_) polls.wake_at(*kill_at_);
}

void Step::serve(const PollSet& polls, Now now) {
  for (ToTasks& message : streams_.serve(polls)) {
    if (message.signal > 0) signal(message.signal);
    if (message.cancel) cancel(EndCause::stopped, "", now);
    for (TasksEnded& result : message.elsewhere) {
      const std::string name = result.machine;
      if (name != machine() && contains(record_.machines, name)) results_.try_emplace(name, std::move(result));
    }
  }
  if (time_limit_ && now.boot >= *time_limit_ && has_tasks()) {
    cancel(EndCause::time_limit, "the step reached its time limit", now);
  }
  if (kill_at_ && now.boot >= *kill_at_) {
    kill_at_.reset();
    signal(SIGKILL);
  }
  end_if_done(now);
}

void Step::end_if_done(Now now) {
  if (ended_ || has_tasks() || (!place_ && !cancelled_)) return;
  const auto is_unheard = [this](const std::string& name) { return name != machine() && !results_.contains(name); };
  if (context_.order.part == 0 && std::any_of(record_.machines.begin(), record_.machines.end(), is_unheard)) return;
  ended_ = true;
  streams_.drain();
  if (cancelled_) keep_worse(worst_, *cancelled_);
  for (const std::string& name : record_.machines) {
    const TasksEnded& result = results_[name];
    if (launch_.kill_on_bad_exit && failed_of_itself(result.outcome)) {
      worst_ = result.outcome;
    } else if (!launch_.kill_on_bad_exit || !failed_of_itself(worst_)) {
      keep_worse(worst_, result.outcome);
    }
    record_.by_task.insert(record_.by_task.end(), result.by_task.begin(), result.by_task.end());
  }
  worst_.ended = now.wall;
  record_.ended = now.wall;
  record_.exit_code = worst_.exit_code;
  record_.signal = worst_.signal;
  record_.cancelled = worst_.cause != EndCause::exited;
  line().send({.ended = TasksEnded{machine(), worst_, record_.by_task}});
}

}  // namespace allot::agent
