#include "tools/slurm/input_lines.h"

#include <cstdio>
#include <iostream>
#include <utility>

#include <unistd.h>

#include "config/accounts/words.h"
#include "schema/base/text.h"
#include "tools/accounts/script.h"
#include "tools/cli/foreign_text.h"

namespace allot::tools::slurm {

int run_input_lines(std::string_view program, const std::function<Result<int>(const std::vector<std::string>&)>& run) {
  const bool at_terminal = isatty(STDIN_FILENO) != 0;
  int code = 0;
  std::vector<std::string> words;
  std::string line;
  for (int number = 1;; ++number) {
    if (at_terminal) fmt::print("{}: ", program);
    std::fflush(stdout);
    if (!std::getline(std::cin, line)) return code;
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    const Result<bool> goes_on = split_script_line(trim(line), words, false);
    if (goes_on && (words.empty() || (*goes_on && std::cin.peek() != EOF))) continue;
    const std::vector<std::string> command = std::exchange(words, {});
    if (goes_on && config::is_spelling("exit|quit|\\q", command[0])) return code;
    const Result<int> done = goes_on ? run(command) : Result<int>(goes_on.error());
    if (done) continue;
    code = 1;
    std::fflush(stdout);
    fmt::print(stderr, "{}: {}{}\n", program, at_terminal ? "" : fmt::format("line {}: ", number),
               printable_lines(done.error().message));
  }
}

}  // namespace allot::tools::slurm
