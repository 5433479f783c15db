#include "tools/condor/commands.h"

#include "tools/submit_file/submit_command.h"

namespace allot::tools {

Command condor::submit_command() {
  return {
      .name = "condor_submit",
      .borrowed = true,
      .summary = "Queue the jobs of a submit file",
      .usage = "[options] [KEY=VALUE...] [FILE] [-queue ARGUMENTS]",
      .syntax = Syntax::condor,
      .options = submit_file_options(),
      .notes =
          "With no FILE, or -, it reads standard input. KEY=VALUE is set before the file is read, so the file\n"
          "overrides it; -append overrides the file. A file with a fault queues nothing.",
      .examples =
          "condor_submit job.sub\n"
          "condor_submit -a 'concurrency_limits = matlab' -a 'queue 4' job.sub\n"
          "condor_submit -dry-run - job.sub",
      .run = [](const Arguments& arguments) { return run_submit_file(arguments); },
  };
}

std::vector<Command> condor_commands() {
  using namespace condor;
  std::vector<Command> commands = {submit_command(),   q_command(),    history_command(),     status_command(),
                                   userprio_command(), wait_command(), classad_eval_command()};
  for (const auto list : {action_commands, edit_commands, config_commands, dag_commands}) {
    for (Command& command : list()) commands.push_back(std::move(command));
  }
  return commands;
}

}  // namespace allot::tools
