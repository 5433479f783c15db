#include "tools/pool/processes.h"

#include <csignal>
#include <thread>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/pool/pool_place.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "schema/posix/process_lock.h"
#include "tools/cli/command.h"

namespace allot::tools {
namespace {

constexpr Millis kLockPollPause{2};
constexpr Millis kDeathPatience = Seconds{20};

// Whether the process let go of its lock in time.
Result<bool> await_unlock(const std::string& lock_file, int pid, BootTime deadline) {
  while (true) {
    ALLOT_ASSIGN(const auto holder, posix::lock_holder(lock_file));
    if (holder != pid) return true;
    if (read_clocks().boot >= deadline) return false;
    std::this_thread::sleep_for(kLockPollPause);
  }
}

// Root could start the daemons of another user's pool, but would leave files that the owner cannot open.
Status check_own_pool(const PoolFolder& folder) {
  struct stat status {};
  if (::stat(folder.path.c_str(), &status) != 0) return {};
  const bool is_pool = ::stat((folder.path + "/state").c_str(), &status) == 0;
  if (!is_pool || status.st_uid == ::geteuid()) return {};
  return fail("the pool in {} belongs to {}: run this as that user, or use systemctl if it is the installed one",
              folder.path, posix::user_with_id(status.st_uid, status.st_gid).name);
}

}  // namespace

Result<std::optional<int>> running_process(const PoolFolder& folder, const std::string& label) {
  const std::string lock_file = folder.lock_file(label);
  ALLOT_ASSIGN(const auto holder, posix::lock_holder(lock_file));
  if (holder.value_or(0) == 0 || !posix::is_dying(*holder)) return holder;
  ALLOT_TRY(await_unlock(lock_file, *holder, read_clocks().boot + kDeathPatience));
  return posix::lock_holder(lock_file);
}

Result<StartingProcess> start_process(const PoolFolder& folder, const std::string& label,
                                      std::vector<std::string> words) {
  words.insert(words.end(), {"--dir", folder.path, "--ready-fd", "3"});
  ALLOT_ASSIGN(posix::Pipe report, posix::make_pipe());
  const auto log = posix::open_file(folder.log_file(label), O_WRONLY | O_CREAT | O_APPEND);
  const int output = log ? log->get() : -1;
  ALLOT_ASSIGN(const int pid, posix::spawn({.words = std::move(words)}, {-1, output, output, report.write.get()}));
  return StartingProcess{label, std::move(report.read), pid};
}

Status await_start(const PoolFolder& folder, const StartingProcess& process) {
  ALLOT_ASSIGN(const std::string report, posix::read_all(process.report.get(), posix::kMaxFileBytes));
  if (report == "ready") return {};
  // Until it has gone, it would be taken for one that runs.
  ALLOT_TRY(await_unlock(folder.lock_file(process.label), process.pid, read_clocks().boot + kDeathPatience));
  if (report.empty()) return fail("{} ended as it started; see {}", process.label, folder.log_file(process.label));
  return fail("{} did not start: {}", process.label, report);
}

Result<size_t> stop_processes(const PoolFolder& folder, const std::vector<std::string>& labels, int signal,
                              Millis patience) {
  std::vector<std::pair<std::string, int>> signalled;
  for (const std::string& label : labels) {
    ALLOT_ASSIGN(const auto pid, running_process(folder, label));
    if (!pid) continue;
    if (*pid == 0) return fail("{} runs on another machine or in another namespace: stop it there", label);
    if (::kill(*pid, signal) != 0 && errno != ESRCH) return system_failure("cannot stop " + label);
    ::kill(*pid, SIGCONT);
    signalled.emplace_back(label, *pid);
  }
  const BootTime deadline = read_clocks().boot + patience;
  for (const auto& [label, pid] : signalled) {
    ALLOT_ASSIGN(bool gone, await_unlock(folder.lock_file(label), pid, deadline));
    if (gone) continue;
    warn(fmt::format("{} did not stop in time, and is killed; see {}", label, folder.log_file(label)));
    ::kill(pid, SIGKILL);
    ALLOT_ASSIGN(gone, await_unlock(folder.lock_file(label), pid, read_clocks().boot + kDeathPatience));
    if (!gone) return fail("{} (process {}) does not die", label, pid);
    ::unlink(folder.pid_file(label).c_str());
  }
  return signalled.size();
}

Result<posix::Descriptor> take_control(const PoolFolder& folder) {
  ALLOT_TRY(check_own_pool(folder));
  ALLOT_TRY(make_pool_folder(folder));
  return posix::wait_for_lock(folder.path + "/run/control.lock");
}

}  // namespace allot::tools
