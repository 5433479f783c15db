// One claim on one machine, from its prolog until its last process is gone.
#pragma once

#include <deque>
#include <optional>
#include <set>

#include "startd_agent/shepherd/gpu_meter.h"
#include "startd_agent/shepherd/meter.h"
#include "startd_agent/shepherd/scratch.h"
#include "startd_agent/shepherd/steps/step_table.h"
#include "startd_agent/shepherd/subprocess.h"
#include "startd_agent/spool/claim_record.h"

namespace allot::agent {

// What a shepherd keeps from one job to the next.
struct ShepherdState {
  ClaimRecord& record;
  const LeaseFile& lease;
  JobCgroup& cgroup;
  Scratch& scratch;
};

// The calling process must be a subreaper with no other children: then, when it has none, the job has no process.
class Run {
 public:
  Run(Order order, ShepherdState shepherd, Now now);
  Run(const Run&) = delete;

  ClaimId claim() const { return order_.claim.id; }
  void stop(const StopClaim& request, Now now);
  void signal(int number, SignalTarget target, std::optional<int> step = {});
  // Returns the revision that the record now has.
  int64_t amend(const AmendClaim& amendment);
  // A login, which is no child of the shepherd, is confined as the job is and ends with it.
  Result<Adopted> adopt(int process);
  void open_stream(OpenStream request, Link link, Now now);
  void on_gpu_sample(const GpuSample& sample);

  void watch(PollSet& polls) const;
  void serve(const PollSet& polls, bool has_agent, Now now);
  void reap(Now now);

  std::optional<ClaimProgress> take_progress(Now now);
  // Set once nothing of the job is left.
  std::optional<RunEnded> take_result();

 private:
  enum class Phase { preparing, running, clearing, doubting, finishing, sweeping, tidying, delivering, over };
  enum class Chore { prolog, input, notice, task_epilog, output, energy, epilog, scratch };

  // How long a child that has been killed may take to die before it is taken for stuck.
  static constexpr Seconds kKillPatience{2};

  // run.cpp
  void prepare();
  bool advance(bool has_agent, Now now);
  void cut_short(Outcome reason);
  void stop_late(const Outcome& reason, BootTime deadline, Now now);
  void on_processes_gone(Now now);
  bool may_be_shutdown() const;
  bool doubt_is_over(bool has_agent, Now now);
  void deliver_end(Now now);
  bool all_delivered(Now now) const;
  // run_processes.cpp
  void launch(Now now);
  void fail_launch(LaunchFailure failure);
  bool is_launching() const;
  // False if it is no process that this shepherd made.
  bool on_child_exit(int pid, int status, const rusage& usage, Now now);
  bool tree_is_gone(Now now);
  void abandon_stuck_children(Now now);
  // run_deadlines.cpp
  void watch_deadlines(PollSet& polls) const;
  void keep_deadlines(Now now);
  std::optional<BootTime> time_limit() const;
  std::optional<BootTime> warning_time() const;
  void sample(Now now);
  void give_up_slow_launch(Now now);
  Outcome out_of_memory() const;
  // run_chores.cpp
  void queue_first_chores();
  void queue_last_chores(Now now);
  void queue_tidying();
  static bool handles_files(Chore chore) { return chore == Chore::notice || chore == Chore::output; }
  bool chores_are_done(Now now);
  SubprocessResult do_chore(Chore chore) const;
  void on_chore_done(Chore chore, const SubprocessResult& report);
  void limit_chore(Chore chore, Now now);
  void abandon_transfer(Now now);

  const std::string& machine() const { return order_.claim.parts[order_.part].machine; }

  Order order_;
  int64_t recorded_revision_ = order_.claim.revision;
  ShepherdState shepherd_;
  Now began_;  // its end is dated from this, so that a clock that is stepped meanwhile changes no charge
  Surroundings surroundings_;
  GpuMeter gpu_meter_;
  Launcher launcher_{order_, shepherd_.cgroup, shepherd_.lease};
  StepContext step_context_{order_, surroundings_, launcher_};
  StepTable steps_{step_context_};
  std::optional<TaskStreams> attached_;
  Meter meter_;

  Phase phase_ = Phase::preparing;
  std::deque<Chore> chores_;  // the first is under way while there is a subprocess
  std::optional<Subprocess> subprocess_;
  std::string inputs_;  // as fetch_input() lists them
  std::vector<std::string> leftovers_;
  bool prepared_ = false;
  bool launched_ = false;
  std::optional<int> command_;  // its process id, while it lives
  bool childless_ = true;
  bool has_adopted_ = false;
  std::set<int> abandoned_;  // children that are no longer waited for
  std::optional<BootTime> abandon_at_;

  Outcome outcome_;                   // its cause is the first reason that there was to end the job
  std::optional<Outcome> late_stop_;  // one that came when the job had ended already
  std::string notice_;
  std::string fault_;
  bool shortage_ = false;  // the fault is one
  std::optional<BootTime> doubt_until_;
  bool signalled_to_end_ = false;  // by its owner
  std::optional<BootTime> kill_at_;
  bool killed_ = false;
  bool lease_lost_ = false;
  bool warned_ = false;
  BootTime launched_at_{};
  BootTime next_sample_;
  BootTime next_progress_{};
  BootTime sampled_progress_due_;
  bool has_progress_ = false;
  BootTime next_kill_{};
  BootTime delivering_since_{};
};

}  // namespace allot::agent
