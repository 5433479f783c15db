#include "startd_agent/shepherd/run.h"

#include <cerrno>
#include <csignal>

#include <unistd.h>

#include "schema/jobs/job_id.h"
#include "schema/posix/files.h"
#include "schema/resources/claim_change.h"
#include "startd_agent/containment/process_tree.h"
#include "startd_agent/shepherd/command_plan.h"

namespace allot::agent {
namespace {

constexpr Seconds kFirstSample{1};
// How far apart a shutdown's signals to a job and to its shepherd or agent may be.
constexpr Seconds kShutdownSpread{3};
// How long the last output waits for a tool: one that is away while a daemon restarts, and one whose job was cut short.
constexpr Seconds kAbsentToolPatience{600};
constexpr Seconds kStoppedToolPatience{5};

// A claim is dated by the negotiator's clock, from which this machine's may be far off.
Now beginning_of(const Claim& claim, Now now) {
  constexpr std::chrono::minutes kBelievableDelay{1};
  if (claim.started != WallTime{} && std::chrono::abs(now.wall - claim.started) > kBelievableDelay)
    now.wall = claim.started;
  return now;
}

}  // namespace

Run::Run(Order order, ShepherdState shepherd, Now now)
    : order_(std::move(order)),
      shepherd_(shepherd),
      began_(beginning_of(order_.claim, now)),
      next_sample_(now.boot + kFirstSample),
      sampled_progress_due_(next_sample_) {
  if (order_.launch.attached && runs_command(order_)) attached_.emplace();
  if (now.boot >= shepherd_.lease.deadline()) {
    fail_launch({Blame::nobody, "the machine's lease had run out"});
  } else {
    prepare();
  }
}

void Run::prepare() {
  const auto give_up = [this](std::string_view action, const Error& error, Blame blame) {
    fail_launch({blame, fmt::format("cannot {} on {}: {}", action, machine(), error.message)});
  };
  const size_t script_bytes = order_.part == 0 ? order_.launch.script.size() : 0;
  if (auto failure = check_fit(script_bytes, posix::parent_folder(order_.scratch_prefix), machine())) {
    return fail_launch(*std::move(failure));
  }
  if (const Status made = shepherd_.scratch.prepare(order_); !made) {
    return give_up("make a scratch folder", made.error(), blame_for(errno));
  }
  // Without a cgroup the job is still contained, and its memory sampled. But it would see every GPU.
  const Status confined = shepherd_.cgroup.prepare(order_.cgroups, order_.confinement);
  if (!confined && !order_.confinement.hidden_devices.empty()) {
    return give_up("hide other jobs' GPUs", confined.error(), Blame::machine);
  }
  surroundings_ = {shepherd_.scratch.path(), shepherd_.cgroup.hides_devices()};
  if (const Status recorded = shepherd_.record.append({Begun{getpid()}}); !recorded) {
    return give_up("record a job", recorded.error(), blame_for(errno));
  }
  queue_first_chores();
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
  if (phase_ > Phase::running) return stop_late(reason, deadline, now);
  // It has nothing to save yet, and takes no signal but SIGKILL.
  if (is_launching()) killed_ = true;
  if (phase_ == Phase::running && outcome_.cause == EndCause::exited) {
    const int own_signal = order_.launch.kill_signal > 0 ? order_.launch.kill_signal : SIGTERM;
    signal_descendants(request.signal > 0 ? request.signal : own_signal);
    signal_descendants(SIGCONT);
  }
  cut_short(reason);
  kill_at_ = std::min(kill_at_.value_or(deadline), deadline);
}

void Run::stop_late(const Outcome& reason, BootTime deadline, Now now) {
  const bool removed = reason.cause == EndCause::stopped;
  if (!removed && phase_ <= Phase::doubting && may_be_shutdown()) return cut_short(reason);
  if (outcome_.cause != EndCause::exited) {
    if (removed && kill_at_) kill_at_ = std::min(*kill_at_, deadline);
  } else if (!late_stop_) {
    late_stop_ = reason;
    delivering_since_ = now.boot;
    kill_at_ = removed ? now.boot : deadline;
  }
}

void Run::signal(int number, SignalTarget target, std::optional<int> step) {
  if (phase_ != Phase::running) return;
  signalled_to_end_ |= !step && (number == SIGTERM || number == SIGKILL);
  if (step || target == SignalTarget::steps) {
    steps_.signal(number, step);
  } else if (target == SignalTarget::everything) {
    signal_descendants(number);
  } else if (command_) {
    kill(*command_, number);
  }
}

int64_t Run::amend(const AmendClaim& amendment) {
  // If this is lost, the change is sent again.
  if ((amendment.revision > recorded_revision_ || recorded_revision_ == 0) && shepherd_.record.append({amendment}))
    recorded_revision_ = amendment.revision;
  const std::optional<Seconds> limit = order_.claim.facts.time_limit;
  if (apply_change(order_.claim, amendment) && amendment.time_limit > limit) warned_ = false;
  return recorded_revision_;
}

void Run::open_stream(OpenStream request, Link link, Now now) {
  if (!request.key.empty()) {
    steps_.open(std::move(request), std::move(link), now);
  } else if (attached_) {
    attached_->line().attach(std::move(link));
  }
}

void Run::on_gpu_sample(const GpuSample& sample) {
  if (phase_ != Phase::running || order_.gpus.empty()) return;
  gpu_meter_.add(sample, order_, descendants_of(getpid()));
  has_progress_ = true;
}

void Run::watch(PollSet& polls) const {
  steps_.watch(polls);
  if (attached_) attached_->watch(polls);
  watch_deadlines(polls);
  if (phase_ == Phase::clearing || phase_ == Phase::sweeping) polls.wake_at(next_kill_);
  if (phase_ == Phase::doubting && doubt_until_) polls.wake_at(*doubt_until_);
  if (phase_ == Phase::delivering) {
    const bool stopped = late_stop_ || outcome_.cause != EndCause::exited;
    if (stopped || !attached_ || !attached_->line().is_connected()) {
      polls.wake_at(delivering_since_ + (stopped || !attached_ ? kStoppedToolPatience : kAbsentToolPatience));
    }
  }
}

void Run::serve(const PollSet& polls, bool has_agent, Now now) {
  if (attached_) {
    for (const ToTasks& message : attached_->serve(polls)) {
      if (message.signal > 0) signal(message.signal, SignalTarget::everything);
    }
  }
  keep_deadlines(now);
  steps_.serve(polls, now);
  while (advance(has_agent, now)) steps_.serve({}, now);
}

bool Run::advance(bool has_agent, Now now) {
  const bool cut = outcome_.cause != EndCause::exited;
  const auto move_on = [this](bool ready, Phase next) {
    if (ready) phase_ = next;
    return ready;
  };
  switch (phase_) {
    case Phase::preparing:
      if (cut) return move_on(true, Phase::clearing);
      if (!chores_are_done(now)) return outcome_.cause != EndCause::exited;
      launch(now);
      return move_on(true, Phase::running);
    case Phase::running:
      // Steps keep their grace time even if the script that started them dies of the first signal.
      return move_on(killed_ || (!command_ && (cut ? !steps_.has_tasks() : runs_command(order_))), Phase::clearing);
    case Phase::clearing:
      steps_.on_job_stopping({.cause = EndCause::stopped, .detail = "the job has ended"});
      if (!tree_is_gone(now)) return false;
      on_processes_gone(now);
      return move_on(true, Phase::doubting);
    case Phase::doubting:
      if (!doubt_is_over(has_agent, now)) return false;
      queue_last_chores(now);
      return move_on(true, Phase::finishing);
    case Phase::finishing:
      return move_on(chores_are_done(now), Phase::sweeping);
    case Phase::sweeping:
      if (!tree_is_gone(now)) return false;
      queue_tidying();
      return move_on(true, Phase::tidying);
    case Phase::tidying:
      if (!chores_are_done(now)) return false;
      deliver_end(now);
      return move_on(true, Phase::delivering);
    case Phase::delivering:
      return move_on(all_delivered(now), Phase::over);
    default:
      return false;
  }
}

void Run::on_processes_gone(Now now) {
  kill_at_ = late_stop_ ? kill_at_ : std::nullopt;
  if (launched_) {
    meter_.all_reaped();
    outcome_.measured = gpu_meter_.added_to(meter_.measured(shepherd_.cgroup));
    const bool may_have = shepherd_.cgroup.limits_memory() || outcome_.signal == SIGKILL;
    if (may_have && shepherd_.cgroup.ran_out_of_memory()) cut_short(out_of_memory());
  }
  if (!launched_) outcome_.cause = cause_before_launch(outcome_.cause);
  if (may_be_shutdown()) doubt_until_ = now.boot + kShutdownSpread;
  steps_.on_job_over(now);
  if (attached_) attached_->drain();
}

// A shutdown signals the job, the shepherd and the agent in any order, and a shell passes a child's signal on as 128 +
// N.
bool Run::may_be_shutdown() const {
  const int number = outcome_.signal != 0 ? outcome_.signal : outcome_.exit_code - 128;
  return outcome_.cause == EndCause::exited && (number == SIGTERM || number == SIGKILL) && !signalled_to_end_ &&
         !late_stop_;
}

// The end is the job's own only if this shepherd outlives it, and then has an agent. A shutdown stops or kills the
// shepherd first, and either way the job is requeued.
bool Run::doubt_is_over(bool has_agent, Now now) {
  if (doubt_until_ && now.boot >= *doubt_until_) doubt_until_.reset();
  if (!may_be_shutdown()) return true;
  if (!shepherd_.cgroup.was_removed()) return has_agent && !doubt_until_;
  cut_short({.cause = EndCause::evicted, .detail = fmt::format("the jobs' cgroup on {} was stopped", machine())});
  shepherd_.cgroup.do_not_reuse();
  return true;
}

void Run::deliver_end(Now now) {
  outcome_.ended = began_.wall + (now.boot - began_.boot);
  delivering_since_ = now.boot;
  if (attached_) attached_->line().send({.ended = TasksEnded{machine(), outcome_}});
}

bool Run::all_delivered(Now now) const {
  const Millis waited = now.boot - delivering_since_;
  if (now.boot >= shepherd_.lease.deadline()) return true;
  if (!steps_.all_delivered() && waited < kStoppedToolPatience) return false;
  if (!attached_ || attached_->line().all_delivered()) return true;
  const bool connected = attached_->line().is_connected();
  if (late_stop_ || outcome_.cause != EndCause::exited) return !connected || waited >= kStoppedToolPatience;
  return !connected && waited >= kAbsentToolPatience;
}

std::optional<RunEnded> Run::take_result() {
  if (phase_ != Phase::over) return std::nullopt;
  outcome_.steps = steps_.records();
  return RunEnded{{claim(), std::move(outcome_)}, std::move(fault_), shortage_, !abandoned_.empty()};
}

}  // namespace allot::agent
