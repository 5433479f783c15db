#include "tools/pool/diagnosis.h"

#include <algorithm>
#include <functional>
#include <map>

#include "schema/base/host_list.h"
#include "schema/base/text.h"
#include "schema/base/units.h"

namespace allot::tools {
namespace {

using Faults = std::vector<std::string>;

constexpr Seconds kLargestClockError{2};
constexpr int64_t kLeastFreeBytes = int64_t{1} << 30;
constexpr size_t kMostUsersNamed = 8;

std::string hosts_in_brief(std::vector<std::string> names) {
  std::ranges::sort(names, host_name_less);
  return compress_host_list(names);
}

// Machines with the same fault share a line.
Faults on_each_machine(const Examination& all, const std::function<Faults(const Inspection&)>& faults_of) {
  std::map<std::string, std::vector<std::string>> machines;
  for (const Inspection& machine : all.pool.machines) {
    for (const std::string& fault : faults_of(machine)) machines[fault].push_back(machine.name);
  }
  Faults lines;
  for (const auto& [fault, names] : machines) lines.push_back(fmt::format("{}: {}", hosts_in_brief(names), fault));
  return lines;
}

Faults daemon_faults(const Examination& all) {
  Faults faults = all.problems;
  const auto add = [&](const std::vector<std::string>& names, std::string_view fault) {
    if (!names.empty()) faults.push_back(fmt::format("{}: {}", hosts_in_brief(names), fault));
  };
  add(all.absent, "not connected, and so not checked. Start its agent, or read the agent's log.");
  add(all.pool.unanswered, "no answer, and so not checked. Its name service, or one of the folders, may hang.");
  add(all.pool.too_old, "its agent is too old to be checked. Upgrade it.");
  if (all.pool.machines.empty() && faults.empty())
    faults.emplace_back("The pool has no machine. `allot invite` adds one.");
  return faults;
}

Faults version_faults(const Examination& all) {
  std::map<std::string, std::vector<std::string>> others;
  for (const auto& [daemon, release] : all.pool.releases) {
    if (release != all.pool.head.release) others[release].push_back(daemon);
  }
  if (all.here.release != all.pool.head.release) others[all.here.release].emplace_back("this command");
  Faults faults;
  for (const auto& [release, daemons] : others)
    faults.push_back(fmt::format("{}: release {}, while the negotiator is {}.", join(daemons, ", "), printable(release),
                                 all.pool.head.release));
  return faults;
}

Faults cgroup_faults(const Examination& all, const Inspection& machine) {
  const JobSettings& jobs = all.settings.jobs;
  if (!machine.has_cgroups)
    return {
        "jobs get no cgroup, so a process that outlives its shepherd is not found. Run the agent as root, or delegate "
        "a cgroup to it."};
  if (jobs.enforce_requests && !jobs.unconfined.memory && !machine.controls_memory)
    return {
        "there is no memory controller, so a job's memory is only checked once a second. Enable it for the agent's "
        "cgroup."};
  return {};
}

Faults clock_faults(const Inspection& machine) {
  const auto error = std::chrono::round<Seconds>(std::chrono::abs(machine.clock_ahead));
  if (error < kLargestClockError) return {};
  return {fmt::format("its clock is {} {} the negotiator's, so files and logs get wrong times. Run chrony or the like.",
                      format_brief_duration(error), machine.clock_ahead > Millis{} ? "ahead of" : "behind")};
}

std::string some_users(std::vector<std::string> names) {
  const size_t more = names.size() - std::min(names.size(), kMostUsersNamed);
  names.resize(names.size() - more);
  return join(names, ", ") + (more > 0 ? fmt::format(" and {} more", more) : "");
}

Faults user_faults(const Examination& all, const Inspection& machine) {
  std::vector<std::string> missing;
  std::vector<std::string> unlike;
  for (const auto& [name, own] : all.here.users) {
    const auto there = machine.users.find(name);
    if (there == machine.users.end()) {
      missing.push_back(name);
    } else if (there->second != own) {
      unlike.push_back(fmt::format("{} is {}:{} there and {}:{} here", name, there->second.uid, there->second.gid,
                                   own.uid, own.gid));
    }
  }
  Faults faults;
  if (!missing.empty())
    faults.push_back(fmt::format("it does not know {}, whose jobs cannot run there.", some_users(missing)));
  if (!unlike.empty()) faults.push_back(some_users(unlike) + ", so files in shared folders get the wrong owner.");
  if (!machine.is_root && all.pool.head.is_root)
    faults.emplace_back("its agent is not root's, so it runs only its own user's jobs.");
  return faults;
}

// A file server gives a folder one inode on every machine. Like disks that were cloned do so too, but are local.
Faults folder_faults(const Examination& all, const Inspection& machine) {
  Faults faults;
  for (const auto& [path, own] : all.here.folders) {
    const auto there = machine.folders.find(path);
    if (there == machine.folders.end()) {
      faults.push_back(fmt::format("it has no {}. Mount it, or have jobs transfer their files.", path));
      continue;
    }
    const bool one_disk = machine.boot_id == all.here.boot_id && there->second.device == own.device;
    if (there->second.inode != own.inode || !(one_disk || own.on_network || there->second.on_network))
      faults.push_back(fmt::format(
          "its {} is not the one here, so jobs do not see their users' files. Mount the shared one.", path));
  }
  return faults;
}

Faults disk_faults(const Inspection& host) {
  Faults faults;
  for (const InspectedDisk& disk : host.disks) {
    if (disk.free_bytes >= kLeastFreeBytes && disk.free_bytes >= disk.total_bytes / 50) continue;
    faults.push_back(fmt::format("the disk of {} has only {} MiB free.", printable(disk.path), disk.free_bytes >> 20));
  }
  return faults;
}

Faults ipc_faults(const Inspection& machine) {
  if (!machine.removes_ipc) return {};
  return {"logind deletes a job's shared memory when its user logs out there. Set RemoveIPC=no in logind.conf."};
}

}  // namespace

std::vector<Finding> diagnose(const Examination& all) {
  const auto each = [&](Faults (*faults_of)(const Examination&, const Inspection&)) {
    return on_each_machine(all, [&](const Inspection& machine) { return faults_of(all, machine); });
  };
  Faults disks = on_each_machine(all, disk_faults);
  for (const std::string& fault : disk_faults(all.pool.head)) disks.push_back("the negotiator: " + fault);
  return {{"daemons", daemon_faults(all)},  {"versions", version_faults(all)},
          {"cgroups", each(cgroup_faults)}, {"clocks", on_each_machine(all, clock_faults)},
          {"users", each(user_faults)},     {"folders", each(folder_faults)},
          {"disks", std::move(disks)},      {"RemoveIPC", on_each_machine(all, ipc_faults)}};
}

}  // namespace allot::tools
