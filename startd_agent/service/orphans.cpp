#include "startd_agent/service/orphans.h"

#include <csignal>
#include <thread>

#include <sys/stat.h>

#include "schema/base/clock.h"
#include "schema/daemon/log.h"
#include "schema/posix/files.h"
#include "startd_agent/containment/cgroup_place.h"
#include "startd_agent/containment/process_tree.h"

namespace allot::agent {

bool kill_orphans(const RecordedClaim& claim, int shepherd_number, const std::string& boot_id) {
  if (claim.order.boot_id != boot_id) return false;
  bool any = kill_cgroup(claim.order.cgroups, shepherd_number);
  if (!claim.session) return any;
  for (const int pid : session_members(*claim.session)) {
    // The session's number may since have passed to another user's.
    struct stat status {};
    if (stat(fmt::format("/proc/{}", pid).c_str(), &status) != 0 || status.st_uid != claim.order.user.uid) continue;
    any |= kill(pid, SIGKILL) == 0;
  }
  return any;
}

void clear_unrecorded_cgroup(const CgroupPlace& place, int shepherd_number) {
  // A process that outlasts this is held in the kernel, and dies before it runs again.
  constexpr Seconds kPatience{5};
  const BootTime until = read_clocks().boot + kPatience;
  if (kill_cgroup(place, shepherd_number)) {
    log::warning("killing the processes of cgroup {}{}, whose job has no record", place.prefix, shepherd_number);
  }
  while (kill_cgroup(place, shepherd_number) && read_clocks().boot < until) {
    std::this_thread::sleep_for(kBetweenOrphanKills);
  }
  remove_cgroup(place, shepherd_number);
}

void remove_job_files(const Order& order, int shepherd_number) {
  for (const std::string& scratch :
       {order.scratch_prefix + std::to_string(shepherd_number), spare_scratch_path(order, shepherd_number)}) {
    const Status removed = posix::remove_tree(scratch);
    if (!removed) log::warning("cannot clear a scratch folder: {}", removed.error().message);
    (void)posix::remove_tree(scratch + std::string(kScriptSuffix));
  }
}

Outcome orphaned_outcome(const RecordedClaim& claim, const std::string& boot_id, Now now) {
  const std::string& machine = claim.order.claim.parts[claim.order.part].machine;
  const bool restarted = claim.order.boot_id != boot_id;
  return {
      .cause = claim.shepherd_pid != 0 || restarted ? EndCause::machine_lost : EndCause::never_started,
      .detail = restarted ? fmt::format("{} was restarted", machine) : fmt::format("its shepherd on {} died", machine),
      .ended = now.wall};
}

}  // namespace allot::agent
