// Where an agent may make cgroups.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/shepherd.h"

namespace allot::agent {

inline constexpr std::string_view kUnified = "unified";

// The folders of a process's own cgroups, from its /proc files. Version 1 is chosen where it has the memory controller.
CgroupPlace own_cgroups(std::string_view mountinfo, std::string_view membership);

// This process's own cgroups, less those that it may not make children of.
CgroupPlace find_cgroup_place();

// Takes over a version 2 cgroup that was delegated for jobs. Its processes move to a child, since a cgroup that has
// any cannot give its children controllers.
Result<CgroupPlace> take_delegated_cgroup(const std::string& folder);

// Whether jobs' cgroups made there can be given a memory limit.
bool controls_memory(const CgroupPlace& place);

// The numbers of the shepherds that have a cgroup there.
std::set<int> cgroup_numbers(const CgroupPlace& place);
// The folders of shepherd `number`'s cgroup, each once.
std::vector<std::string> cgroup_folders(const CgroupPlace& place, int number);
// Kills what is in that cgroup, and returns whether there was anything.
bool kill_cgroup(const CgroupPlace& place, int number);
// Does nothing to one that has processes.
void remove_cgroup(const CgroupPlace& place, int number);

Status write_cgroup_file(const std::string& path, std::string_view value);

}  // namespace allot::agent
