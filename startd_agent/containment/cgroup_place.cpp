#include "startd_agent/containment/cgroup_place.h"

#include <cerrno>
#include <csignal>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/base/text.h"
#include "schema/posix/descriptor.h"
#include "schema/posix/files.h"

namespace allot::agent {
namespace {

constexpr std::string_view kVersion1Controllers[] = {"memory", "cpuacct", "cpu", "devices"};

std::string text_or_nothing(const std::string& path) {
  Result<std::string> text = posix::read_file(path);
  return text ? *std::move(text) : "";
}

// A line of /proc/self/cgroup is ID:CONTROLLERS:PATH, and version 2's has no controllers.
std::optional<std::string> path_in_hierarchy(std::string_view membership, std::string_view controller) {
  for (const std::string& line : split_list(membership, "\n")) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::vector<std::string> controllers = split_list(line.substr(first + 1, second - first - 1));
    if (controller == kUnified ? controllers.empty() : contains(controllers, controller))
      return line.substr(second + 1);
  }
  return std::nullopt;
}

// A line of mountinfo is ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS.
std::optional<std::string> folder_of(std::string_view mountinfo, std::string_view controller, const std::string& path) {
  for (const std::string& line : split_list(mountinfo, "\n")) {
    const std::vector<std::string> fields = split_list(line, " ");
    if (fields.size() < 10) continue;
    const std::string& type = fields[fields.size() - 3];
    const bool wanted = controller == kUnified ? type == "cgroup2"
                                               : type == "cgroup" && contains(split_list(fields.back()), controller);
    const std::string root = fields[3] == "/" ? "" : fields[3];
    if (wanted && path.starts_with(root)) return fields[4] + (path == "/" ? "" : path.substr(root.size()));
  }
  return std::nullopt;
}

void enable_controllers(const std::string& folder) {
  for (const std::string_view controller : {"+memory", "+cpu"}) {
    // Where this is refused, jobs are still tracked, and controls_memory() tells.
    (void)write_cgroup_file(folder + "/cgroup.subtree_control", controller);
  }
}

std::vector<std::string> members_of_cgroup(const std::string& folder) {
  return split_list(text_or_nothing(folder + "/cgroup.procs"), "\n");
}

}  // namespace

CgroupPlace own_cgroups(std::string_view mountinfo, std::string_view membership) {
  CgroupPlace place;
  const auto add = [&](std::string_view controller) {
    const std::optional<std::string> path = path_in_hierarchy(membership, controller);
    if (const auto folder = path ? folder_of(mountinfo, controller, *path) : std::nullopt) {
      place.parents.emplace(controller, *folder);
    }
  };
  for (const std::string_view controller : kVersion1Controllers) add(controller);
  if (!place.parents.contains("memory")) {
    place.parents.clear();
    add(kUnified);
  }
  return place;
}

CgroupPlace find_cgroup_place() {
  CgroupPlace place = own_cgroups(text_or_nothing("/proc/self/mountinfo"), text_or_nothing("/proc/self/cgroup"));
  std::erase_if(place.parents, [](const auto& entry) {
    return access(entry.second.c_str(), W_OK) != 0 || access((entry.second + "/cgroup.procs").c_str(), W_OK) != 0;
  });
  return place;
}

Result<CgroupPlace> take_delegated_cgroup(const std::string& folder) {
  if (!posix::exists(folder + "/cgroup.subtree_control")) return fail("{} is not a version 2 cgroup", folder);
  const std::string holder = folder + "/holder";
  for (const std::string& pid : members_of_cgroup(folder)) {
    if (mkdir(holder.c_str(), 0755) != 0 && errno != EEXIST) return system_failure(holder);
    ALLOT_TRY(write_cgroup_file(holder + "/cgroup.procs", pid));
  }
  enable_controllers(folder);
  return CgroupPlace{.parents = {{std::string(kUnified), folder}}};
}

bool controls_memory(const CgroupPlace& place) {
  const auto unified = place.parents.find(kUnified);
  if (unified == place.parents.end()) return place.parents.contains("memory");
  return contains(split_list(text_or_nothing(unified->second + "/cgroup.subtree_control"), " \n"), "memory");
}

std::set<int> cgroup_numbers(const CgroupPlace& place) {
  std::set<int> numbers;
  for (const auto& [controller, parent] : place.parents) {
    const Result<std::vector<std::string>> names = posix::list_folder(parent);
    if (!names) continue;
    for (const std::string& name : *names) {
      if (!name.starts_with(place.prefix)) continue;
      if (const auto number = parse_integer(name.substr(place.prefix.size())))
        numbers.insert(static_cast<int>(*number));
    }
  }
  return numbers;
}

std::vector<std::string> cgroup_folders(const CgroupPlace& place, int number) {
  std::vector<std::string> folders;
  for (const auto& [controller, parent] : place.parents) {
    std::string folder = fmt::format("{}/{}{}", parent, place.prefix, number);
    if (!contains(folders, folder)) folders.push_back(std::move(folder));
  }
  return folders;
}

bool kill_cgroup(const CgroupPlace& place, int number) {
  bool any = false;
  for (const std::string& folder : cgroup_folders(place, number)) {
    // Only this outruns a fork bomb, but old kernels and version 1 lack it.
    (void)write_cgroup_file(folder + "/cgroup.kill", "1");
    for (const std::string& member : members_of_cgroup(folder)) {
      const int64_t pid = parse_integer(member).value_or(0);
      if (pid > 0) kill(static_cast<int>(pid), SIGKILL);
      any = true;
    }
  }
  return any;
}

void remove_cgroup(const CgroupPlace& place, int number) {
  for (const std::string& folder : cgroup_folders(place, number)) rmdir(folder.c_str());
}

Status write_cgroup_file(const std::string& path, std::string_view value) {
  ALLOT_ASSIGN(const posix::Descriptor file, posix::open_file(path, O_WRONLY));
  if (write(file.get(), value.data(), value.size()) < 0) return system_failure(path);
  return {};
}

}  // namespace allot::agent
