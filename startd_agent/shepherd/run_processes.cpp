// How a Run makes the job's command, and sees the last of its processes.
#include <algorithm>
#include <csignal>

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "schema/jobs/job_variables.h"
#include "startd_agent/containment/process_tree.h"
#include "startd_agent/shepherd/command_plan.h"
#include "startd_agent/shepherd/run.h"

namespace allot::agent {
namespace {

// A process that was forked during one round of killing is caught by the next.
constexpr Millis kBetweenKills{50};

}  // namespace

void Run::launch(Now now) {
  if (runs_command(order_)) {
    Result<ProcessPlan> plan =
        plan_command(order_, surroundings_, shepherd_.scratch, attached_ ? &*attached_ : nullptr);
    const Result<int> started = plan ? launcher_.start_command(*std::move(plan)) : plan.error();
    if (!started) return fail_launch({Blame::shortage, started.error().message});
    childless_ = false;
    command_ = *started;
    // Only needed if this process and its warden are both killed, and a cgroup serves then too.
    (void)shepherd_.record.append({SessionMade{*started}});
  }
  shepherd_.scratch.let_go_of_last();
  launched_ = true;
  launched_at_ = now.boot;
  steps_.allow_starts();
}

void Run::fail_launch(LaunchFailure failure) {
  if (outcome_.cause != EndCause::exited) return;
  if (failure.blame == Blame::machine || failure.blame == Blame::shortage) {
    fault_ = failure.detail;
    shortage_ = failure.blame == Blame::shortage;
    // It may be what has gone wrong.
    shepherd_.cgroup.do_not_reuse();
  }
  cut_short(outcome_of(std::move(failure), order_.launch, machine()));
}

bool Run::is_launching() const {
  return command_ && !launcher_.command_has_begun();
}

void Run::reap(Now now) {
  int status = 0;
  rusage usage{};
  int pid = 0;
  while ((pid = wait4(-1, &status, WNOHANG, &usage)) > 0) {
    if (abandoned_.erase(pid) == 0) on_child_exit(pid, status, usage, now);
  }
  childless_ = pid < 0;
}

bool Run::on_child_exit(int pid, int status, const rusage& usage, Now now) {
  if (subprocess_ && pid == subprocess_->pid()) {
    const SubprocessResult report = subprocess_->report(status);
    const Chore chore = chores_.front();
    subprocess_.reset();
    chores_.pop_front();
    abandon_at_.reset();
    on_chore_done(chore, report);
    return true;
  }
  if (launched_) meter_.add_reaped(usage);
  if (pid != command_) return steps_.on_exit(pid, status, usage, now);
  command_.reset();
  launched_ = launcher_.command_has_begun();
  if (std::optional<LaunchFailure> failure = launcher_.command_failure()) {
    fail_launch(*std::move(failure));
  } else {
    set_wait_status(outcome_, status);
  }
  return true;
}

Result<Adopted> Run::adopt(int process) {
  if (phase_ != Phase::running || outcome_.cause != EndCause::exited) return fail("the job is not running");
  if (!shepherd_.cgroup.exists())
    return fail(RefusalCause::access_denied, "jobs on {} have no cgroup, so a login could not end with its job",
                machine());
  if (process > 0) {
    has_adopted_ = true;
    ALLOT_TRY(shepherd_.cgroup.adopt(process));
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (const int32_t cpu : order_.confinement.pinned_cpus) CPU_SET(cpu, &cpus);
    if (CPU_COUNT(&cpus) > 0) sched_setaffinity(process, sizeof cpus, &cpus);
  }
  Variables variables(allocation_variables(order_.launch.environment));
  add_machine_variables(variables, order_, surroundings_);
  Adopted adopted{variables.take()};
  // The login has its own.
  std::erase_if(adopted.variables, [](const std::string& entry) { return entry.starts_with("PATH="); });
  return adopted;
}

bool Run::tree_is_gone(Now now) {
  if (!childless_ || steps_.has_tasks()) reap(now);
  const auto is_abandoned = [this](int pid) { return abandoned_.contains(pid); };
  if (has_adopted_) has_adopted_ = shepherd_.cgroup.kill_all();
  if (!has_adopted_ &&
      (childless_ || (!abandoned_.empty() && std::ranges::all_of(descendants_of(getpid()), is_abandoned)))) {
    abandon_at_.reset();
    return true;
  }
  shepherd_.cgroup.kill_all();
  signal_descendants(SIGKILL);
  next_kill_ = now.boot + kBetweenKills;
  if (!abandon_at_) abandon_at_ = now.boot + kKillPatience;
  return false;
}

// A file server can hold a process beyond SIGKILL's reach. One that is still a copy of the shepherd is using nothing
// that the job was given, and never will, so the job need not wait for it.
void Run::abandon_stuck_children(Now now) {
  for (const int pid : descendants_of(getpid())) {
    const std::optional<ProcessFacts> facts = read_process(pid);
    if (!facts || facts->has_run_program || facts->zombie || abandoned_.contains(pid)) continue;
    if (on_child_exit(pid, W_EXITCODE(0, SIGKILL), {}, now)) abandoned_.insert(pid);
  }
}

}  // namespace allot::agent
