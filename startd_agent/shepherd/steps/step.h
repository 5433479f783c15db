// One step's tasks on this machine.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <sys/resource.h>

#include "startd_agent/shepherd/launcher.h"
#include "startd_agent/shepherd/pmi/pmi_link.h"
#include "startd_agent/shepherd/steps/task_binding.h"
#include "startd_agent/shepherd/task_streams.h"

namespace allot::agent {

struct StepContext {
  const Order& order;
  const Surroundings& surroundings;
  Launcher& launcher;
};

// It waits, runs, and ends once: on the job's first machine, only when the tool has said how the other machines' tasks
// ended. Whatever its tasks leave in their sessions is killed when the last of them exits.
class Step {
 public:
  Step(const StepContext& context, OpenStream request) : context_(context), request_(std::move(request)) {}
  Step(const Step&) = delete;

  const std::string& key() const { return request_.key; }
  const StepLaunch& launch() const { return launch_; }
  // Absent while it waits.
  const std::optional<StepPlace>& place() const { return place_; }
  // Empty unless its tasks are bound.
  const ByTask& cpus() const { return cpus_; }
  const StepRecord& record() const { return record_; }
  // Of each of its tasks on this machine. Empty until one that lives has been sampled.
  std::vector<Measured> use_so_far(const std::map<int, Measured>& by_session) const;
  bool has_tasks() const { return !living_.empty() || !epilogs_.empty(); }
  bool has_ended() const { return ended_; }
  ToolLine& line() { return streams_.line(); }
  const ToolLine& line() const { return streams_.line(); }

  void start(StepPlace place, const CpuUsers& cpu_users, Now now);
  void refuse(const std::string& why, Now now);
  // False if the process is not one of its tasks.
  bool on_exit(int pid, int status, const rusage& usage, Now now);
  void signal(int number);
  // The job is being stopped, and has signalled its processes itself.
  void on_job_stopping(const Outcome& reason);
  // The job's processes are all gone.
  void on_job_over(Now now);

  void watch(PollSet& polls) const;
  void serve(const PollSet& polls, Now now);

 private:
  const std::string& machine() const { return context_.order.claim.parts[context_.order.part].machine; }
  // step_tasks.cpp
  Status start_tasks(const StepPlace& place, const CpuUsers& cpu_users);
  Status bind_tasks(const StepShare& share, const CpuUsers& cpu_users);
  Result<std::vector<posix::Descriptor>> start_pmi(const StepPlace& place, const Variables& shared);
  Variables task_variables(Variables shared, const StepPlace& place, int local_task) const;
  std::string binding_notice(const ProcessPlan& plan, int local_task) const;
  Result<ProcessPlan> plan_task(const Variables& shared, const StepPlace& place, int local_task);
  Status plan_streams(ProcessPlan& plan, const Variables& first_task, int task);
  void start_epilog(int local_task);
  // step.cpp
  void on_task_exit(int local_task, int status, const rusage& usage, Now now);
  void cancel(EndCause cause, std::string detail, Now now);
  void end_if_done(Now now);

  const StepContext& context_;
  OpenStream request_;
  StepLaunch launch_ = std::exchange(request_.step, std::nullopt).value_or(StepLaunch{});
  std::optional<StepPlace> place_;
  size_t share_ = 0;            // this machine's, in the place
  std::vector<int> step_gpus_;  // these two index the job's
  ByTask gpus_;
  ByTask cpus_;
  TaskStreams streams_;
  PmiLink pmi_{streams_.line()};
  std::vector<int> sessions_;  // by local task: its process id
  std::map<int, size_t> living_;
  std::set<int> epilogs_;
  std::map<std::string, TasksEnded> results_;  // by machine
  Outcome worst_;
  std::optional<Outcome> cancelled_;
  std::optional<Outcome> aborted_;  // by a rank, whose end is then the whole step's
  std::optional<BootTime> time_limit_;
  std::optional<BootTime> kill_at_;
  StepRecord record_;
  bool ended_ = false;
};

}  // namespace allot::agent
