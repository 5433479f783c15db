// What an agent finds on its host.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "schema/proto/machine.h"

namespace allot::agent {

struct Hardware {
  int64_t cpus = 1;  // hardware threads that the agent may use
  int64_t cores = 1;
  int64_t sockets = 1;
  int64_t numa_nodes = 1;
  int64_t memory_mib = 1024;
  int64_t disk_kib = 1 << 20;  // free, where jobs' scratch folders are made
  std::vector<Device> gpus;
  std::string arch = "X86_64";
  std::string host_name;
};

}  // namespace allot::agent
