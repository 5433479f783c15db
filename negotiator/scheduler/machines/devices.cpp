#include "negotiator/scheduler/machines/devices.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "schema/resources/amount.h"
#include "schema/resources/slot_match.h"

namespace allot::negotiator::scheduling {
namespace {

// That of its type, or else that of the units with no type, or else that of all. Absent if the class has none.
std::optional<size_t> column_counting(const SlotClass& kind, const std::string& resource, const std::string& type) {
  for (const std::string& name : {resource + ":" + type, resource + ":", resource}) {
    const auto found = std::ranges::find(kind.columns, name);
    if (found != kind.columns.end()) return static_cast<size_t>(found - kind.columns.begin());
  }
  return std::nullopt;
}

int64_t amount_in(const SlotClass& kind, const Amounts& want, ResourceId id) {
  const int32_t column = kind.column(id);
  return column < 0 ? 0 : want[column];
}

// A reload may give a device another type while a job holds it.
std::vector<Device>::const_iterator find_device(const std::vector<Device>& devices, const Device& wanted) {
  return std::ranges::find_if(
      devices, [&](const Device& device) { return device.id == wanted.id && device.resource == wanted.resource; });
}

// Counts the part's devices under the types that they now have.
void retype_as_held(const SlotState& slot, const ClaimPart& part, Amounts& want) {
  const SlotClass& kind = *slot.kind;
  const std::vector<Device>& devices = slot.spec->devices;
  for (const TypedResource& resource : kind.typed) {
    Amounts by_type(want.size());
    bool has_changed = false;
    for (const Device& held : part.devices) {
      const auto own = find_device(devices, held);
      if (own == devices.end() || held.resource != kind.columns[resource.total]) continue;
      has_changed = has_changed || own->type != held.type;
      by_type[column_counting(kind, own->resource, own->type).value_or(resource.total)] +=
          std::min(want[resource.total], Amount::kScale);
    }
    for (const size_t type : resource.types) want[type] = has_changed ? by_type[type] : want[type];
  }
}

// How much of the GPU's column the want would take, or 0 if it cannot use that one.
int64_t part_wanted(const SlotClass& kind, const GpuColumn& gpu, const Amounts& want) {
  if (amount_in(kind, want, ResourceId::gpu) > 0)
    return std::min(want[gpu.type_column], Amount::kScale) * (kWholeGpu / Amount::kScale);
  const int64_t shards = amount_in(kind, want, ResourceId::shard);
  if (gpu.shards == 0 || want[gpu.shard_column] != shards || Amount{shards}.ceil() > gpu.shards) return 0;
  return static_cast<int64_t>(Total{kWholeGpu} * Amount{shards}.ceil() / gpu.shards);
}

// Lists the sets of usable GPUs that make up a want, those with the best GPUs first.
class PinSearch {
 public:
  PinSearch(const SlotClass& kind, const AllowedGpus& allowed, const Amounts& want, const GpuRoom& room)
      : want_(want), missing_(want.size()), left_(want.size()) {
    const bool by_type = amount_in(kind, want, ResourceId::gpu) > 0;
    for (size_t i = 0; i < kind.gpus.size(); ++i) {
      const GpuColumn& gpu = kind.gpus[i];
      const size_t set = by_type ? gpu.type_column : 0;
      missing_[set] = by_type ? Amount{want[set]}.ceil() : 1;
      const int64_t part = part_wanted(kind, gpu, want);
      if (part == 0 || part > room.usable[gpu.column] || (!allowed.empty() && !allowed[i])) continue;
      usable_.push_back(
          {std::max<int64_t>(part - room.ranked_by[gpu.column], 0), room.free[gpu.column], gpu.column, set, part});
      ++left_[set];
    }
    std::sort(usable_.begin(), usable_.end());
  }

  std::vector<Amounts> run(size_t most) {
    if (fits(missing_, left_)) extend(0, most);
    return std::move(found_);
  }

 private:
  struct Usable {
    int64_t lack = 0;
    int64_t free = 0;
    size_t column = 0;
    size_t set = 0;  // the GPUs that can stand in for each other
    int64_t part = 0;
    auto operator<=>(const Usable&) const = default;
  };

  // Every set has enough left from `next` on, so each branch ends in an answer.
  void extend(size_t next, size_t most) {
    if (std::ranges::all_of(missing_, [](int64_t count) { return count == 0; })) return found_.push_back(want_);
    const Usable& gpu = usable_[next];
    --left_[gpu.set];
    if (missing_[gpu.set] > 0) {
      --missing_[gpu.set];
      want_[gpu.column] = gpu.part;
      extend(next + 1, most);
      want_[gpu.column] = 0;
      ++missing_[gpu.set];
    }
    if (found_.size() < most && left_[gpu.set] >= missing_[gpu.set]) extend(next + 1, most);
    ++left_[gpu.set];
  }

