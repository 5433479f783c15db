// Running other programs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/base/result.h"
#include "schema/base/values.h"
#include "schema/posix/users.h"

namespace allot::posix {

struct Program {
  std::vector<std::string> words;                       // the first is looked up in PATH
  std::optional<std::vector<std::string>> environment;  // NAME=VALUE; absent is this process's own
  std::string folder;                                   // empty is this process's own
  std::optional<User> user;
};

// Starts a program in a session of its own, with default signal handling, and returns its process id. Its descriptor N
// is `descriptors[N]`, or /dev/null where that is -1 or a standard stream is left out. It inherits no other. A program
// that cannot be started is an error. The caller reaps it.
Result<int> spawn(const Program& program, const std::vector<int>& descriptors = {});

inline constexpr size_t kMaxCapturedBytes = 16 << 20;

struct Finished {
  int exit_code = 0;  // 128 + N if signal N ended it
  bool timed_out = false;
  std::string output;  // the first kMaxCapturedBytes of each
  std::string errors;

  bool succeeded() const { return exit_code == 0 && !timed_out; }
  // "timed out", or "exited with 3: the last line of its errors".
  std::string failure() const;
};

// Blocks until the program ends. At the time-out its whole process group is killed. A daemon calls this through
// EventLoop::in_background.
Result<Finished> run_program(const Program& program, Millis timeout, std::string_view input = {});

// This process's own, as NAME=VALUE.
std::vector<std::string> current_environment();
// Absent if it is unset or empty.
std::optional<std::string> environment_value(const char* name);
// The word as a shell must be given it.
std::string shell_quoted(std::string_view word);

}  // namespace allot::posix
