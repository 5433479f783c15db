#include "schema/posix/process.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/posix/descriptor.h"
#include "schema/posix/kernel_calls.h"

namespace allot::posix {
namespace {

std::vector<char*> c_strings(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

void reset_signals() {
  for (int number = 1; number < NSIG; ++number) ::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

// Every source is first moved clear of the targets, so that placing one cannot overwrite another.
bool place_descriptors(std::vector<int>& sources) {
  const int count = static_cast<int>(sources.size());
  for (int& source : sources) {
    source = ::fcntl(source < 0 ? ::open("/dev/null", O_RDWR | O_CLOEXEC) : source, F_DUPFD_CLOEXEC, count);
    if (source < 0) return false;
  }
  for (int target = 0; target < count; ++target) {
    if (::dup2(sources[target], target) < 0) return false;
  }
  close_on_exec_from(count);
  return true;
}

// Runs between fork and exec, where a threaded parent forbids allocating.
bool prepare_child(const Program& program, std::vector<int>& descriptors) {
  ::setsid();
  reset_signals();
  if (!place_descriptors(descriptors)) return false;
  // A submit daemon under systemd holds capabilities that its hooks must not inherit.
  ::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
  if (const auto& user = program.user; user && user->uid != ::geteuid()) {
    if (::setgroups(user->groups.size(), user->groups.data()) != 0) return false;
    if (::setgid(user->gid) != 0 || ::setuid(user->uid) != 0) return false;
  }
  return program.folder.empty() || ::chdir(program.folder.c_str()) == 0;
}

// A file rather than a pipe: no write to it can block or raise SIGPIPE.
Result<Descriptor> input_file(std::string_view input) {
  Descriptor file(::memfd_create("input", MFD_CLOEXEC));
  if (!file) return system_failure("memfd_create");
  ALLOT_TRY(write_all(file.get(), input));
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

// Returns whether anything was read. Closes the pipe at its end.
bool capture(Descriptor& pipe, std::string& text) {
  if (!pipe) return false;
  std::array<char, 65536> block;
  const ssize_t count = ::read(pipe.get(), block.data(), block.size());
  if (count == 0) pipe.reset();
  if (count <= 0) return false;
  text.append(block.data(), std::min<size_t>(count, kMaxCapturedBytes - text.size()));
  return true;
}

// Waits for the process and not for its pipes, which something that it left behind may hold open.
Finished collect(int pid, Descriptor output, Descriptor errors, Millis timeout) {
  Finished finished;
  const BootTime deadline = read_clocks().boot + timeout;
  int status = 0;
  while (::waitpid(pid, &status, WNOHANG) == 0) {
    if (!finished.timed_out && read_clocks().boot >= deadline) {
      finished.timed_out = true;
      ::kill(-pid, SIGKILL);
    }
    std::array<pollfd, 2> pipes{{{output.get(), POLLIN, 0}, {errors.get(), POLLIN, 0}}};
    ::poll(pipes.data(), pipes.size(), output || errors ? 20 : 1);
    capture(output, finished.output);
    capture(errors, finished.errors);
  }
  // What the pipes still hold is at most 1 MiB each.
  for (int round = 0; round < 16; ++round) {
    capture(output, finished.output);
    capture(errors, finished.errors);
  }
  finished.exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  return finished;
}

}  // namespace

Result<int> spawn(const Program& program, const std::vector<int>& descriptors) {
  if (program.words.empty()) return fail("no program is named");
  const std::vector<char*> words = c_strings(program.words);
  const std::vector<char*> environment = program.environment ? c_strings(*program.environment) : std::vector<char*>{};
  std::vector<int> placed = descriptors;
  if (placed.size() < 3) placed.resize(3, -1);
  ALLOT_ASSIGN(Pipe failure, make_pipe());

  const int pid = ::fork();
  if (pid < 0) return system_failure("cannot start " + program.words[0]);
  if (pid == 0) {
    const int report = ::fcntl(failure.write.get(), F_DUPFD_CLOEXEC, static_cast<int>(placed.size()));
    if (prepare_child(program, placed)) {
      ::execvpe(words[0], words.data(), program.environment ? environment.data() : environ);
    }
    const int cause = errno;
    [[maybe_unused]] const ssize_t written = ::write(report, &cause, sizeof cause);
    ::_exit(127);
  }
  failure.write.reset();
  int cause = 0;
  if (TEMP_FAILURE_RETRY(::read(failure.read.get(), &cause, sizeof cause)) <= 0) return pid;
  ::waitpid(pid, nullptr, 0);
  errno = cause;
  return system_failure("cannot start " + program.words[0]);
}

std::string Finished::failure() const {
  if (timed_out) return "timed out";
  const std::vector<std::string> lines = split_list(errors, "\n");
  if (lines.empty()) return fmt::format("exited with {}", exit_code);
  return fmt::format("exited with {}: {}", exit_code, printable(lines.back().substr(0, 500)));
}

Result<Finished> run_program(const Program& program, Millis timeout, std::string_view input) {
  ALLOT_ASSIGN(const Descriptor given, input_file(input));
  ALLOT_ASSIGN(Pipe output, make_pipe());
  ALLOT_ASSIGN(Pipe errors, make_pipe());
  ALLOT_TRY(set_nonblocking(output.read.get()));
  ALLOT_TRY(set_nonblocking(errors.read.get()));
  ALLOT_ASSIGN(const int pid, spawn(program, {given.get(), output.write.get(), errors.write.get()}));
  output.write.reset();
  errors.write.reset();
  return collect(pid, std::move(output.read), std::move(errors.read), timeout);
}

std::vector<std::string> current_environment() {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  return variables;
}

std::optional<std::string> environment_value(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::string shell_quoted(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-./:,+@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace allot::posix
