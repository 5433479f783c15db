// What an agent finds on its host.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "schema/proto/shepherd.h"

namespace allot::agent {

enum class GpuVendor { nvidia, amd };

struct Gpu {
  GpuVendor vendor = GpuVendor::nvidia;
  std::string id;     // its index when it was first found, or a MIG instance's UUID
  std::string type;   // a100
  std::string bus;    // 0000:3b:00.0
  std::string file;   // the device that a job must open to use it
  std::string uuid;   // GPU-8f6b0c1e-..., where the vendor's tool gives one
  std::string index;  // as the vendor's tool numbers its card now
  AdText properties;
  std::string fault;  // why no job may have it
  std::optional<WallTime> idle_since;

  // What it is known by from one survey to the next.
  const std::string& key() const { return uuid.empty() ? bus.empty() ? index : bus : uuid; }
  bool is_mig_instance() const { return uuid.starts_with("MIG-"); }
  bool operator==(const Gpu&) const = default;
};

// One look at a machine's GPUs.
struct GpuSurvey {
  std::vector<Gpu> gpus;
  std::string failure;  // of the vendor's tool, which may have listed some all the same
  GpuSample sample;
};

struct Hardware {
  int64_t cpus = 1;  // hardware threads that the agent may use
  int64_t cores = 1;
  int64_t sockets = 1;
  int64_t memory_mib = 1024;
  int64_t disk_kib = 1 << 20;                       // free, where jobs' scratch folders are made
  std::vector<std::vector<int>> cpus_by_numa_node;  // the threads of a core are neighbours
  std::vector<Gpu> gpus;
  std::string arch = "X86_64";
  std::string host_name;
  std::map<int, CpuPlace> cpu_places;
  std::string container_runtime;  // the path of Apptainer, if the agent found it
};

}  // namespace allot::agent
