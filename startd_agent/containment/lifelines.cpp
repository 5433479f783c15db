#include "startd_agent/containment/lifelines.h"

#include <csignal>

#include <fcntl.h>
#include <unistd.h>

namespace allot::agent {

Result<int> Lifelines::fork_leader() {
  // A new leader has no group until it has made one.
  std::erase_if(by_group_, [](const auto& entry) { return kill(entry.first, 0) != 0 && kill(-entry.first, 0) != 0; });
  ALLOT_ASSIGN(posix::Pipe line, posix::make_pipe());
  const int pid = fork();
  if (pid < 0) return system_failure("cannot make a process");
  if (pid == 0) return 0;
  for (const int end : {line.read.get(), line.write.get()}) {
    fcntl(end, F_SETOWN, -pid);
    fcntl(end, F_SETSIG, SIGKILL);
    fcntl(end, F_SETFL, O_ASYNC);
  }
  by_group_[pid] = std::move(line);
  return pid;
}

}  // namespace allot::agent
