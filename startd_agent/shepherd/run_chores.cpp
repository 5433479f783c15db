// What a Run does before and after the job itself: the site's hooks, and file transfer.
#include <csignal>

#include "schema/text.h"
#include "startd_agent/shepherd/command_plan.h"
#include "startd_agent/shepherd/job_hook.h"
#include "startd_agent/shepherd/job_transfer.h"
#include "startd_agent/shepherd/run.h"

namespace allot::agent {
namespace {

// HTCondor's HoldReasonCode for each.
constexpr int kOutputTransferFailed = 12;
constexpr int kInputTransferFailed = 13;

}  // namespace

void Run::queue_first_chores() {
  if (!order_.hooks.prolog.empty()) chores_.push_back(Chore::prolog);
  if (order_.launch.transfer && order_.part == 0) chores_.push_back(Chore::input);
  prepared_ = true;
}

void Run::queue_last_chores(Now now) {
  chores_.clear();
  if (launched_ || outcome_.cause == EndCause::launch_failed) notice_ = end_notice(order_, outcome_, now.wall);
  if (!notice_.empty()) chores_.push_back(Chore::notice);
  if (launched_ && order_.launch.transfer && order_.part == 0 && !lease_lost_) chores_.push_back(Chore::output);
  if (launched_ && !order_.hooks.energy.empty()) chores_.push_back(Chore::energy);
  if (prepared_ && !order_.hooks.epilog.empty()) chores_.push_back(Chore::epilog);
}

bool Run::chores_are_done(Now now) {
  while (!errand_ && !chores_.empty()) {
    const Chore chore = chores_.front();
    Result<Errand> started = Errand::start([&] { return do_chore(chore); });
    if (!started) {
      chores_.pop_front();
      on_chore_done(chore, {false, started.error().message});
      if (phase_ == Phase::preparing) return false;
      continue;
    }
    errand_ = *std::move(started);
    childless_ = false;
    // A job that was cut short must not hold its resources for ever.
    if (handles_files(chore) && outcome_.cause != EndCause::exited) kill_at_ = now.boot + order_.hooks.timeout;
  }
  return !errand_;
}

ErrandReport Run::do_chore(Chore chore) const {
  switch (chore) {
    case Chore::prolog:
      return run_job_hook(order_.hooks.prolog, order_, nullptr);
    case Chore::input:
      return fetch_input(order_, surroundings_.scratch);
    case Chore::notice:
      return {write_end_notice(order_, surroundings_, notice_)};
    case Chore::output:
      return send_output(order_, surroundings_.scratch, inputs_, outcome_);
    case Chore::energy:
      return run_job_hook({order_.hooks.energy}, order_, &outcome_);
    default:
      return run_job_hook(order_.hooks.epilog, order_, &outcome_);
  }
}

void Run::on_chore_done(Chore chore, const ErrandReport& report) {
  if (chore == Chore::input && report.succeeded) inputs_ = report.text;
  if (chore == Chore::energy && report.succeeded) {
    if (const auto joules = parse_real(trim(report.text)); joules && *joules >= 0 && *joules < 1e18) {
      outcome_.measured.usage_in["energy"] = static_cast<int64_t>(*joules);
    }
  }
  // One that was killed because the job is being stopped has not failed.
  if (report.succeeded || phase_ == Phase::clearing) return;
  if (chore == Chore::prolog) {
    fault_ = "the prolog " + report.text;
    cut_short({.cause = EndCause::never_started, .detail = fmt::format("on {}, {}", machine(), fault_)});
  } else if (chore == Chore::epilog) {
    if (fault_.empty()) fault_ = "the epilog " + report.text;
  } else if (chore == Chore::input || chore == Chore::output) {
    const bool input = chore == Chore::input;
    cut_short(
        {.cause = EndCause::transfer_failed,
         .detail = fmt::format("cannot transfer {} {}: {}", input ? "input to" : "output from", machine(), report.text),
         .hold_code = input ? kInputTransferFailed : kOutputTransferFailed,
         .hold_subcode = report.error_number});
  }
}

// A job whose output does not arrive has not completed.
void Run::abandon_transfer() {
  if (!errand_ || !handles_files(chores_.front())) return;
  if (late_stop_) cut_short(*late_stop_);
  kill(errand_->pid(), SIGKILL);
}

}  // namespace allot::agent
