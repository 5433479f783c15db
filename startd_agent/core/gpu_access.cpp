#include "startd_agent/core/gpu_access.h"

#include <algorithm>

#include "schema/base/text.h"

namespace allot::agent {

std::string without_vendor_prefix(std::string_view id) {
  for (const std::string_view prefix : {"CUDA", "OCL"}) {
    if (istarts_with(id, prefix) && parse_integer(id.substr(prefix.size())))
      return std::string(id.substr(prefix.size()));
  }
  return std::string(id);
}

const Gpu* find_gpu(const std::vector<Gpu>& gpus, std::string_view id) {
  const std::string plain = without_vendor_prefix(id);
  const bool is_uuid = id.starts_with("GPU-") || id.starts_with("MIG-");
  const auto found = std::ranges::find_if(
      gpus, [&](const Gpu& gpu) { return gpu.id == plain || (is_uuid && gpu.uuid.starts_with(id)); });
  return found == gpus.end() ? nullptr : &*found;
}

GpuAccess plan_gpu_access(const std::vector<Gpu>& gpus, const ClaimPart& part,
                          const std::function<bool(const std::string& file)>& is_device) {
  GpuAccess access;
  std::vector<std::string> own_files;
  for (const Device& device : part.devices) {
    if (device.resource != "gres/gpu") continue;
    const Gpu* gpu = find_gpu(gpus, device.id);
    access.given.push_back(gpu != nullptr ? JobGpu{device.id, gpu->index, gpu->key()}
                                          : JobGpu{device.id, without_vendor_prefix(device.id)});
    if (gpu != nullptr) own_files.push_back(gpu->file);
  }
  // A configuration may name GPUs in a way of its own, and then any file may be the job's.
  if (own_files.size() < access.given.size()) return access;
  bool all_hidden = true;
  bool numbering_holds = true;
  for (const Gpu& gpu : gpus) {
    numbering_holds &= gpu.fault.empty() && gpu.id == gpu.index && !gpu.is_mig_instance();
    if (contains(own_files, gpu.file) || contains(access.to_hide, gpu.file)) continue;
    if (is_device(gpu.file)) {
      access.to_hide.push_back(gpu.file);
    } else {
      all_hidden = false;
    }
  }
  const auto has_uuid = [](const JobGpu& gpu) { return gpu.uuid.starts_with("GPU-") || gpu.uuid.starts_with("MIG-"); };
  if (!std::ranges::all_of(access.given, has_uuid)) {
    if (!all_hidden) access.to_hide.clear();
  } else if (!numbering_holds || (!all_hidden && !access.to_hide.empty())) {
    for (JobGpu& gpu : access.given) gpu.name = gpu.uuid;
  }
  return access;
}

}  // namespace allot::agent
