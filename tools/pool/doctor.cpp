#include "tools/pool/doctor.h"

#include <algorithm>
#include <set>

#include "schema/pool/inspection.h"
#include "schema/posix/files.h"
#include "schema/posix/users.h"
#include "schema/proto/policy.h"
#include "schema/proto/pool_calls.h"
#include "tools/client/client.h"
#include "tools/native/wording.h"
#include "tools/pool/diagnosis.h"

namespace allot::tools {
namespace {

constexpr size_t kMostUsersChecked = 500;

// Those that are named come first, then those with jobs, then those with accounts.
Result<std::vector<std::string>> users_to_check(Client& client, const Arguments& arguments, const Policy& policy) {
  std::vector<std::string> all = split_list(join(arguments.values("user")));
  for (const std::string& name : all) ALLOT_TRY(posix::find_user(name));
  ALLOT_ASSIGN(const PoolJobs jobs, client.call<PoolJobs>(ListPoolJobs{}));
  for (const QueuedJobs& queued : jobs.queued) all.push_back(queued.facts.user);
  for (const auto& entry : policy.accounts.users) all.push_back(entry.first);
  std::set<std::string> seen{"root"};
  std::erase_if(all, [&](const std::string& name) { return !seen.insert(name).second; });
  if (all.size() > kMostUsersChecked)
    warn(fmt::format("only {} of {} users are checked; --user names others", kMostUsersChecked, all.size()));
  all.resize(std::min(all.size(), kMostUsersChecked));
  return all;
}

// Those that are named, and one home of each folder of homes.
Result<std::vector<std::string>> folders_to_check(const Arguments& arguments, const std::vector<std::string>& users) {
  std::vector<std::string> folders;
  for (const std::string& path : arguments.operands) {
    if (!posix::is_folder(path)) return fail("{} is not a folder here", path);
    folders.push_back(posix::absolute_path(path));
  }
  std::set<std::string> parents;
  for (const std::string& name : users) {
    const Result<posix::User> user = posix::find_user(name);
    if (user && !parents.contains(posix::parent_folder(user->home)) && posix::is_folder(user->home)) {
      parents.insert(posix::parent_folder(user->home));
      folders.push_back(user->home);
    }
  }
  return folders;
}

Result<Examination> examine_pool(const Arguments& arguments) {
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const Policy policy, client.call<Policy>(GetPolicy{}));
  Examination all{policy.settings};
  ALLOT_ASSIGN(all.asked.users, users_to_check(client, arguments, policy));
  ALLOT_ASSIGN(all.asked.folders, folders_to_check(arguments, all.asked.users));
  ALLOT_ASSIGN(all.pool, client.call<PoolInspection>(all.asked));
  all.here = inspect_host(all.asked, {});
  ALLOT_ASSIGN(const PoolHealth health, client.call<PoolHealth>(GetHealth{}));
  all.problems = health.problems;
  ALLOT_ASSIGN(const MachineList list, client.call<MachineList>(ListMachines{}));
  std::set<std::string> known;
  for (const MachineStatus& status : list.machines) known.insert(status.record.machine.name);
  for (const NodeSpec& node : policy.settings.nodes) known.insert(node.name);
  for (const std::string& name : known) {
    if (!all.pool.releases.contains("agent " + name)) all.absent.push_back(name);
  }
  return all;
}

Result<int> run_doctor(const Arguments& arguments) {
  ALLOT_ASSIGN(const Examination all, examine_pool(arguments));
  int64_t faults = 0;
  for (const Finding& finding : diagnose(all)) {
    if (finding.faults.empty()) fmt::print("ok     {}\n", finding.topic);
    for (const std::string& fault : finding.faults) fmt::print("FAULT  {}: {}\n", finding.topic, fault);
    faults += std::ssize(finding.faults);
  }
  fmt::print("Checked {}, for {} and {}: {}.\n", native::counted(std::ssize(all.pool.machines), "machine"),
             native::counted(std::ssize(all.here.users), "user"),
             native::counted(std::ssize(all.here.folders), "folder"), native::counted(faults, "fault"));
  return faults == 0 ? 0 : 1;
}

}  // namespace

Command doctor_command() {
  return {
      .name = "doctor",
      .summary = "Check that the pool's machines are set up alike, and fit to run jobs",
      .usage = "[--user NAME]... [FOLDER]...",
      .options = {{"user", 'u', Takes::value, "NAME", "also check this user"}},
      .notes =
          "It compares each machine with this host, so run it where users submit. It checks the users who have\n"
          "jobs or accounts, their homes, and each FOLDER. It changes nothing, and exits with 1 if it finds a fault.",
      .examples = "allot doctor\nallot doctor --user alice /scratch /opt/apps",
      .run = run_doctor,
      .heading = Heading::admin};
}

}  // namespace allot::tools
