#include "startd_agent/shepherd/tasks/labelled_files.h"

#include <array>
#include <cerrno>
#include <csignal>
#include <vector>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "schema/posix/kernel_calls.h"
#include "startd_agent/shepherd/line_labeller.h"
#include "startd_agent/shepherd/poll_set.h"
#include "startd_agent/shepherd/subprocess.h"

namespace allot::agent {
namespace {

struct LabelledFile {
  int target;
  posix::Pipe pipe;
  LineLabeller labeller;

  void copy() {
    std::array<char, 65536> block;
    ssize_t count = 0;
    while (pipe.read && (count = read(pipe.read.get(), block.data(), block.size())) > 0) {
      (void)posix::write_all(target, labeller.feed({block.data(), static_cast<size_t>(count)}));
    }
    if (count == 0) pipe.read.reset();
  }
};

[[noreturn]] void end_with_status(int status) {
  if (WIFSIGNALED(status)) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    sigset_t all_but_it;
    sigfillset(&all_but_it);
    sigdelset(&all_but_it, WTERMSIG(status));
    sigprocmask(SIG_SETMASK, &all_but_it, nullptr);
    raise(WTERMSIG(status));
  }
  _exit(WEXITSTATUS(status));
}

[[noreturn]] void copy_until_exit(int child, std::vector<LabelledFile>& files) {
  std::vector<int> kept;
  for (LabelledFile& file : files) {
    file.pipe.write.reset();
    (void)posix::set_nonblocking(file.pipe.read.get());
    kept.push_back(file.pipe.read.get());
  }
  close_all_but(kept);
  const posix::Descriptor exit_notice = posix::open_process(child);
  int status = 0;
  for (bool exited = false; !exited;) {
    PollSet polls;
    polls.add(exit_notice, POLLIN);
    bool any_open = false;
    for (const LabelledFile& file : files) {
      polls.add(file.pipe.read, POLLIN);
      any_open |= static_cast<bool>(file.pipe.read);
    }
    if (any_open) polls.wait();
    exited = waitpid(child, &status, any_open ? WNOHANG : 0) != 0;
    for (LabelledFile& file : files) file.copy();
  }
  for (LabelledFile& file : files) (void)posix::write_all(file.target, file.labeller.finish());
  end_with_status(status);
}

}  // namespace

void label_files(const std::string& label, bool output, bool error) {
  std::vector<LabelledFile> files;
  for (const int target : {STDOUT_FILENO, STDERR_FILENO}) {
    if (!(target == STDOUT_FILENO ? output : error)) continue;
    Result<posix::Pipe> pipe = posix::make_pipe();
    if (!pipe) _exit(errno);
    files.push_back({target, *std::move(pipe), LineLabeller(label)});
  }
  if (files.empty()) return;
  // Signals for the step are meant for the child.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  const int child = fork();
  if (child < 0) _exit(errno);
  if (child > 0) copy_until_exit(child, files);
  for (const LabelledFile& file : files) dup2(file.pipe.write.get(), file.target);
}

}  // namespace allot::agent