  Amounts want_;
  Amounts missing_;
  Amounts left_;
  std::vector<Usable> usable_;
  std::vector<Amounts> found_;
};

// The columns of a machine with more would cost every job there too much, and its GPUs are only counted.
constexpr size_t kMostGpuColumns = 1024;

}  // namespace

bool takes_part_of_a_gpu(const Tres& amounts) {
  return amount_of(amounts, "gres/gpu").ticks % Amount::kScale != 0 || amounts.contains(kShardResource);
}

void add_gpu_columns(SlotClass& kind, const Slot& slot) {
  const std::string resource = "gres/gpu";
  const int64_t count = std::ranges::count(slot.devices, resource, &Device::resource);
  if (Amount::whole(count) != amount_of(slot.capacity, resource) || static_cast<size_t>(count) > kMostGpuColumns)
    return;
  const std::vector<int64_t> shards = shards_of_gpus(slot);
  for (size_t i = 0; i < slot.devices.size(); ++i) {
    const Device& device = slot.devices[i];
    if (device.resource != resource) continue;
    kind.gpus.push_back({.column = kind.columns.size(),
                         .device = i,
                         .type_column = column_counting(kind, resource, device.type).value_or(0),
                         .shards = shards[kind.gpus.size()],
                         .shard_column = column_counting(kind, std::string(kShardResource), device.type).value_or(0)});
    kind.columns.push_back(fmt::format("gpu {}:", i));
  }
}

bool needs_pinning(const SlotClass& kind, const Amounts& want) {
  return !kind.gpus.empty() &&
         (amount_in(kind, want, ResourceId::gpu) > 0 || amount_in(kind, want, ResourceId::shard) > 0) &&
         std::ranges::none_of(kind.gpus, [&](const GpuColumn& gpu) { return want[gpu.column] > 0; });
}

std::vector<Amounts> pinnings(const SlotClass& kind, const AllowedGpus& allowed, const Amounts& want,
                              const GpuRoom& room, size_t most) {
  if (!needs_pinning(kind, want)) return {want};
  return PinSearch(kind, allowed, want, room).run(most);
}

bool pin(const SlotClass& kind, const AllowedGpus& allowed, Amounts& want, const GpuRoom& room) {
  if (!needs_pinning(kind, want)) return true;
  std::vector<Amounts> best = PinSearch(kind, allowed, want, room).run(1);
  if (!best.empty()) want = std::move(best.front());
  return !best.empty();
}

bool could_pin(const SlotClass& kind, const AllowedGpus& allowed, Amounts want) {
  return pin(kind, allowed, want, {kind.capacity, kind.capacity, kind.capacity});
}

void pin_as_held(const SlotState& slot, const ClaimPart& part, Amounts& want) {
  const SlotClass& kind = *slot.kind;
  retype_as_held(slot, part, want);
  for (const GpuColumn& gpu : kind.gpus) {
    if (find_device(part.devices, slot.spec->devices[gpu.device]) == part.devices.end()) continue;
    // A GPU that has changed its shards since is kept from others whole.
    const int64_t amount = part_wanted(kind, gpu, want);
    want[gpu.column] = amount > 0 ? amount : kWholeGpu;
  }
}

std::vector<Device> pick_devices(const Allocation& allocation) {
  const SlotState& slot = *allocation.slot;
  const SlotClass& kind = *slot.kind;
  std::vector<Device> picked;
  Amounts left = allocation.want;
  auto gpu = kind.gpus.begin();
  for (size_t i = 0; i < slot.device_users.size(); ++i) {
    const Device& device = slot.spec->devices[i];
    if (gpu != kind.gpus.end() && gpu->device == i) {
      if (left[(gpu++)->column] > 0) picked.push_back(device);
      continue;
    }
    const std::optional<size_t> column = column_counting(kind, device.resource, device.type);
    if (slot.device_users[i] > 0 || !column || left[*column] <= 0) continue;
    left[*column] -= Amount::kScale;
    picked.push_back(device);
  }
  return picked;
}

void lend_devices(const SlotState& slot, const Wants& asked, std::vector<Device>& picked) {
  const SlotClass& kind = *slot.kind;
  if (kind.unconsumed.empty()) return;
  std::map<std::string, int64_t> left;
  for (const Want& want : asked) {
    const auto column = static_cast<size_t>(kind.column(want.id));
    if (std::ranges::count(kind.unconsumed, column) > 0) left[kind.columns[column]] = want.amount;
  }
  for (const bool by_type : {true, false}) {
    for (const Device& device : slot.spec->devices) {
      int64_t& wanted = left[by_type ? device.resource + ":" + device.type : device.resource];
      if (wanted <= 0 || std::ranges::count(picked, device) > 0) continue;
      wanted -= Amount::kScale;
      if (by_type) left[device.resource] -= Amount::kScale;
      picked.push_back(device);
    }
  }
}

void use_devices(SlotState& slot, const ClaimPart& part, int64_t sign) {
  const std::vector<Device>& devices = slot.spec->devices;
  for (const Device& device : part.devices) {
    const auto found = find_device(devices, device);
    if (found != devices.end()) slot.device_users[found - devices.begin()] += static_cast<int32_t>(sign);
  }
}

}  // namespace allot::negotiator::scheduling
