#include "negotiator/scheduler/machines/devices.h"

#include <algorithm>

namespace allot::negotiator::scheduling {

std::vector<Device> pick_devices(const Allocation& allocation) {
  const SlotState& slot = *allocation.slot;
  const SlotClass& kind = *slot.kind;
  std::vector<Device> picked;
  Amounts left = allocation.want;
  for (size_t i = 0; i < slot.device_users.size(); ++i) {
    const Device& device = slot.spec->devices[i];
    auto column = std::find(kind.columns.begin(), kind.columns.end(), device.resource + ":" + device.type);
    if (column == kind.columns.end()) column = std::find(kind.columns.begin(), kind.columns.end(), device.resource);
    if (slot.device_users[i] > 0 || column == kind.columns.end() || left[column - kind.columns.begin()] <= 0) continue;
    left[column - kind.columns.begin()] -= Amount::kScale;
    picked.push_back(device);
  }
  return picked;
}

void use_devices(SlotState& slot, const ClaimPart& part, int64_t sign) {
  const std::vector<Device>& devices = slot.spec->devices;
  for (const Device& device : part.devices) {
    const auto found = std::find(devices.begin(), devices.end(), device);
    if (found != devices.end()) slot.device_users[found - devices.begin()] += static_cast<int32_t>(sign);
  }
}

}  // namespace allot::negotiator::scheduling
