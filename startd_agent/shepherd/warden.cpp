#include "startd_agent/shepherd/warden.h"

#include <csignal>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "startd_agent/containment/cgroup_place.h"
#include "startd_agent/containment/process_tree.h"

namespace allot::agent {
namespace {

bool reap_finds_living_child() {
  int pid = 0;
  while ((pid = waitpid(-1, nullptr, WNOHANG)) > 0) continue;
  return pid == 0;
}

}  // namespace

void outlive_shepherd(int shepherd_pid, ClaimRecord& record, int shepherd_number) {
  // Whoever kills the shepherds by name spares this process.
  prctl(PR_SET_NAME, "job-warden");
  waitpid(shepherd_pid, nullptr, 0);
  if (!reap_finds_living_child()) return;
  const Result<std::optional<RecordedClaim>> recorded = record.read();
  const CgroupPlace cgroups = recorded ? recorded->value_or(RecordedClaim{}).order.cgroups : CgroupPlace{};
  sigset_t child_ended;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  // A process that was forked during one round is caught by the next.
  const timespec between_rounds{.tv_nsec = 200'000'000};
  do {
    kill_cgroup(cgroups, shepherd_number);
    signal_descendants(SIGKILL);
    sigtimedwait(&child_ended, nullptr, &between_rounds);
  } while (reap_finds_living_child());
}

}  // namespace allot::agent
