// What a Run does before and after the job itself: the site's hooks, file transfer, and clearing the scratch folder.
#include <cerrno>
#include <csignal>

#include <fcntl.h>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/jobs/job_state.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "startd_agent/shepherd/command_plan.h"
#include "startd_agent/shepherd/job_hook.h"
#include "startd_agent/shepherd/job_transfer.h"
#include "startd_agent/shepherd/run.h"
#include "startd_agent/spool/spawn_request.h"

namespace allot::agent {
namespace {

// How long a job that is over keeps its resources for a line to be added to its error file, or for its scratch folder
// to be cleared. The clearing goes on without it.
constexpr Seconds kFilePatience{3};

// The clearing may outlast the job's report, and the agent, so it cannot tell the agent.
void warn_in_agent_log(const std::string& text) {
  const Result<posix::Descriptor> log =
      posix::open_file(posix::environment_value(kAgentLogVariable).value_or(""), O_WRONLY | O_APPEND);
  if (!log) return;
  (void)posix::write_all(log->get(),
                         fmt::format("{} warning {}\n", format_timestamp(read_clocks().wall), printable(text)));
}

SubprocessResult remove_folders(const std::vector<std::string>& paths) {
  // What cannot be removed is tried again after the next job that finds it in its way.
  for (const std::string& path : paths) {
    const Status removed = posix::remove_tree(path);
    if (!removed) warn_in_agent_log("cannot clear a scratch folder: " + removed.error().message);
  }
  return {true};
}

bool is_disk_trouble(int error_number) {
  return error_number == ENOSPC || error_number == EDQUOT || error_number == EROFS || error_number == EIO;
}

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
  if (launched_ && runs_command(order_) && !order_.hooks.task_epilog.empty() && !lease_lost_)
    chores_.push_back(Chore::task_epilog);
  if (launched_ && order_.launch.transfer && order_.part == 0 && !lease_lost_) chores_.push_back(Chore::output);
  if (launched_ && !order_.hooks.energy.empty()) chores_.push_back(Chore::energy);
  if (prepared_ && !order_.hooks.epilog.empty()) chores_.push_back(Chore::epilog);
}

void Run::queue_tidying() {
  leftovers_ = shepherd_.scratch.clean_up();
  if (!leftovers_.empty()) chores_.push_back(Chore::scratch);
}

bool Run::chores_are_done(Now now) {
  while (!subprocess_ && !chores_.empty()) {
    const Chore chore = chores_.front();
    Result<Subprocess> started = Subprocess::start([&] { return do_chore(chore); });
    if (!started) {
      chores_.pop_front();
      if (phase_ == Phase::preparing) {
        fail_launch({Blame::shortage, started.error().message});
        return false;
      }
      on_chore_done(chore, {false, started.error().message});
      continue;
    }
    subprocess_ = *std::move(started);
    childless_ = false;
    limit_chore(chore, now);
  }
  return !subprocess_;
}

// A job that was cut short must not hold its resources for as long as a file system hangs.
void Run::limit_chore(Chore chore, Now now) {
  if (chore == Chore::scratch) abandon_at_ = now.boot + kFilePatience;
  if (chore == Chore::notice) kill_at_ = now.boot + kFilePatience;
  if (chore != Chore::output || outcome_.cause == EndCause::exited) return;
  const bool removed = outcome_.cause == EndCause::stopped;
  kill_at_ = now.boot + (removed ? std::max(order_.kill_wait, kFilePatience) : order_.hooks.timeout);
}

SubprocessResult Run::do_chore(Chore chore) const {
  switch (chore) {
    case Chore::prolog:
      return run_job_hook(order_.hooks.prolog, order_, nullptr);
    case Chore::input:
      return fetch_input(order_, surroundings_.scratch);
    case Chore::notice:
      return {write_end_notice(order_, surroundings_, notice_)};
    case Chore::task_epilog:
      return {run_command_epilog(order_, surroundings_, shepherd_.scratch)};
    case Chore::output:
      return send_output(order_, surroundings_.scratch, inputs_, outcome_);
    case Chore::scratch:
      return remove_folders(leftovers_);
    case Chore::energy:
      return run_job_hook({order_.hooks.energy}, order_, &outcome_);
    default:
      return run_job_hook(order_.hooks.epilog, order_, &outcome_);
  }
}

void Run::on_chore_done(Chore chore, const SubprocessResult& report) {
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
    if (fault_.empty() || std::exchange(shortage_, false)) fault_ = "the epilog " + report.text;
  } else if (chore == Chore::input || chore == Chore::output) {
    const bool input = chore == Chore::input;
    std::string detail =
        fmt::format("cannot transfer {} {}: {}", input ? "input to" : "output from", machine(), report.text);
    if (input && order_.launch.may_move && is_disk_trouble(report.error_number)) {
      return fail_launch({Blame::either, std::move(detail)});
    }
    cut_short({.cause = EndCause::transfer_failed,
               .detail = std::move(detail),
               .hold_code = input ? kHeldByInputTransfer : kHeldByOutputTransfer,
               .hold_subcode = report.error_number});
  }
}

// A job whose output does not arrive has not completed.
void Run::abandon_transfer(Now now) {
  if (!subprocess_ || !handles_files(chores_.front())) return;
  if (late_stop_) cut_short(*late_stop_);
  kill(subprocess_->pid(), SIGKILL);
  abandon_at_ = now.boot + kKillPatience;
}

}  // namespace allot::agent
