// What an agent finds on its host.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace allot::agent {

enum class GpuVendor { nvidia, amd };

struct Gpu {
  GpuVendor vendor = GpuVendor::nvidia;
  std::string id;    // its index
  std::string type;  // a100
  std::string bus;   // 0000:3b:00.0
  std::string file;  // the device that a job must open to use it
  std::string uuid;  // GPU-8f6b0c1e-..., where the vendor's tool gives one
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
};

}  // namespace allot::agent
