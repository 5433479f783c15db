// How busy this machine is.
#pragma once

#include <sys/sysinfo.h>

#include "schema/proto/machine.h"

namespace allot::agent {

// Free memory leaves out the page cache, as Slurm's does.
inline MachineLoad read_machine_load() {
  struct sysinfo now {};
  sysinfo(&now);
  return {static_cast<double>(now.loads[0]) / (1 << SI_LOAD_SHIFT),
          static_cast<int64_t>(uint64_t{now.freeram} * now.mem_unit >> 20), ALLOT_VERSION};
}

}  // namespace allot::agent
