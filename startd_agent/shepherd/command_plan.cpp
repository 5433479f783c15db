#include "startd_agent/shepherd/command_plan.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/base/units.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_variables.h"
#include "schema/transfer/file_names.h"
#include "startd_agent/shepherd/tasks/container.h"
#include "startd_agent/shepherd/tasks/task_hooks.h"

namespace allot::agent {
namespace {

constexpr TerminalSize kFirstTerminalSize{24, 80};

struct Cancellation {
  EndCause cause;
  std::string_view words;
};
constexpr Cancellation kCancellations[] = {
    {EndCause::stopped, ""},
    {EndCause::time_limit, " DUE TO TIME LIMIT"},
    {EndCause::preempted, " DUE TO PREEMPTION"},
    {EndCause::preempted_for_good, " DUE TO PREEMPTION"},
    {EndCause::evicted, " DUE TO JOB REQUEUE"},
};

Status plan_attached_streams(ProcessPlan& plan, const Order& order, TaskStreams& attached) {
  const uint32_t uid = order.user.uid;
  plan.terminal = order.launch.terminal;
  if (plan.terminal) {
    ALLOT_ASSIGN(plan.streams[0].descriptor, attached.add_terminal(uid, kFirstTerminalSize));
  } else {
    ALLOT_ASSIGN(plan.streams[0].descriptor, attached.add_input(uid));
    ALLOT_ASSIGN(plan.streams[1].descriptor, attached.add_output(uid, false));
    ALLOT_ASSIGN(plan.streams[2].descriptor, attached.add_output(uid, true));
  }
  attached.all_added();
  return {};
}

void plan_stream_files(ProcessPlan& plan, const Launch& launch) {
  const auto add = [&](int target, const std::string& path, std::string_view name_in_scratch) {
    if (!transfer::is_stream_file(path)) return;
    plan.streams[target] = {.path = launch.transfer ? std::string(name_in_scratch) : path, .truncate = !launch.append};
  };
  add(0, launch.input, transfer::kInputName);
  add(1, launch.output, transfer::kOutputName);
  add(2, launch.error, launch.error == launch.output ? transfer::kOutputName : transfer::kErrorName);
}

std::vector<std::string> with_scratch_folder(std::vector<std::string> texts, const Scratch& scratch) {
  for (std::string& text : texts) text = with_all_replaced(std::move(text), kScratchFolderMark, scratch.path());
  return texts;
}

}  // namespace

bool runs_command(const Order& order) {
  return order.part == 0 && !(order.launch.program.empty() && order.launch.script.empty());
}

Result<ProcessPlan> plan_command(const Order& order, const Surroundings& surroundings, const Scratch& scratch,
                                 TaskStreams* attached) {
  const Launch& launch = order.launch;
  ProcessPlan plan{.words = {launch.program},
                   .variables = Variables(with_scratch_folder(launch.environment, scratch)),
                   .folder = launch.transfer ? scratch.path() : launch.folder,
                   .umask = launch.umask.value_or(022),
                   .limits = launch.limits,
                   .make_folders = launch.make_folders};
  if (!launch.script.empty()) {
    plan.words[0] = scratch.script_path();
  } else if (launch.transfer && launch.transfer->executable) {
    plan.words[0] = scratch.path() + "/" + transfer::last_name(launch.program);
  }
  for (std::string& word : with_scratch_folder(launch.arguments, scratch)) plan.words.push_back(std::move(word));
  add_machine_variables(plan.variables, order, surroundings);
  if (plan.variables.get("PWD")) plan.variables.set("PWD", plan.folder);
  if (launch.container) {
    plan_container(plan, *launch.container, order, surroundings,
                   launch.script.empty() ? std::vector<std::string>{} : std::vector{scratch.script_path()});
  }
  if (attached != nullptr) {
    ALLOT_TRY(plan_attached_streams(plan, order, *attached));
  } else {
    plan_stream_files(plan, launch);
  }
  return plan;
}

bool run_command_epilog(const Order& order, const Surroundings& surroundings, const Scratch& scratch) {
  Result<ProcessPlan> plan = plan_command(order, surroundings, scratch, nullptr);
  if (!plan || !become_job_user(order.user)) return false;
  umask(plan->umask);
  run_task_epilogs({order.hooks.task_epilog}, std::move(plan->variables), plan->folder, order.hooks.timeout);
  return true;
}

std::string end_notice(const Order& order, const Outcome& outcome, WallTime now) {
  if (!runs_command(order) || order.launch.attached) return "";
  const bool script = !order.launch.script.empty();
  if (outcome.cause == EndCause::out_of_memory || (script && outcome.cause == EndCause::launch_failed)) {
    return fmt::format("allot: error: job {}: {}\n", to_string(order.claim.job), outcome.detail);
  }
  for (const Cancellation& row : kCancellations) {
    if (!script || row.cause != outcome.cause) continue;
    return fmt::format("allot: error: *** JOB {} ON {} CANCELLED AT {}{} ***\n",
                       hook_variables(order).get("SLURM_JOB_ID").value_or(""), order.claim.parts[order.part].machine,
                       format_timestamp(now), row.words);
  }
  return "";
}

bool write_end_notice(const Order& order, const Surroundings& surroundings, const std::string& notice) {
  ProcessPlan plan;
  plan_stream_files(plan, order.launch);
  if (!become_job_user(order.user) || (order.launch.transfer && chdir(surroundings.scratch.c_str()) != 0)) return false;
  umask(order.launch.umask.value_or(022));
  const Result<posix::Descriptor> file =
      posix::open_file(plan.streams[2].path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK, 0666);
  return file && posix::write_all(file->get(), notice);
}

}  // namespace allot::agent
