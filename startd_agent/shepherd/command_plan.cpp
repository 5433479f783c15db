#include "startd_agent/shepherd/command_plan.h"

#include "schema/transfer/file_names.h"

namespace allot::agent {
namespace {

constexpr TerminalSize kFirstTerminalSize{24, 80};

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

}  // namespace

bool runs_command(const Order& order) {
  return order.part == 0 && !(order.launch.program.empty() && order.launch.script.empty());
}

Result<ProcessPlan> plan_command(const Order& order, const Surroundings& surroundings, const Scratch& scratch,
                                 TaskStreams* attached) {
  const Launch& launch = order.launch;
  ProcessPlan plan{.words = {launch.program},
                   .variables = Variables(launch.environment),
                   .folder = launch.transfer ? scratch.path() : launch.folder,
                   .umask = launch.umask.value_or(022),
                   .make_folders = launch.make_folders};
  if (!launch.script.empty()) {
    plan.words[0] = scratch.script_path();
  } else if (launch.transfer && launch.transfer->executable) {
    plan.words[0] = scratch.path() + "/" + transfer::last_name(launch.program);
  }
  plan.words.insert(plan.words.end(), launch.arguments.begin(), launch.arguments.end());
  add_machine_variables(plan.variables, order, surroundings);
  if (plan.variables.get("PWD")) plan.variables.set("PWD", plan.folder);
  if (attached != nullptr) {
    ALLOT_TRY(plan_attached_streams(plan, order, *attached));
  } else {
    plan_stream_files(plan, launch);
  }
  return plan;
}

}  // namespace allot::agent
