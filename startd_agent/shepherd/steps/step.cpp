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

}  // namespace

void Step::start(StepPlace place, const CpuUsers& cpu_users, Now now) {
  record_ = {.number = place.number,
             .name = launch_.name.empty() ? transfer::last_name(launch_.command[0]) : launch_.name,
             .started = now.wall};
  for (const StepShare& share : place.shares) {
    record_.tasks += share.tasks;
    record_.machines.push_back(share.machine);
    if (!share.gpus.empty() || launch_.gpus_per_machine)
      record_.gpus = record_.gpus.value_or(0) + static_cast<int32_t>(share.gpus.size());
  }
  record_.cpus = record_.tasks * std::max(launch_.cpus_per_task, 1);
  if (launch_.time_limit) time_limit_ = now.boot + *launch_.time_limit;
  share_ = std::find(record_.machines.begin(), record_.machines.end(), machine()) - record_.machines.begin();
  place_ = place;
  const Status started = share_ < place.shares.size() ? start_tasks(place, cpu_users) : Status{};
  streams_.all_added();
  line().send({.place = std::move(place), .receipt = launch_.wants_receipt});
  if (!started) {
    cancel(EndCause::launch_failed, started.error().message, now);
    line().send({.cancel_elsewhere = true});
  }
  end_if_done(now);
}

void Step::refuse(const std::string& why, Now now) {
  cancel(EndCause::launch_failed, why, now);
  end_if_done(now);
}

bool Step::on_exit(int pid, int status, const rusage& usage, Now now) {
  if (const auto task = living_.extract(pid); !task.empty()) {
    on_task_exit(static_cast<int>(task.mapped()), status, usage, now);
  } else if (epilogs_.erase(pid) == 0) {
    return false;
  }
  end_if_done(now);
  return true;
}

void Step::on_task_exit(int local_task, int status, const rusage& usage, Now now) {
  Meter meter;
  meter.add_reaped(usage);
  std::vector<Measured>& by_task = results_[machine()].by_task;
  by_task.resize(sessions_.size());
  by_task[local_task] = meter.measured();
  Outcome outcome;
  set_wait_status(outcome, status);
  // What the others die of after a task has failed says nothing new.
  if (!cancelled_ || cancelled_->cause != EndCause::exited) keep_worse(worst_, outcome);
  if (!cancelled_) pmi_.on_exit(local_task, outcome);
  if (status != 0 && launch_.kill_on_bad_exit && !cancelled_) {
    cancel(EndCause::exited, "", now);
    line().send({.cancel_elsewhere = true});
  }
  start_epilog(local_task);
  if (!living_.empty()) return;
  signal(SIGKILL);
  sessions_.clear();
  streams_.drain();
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
  pmi_.watch(polls);
  if (living_.empty()) return;
  if (time_limit_ && !cancelled_) polls.wake_at(*time_limit_);
  if (kill_at_) polls.wake_at(*kill_at_);
}

void Step::serve(const PollSet& polls, Now now) {
  for (ToTasks& message : streams_.serve(polls)) {
    if (message.signal > 0) signal(message.signal);
    for (const Letter& letter : message.letters) pmi_.deliver(letter);
    if (message.abort && !cancelled_) {
      aborted_ = {
          .exit_code = message.abort->exit_code, .signal = message.abort->signal, .detail = message.abort->detail};
      cancel(EndCause::exited, "", now);
    }
    if (message.cancel) cancel(EndCause::stopped, "", now);
    for (TasksEnded& result : message.elsewhere) {
      const std::string name = result.machine;
      if (name != machine() && contains(record_.machines, name)) results_.try_emplace(name, std::move(result));
    }
  }
  pmi_.serve(polls);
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
  pmi_.close();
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
  if (aborted_) worst_ = *aborted_;
  worst_.ended = now.wall;
  record_.ended = now.wall;
  record_.exit_code = worst_.exit_code;
  record_.signal = worst_.signal;
  record_.cancelled = worst_.cause != EndCause::exited;
  line().send({.ended = TasksEnded{machine(), worst_, record_.by_task}});
}

}  // namespace allot::agent
