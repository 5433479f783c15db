#include "startd_agent/shepherd/run.h"

#include <csignal>

#include <sys/wait.h>
#include <unistd.h>

#include "schema/job_id.h"
#include "startd_agent/containment/process_tree.h"
#include "startd_agent/shepherd/command_plan.h"

namespace allot::agent {
namespace {

constexpr Seconds kFirstSample{1};
// A process that was forked during one round of killing is caught by the next.
constexpr Millis kBetweenKills{50};
// How long the last output waits for a tool: one that is away while a daemon restarts, and one whose job was cut short.
constexpr Seconds kAbsentToolPatience{600};
constexpr Seconds kStoppedToolPatience{5};

void signal_descendants(int number) {
  for (const int pid : descendants_of(getpid())) kill(pid, number);
}

}  // namespace

Run::Run(Order order, Pasture pasture, Now now)
    : order_(std::move(order)),
      pasture_(pasture),
      next_sample_(now.boot + kFirstSample),
      sampled_progress_due_(now.boot + 5 * kFirstSample) {
  if (order_.launch.attached && runs_command(order_)) attached_.emplace();
  if (now.boot >= pasture_.lease.deadline()) {
    cut_short({.cause = EndCause::never_started, .detail = "the machine's lease had run out"});
  } else if (Status prepared = prepare(); !prepared) {
    cut_short({.cause = EndCause::never_started, .detail = prepared.error().message});
  } else {
    queue_first_chores();
  }
}

Status Run::prepare() {
  ALLOT_TRY(pasture_.scratch.prepare(order_));
  // Without a cgroup the job is still contained, and its memory sampled. But it would see every GPU.
  Status confined = pasture_.cgroup.prepare(order_.cgroups, order_.confinement);
  if (!confined && !order_.confinement.hidden_devices.empty()) {
    fault_ = confined.error().message;
    return confined;
  }
  surroundings_ = {pasture_.scratch.path(), pasture_.cgroup.hides_devices()};
  return pasture_.record.append({Begun{getpid()}});
}

void Run::cut_short(Outcome reason) {
  if (outcome_.cause != EndCause::exited) return;
  reason.exit_code = outcome_.exit_code;
  reason.signal = outcome_.signal;
  reason.measured = std::move(outcome_.measured);
  outcome_ = std::move(reason);
  steps_.on_job_stopping({.cause = outcome_.cause,
                          .detail = fmt::format("job {} was ended{}{}", to_string(order_.claim.job),
                                                outcome_.detail.empty() ? "" : ": ", outcome_.detail)});
}

void Run::stop(const StopClaim& request, Now now) {
  const Outcome reason{.cause = request.cause == EndCause::exited ? EndCause::stopped : request.cause,
                       .detail = request.detail};
  const BootTime deadline = now.boot + request.grace.value_or(order_.kill_wait);
  if (phase_ > Phase::running) {
    if (late_stop_ || outcome_.cause != EndCause::exited) return;
    late_stop_ = reason;
    delivering_since_ = now.boot;
    kill_at_ = request.cause == EndCause::stopped ? now.boot : deadline;
    return;
  }
  if (phase_ == Phase::running && outcome_.cause == EndCause::exited) {
    const int own_signal = order_.launch.kill_signal > 0 ? order_.launch.kill_signal : SIGTERM;
    signal_descendants(request.signal > 0 ? request.signal : own_signal);
    signal_descendants(SIGCONT);
  }
  cut_short(reason);
  kill_at_ = std::min(kill_at_.value_or(deadline), deadline);
}

void Run::signal(int number, SignalTarget target, std::optional<int> step) {
  if (phase_ != Phase::running) return;
  if (step || target == SignalTarget::steps) {
    steps_.signal(number, step);
  } else if (target == SignalTarget::everything) {
    signal_descendants(number);
  } else if (command_) {
    kill(*command_, number);
  }
}

void Run::amend(const AmendClaim& amendment) {
  // If this is lost, the negotiator sends the change again.
  (void)pasture_.record.append({amendment});
  if (amendment.time_limit > order_.claim.facts.time_limit) warned_ = false;
  order_.claim.facts.time_limit = amendment.time_limit;
}

void Run::open_stream(OpenStream request, Link link, Now now) {
  if (!request.key.empty()) {
    steps_.open(std::move(request), std::move(link), now);
  } else if (attached_) {
    attached_->line().attach(std::move(link));
  }
}

void Run::watch(PollSet& polls) const {
  steps_.watch(polls);
  if (attached_) attached_->watch(polls);
  watch_deadlines(polls);
  if (phase_ == Phase::clearing || phase_ == Phase::sweeping) polls.wake_at(next_kill_);
  if (phase_ == Phase::delivering) {
    const bool stopped = late_stop_ || outcome_.cause != EndCause::exited;
    if (stopped || !attached_ || !attached_->line().is_connected()) {
      polls.wake_at(delivering_since_ + (stopped || !attached_ ? kStoppedToolPatience : kAbsentToolPatience));
    }
  }
}

void Run::serve(const PollSet& polls, Now now) {
  if (attached_) {
    for (const ToTasks& message : attached_->serve(polls)) {
      if (message.signal > 0) signal(message.signal, SignalTarget::everything);
    }
  }
  keep_deadlines(now);
  steps_.serve(polls, now);
  while (advance(now)) steps_.serve({}, now);
}

void Run::reap(Now now) {
  int status = 0;
  rusage usage{};
  int pid = 0;
  while ((pid = wait4(-1, &status, WNOHANG, &usage)) > 0) {
    if (errand_ && pid == errand_->pid()) {
      const ErrandReport report = errand_->report(status);
      const Chore chore = chores_.front();
      errand_.reset();
      chores_.pop_front();
      on_chore_done(chore, report);
      continue;
    }
    if (launched_) meter_.add_reaped(usage);
    if (pid == command_) {
      command_.reset();
      set_wait_status(outcome_, status);
    } else {
      steps_.on_exit(pid, status, usage, now);
    }
  }
  childless_ = pid < 0;
}

bool Run::advance(Now now) {
  const bool cut = outcome_.cause != EndCause::exited;
  const auto move_on = [this](bool ready, Phase next) {
    if (ready) phase_ = next;
    return ready;
  };
  switch (phase_) {
    case Phase::preparing:
      if (cut) return move_on(true, Phase::clearing);
      if (!chores_are_done(now)) return outcome_.cause != EndCause::exited;
      launch();
      return move_on(true, Phase::running);
    case Phase::running:
      // Steps keep their grace time even if the script that started them dies of the first signal.
      return move_on(killed_ || (!command_ && (cut ? !steps_.has_tasks() : runs_command(order_))), Phase::clearing);
    case Phase::clearing:
      steps_.on_job_stopping({.cause = EndCause::stopped, .detail = "the job has ended"});
      if (!tree_is_gone(now)) return false;
      on_processes_gone(now);
      return move_on(true, Phase::finishing);
    case Phase::finishing:
      return move_on(chores_are_done(now), Phase::sweeping);
    case Phase::sweeping:
      if (!tree_is_gone(now)) return false;
      deliver_end(now);
      return move_on(true, Phase::delivering);
    case Phase::delivering:
      return move_on(all_delivered(now), Phase::over);
    default:
      return false;
  }
}

void Run::launch() {
  if (runs_command(order_)) {
    Result<ProcessPlan> plan = plan_command(order_, surroundings_, pasture_.scratch, attached_ ? &*attached_ : nullptr);
    if (!plan) return cut_short({.cause = EndCause::never_started, .detail = plan.error().message});
    std::variant<int, Outcome> started = launcher_.start_command(*std::move(plan));
    childless_ = false;
    if (auto* failure = std::get_if<Outcome>(&started)) return cut_short(std::move(*failure));
    command_ = std::get<int>(started);
    // Only needed if this process is killed, and a cgroup serves then too.
    (void)pasture_.record.append({SessionMade{std::get<int>(started)}});
  }
  pasture_.scratch.let_go_of_last();
  launched_ = true;
  steps_.allow_starts();
}

bool Run::tree_is_gone(Now now) {
  if (!childless_ || steps_.has_tasks()) reap(now);
  if (childless_) return true;
  pasture_.cgroup.kill_all();
  signal_descendants(SIGKILL);
  next_kill_ = now.boot + kBetweenKills;
  return false;
}

void Run::on_processes_gone(Now now) {
  kill_at_ = late_stop_ ? kill_at_ : std::nullopt;
  if (launched_) {
    meter_.all_reaped();
    outcome_.measured = meter_.measured(pasture_.cgroup);
    const bool may_have = pasture_.cgroup.limits_memory() || outcome_.signal == SIGKILL;
    if (may_have && pasture_.cgroup.ran_out_of_memory()) cut_short(out_of_memory());
  }
  steps_.on_job_over(now);
  if (attached_) attached_->drain();
  queue_last_chores(now);
}

void Run::deliver_end(Now now) {
  pasture_.scratch.clean_up();
  outcome_.ended = now.wall;
  delivering_since_ = now.boot;
  if (attached_) attached_->line().send({.ended = TasksEnded{machine(), outcome_}});
}

bool Run::all_delivered(Now now) const {
  const Millis waited = now.boot - delivering_since_;
  if (now.boot >= pasture_.lease.deadline()) return true;
  if (!steps_.all_delivered() && waited < kStoppedToolPatience) return false;
  if (!attached_ || attached_->line().all_delivered()) return true;
  const bool connected = attached_->line().is_connected();
  if (late_stop_ || outcome_.cause != EndCause::exited) return !connected || waited >= kStoppedToolPatience;
  return !connected && waited >= kAbsentToolPatience;
}

std::optional<RunEnded> Run::take_result() {
  if (phase_ != Phase::over) return std::nullopt;
  outcome_.steps = steps_.records();
  return RunEnded{{claim(), std::move(outcome_)}, std::move(fault_)};
}

}  // namespace allot::agent
