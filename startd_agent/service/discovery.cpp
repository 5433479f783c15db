#include "startd_agent/service/discovery.h"

#include <algorithm>
#include <memory>

#include <hwloc.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "schema/base/text.h"
#include "schema/daemon/log.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "startd_agent/service/gpu_monitor.h"

namespace allot::agent {
namespace {

CpuPlace place_of(hwloc_topology_t topology, hwloc_obj_t thread, int numa_node) {
  const auto number_of = [&](hwloc_obj_type_t type, unsigned otherwise) {
    const hwloc_obj* above = hwloc_get_ancestor_obj_by_type(topology, type, thread);
    return static_cast<int>(above != nullptr ? above->logical_index : otherwise);
  };
  return {static_cast<int>(thread->os_index), number_of(HWLOC_OBJ_CORE, thread->logical_index), numa_node,
          number_of(HWLOC_OBJ_PACKAGE, 0)};
}

void read_topology(hwloc_topology_t topology, Hardware& hardware) {
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> allowed(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (hwloc_topology_is_thissystem(topology) != 0 && hwloc_get_cpubind(topology, allowed.get(), 0) == 0) {
    hwloc_topology_restrict(topology, allowed.get(), 0);
  }
  hardware.cpus = std::max(hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU), 1);
  hardware.cores = std::max(hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE), 1);
  hardware.sockets = std::max(hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PACKAGE), 1);
  if (const uint64_t bytes = hwloc_get_root_obj(topology)->total_memory; bytes > 0) {
    hardware.memory_mib = static_cast<int64_t>(bytes >> 20);
  }
  for (hwloc_obj_t node = nullptr;
       (node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node)) != nullptr;) {
    std::vector<int> cpus;
    const int threads = std::max(0, hwloc_get_nbobjs_inside_cpuset_by_type(topology, node->cpuset, HWLOC_OBJ_PU));
    cpus.reserve(threads);
    for (int i = 0; i < threads; ++i) {
      const CpuPlace place =
          place_of(topology, hwloc_get_obj_inside_cpuset_by_type(topology, node->cpuset, HWLOC_OBJ_PU, i),
                   static_cast<int>(node->logical_index));
      cpus.push_back(place.id);
      hardware.cpu_places.try_emplace(place.id, place);
    }
    // Two kinds of memory may be nodes of the same CPUs.
    std::vector<std::vector<int>>& nodes = hardware.cpus_by_numa_node;
    if (!cpus.empty() && std::find(nodes.begin(), nodes.end(), cpus) == nodes.end()) nodes.push_back(std::move(cpus));
  }
}

void discover_processors(Hardware& hardware) {
  hardware.cpus = hardware.cores = sysconf(_SC_NPROCESSORS_ONLN);
  hardware.memory_mib = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) >> 20;
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return;
  if (hwloc_topology_load(topology) == 0) read_topology(topology, hardware);
  hwloc_topology_destroy(topology);
}

}  // namespace

std::string find_on_path(const std::string& program) {
  for (const std::string& folder : split_list(posix::environment_value("PATH").value_or(""), ":")) {
    if (const std::string path = folder + "/" + program; posix::exists(path)) return posix::absolute_path(path);
  }
  return "";
}

int64_t free_disk_kib(const std::string& folder) {
  if (struct statvfs disk{}; statvfs(folder.c_str(), &disk) == 0) {
    return static_cast<int64_t>(disk.f_bavail * disk.f_frsize >> 10);
  }
  const std::string parent = posix::parent_folder(folder);
  return parent == folder ? 0 : free_disk_kib(parent);
}

Hardware discover_hardware(const std::string& scratch_folder) {
  GpuSurvey survey = survey_gpus({}, false);
  if (!survey.failure.empty()) log::warning("{}; GPUs will be looked for again", survey.failure);
  Hardware hardware{.gpus = std::move(survey.gpus), .host_name = posix::host_name()};
  for (const char* name : {"apptainer", "singularity"}) {
    if (hardware.container_runtime.empty()) hardware.container_runtime = find_on_path(name);
  }
  discover_processors(hardware);
  hardware.disk_kib = free_disk_kib(scratch_folder);
  if (utsname system{}; uname(&system) == 0) hardware.arch = to_upper(system.machine);
  return hardware;
}

}  // namespace allot::agent
