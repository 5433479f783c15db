#include "schema/pool/inspection.h"

#include <cerrno>
#include <map>

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/posix/files.h"
#include "schema/posix/hook.h"
#include "schema/posix/network_file_systems.h"
#include "schema/posix/users.h"

namespace allot {
namespace {

// Of files with one name, that in /etc counts.
std::vector<std::string> logind_files() {
  std::map<std::string, std::string> paths;
  for (const std::string folder : {"/usr/lib/systemd/", "/run/systemd/", "/etc/systemd/"}) {
    if (posix::exists(folder + "logind.conf")) paths[""] = folder + "logind.conf";
    for (const std::string& path : posix::paths_matching(folder + "logind.conf.d/*.conf"))
      paths[path.substr(path.rfind('/'))] = path;
  }
  std::vector<std::string> files;
  for (const auto& entry : paths) {
    if (Result<std::string> text = posix::read_file(entry.second)) files.push_back(*std::move(text));
  }
  return files;
}

}  // namespace

bool logind_removes_ipc(const std::vector<std::string>& files) {
  // Systems build it with different defaults, which the file that they ship shows as a comment.
  bool by_default = true;
  std::optional<bool> chosen;
  for (const std::string& file : files) {
    for (const std::string& line : split_list(file, "\n")) {
      const std::vector<std::string> words = split_list(line, "= \t");
      const std::optional<bool> value = words.size() == 2 ? parse_boolean(words[1]) : std::nullopt;
      if (value && words[0] == "RemoveIPC") chosen = value;
      if (value && words[0] == "#RemoveIPC" && &file == &files.front()) by_default = *value;
    }
  }
  return chosen.value_or(by_default);
}

Inspection inspect_host(const InspectHosts& request, const std::vector<std::string>& disks) {
  Inspection found{
      .serial = request.serial, .release = ALLOT_VERSION, .time = read_clocks().wall, .is_root = geteuid() == 0};
  if (const auto boot = posix::read_file("/proc/sys/kernel/random/boot_id")) found.boot_id = trim(*boot);
  for (const std::string& name : request.users) {
    if (const Result<posix::User> user = posix::find_user(name)) found.users[name] = {user->uid, user->gid};
  }
  for (const std::string& path : request.folders) {
    // The dot mounts what is mounted on demand.
    if (struct stat status{};
        ::stat((path + "/.").c_str(), &status) == 0 || (errno == EACCES && ::stat(path.c_str(), &status) == 0))
      found.folders[path] = {status.st_dev, status.st_ino, posix::network_file_system(path).has_value()};
  }
  for (const std::string& path : disks) {
    struct statvfs space {};
    if (::statvfs(path.c_str(), &space) != 0) continue;
    found.disks.push_back({path, static_cast<int64_t>(space.f_bavail * space.f_frsize),
                           static_cast<int64_t>(space.f_blocks * space.f_frsize)});
  }
  found.removes_ipc = posix::exists("/run/systemd/seats") && logind_removes_ipc(logind_files());
  return found;
}

}  // namespace allot
