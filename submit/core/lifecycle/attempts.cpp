#include "submit/core/lifecycle/attempts.h"

#include <algorithm>
#include <array>

#include "schema/base/clock.h"
#include "schema/jobs/machine_shares.h"
#include "schema/jobs/measured.h"
#include "submit/core/admission/job_terms.h"
#include "submit/core/job/job_status.h"
#include "submit/core/job/match_macros.h"
#include "submit/core/job/token_shares.h"
#include "submit/core/launch/job_launch.h"
#include "submit/core/lifecycle/denied_checkouts.h"
#include "submit/core/lifecycle/event_log.h"
#include "submit/core/lifecycle/job_mail.h"
#include "submit/core/lifecycle/lifecycle.h"
#include "submit/core/queue/avoided_machines.h"

namespace allot::submit {
namespace {

constexpr int kCannotRunExitCode = 127;

void increase(Ad& ad, attr::Name name, int64_t by = 1) {
  ad.set(name, number_of(ad, name) + by);
}

void note_start(Context& context, Jobs& job, const Claim& claim) {
  Ad& ad = job.ad;
  set_status(job.ad, JobStatus::running, context.now.wall);
  ad.set(attr::kNumJobStarts, claim.attempt);
  ad.set(attr::kJobCurrentStartDate, unix_seconds(claim.started));
  ad.set(attr::kStartDateMs, claim.started.time_since_epoch().count());
  if (claim.attempt == 1) {
    ad.set(attr::kJobStartDate, unix_seconds(claim.started));
  } else {
    ad.set(attr::kNumRestarts, claim.attempt - 1);
    for (const attr::Name name : {attr::kEndReason, attr::kDeniedUntil, attr::kTokenChanges, attr::kEndDateMs,
                                  attr::kOutputPath, attr::kErrorPath})
      ad.erase(name);
    erase_measured(ad);
  }
  std::vector<std::string> machines;
  machines.reserve(claim.parts.size());
  for (const ClaimPart& part : claim.parts) machines.push_back(part.machine);
  if (!machines.empty())
    ad.set(attr::kRemoteHost, fmt::format("slot{}@{}", claim.parts.front().slot, machines.front()));
  ad.set(attr::kAllocNodes, join(machines));
  const std::vector<std::string> gpus = machines.empty() ? machines : gpu_ids_of(claim.parts.front());
  if (machines.size() > 1 || !gpus.empty()) ad.set(attr::kAllocShares, format_machine_shares(claim.parts));
  if (!gpus.empty()) ad.set(attr::kAssignedGpus, join(gpus));
  ad.set(attr::kAllocTres, context.pool.show_tres(claim.charged));
  if (!claim.limits.empty() || given(ad, attr::kConcurrencyLimits) != nullptr) ad.set(attr::kAllocLimits, claim.limits);
  if (claim.drawn) ad.set(attr::kMagneticReservation, claim.facts.reservation);
  take_terms_of_claim(context.pool, context.now.wall, ad, claim);
  job.attempt = Attempt{claim};
  job.dependencies.reset();
  job.steps.clear();
}

Result<Launch> start_attempt(Context& context, Jobs& job, const Claim& claim, const AdText& slot) {
  const classad::Meter meter(classad::kJobAllowance);
  note_start(context, job, claim);
  ALLOT_TRY(note_match(job.ad, slot));
  Result<Launch> launch = launch_of(job, claim, context.pool.settings());
  if (meter.overrun()) return Error{meter.complaint()};
  if (launch && launch->output != path_from(job.ad, text_of(job.ad, attr::kOut)))
    job.ad.set(attr::kOutputPath, launch->output);
  if (launch && given(job.ad, attr::kErr) != nullptr && launch->error != path_from(job.ad, text_of(job.ad, attr::kErr)))
    job.ad.set(attr::kErrorPath, launch->error);
  return launch;
}

void note_exit(Ad& ad, int32_t exit_code, int32_t signal) {
  ad.set(attr::kExitBySignal, signal != 0);
  ad.erase(signal != 0 ? attr::kExitCode : attr::kExitSignal);
  ad.set(signal != 0 ? attr::kExitSignal : attr::kExitCode, signal != 0 ? signal : exit_code);
}

void record_usage(Context& context, Jobs& job, const Attempt& attempt, WallTime ended, const Measured& measured) {
  const Claim& claim = attempt.claim;
  const Tres charged = average_charges(attempt, ended);
  if (attempt.counted_to) job.ad.set(attr::kAllocTres, context.pool.show_tres(charged));
  UsageRecord record{++context.counters.last_usage, claim.id, claim.facts, charged, claim.started, ended};
  if (const auto energy = measured.usage_in.find("energy"); energy != measured.usage_in.end())
    record.joules = std::max<int64_t>(energy->second, 0);
  context.effects.changes.usage.push_back(record);
  if (context.usage_wanted) context.send({record});
  context.usage.push_back(std::move(record));
}

bool exited_with_success(const Ad& ad) {
  return ad.get_integer(attr::kExitCode) == number_of(ad, attr::kJobSuccessExitCode);
}

bool leaves_on_exit(const Context& context, const Jobs& job) {
  const Ad& ad = job.ad;
  const std::optional<bool> wish = evaluate_at(context.now.wall, job, attr::kOnExitRemove).as_boolean();
  if (given(ad, attr::kJobMaxRetries) == nullptr) return wish.value_or(true);
  if (exited_with_success(ad) || number_of(ad, attr::kNumJobCompletions) > number_of(ad, attr::kJobMaxRetries)) {
    return true;
  }
  const classad::Value until = evaluate_at(context.now.wall, job, attr::kRetryUntil);
  if (until.kind() == classad::Value::Kind::integer ? until == ad.get(attr::kExitCode) : until.is_true()) return true;
  // A plain `true` is only the default, written out.
  return wish.value_or(false) && ad.find(attr::kOnExitRemove)->literal() == nullptr;
}

// What follows an attempt.
struct AfterAttempt {
  EndState state = EndState::failed;  // the attempt's
  bool ends_job = false;
  std::optional<Hold> hold;
};

AfterAttempt after_exit(const Context& context, Jobs& job) {
  increase(job.ad, attr::kNumJobCompletions);
  const EndState state = exited_with_success(job.ad) ? EndState::completed : EndState::failed;
  if (evaluate_at(context.now.wall, job, attr::kOnExitHold).is_true()) {
    return {state, false, hold_by_expression(context, job, attr::kOnExitHold)};
  }
  return {state, leaves_on_exit(context, job)};
}

// It is no completion, so it uses up none of JobMaxRetries, and no expression on exits is asked.
AfterAttempt after_denial(const Context& context, Jobs& job, const std::string& denial) {
  job.ad.set(attr::kEndReason, denial);
  if (begin_pause(context.pool.settings(), job.ad, context.now.wall)) return {EndState::requeued};
  const int64_t denials = number_of(job.ad, attr::kNumDenials) + 1;
  job.ad.erase(attr::kNumDenials);
  return {EndState::requeued, false,
          Hold{fmt::format("{}, and that makes {} in a row; release it to try again", denial, denials),
               kHeldBySystemPolicy, number_of(job.ad, attr::kExitCode)}};
}

bool machine_failed(const Outcome& outcome) {
  return outcome.cause == EndCause::machine_lost || outcome.cause == EndCause::evicted ||
         outcome.cause == EndCause::never_started;
}

AfterAttempt after_attempt(const Context& context, Jobs& job, const Attempt& attempt, const Outcome& outcome) {
  const JobDialect dialect = dialect_of(job.ad);
  const bool attached = flag_of(job.ad, attr::kAttached);
  const bool may_requeue =
      !attached && job.ad.get_boolean(attr::kRequeue).value_or(context.pool.settings().jobs.requeue);
  const auto hold_for = [&](HoldCode code) {
    return Hold{outcome.detail, outcome.hold_code != 0 ? outcome.hold_code : code, outcome.hold_subcode};
  };
  if (attempt.requeue) return {EndState::requeued};
  const bool failed = outcome.cause == EndCause::exited && outcome.signal == 0 && !exited_with_success(job.ad);
  if (const auto denial = failed ? denial_of(context.pool.settings(), attempt, outcome.exit_code) : std::nullopt) {
    if (may_requeue) return after_denial(context, job, *denial);
    job.ad.set(attr::kEndReason, *denial + ", and it may not be requeued");
  }
  job.ad.erase(attr::kNumDenials);
  if (attempt.finished_with) {
    note_exit(job.ad, *attempt.finished_with, 0);
    if (*attempt.finished_with != 0 && machine_failed(outcome)) return {EndState::node_fail, true};
    job.ad.erase(attr::kEndReason);
    return {*attempt.finished_with == 0 ? EndState::completed : EndState::failed, true};
  }
  switch (outcome.cause) {
    case EndCause::exited:
      return after_exit(context, job);
    case EndCause::time_limit:
      return {EndState::timeout, true};
    case EndCause::out_of_memory:
      if (dialect == JobDialect::condor) return {EndState::out_of_memory, false, hold_for(kHeldOutOfMemory)};
      return {EndState::out_of_memory, true};
    case EndCause::preempted:
      return {EndState::preempted, !may_requeue};
    case EndCause::preempted_for_good:
      return {EndState::preempted, true};
    case EndCause::launch_failed:
    case EndCause::transfer_failed:
      // Whoever waits for a Slurm job or an attached one would wait for ever on a hold.
      if (attached || dialect == JobDialect::slurm) {
        if (outcome.exit_code == 0) note_exit(job.ad, kCannotRunExitCode, 0);
        return {EndState::failed, true};
      }
      return {EndState::failed, false,
              hold_for(outcome.cause == EndCause::launch_failed ? kHeldAtLaunch : kHeldByOutputTransfer)};
    case EndCause::machine_lost:
      return {EndState::node_fail, !may_requeue};
    default:
      return {may_requeue ? EndState::requeued : EndState::node_fail, !may_requeue};
  }
}

void return_to_queue(Context& context, Jobs& job) {
  for (const attr::Name name : {attr::kAllocNodes, attr::kAllocTres, attr::kAllocShares, attr::kAssignedGpus,
                                attr::kAllocLimits, attr::kMagneticReservation})
    job.ad.erase(name);
  restore_partition_list(context.pool, context.now.wall, job.ad);
  job.steps.clear();
  if (status_of(job.ad) == JobStatus::running) set_status(job.ad, JobStatus::idle, context.now.wall);
}

void undo_start(Context& context, Jobs& job, const Attempt& attempt) {
  const int32_t starts = attempt.claim.attempt - 1;
  job.ad.set(attr::kNumJobStarts, starts);
  job.ad.set(attr::kNumRestarts, std::max(starts - 1, 0));
  job.ad.erase(attr::kJobCurrentStartDate);
  job.ad.erase(attr::kStartDateMs);
  if (starts == 0) job.ad.erase(attr::kJobStartDate);
  if (status_of(job.ad) == JobStatus::running) log_event(context, job, JobEvent::evicted);
  // Its place in line is not lost.
  const classad::Value eligible = job.ad.get(attr::kEligibleDate);
  return_to_queue(context, job);
  if (status_of(job.ad) == JobStatus::idle) job.ad.set(attr::kEligibleDate, eligible);
}

void record_earlier_attempt(Context& context, const Jobs& job, EndState state, WallTime ended) {
  Jobs row = job;
  row.ad.set(attr::kJobStatus, static_cast<int>(JobStatus::completed));
  row.ad.set(attr::kEndState, end_state_name(state));
  row.ad.set(attr::kCompletionDate, unix_seconds(ended));
  context.queue.record_attempt(row);
  send_mail(context, row, MailOccasion::requeued);
}

void end_attempt(Context& context, Jobs& job, const Attempt& attempt, const Outcome& outcome) {
  Ad& ad = job.ad;
  const WallTime reported = outcome.ended == WallTime{} ? context.now.wall : outcome.ended;
  const WallTime ended = std::max(reported, attempt.claim.started);
  if (outcome.cause != EndCause::never_started) record_usage(context, job, attempt, ended, outcome.measured);
  increase(ad, attr::kRemoteWallClockTime, unix_seconds(ended) - unix_seconds(attempt.claim.started));
  ad.set(attr::kEndDateMs, ended.time_since_epoch().count());
  write_measured(ad, outcome.measured);
  if (outcome.measured != Measured{}) ad.erase(attr::kMeasuredDate);
  constexpr std::array kWithoutExit{EndCause::machine_lost, EndCause::launch_failed};
  if (std::count(kWithoutExit.begin(), kWithoutExit.end(), outcome.cause) == 0 || outcome.exit_code != 0) {
    note_exit(ad, outcome.exit_code, outcome.signal);
  }
  if (!outcome.detail.empty()) ad.set(attr::kEndReason, outcome.detail);
  if (!outcome.steps.empty()) job.steps = outcome.steps;
  if (status_of(ad) == JobStatus::removed) return;

  const classad::Meter meter(classad::kJobAllowance);
  AfterAttempt after = after_attempt(context, job, attempt, outcome);
  // What its policy wanted is not known.
  const bool undecided = meter.overrun() && outcome.cause == EndCause::exited;
  if (undecided) after = {after.state};
  if (after.ends_job) {
    set_status(job.ad, JobStatus::completed, context.now.wall);
    ad.set(attr::kEndState, end_state_name(after.state));
    ad.set(attr::kCompletionDate, unix_seconds(ended));
    const bool ran_to_its_end = after.state == EndState::completed || after.state == EndState::failed;
    log_event(context, job, ran_to_its_end ? JobEvent::terminated : JobEvent::aborted,
              outcome.detail.empty() ? end_state_name(after.state) : outcome.detail);
    return;
  }
  record_earlier_attempt(context, job, after.state, ended);
  if (status_of(ad) == JobStatus::running && !after.hold && !undecided) log_event(context, job, JobEvent::evicted);
  return_to_queue(context, job);
  job.attempt.reset();
  if (after.hold) hold_jobs(context, job, *after.hold);
  if (undecided) hold_as_costly(context, job, meter);
}

}  // namespace

void decline(Context& context, const Offer& offer) {
  if (Group* group = context.queue.groups().find(offer.group)) {
    group->told = 0;
    context.queue.groups().touch(*group);
  }
  context.send({Decline{offer.claim.id}});
}

void on_offer(Context& context, const Offer& offer) {
  Queue& queue = context.queue;
  Group* group = queue.groups().find(offer.group);
  const bool usable = group != nullptr && group->told > 0 && group->waiting > 0 && !context.disk_problem &&
                      queue.find(offer.claim.id) == nullptr;
  if (!usable || group->startable(queue.find_cluster(group->cluster)->running_under_cap()) == 0) {
    return decline(context, offer);
  }

  const JobId id{group->cluster, group->blocks.first_proc()};
  Jobs job = queue.take(*queue.find(id), one_proc(id.proc));
  Claim claim = offer.claim;
  claim.submitter = context.identity.name;
  claim.job = id;
  claim.attempt = static_cast<int32_t>(number_of(job.ad, attr::kNumJobStarts) + 1);
  if (claim.started == WallTime{}) claim.started = context.now.wall;

  Result<Launch> launch = start_attempt(context, job, claim, offer.slot);
  if (launch) {
    --group->told;
    group->has_no_machine = false;
    launch->may_move = may_move(job.ad, claim, context.pool.machines().names.size());
    context.send({Accept{claim.id, id, claim.attempt, *std::move(launch)}});
    log_event(context, job, JobEvent::executing);
    send_mail(context, job, MailOccasion::began);
    job.cluster->begun = true;
  } else {
    decline(context, offer);
    job.attempt.reset();
    job.ad.erase(attr::kRemoteHost);
    hold_jobs(context, job, {launch.error().message, kHeldByBrokenExpression});
    undo_start(context, job, {claim});
  }
  settle(context, std::move(job));
}

void on_claim_progress(Context& context, const ClaimProgress& progress) {
  Block* block = context.queue.find(progress.claim);
  if (block == nullptr) return;
  Jobs job = context.queue.view(*block);
  write_measured(job.ad, progress.measured);
  job.ad.set(attr::kMeasuredDate, unix_seconds(context.now.wall));
  if (!progress.steps.empty()) job.steps = progress.steps;
  if (has_periodic_policy(job.ad)) context.queue.review_at(*block, context.now.wall);
  Queue::annotate(*block, std::move(job));
}

void on_claim_ended(Context& context, const ClaimEnded& ended) {
  if (context.disk_problem) return;
  if (Block* block = context.queue.find(ended.claim)) {
    Jobs job = context.queue.take(*block, block->procs);
    const Attempt attempt = job.attempt.value_or(Attempt{});
    job.ad.set(attr::kLastRemoteHost, job.ad.get(attr::kRemoteHost));
    job.ad.erase(attr::kRemoteHost);
    context.avoided.note_suspects(job, ended.outcome);
    if (ended.outcome.cause == EndCause::never_started && !attempt.finished_with) {
      undo_start(context, job, attempt);
    } else {
      end_attempt(context, job, attempt, ended.outcome);
    }
    job.attempt.reset();
    settle(context, std::move(job));
  }
  context.send({ClaimSettled{ended.claim}});
}

void on_usage_stored(Context& context, int64_t serial) {
  while (!context.usage.empty() && context.usage.front().serial <= serial) context.usage.pop_front();
  // After a restore from a backup, the negotiator has seen serials that this store has not given out.
  context.counters.last_usage = std::max(context.counters.last_usage, serial);
  if (std::exchange(context.usage_wanted, true)) return;
  for (const UsageRecord& record : context.usage) context.send({record});
}

}  // namespace allot::submit
