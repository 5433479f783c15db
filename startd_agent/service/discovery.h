// Finds what the machine has.
#pragma once

#include <string>

#include "startd_agent/core/hardware.h"

namespace allot::agent {

// Counts only the CPUs that this process may use, and the GPUs that the vendors' tools on PATH report. The disk is
// the one that holds `scratch_folder`.
Hardware discover_hardware(const std::string& scratch_folder);

// Empty if it is not there.
std::string find_on_path(const std::string& program);

// Where the folder is, or would be made.
int64_t free_disk_kib(const std::string& folder);

}  // namespace allot::agent
