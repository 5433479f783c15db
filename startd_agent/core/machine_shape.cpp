#include "startd_agent/core/machine_shape.h"

#include <algorithm>

#include <fmt/format.h>

#include "config/settings.h"
#include "schema/base/text.h"
#include "schema/classad/value.h"
#include "schema/jobs/job_variables.h"
#include "schema/resources/amount.h"
#include "schema/resources/slot_match.h"
#include "startd_agent/core/gpu_access.h"

namespace allot::agent {
namespace {

constexpr std::string_view kGpuName = "gpu";

// All that the machine has, before it is cut into slots.
struct Inventory {
  int64_t cpus = 0;
  int64_t memory_mib = 0;
  int64_t disk_kib = 0;
  std::vector<GresSpec> resources;
};

void add_detected_gpus(std::vector<GresSpec>& resources, const Hardware& hardware) {
  if (std::any_of(resources.begin(), resources.end(), [](const GresSpec& spec) { return spec.name == kGpuName; })) {
    return;
  }
  for (const Gpu& gpu : hardware.gpus) {
    resources.push_back({.name = std::string(kGpuName), .type = gpu.type, .count = 1, .ids = {gpu.id}});
  }
}

// MIG instances have no index, so where there are any, the GPUs that a configuration only counts are found by type.
std::vector<GresSpec> with_mig_ids(std::vector<GresSpec> resources, std::vector<Gpu> unused) {
  if (std::ranges::none_of(unused, &Gpu::is_mig_instance)) return resources;
  for (GresSpec& spec : resources) {
    if (spec.name != kGpuName || !spec.ids.empty()) continue;
    std::erase_if(unused, [&](const Gpu& gpu) {
      const bool suits = spec.type.empty() || (gpu.is_mig_instance() ? spec.type.ends_with(gpu.type)
                                                                     : spec.type.find("g.") == std::string::npos);
      if (!suits || std::ssize(spec.ids) == spec.count) return false;
      spec.ids.push_back(gpu.id);
      return true;
    });
    spec.count = std::ssize(spec.ids);
  }
  return resources;
}

Inventory take_inventory(const NodeSpec* node, const MachineShape& shape, const Hardware& hardware) {
  const int64_t usable_memory = std::max<int64_t>(hardware.memory_mib - shape.reserved_memory_mib, 1);
  if (node != nullptr) {
    return {node->cpus, node->memory_mib.value_or(usable_memory),
            node->disk_mib ? *node->disk_mib * 1024 : hardware.disk_kib, with_mig_ids(node->gres, hardware.gpus)};
  }
  Inventory inventory{shape.cpus.value_or(hardware.cpus), shape.memory_mib.value_or(usable_memory),
                      shape.disk_kib.value_or(hardware.disk_kib), with_mig_ids(shape.resources, hardware.gpus)};
  add_detected_gpus(inventory.resources, hardware);
  return inventory;
}

// The first slots get what does not divide evenly.
int64_t share_of(int64_t total, size_t slot, size_t slots) {
  const auto count = static_cast<int64_t>(slots);
  return total / count + (static_cast<int64_t>(slot) < total % count ? 1 : 0);
}

void add_units(Slot& slot, const GresSpec& spec, int64_t count) {
  const std::string resource = std::string(kGresPrefix) + spec.name;
  slot.capacity[resource] += Amount::whole(count);
  if (!spec.type.empty()) slot.capacity[resource + ":" + spec.type] += Amount::whole(count);
}

void deal_resources(const std::vector<GresSpec>& resources, std::vector<Slot>& slots) {
  std::map<std::string, size_t> dealt;
  for (const GresSpec& spec : resources) {
    if (spec.ids.empty() && spec.name != kGpuName) {
      for (size_t i = 0; i < slots.size(); ++i) add_units(slots[i], spec, share_of(spec.count, i, slots.size()));
      continue;
    }
    for (size_t unit = 0; unit < static_cast<size_t>(spec.count); ++unit) {
      const size_t number = dealt[spec.name]++;
      Slot& slot = slots[number % slots.size()];
      add_units(slot, spec, 1);
      slot.devices.push_back({std::string(kGresPrefix) + spec.name, spec.type,
                              unit < spec.ids.size() ? spec.ids[unit] : std::to_string(number)});
    }
  }
}

std::vector<Slot> cut_slots(const Inventory& inventory, std::optional<int64_t> fixed, const MachineShape& shape) {
  std::vector<Slot> slots(std::max<int64_t>(fixed.value_or(1), 1));
  const auto count = static_cast<int64_t>(slots.size());
  for (size_t i = 0; i < slots.size(); ++i) {
    Slot& slot = slots[i];
    slot.id = static_cast<int32_t>(i + 1);
    slot.partitionable = !fixed;
    slot.capacity = {{"cpu", Amount::whole(std::max<int64_t>(share_of(inventory.cpus, i, slots.size()), 1))},
                     {"mem", Amount::whole(inventory.memory_mib / count)},
                     {"disk", Amount::whole(inventory.disk_kib / count)}};
    slot.ad["SlotID"] = std::to_string(slot.id);
    const std::string prefix = std::to_string(slot.id) + ".";
    for (const auto& [key, expression] : shape.slot_attributes) {
      if (key.starts_with(prefix)) slot.ad[key.substr(prefix.size())] = expression;
    }
  }
  deal_resources(inventory.resources, slots);
  return slots;
}

AdText describe_machine(const std::string& name, const Inventory& inventory, const MachineShape& shape,
                        const Hardware& hardware) {
  AdText ad = shape.attributes;
  ad.insert({
      {"Machine", classad::quote(name)},
      {"Arch", classad::quote(hardware.arch)},
      {"OpSys", classad::quote("LINUX")},
      {"Start", shape.start.empty() ? "true" : shape.start},
      {"TotalCpus", std::to_string(inventory.cpus)},
      {"TotalMemory", std::to_string(inventory.memory_mib)},
      {"DetectedCpus", std::to_string(hardware.cpus)},
      {"DetectedCores", std::to_string(hardware.cores)},
      {"DetectedSockets", std::to_string(hardware.sockets)},
      {"DetectedNumaNodes", std::to_string(std::max<size_t>(hardware.cpus_by_numa_node.size(), 1))},
      {"DetectedMemory", std::to_string(hardware.memory_mib)},
      {"HasFileTransfer", "true"},
      {"CondorScratchDir", classad::quote(kScratchFolderMark)},
      {"FileSystemDomain",
       classad::quote(shape.filesystem_domain.empty() ? hardware.host_name : shape.filesystem_domain)},
  });
  return ad;
}

// Shards that stayed would be dealt among the other GPUs, and each of those given out more than once.
void take_out_shards(Slot& slot, const Device& gpu) {
  const auto before = std::count_if(slot.devices.begin(), std::ranges::find(slot.devices, gpu),
                                    [&](const Device& other) { return other.resource == gpu.resource; });
  const Amount shards = Amount::whole(shards_of_gpus(slot)[before]);
  for (const std::string& resource : {std::string(kShardResource), fmt::format("{}:{}", kShardResource, gpu.type)}) {
    if (slot.capacity.contains(resource)) slot.capacity[resource] -= shards;
  }
}

void take_out(Slot& slot, const Device& device) {
  take_out_shards(slot, device);
  slot.capacity[device.resource] -= Amount::whole(1);
  if (!device.type.empty()) slot.capacity[device.resource + ":" + device.type] -= Amount::whole(1);
  std::erase(slot.devices, device);
}

// As in HTCondor, what all of a slot's GPUs have alike is in its own ad too.
void describe_common_properties(Slot& slot) {
  if (slot.gpu_ads.empty()) return;
  for (const auto& property : slot.gpu_ads.front().ad) {
    const auto has_it = [&](const GpuAd& gpu) {
      return gpu.ad.contains(property.first) && gpu.ad.at(property.first) == property.second;
    };
    if (std::ranges::all_of(slot.gpu_ads, has_it)) slot.ad.emplace("GPUs_" + property.first, property.second);
  }
}

void add_gpu_findings(Machine& machine, const std::vector<Gpu>& gpus) {
  std::vector<std::string> offline, reasons;
  for (Slot& slot : machine.slots) {
    for (const Device& device : std::vector(slot.devices)) {
      const Gpu* gpu = device.resource == "gres/gpu" ? find_gpu(gpus, device.id) : nullptr;
      if (gpu == nullptr) continue;
      if (!gpu->fault.empty() || gpu->idle_since) machine.gpu_notes.push_back({device.id, gpu->fault, gpu->idle_since});
      if (gpu->fault.empty()) {
        slot.gpu_ads.emplace_back(GpuAd{device.id, gpu->properties}).ad["Id"] = classad::quote(device.id);
        continue;
      }
      take_out(slot, device);
      offline.push_back(device.id);
      if (!contains(reasons, gpu->fault)) reasons.push_back(gpu->fault);
    }
    describe_common_properties(slot);
  }
  if (offline.empty()) return;
  machine.ad["OfflineGPUs"] = classad::quote(join(offline));
  machine.ad["OfflineGPUsReason"] = classad::quote(join(reasons, "; "));
}

template <class T>
void prefer_own(T& pool, const T& own) {
  if (own != T{}) pool = own;
}

void overlay_shape(MachineShape& pool, const MachineShape& own) {
  prefer_own(pool.cpus, own.cpus);
  prefer_own(pool.memory_mib, own.memory_mib);
  prefer_own(pool.disk_kib, own.disk_kib);
  prefer_own(pool.resources, own.resources);
  prefer_own(pool.slots, own.slots);
  prefer_own(pool.reserved_memory_mib, own.reserved_memory_mib);
  prefer_own(pool.start, own.start);
  prefer_own(pool.execute_folder, own.execute_folder);
  prefer_own(pool.filesystem_domain, own.filesystem_domain);
  for (const auto& [name, expression] : own.attributes) pool.attributes[name] = expression;
  for (const auto& [name, expression] : own.slot_attributes) pool.slot_attributes[name] = expression;
}

void overlay_hooks(HookSettings& pool, const HookSettings& own) {
  const HookSettings defaults = config::default_settings().hooks;
  prefer_own(pool.prolog, own.prolog);
  prefer_own(pool.epilog, own.epilog);
  prefer_own(pool.health_check, own.health_check);
  prefer_own(pool.reboot, own.reboot);
  prefer_own(pool.energy, own.energy);
  prefer_own(pool.job_wrapper, own.job_wrapper);
  prefer_own(pool.task_prolog, own.task_prolog);
  prefer_own(pool.task_epilog, own.task_epilog);
  prefer_own(pool.container_runtime, own.container_runtime);
  if (own.gpu_check_interval != defaults.gpu_check_interval) pool.gpu_check_interval = own.gpu_check_interval;
  if (own.timeout != defaults.timeout) pool.timeout = own.timeout;
  if (own.health_check_interval != defaults.health_check_interval) {
    pool.health_check_interval = own.health_check_interval;
  }
}

}  // namespace

Machine shape_machine(const std::string& name, const Settings& settings, const Hardware& hardware) {
  const NodeSpec* node = config::find_node(settings, name);
  const Inventory inventory = take_inventory(node, settings.shape, hardware);
  Machine machine{.name = name,
                  .ad = describe_machine(name, inventory, settings.shape, hardware),
                  .slots = cut_slots(inventory, node != nullptr ? std::nullopt : settings.shape.slots, settings.shape)};
  machine.host_name = hardware.host_name;
  add_gpu_findings(machine, hardware.gpus);
  if (!settings.hooks.container_runtime.empty() || !hardware.container_runtime.empty()) {
    for (const char* attribute : {"HasContainer", "HasSingularity", "HasSIF", "HasSandboxImage", "HasDockerURL"})
      machine.ad.emplace(attribute, "true");
  }
  if (node != nullptr) {
    machine.features = node->features;
    machine.address = node->address;
  }
  return machine;
}

void admit_only(Machine& machine, const std::string& user) {
  std::string& start = machine.ad["Start"];
  start = fmt::format("({}) && (TARGET.Owner =?= undefined || TARGET.Owner =?= {})", start, classad::quote(user));
}

void leave_to_pilot(MachineShape& pool) {
  std::erase_if(pool.resources, [](const GresSpec& spec) { return spec.name == kGpuName; });
  pool.slots.reset();
}

Settings with_own_settings(Settings pool, const Settings& own, const std::string& name) {
  if (const NodeSpec* node = config::find_node(own, name)) {
    pool.nodes = {*node};
  } else if (own.shape.cpus || own.shape.memory_mib || own.shape.slots || !own.shape.resources.empty()) {
    pool.nodes.clear();
  }
  overlay_shape(pool.shape, own.shape);
  overlay_hooks(pool.hooks, own.hooks);
  if (own.jobs.enforce_requests) pool.jobs.unconfined = own.jobs.unconfined;
  pool.jobs.enforce_requests |= own.jobs.enforce_requests;
  return pool;
}

}  // namespace allot::agent
