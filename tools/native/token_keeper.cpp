#include "tools/native/token_keeper.h"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "schema/base/text.h"
#include "schema/posix/files.h"
#include "startd_agent/containment/process_tree.h"
#include "tools/client/foreground.h"

namespace allot::tools::native {
namespace {

// How long the tool stays for a loan to go back. The keeper tries on by itself.
constexpr Seconds kGiveBackPatience{30};
constexpr int kSignalledBase = 128;
constexpr int kCommandNotFound = 127;
constexpr int kCommandNotRun = 126;
constexpr std::string_view kKeeperName = "token-keeper";

// The tool sends 0 to start the command, and then signals. The keeper sends the command's status from wait().
void send_number(int line, int number) {
  send(line, &number, sizeof(number), MSG_NOSIGNAL);
}

// Absent once the other end is gone.
std::optional<int> receive_number(int line) {
  int number = 0;
  return TEMP_FAILURE_RETRY(recv(line, &number, sizeof(number), 0)) == sizeof(number) ? std::optional(number)
                                                                                      : std::nullopt;
}

int exit_code_of(int status) {
  return WIFSIGNALED(status) ? kSignalledBase + WTERMSIG(status) : WEXITSTATUS(status);
}

// A subreaper with no child has no descendant.
void kill_all_descendants() {
  do {
    agent::signal_descendants(SIGKILL);
  } while (waitpid(-1, nullptr, 0) > 0 || errno == EINTR);
}

// `pkill -f` reads the arguments, which have the command's in them.
void take_keepers_name() {
  prctl(PR_SET_NAME, kKeeperName.data());
  const Result<std::string> arguments = posix::read_file("/proc/self/cmdline");
  if (!arguments || arguments->size() <= kKeeperName.size()) return;
  std::memset(program_invocation_name, 0, arguments->size());
  kKeeperName.copy(program_invocation_name, kKeeperName.size());
}

[[noreturn]] void become_command(std::vector<std::string> words, int keeper, int group, const sigset_t& mask) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != keeper) _exit(kCommandNotRun);
  setpgid(0, group);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  execvp(argv.front(), argv.data());
  const int code = errno == ENOENT ? kCommandNotFound : kCommandNotRun;
  fmt::print(stderr, "allot token: {}\n", system_failure("cannot run " + printable(words.front())).message);
  _exit(code);
}

// Returns the command's status, or that of one that is killed if the tool has gone.
int watch_command(int command, int line) {
  const CaughtSignals children{SIGCHLD};
  std::array<pollfd, 2> waits{{{line, POLLIN, 0}, {children.descriptor(), POLLIN, 0}}};
  while (true) {
    signalfd_siginfo ignored{};
    while (read(children.descriptor(), &ignored, sizeof(ignored)) > 0) continue;
    int status = 0;
    for (int ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == command) return status;
    }
    if (poll(waits.data(), waits.size(), -1) <= 0 || waits[0].revents == 0) continue;
    const std::optional<int> signal = receive_number(line);
    if (!signal) return W_EXITCODE(0, SIGKILL);
    kill(command, *signal);
  }
}

[[noreturn]] void be_keeper(const Loan& loan, const std::vector<std::string>& words, int line) {
  sigset_t all;
  sigset_t earlier;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &earlier);
  const int group = getpgrp();
  const int keeper = getpid();
  setpgid(0, 0);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  take_keepers_name();
  int status = 0;
  if (receive_number(line)) {
    const int command = fork();
    if (command == 0) become_command(words, keeper, group, earlier);
    if (command < 0) fmt::print(stderr, "allot token: {}\n", system_failure("cannot start the command").message);
    status = command < 0 ? W_EXITCODE(kCommandNotRun, 0) : watch_command(command, line);
    kill_all_descendants();
    send_number(line, status);
  }
  // Whoever reads the tool's output must not wait for a daemon that is away.
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing, stream);
  loan.give_back(exit_code_of(status), std::nullopt);
  _exit(0);
}

// Absent if the keeper was killed first.
std::optional<int> await_command(int line) {
  const CaughtSignals signals{SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM};
  send_number(line, 0);
  std::array<pollfd, 2> waits{{{line, POLLIN, 0}, {signals.descriptor(), POLLIN, 0}}};
  while (true) {
    poll(waits.data(), waits.size(), -1);
    // What a terminal sends has reached the command too.
    for (signalfd_siginfo signal{}; read(signals.descriptor(), &signal, sizeof(signal)) > 0;) {
      if (signal.ssi_code != SI_KERNEL) send_number(line, static_cast<int>(signal.ssi_signo));
    }
    if (waits[0].revents != 0) return receive_number(line);
  }
}

// False if it died before it had given the loan back.
bool await_keeper(int keeper, int line) {
  pollfd closed{line, POLLIN, 0};
  if (poll(&closed, 1, static_cast<int>(Millis(kGiveBackPatience).count())) <= 0) return true;
  int status = 0;
  return waitpid(keeper, &status, 0) == keeper && status == 0;
}

}  // namespace

Result<int> run_with_loan(const Loan& loan, const std::vector<std::string>& command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return system_failure("cannot start the command");
  const posix::Descriptor line(ends[0]);
  posix::Descriptor keepers_line(ends[1]);
  std::signal(SIGCHLD, SIG_DFL);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const int keeper = fork();
  if (keeper < 0) return system_failure("cannot start the command");
  if (keeper == 0) {
    close(line.get());
    be_keeper(loan, command, keepers_line.get());
  }
  keepers_line.reset();
  ALLOT_TRY(loan.take());

  const std::optional<int> status = await_command(line.get());
  if (!status) kill_all_descendants();
  const int exit_code = status ? exit_code_of(*status) : kSignalledBase + SIGKILL;
  if (!status || !await_keeper(keeper, line.get())) loan.give_back(exit_code, kGiveBackPatience);
  // So that a shell's loop stops too.
  if (status && WIFSIGNALED(*status) && WTERMSIG(*status) == SIGINT) die_of_signal(SIGINT);
  return exit_code;
}

}  // namespace allot::tools::native
