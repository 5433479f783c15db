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
#include "startd_agent/core/gpu_reports.h"

namespace allot::agent {
namespace {

constexpr Seconds kVendorToolTimeout{20};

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
      cpus.push_back(
          static_cast<int>(hwloc_get_obj_inside_cpuset_by_type(topology, node->cpuset, HWLOC_OBJ_PU, i)->os_index));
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

bool is_on_path(const std::string& program) {
  const std::vector<std::string> folders = split_list(posix::environment_value("PATH").value_or(""), ":");
  return std::any_of(folders.begin(), folders.end(),
                     [&](auto& folder) { return posix::exists(folder + "/" + program); });
}

std::string vendor_report(const std::vector<std::string>& words) {
  if (!is_on_path(words[0])) return "";
  const Result<posix::Finished> finished = posix::run_program({words}, kVendorToolTimeout);
  if (finished && finished->succeeded()) return finished->output;
  log::warning("{} found no GPUs: {}", words[0], finished ? finished->failure() : finished.error().message);
  return "";
}

// The driver numbers its device files in an order of its own.
std::string nvidia_device(const Gpu& gpu) {
  constexpr std::string_view kMinor = "Device Minor:";
  const Result<std::string> facts = posix::read_file("/proc/driver/nvidia/gpus/" + gpu.bus + "/information");
  for (const std::string& line : split_list(facts ? *facts : "", "\n")) {
    if (line.starts_with(kMinor))
      return fmt::format("/dev/nvidia{}", trim(std::string_view(line).substr(kMinor.size())));
  }
  return "/dev/nvidia" + gpu.id;
}

std::string amd_device(const Gpu& gpu) {
  constexpr int kFirstRenderNode = 128;
  if (const auto names = posix::list_folder("/sys/bus/pci/devices/" + gpu.bus + "/drm")) {
    for (const std::string& name : *names) {
      if (name.starts_with("renderD")) return "/dev/dri/" + name;
    }
  }
  return fmt::format("/dev/dri/renderD{}", kFirstRenderNode + parse_integer(gpu.id).value_or(0));
}

// Both vendors number their GPUs from 0, so a machine offers those of one.
std::vector<Gpu> discover_gpus() {
  std::vector<Gpu> gpus = read_nvidia_report(
      vendor_report({"nvidia-smi", "--query-gpu=index,pci.bus_id,name,uuid", "--format=csv,noheader"}));
  if (gpus.empty()) gpus = read_amd_report(vendor_report({"rocm-smi", "--showbus", "--showproductname", "--csv"}));
  for (Gpu& gpu : gpus) gpu.file = gpu.vendor == GpuVendor::nvidia ? nvidia_device(gpu) : amd_device(gpu);
  return gpus;
}

}  // namespace

int64_t free_disk_kib(const std::string& folder) {
  if (struct statvfs disk{}; statvfs(folder.c_str(), &disk) == 0) {
    return static_cast<int64_t>(disk.f_bavail * disk.f_frsize >> 10);
  }
  const std::string parent = posix::parent_folder(folder);
  return parent == folder ? 0 : free_disk_kib(parent);
}

Hardware discover_hardware(const std::string& scratch_folder) {
  Hardware hardware{.gpus = discover_gpus(), .host_name = posix::host_name()};
  discover_processors(hardware);
  hardware.disk_kib = free_disk_kib(scratch_folder);
  if (utsname system{}; uname(&system) == 0) hardware.arch = to_upper(system.machine);
  return hardware;
}

}  // namespace allot::agent
