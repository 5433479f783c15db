#include "startd_agent/shepherd/gpu_meter.h"

#include <algorithm>

#include "schema/resources/amount.h"

namespace allot::agent {

void GpuMeter::add(const GpuSample& sample, const Order& order, const std::vector<int>& processes) {
  std::optional<int64_t> percent, bytes;
  for (const JobGpu& gpu : order.gpus) {
    const auto reading = std::ranges::find(sample.gpus, gpu.uuid, &GpuReading::uuid);
    if (reading == sample.gpus.end()) continue;
    if (const std::optional<int64_t> load = reading->percent) percent = percent.value_or(0) + *load;
    bytes = bytes.value_or(0) + reading->memory_bytes;
  }
  const Amount held = amount_of(order.claim.parts[order.part].resources, "gres/gpu");
  // A MIG instance has no reading of its own.
  if (!bytes || held < Amount::whole(std::ssize(order.gpus))) {
    bytes.reset();
    for (const int pid : processes) {
      const auto found = sample.bytes_by_process.find(pid);
      if (found != sample.bytes_by_process.end()) bytes = bytes.value_or(0) + found->second;
    }
  }
  peak_bytes_ = std::max(peak_bytes_, bytes);
  loads_ += percent ? 1 : 0;
  total_percent_ += percent.value_or(0);
}

Measured GpuMeter::added_to(Measured measured) const {
  if (loads_ > 0) measured.usage_in["gres/gpuutil"] = (total_percent_ + loads_ / 2) / loads_;
  if (peak_bytes_) measured.usage_in["gres/gpumem"] = *peak_bytes_;
  return measured;
}

}  // namespace allot::agent
