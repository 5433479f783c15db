#include "submit/core/lifecycle/lifecycle.h"

#include <algorithm>
#include <array>
#include <csignal>

#include "schema/base/clock.h"
#include "schema/base/units.h"
#include "submit/core/admission/job_terms.h"
#include "submit/core/job/job_status.h"
#include "submit/core/lifecycle/event_log.h"
#include "submit/core/lifecycle/job_mail.h"

namespace allot::submit {
namespace {

bool is_costly(const Ad& ad) {
  return given(ad, attr::kCostlyAttribute) != nullptr;
}

// The expression that acts on the jobs now, if any does.
std::optional<attr::Name> due_policy(const Context& context, const Jobs& jobs) {
  const auto is_true = [&](attr::Name name) { return evaluate_at(context.now.wall, jobs, name).is_true(); };
  const JobStatus status = status_of(jobs.ad);
  if ((status == JobStatus::removed && jobs.attempt) || !has_periodic_policy(jobs.ad)) return std::nullopt;
  if (status != JobStatus::removed && is_true(attr::kPeriodicRemove)) return attr::kPeriodicRemove;
  if (status == JobStatus::completed || status == JobStatus::removed) {
    if (!is_true(attr::kLeaveJobInQueue)) return attr::kLeaveJobInQueue;
  } else if (status != JobStatus::held) {
    if (is_true(attr::kPeriodicHold)) return attr::kPeriodicHold;
  } else if (number_of(jobs.ad, attr::kHoldReasonCode) != kHeldByRequest && is_true(attr::kPeriodicRelease)) {
    return attr::kPeriodicRelease;
  }
  return std::nullopt;
}

bool policy_reads_clock(const Ad& ad) {
  for (const attr::Name name : attr::names_with(attr::kPeriodic)) {
    const classad::Expr* expr = ad.find(name);
    if (expr == nullptr || expr->literal() != nullptr) continue;
    const classad::References read = ad.references_of(*expr);
    if (read.reads_time || read.reads_randomness || read.incomplete) return true;
    if (status_of(ad) == JobStatus::running && contains(read.own, "remotewallclocktime")) return true;
  }
  return false;
}

// The next second, or up to a minute on for a policy that took much work.
WallTime next_tick(const Context& context, int64_t work) {
  return from_unix_seconds(unix_seconds(context.now.wall) + 1 +
                           std::min<int64_t>(work * 60 / classad::kJobAllowance, 59));
}

// A reason may come from an expression, and goes into messages, logs and mail.
std::string bounded_reason(std::string_view reason) {
  constexpr size_t kMostBytes = 8192;
  return reason.size() <= kMostBytes ? std::string(reason)
                                     : fmt::format("{}... (cut short)", reason.substr(0, kMostBytes));
}

std::string policy_sentence(const Jobs& jobs, attr::Name name) {
  return fmt::format("The job attribute {} expression '{}' evaluated to TRUE", name, jobs.ad.find(name)->unparse());
}

// sbatch --deadline is carried out by the job's PeriodicRemove.
std::string removal_sentence(const Context& context, const Jobs& jobs) {
  const std::optional<WallTime> deadline = date_of(jobs.ad, attr::kDeadline);
  if (!deadline || context.now.wall <= last_start_of(jobs.ad)) return policy_sentence(jobs, attr::kPeriodicRemove);
  return "it could not end by its deadline, " + format_timestamp(*deadline);
}

void apply_policy(Context& context, Jobs& jobs, attr::Name due) {
  if (due == attr::kPeriodicRemove) {
    remove_jobs(context, jobs, removal_sentence(context, jobs), jobs.cluster->owner->uid);
  } else if (due == attr::kPeriodicHold) {
    hold_jobs(context, jobs, hold_by_expression(context, jobs, due));
  } else if (due == attr::kPeriodicRelease) {
    release_jobs(context, jobs, policy_sentence(jobs, due));
  }
}

void remove_if_dependency_failed(Context& context, Jobs& jobs) {
  if (!jobs.dependencies || jobs.attempt || status_of(jobs.ad) == JobStatus::removed) return;
  if (verdict_of(*jobs.dependencies).state != DependencyState::failed) return;
  if (jobs.ad.get_boolean(attr::kKillOnInvalidDependency)
          .value_or(context.pool.settings().jobs.kill_invalid_dependencies)) {
    remove_jobs(context, jobs, fmt::format("its dependency {} can never be met", text_of(jobs.ad, attr::kDependency)),
                0);
    jobs.ad.erase(attr::kRemovedByUid);
  }
}

void note_eligibility(const Context& context, Jobs& jobs) {
  if (status_of(jobs.ad) != JobStatus::idle || jobs.attempt) return;
  const DependencyVerdict verdict =
      jobs.dependencies ? verdict_of(*jobs.dependencies) : DependencyVerdict{DependencyState::met};
  const WallTime from = std::max(verdict.from, earliest_start(jobs.ad));
  if (verdict.state != DependencyState::met || from > context.now.wall) {
    jobs.ad.erase(attr::kEligibleDate);
  } else if (given(jobs.ad, attr::kEligibleDate) == nullptr) {
    jobs.ad.set(attr::kEligibleDate, unix_seconds(context.now.wall));
    jobs.ad.set(attr::kEligibleDateMs, context.now.wall.time_since_epoch().count());
  }
}

// Holds the jobs if their request cannot be worked out, or `meter` has cut any of their expressions short.
IndexKeys index_keys_or_hold(Context& context, Jobs& jobs, const classad::Meter& meter) {
  note_eligibility(context, jobs);
  Result<IndexKeys> keys = index_keys_of(jobs.ad, context.pool.match_names());
  if (meter.overrun()) {
    hold_as_costly(context, jobs, meter);
  } else if (!keys) {
    hold_jobs(context, jobs, {keys.error().message, kHeldByBrokenExpression});
  } else {
    return *std::move(keys);
  }
  return index_keys_of(jobs.ad, context.pool.match_names()).value();
}

// Once, when nothing of a removed job runs any more. It may stay in the queue after that.
void end_removed_jobs(Context& context, Jobs& jobs) {
  if (end_state_of(jobs.ad) == EndState::cancelled) return;
  jobs.ad.set(attr::kEndState, end_state_name(EndState::cancelled));
  jobs.ad.set(attr::kCompletionDate, unix_seconds(context.now.wall));
  jobs.ad.set(attr::kEndDateMs, context.now.wall.time_since_epoch().count());
  log_event(context, jobs, JobEvent::aborted, text_of(jobs.ad, attr::kRemoveReason));
}

void retire_jobs(Context& context, Jobs jobs) {
  send_mail(context, jobs, MailOccasion::ended);
  const bool succeeded = end_state_of(jobs.ad) == EndState::completed;
  if (jobs.cluster->queued == jobs.procs.count) context.attachments.erase(jobs.cluster->number);
  context.queue.retire(std::move(jobs), succeeded);
}

}  // namespace

Hold hold_by_expression(const Context& context, const Jobs& jobs, attr::Name expression) {
  const classad::Value reason = evaluate_at(context.now.wall, jobs, fmt::format("{}Reason", expression));
  const classad::Value subcode = evaluate_at(context.now.wall, jobs, fmt::format("{}SubCode", expression));
  return {reason.as_string() != nullptr ? *reason.as_string() : policy_sentence(jobs, expression), kHeldByJobPolicy,
          subcode.as_integer().value_or(0)};
}

void stop_attempt(Context& context, Jobs& job, std::string_view why, bool at_once) {
  if (!job.attempt || (job.attempt->stop && !at_once)) return;
  StopClaim stop{.claim = job.attempt->claim.id, .cause = EndCause::stopped, .detail = bounded_reason(why)};
  // Its shepherd saves its files as for a preemption.
  if (job.attempt->requeue && status_of(job.ad) == JobStatus::running &&
      iequals(text_of(job.ad, attr::kWhenToTransferOutput), "ON_EXIT_OR_EVICT"))
    stop.cause = EndCause::preempted;
  if (at_once) {
    stop.signal = SIGKILL;
    stop.grace = Seconds{};
  }
  job.attempt->stop = stop;
  context.send({std::move(stop)});
}

void hold_jobs(Context& context, Jobs& jobs, const Hold& hold) {
  const bool was_held = status_of(jobs.ad) == JobStatus::held;
  set_status(jobs.ad, JobStatus::held, context.now.wall);
  const std::string reason = bounded_reason(hold.reason);
  jobs.ad.set(attr::kHoldReason, reason);
  jobs.ad.set(attr::kHoldReasonCode, hold.code);
  jobs.ad.set(attr::kHoldReasonSubCode, hold.subcode);
  if (hold.by_admin) jobs.ad.set(attr::kHeldByAdmin, true);
  if (was_held) return;
  jobs.ad.set(attr::kNumHolds, number_of(jobs.ad, attr::kNumHolds) + 1);
  log_event(context, jobs, JobEvent::held, reason);
  if (jobs.attempt) jobs.attempt->requeue = true;
  stop_attempt(context, jobs, reason);
}

void hold_as_costly(Context& context, Jobs& jobs, const classad::Meter& meter) {
  const JobStatus status = status_of(jobs.ad);
  if (is_costly(jobs.ad) || status == JobStatus::removed || status == JobStatus::completed) return;
  Hold hold{meter.complaint() + "; edit it, and release the job", kHeldByBrokenExpression};
  // Someone's hold stays theirs, so that no expression can release it.
  if (status == JobStatus::held && number_of(jobs.ad, attr::kHoldReasonCode) != kHeldByBrokenExpression) {
    constexpr std::string_view kBesides = "; besides, ";
    const std::string earlier = text_of(jobs.ad, attr::kHoldReason);
    hold = {fmt::format("{}{}{}", earlier.substr(0, earlier.find(kBesides)), kBesides, hold.reason),
            number_of(jobs.ad, attr::kHoldReasonCode), number_of(jobs.ad, attr::kHoldReasonSubCode)};
  }
  hold_jobs(context, jobs, hold);
  jobs.ad.set(attr::kCostlyAttribute, meter.overrun().value_or(""));
}

void release_jobs(Context& context, Jobs& jobs, std::string_view reason) {
  set_status(jobs.ad, JobStatus::idle, context.now.wall);
  jobs.ad.erase(attr::kFixedPriority);
  jobs.ad.set(attr::kReleaseReason, bounded_reason(reason));
  log_event(context, jobs, JobEvent::released, bounded_reason(reason));
}

void remove_jobs(Context& context, Jobs& jobs, std::string_view reason, uint32_t by_uid) {
  if (status_of(jobs.ad) == JobStatus::completed) {
    jobs.ad.set(attr::kLeaveJobInQueue, false);
    return;
  }
  set_status(jobs.ad, JobStatus::removed, context.now.wall);
  jobs.ad.set(attr::kRemoveReason, bounded_reason(reason));
  jobs.ad.set(attr::kRemovedByUid, by_uid);
  stop_attempt(context, jobs, reason);
}

bool has_periodic_policy(const Ad& ad) {
  return !is_costly(ad) && std::ranges::any_of(attr::names_with(attr::kPeriodic), [&](attr::Name name) {
    const classad::Expr* expr = ad.find(name);
    return expr != nullptr && (expr->literal() == nullptr || expr->literal()->is_true());
  });
}

void settle(Context& context, Jobs jobs) {
  const classad::Meter meter(is_costly(jobs.ad) ? 0 : classad::kJobAllowance);
  take_new_pool_name(context.pool, jobs.ad);
  remove_if_dependency_failed(context, jobs);
  const auto due = due_policy(context, jobs);
  const int64_t policy_work = meter.work();
  if (due && !meter.overrun()) apply_policy(context, jobs, *due);

  const JobStatus status = status_of(jobs.ad);
  const bool is_removed = status == JobStatus::removed && !jobs.attempt;
  if (is_removed) end_removed_jobs(context, jobs);
  if ((is_removed || status == JobStatus::completed) &&
      (!evaluate_at(context.now.wall, jobs, attr::kLeaveJobInQueue).is_true() || meter.overrun()))
    return retire_jobs(context, std::move(jobs));

  const bool avoids_machines = context.avoided.write_into(jobs);
  IndexKeys keys = index_keys_or_hold(context, jobs, meter);
  // One action may make another due. Waiting a second keeps two that undo each other from spinning.
  const bool ticks = has_periodic_policy(jobs.ad) && (due || policy_reads_clock(jobs.ad));
  Block& block = context.queue.put(std::move(jobs), std::move(keys));
  if (ticks) context.queue.review_at(block, next_tick(context, policy_work));
  if (avoids_machines) context.avoided.watch(block);
  if (block.attempt() != nullptr) context.queue.on_started(block);
}

void put_back(Context& context, Jobs jobs) {
  const classad::Meter meter(classad::kJobAllowance);
  IndexKeys keys = index_keys_or_hold(context, jobs, meter);
  const bool periodic = has_periodic_policy(jobs.ad);
  Block& block = context.queue.put(std::move(jobs), std::move(keys));
  if (periodic) context.queue.review_at(block, context.now.wall);
}

bool review(Context& context, Block& block) {
  if (block.stale) {
    settle(context, context.queue.take(block, block.procs));
    return true;
  }
  if (std::optional<Jobs> outdated = context.avoided.take_if_outdated(block)) {
    settle(context, *std::move(outdated));
    return true;
  }
  Jobs seen = context.queue.view(block);
  std::optional<Jobs> taken;
  {
    const classad::Meter meter(classad::kJobAllowance);
    const bool is_due = due_policy(context, seen) || block.is_due(context.now.wall);
    if (!is_due && !meter.overrun()) {
      const WallTime tick = next_tick(context, meter.work());
      if (!is_costly(seen.ad) && policy_reads_clock(seen.ad)) context.queue.review_at(block, tick);
      if (block.not_before > context.now.wall) context.queue.review_at(block, block.not_before);
      return false;
    }
    taken = context.queue.take(block, block.procs, std::move(seen));
    if (meter.overrun()) hold_as_costly(context, *taken, meter);
  }
  settle(context, *std::move(taken));
  return true;
}

}  // namespace allot::submit
