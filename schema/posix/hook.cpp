#include "schema/posix/hook.h"

#include <algorithm>

#include <glob.h>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/posix/process.h"

namespace allot::posix {
namespace {

// The shell would run a pattern's first match, and give it the others as arguments.
Result<std::vector<std::string>> commands_of_pattern(const std::string& command) {
  const std::string word = command.substr(0, command.find_first_of(" \t\n;&|<>"));
  const auto has = [&](const char* letters) { return word.find_first_of(letters) != std::string::npos; };
  if (!has("/") || !has("*?[") || has("$`'\"=(")) return std::vector{command};
  std::vector<std::string> commands;
  for (const std::string& path : paths_matching(word.starts_with('/') ? word : "/" + word)) {
    if (!path.ends_with('/')) commands.push_back(shell_quoted(path) + command.substr(word.size()));
  }
  if (commands.empty()) return fail("{} matches no program", printable(word));
  std::reverse(commands.begin(), commands.end());
  return commands;
}

}  // namespace

std::vector<std::string> paths_matching(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (::glob(pattern.c_str(), GLOB_MARK, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  return paths;
}

Result<std::string> run_hook(const std::vector<std::string>& commands, const std::vector<std::string>& environment,
                             Millis timeout) {
  const BootTime deadline = read_clocks().boot + timeout;
  std::string output;
  for (const std::string& line : commands) {
    ALLOT_ASSIGN(const std::vector<std::string> matches, commands_of_pattern(line));
    for (const std::string& command : matches) {
      ALLOT_ASSIGN(const Finished finished,
                   run_program({{"/bin/sh", "-c", command}, environment, "/"}, deadline - read_clocks().boot));
      const bool alone = commands.size() == 1 && command == line;
      if (!finished.succeeded()) return Error{(alone ? "" : printable(command) + " ") + finished.failure()};
      output += finished.output;
    }
  }
  return output;
}

}  // namespace allot::posix
