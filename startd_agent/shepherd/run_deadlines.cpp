// What a Run does as time passes: the lease, the time limit, the grace time, and measuring.
#include <csignal>

#include "schema/jobs/job_state.h"
#include "schema/resources/amount.h"
#include "startd_agent/shepherd/run.h"

namespace allot::agent {
namespace {

constexpr Seconds kBetweenSamples{30};
constexpr Seconds kBetweenMemoryChecks{1};
constexpr Seconds kSecondProgress{4};
constexpr Millis kBetweenProgressReports{200};
// A warning that is asked for before the job's very start comes this late, by when it can have set its handler.
constexpr Seconds kEarliestWarning{30};

}  // namespace

std::optional<BootTime> Run::time_limit() const {
  const std::optional<Seconds>& limit = order_.claim.facts.time_limit;
  if (!limit || late_stop_ || outcome_.cause != EndCause::exited) return std::nullopt;
  // Sending the output of a job that ended in time is not held against it.
  if (phase_ > Phase::running && phase_ != Phase::delivering) return std::nullopt;
  return order_.began + *limit + order_.over_time_limit;
}

std::optional<BootTime> Run::warning_time() const {
  const std::optional<Seconds>& limit = order_.claim.facts.time_limit;
  const std::optional<WarningSignal>& warning = order_.launch.warning;
  if (!limit || !warning || warned_ || phase_ != Phase::running) return std::nullopt;
  if (warning->before_limit >= *limit) return order_.began + std::min<Millis>(Millis{*limit} / 2, kEarliestWarning);
  return order_.began + *limit - warning->before_limit;
}

void Run::watch_deadlines(PollSet& polls) const {
  if (!lease_lost_) polls.wake_at(shepherd_.lease.deadline());
  for (const std::optional<BootTime>& time : {time_limit(), warning_time(), kill_at_, abandon_at_}) {
    if (time) polls.wake_at(*time);
  }
  if (phase_ != Phase::running) return;
  polls.wake_at(next_sample_);
  if (has_progress_) polls.wake_at(next_progress_);
}

void Run::keep_deadlines(Now now) {
  if (!lease_lost_ && now.boot >= shepherd_.lease.deadline()) {
    lease_lost_ = true;
    stop({.cause = EndCause::machine_lost,
          .signal = SIGKILL,
          .grace = Seconds{0},
          .detail = fmt::format("the lease of {} ran out", machine())},
         now);
    kill_at_ = now.boot;
  }
  if (const auto time = warning_time(); time && now.boot >= *time) {
    const WarningSignal warning = order_.launch.warning.value_or(WarningSignal{});
    warned_ = true;
    signal(warning.signal, warning.target);
  }
  if (const auto time = time_limit(); time && now.boot >= *time) {
    const int64_t seconds = order_.claim.facts.time_limit.value_or(Seconds{0}).count();
    stop({.cause = EndCause::time_limit,
          .detail = fmt::format("it reached its time limit of {}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60,
                                seconds % 60)},
         now);
  }
  if (phase_ == Phase::running && now.boot >= next_sample_) sample(now);
  if (kill_at_ && now.boot >= *kill_at_) {
    kill_at_.reset();
    killed_ = true;
    if (phase_ == Phase::finishing) abandon_transfer(now);
  }
  if (abandon_at_ && now.boot >= *abandon_at_) {
    abandon_at_.reset();
    abandon_stuck_children(now);
  }
}

void Run::sample(Now now) {
  const int64_t bytes = meter_.sample(shepherd_.cgroup);
  const std::optional<int64_t>& limit = order_.confinement.memory_bytes;
  const bool ours_to_enforce = limit && !shepherd_.cgroup.limits_memory();
  if (ours_to_enforce && bytes > *limit) {
    cut_short(out_of_memory());
    killed_ = true;
  }
  // Often at first, so that a short job has figures too.
  const Millis age = now.boot - order_.began;
  next_sample_ = now.boot + (ours_to_enforce ? kBetweenMemoryChecks
                                             : std::clamp<Millis>(age, kBetweenMemoryChecks, kBetweenSamples));
  if (is_launching()) return give_up_slow_launch(now);
  if (now.boot < sampled_progress_due_) return;
  sampled_progress_due_ = now.boot + (age < kSecondProgress ? kSecondProgress : kBetweenSamples);
  has_progress_ = true;
}

// The file system may hang on this machine alone. A job that has nowhere else to go waits for it.
void Run::give_up_slow_launch(Now now) {
  if (!order_.launch.may_move || now.boot - launched_at_ < order_.hooks.timeout) return;
  fail_launch({Blame::either, fmt::format("its folder or its files did not open on {} in {} seconds", machine(),
                                          order_.hooks.timeout.count())});
  killed_ = true;
}

Outcome Run::out_of_memory() const {
  const int64_t asked = amount_of(order_.claim.parts[order_.part].resources, "mem").ceil();
  return {.cause = EndCause::out_of_memory,
          .detail = order_.confinement.memory_bytes
                        ? fmt::format("it was killed for using more memory than the {} MiB that it asked for", asked)
                        : fmt::format("it was killed when {} ran out of memory", machine()),
          .hold_code = kHeldOutOfMemory};
}

std::optional<ClaimProgress> Run::take_progress(Now now) {
  has_progress_ |= steps_.take_news();
  if (!has_progress_ || phase_ != Phase::running || now.boot < next_progress_) return std::nullopt;
  has_progress_ = false;
  // Each report lists every step, so they come more rarely as the list grows.
  next_progress_ = now.boot + kBetweenProgressReports + Millis{steps_.records().size()};
  return ClaimProgress{claim(), gpu_meter_.added_to(meter_.measured(shepherd_.cgroup)),
                       steps_.records_so_far(meter_.by_session())};
}

}  // namespace allot::agent
