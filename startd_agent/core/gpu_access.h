// From the ids of the GPUs that a claim holds to the names and device files of those that were discovered.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "startd_agent/core/hardware.h"

namespace allot::agent {

// "0" from HTCondor's "CUDA0" or "OCL0".
std::string without_vendor_prefix(std::string_view id);
// By its id, with or without such a prefix, or by the start of its UUID. Null if it was not discovered.
const Gpu* find_gpu(const std::vector<Gpu>& gpus, std::string_view id);

struct GpuAccess {
  std::vector<JobGpu> given;
  std::vector<std::string> to_hide;  // device files
};

// A job whose GPUs have indexes for names may count them from 0 if, and only if, `to_hide` is hidden. So they are named
// by UUID wherever a GPU would stay in sight, or the numbering is in doubt; without UUIDs, nothing is hidden then.
GpuAccess plan_gpu_access(const std::vector<Gpu>& gpus, const ClaimPart& part,
                          const std::function<bool(const std::string& file)>& is_device);

}  // namespace allot::agent
