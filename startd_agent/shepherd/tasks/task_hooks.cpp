#include "startd_agent/shepherd/tasks/task_hooks.h"

#include <algorithm>

#include <unistd.h>

#include "schema/base/text.h"
#include "schema/posix/descriptor.h"
#include "schema/posix/process.h"

namespace allot::agent {

std::string apply_prolog_output(std::string_view output, Variables& variables) {
  std::string printed;
  for (const std::string& line : split_list(output, "\n")) {
    const std::string_view verb = std::string_view(line).substr(0, line.find_first_of(" \t"));
    const std::string_view rest = std::string_view(line).substr(std::min(verb.size() + 1, line.size()));
    const size_t equals = rest.find('=');
    const std::string_view name = trim(rest.substr(0, equals));
    if (verb == "print") printed += fmt::format("{}\n", rest);
    if (verb == "unset" && !name.empty()) variables.erase(name);
    if (verb == "export" && !name.empty() && equals != std::string_view::npos)
      variables.set(name, rest.substr(equals + 1));
  }
  return printed;
}

Status run_task_prologs(const std::vector<std::string>& commands, Variables& variables, Millis timeout) {
  for (const std::string& command : commands) {
    if (command.empty()) continue;
    ALLOT_ASSIGN(const posix::Finished finished,
                 posix::run_program({{"/bin/sh", "-c", command}, Variables(variables).take()}, timeout));
    (void)posix::write_all(STDOUT_FILENO, apply_prolog_output(finished.output, variables));
    if (!finished.succeeded()) return fail("the task prolog {} {}", command, finished.failure());
    (void)posix::write_all(STDERR_FILENO, finished.errors);
  }
  return {};
}

void run_task_epilogs(const std::vector<std::string>& commands, Variables variables, const std::string& folder,
                      Millis timeout) {
  const std::vector<std::string> environment = variables.take();
  // The task may have removed its folder.
  if (chdir(folder.c_str()) != 0 && chdir("/") != 0) return;
  for (const std::string& command : commands) {
    if (!command.empty()) (void)posix::run_program({{"/bin/sh", "-c", command}, environment}, timeout);
  }
}

}  // namespace allot::agent
