#include "startd_agent/core/machine_shape.h"

#include <algorithm>

#include <fmt/format.h>

#include "config/settings.h"
#include "schema/classad/value.h"
#include "schema/jobs/job_variables.h"
#include "schema/resources/amount.h"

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

Inventory take_inventory(const NodeSpec* node, const MachineShape& shape, const Hardware& hardware) {
  const int64_t usable_memory = std::max<int64_t>(hardware.memory_mib - shape.reserved_memory_mib, 1);
  if (node != nullptr) {
    return {node->cpus, node->memory_mib.value_or(usable_memory),
            node->disk_mib ? *node->disk_mib * 1024 : hardware.disk_kib, node->gres};
  }
  Inventory inventory{shape.cpus.value_or(hardware.cpus), shape.memory_mib.value_or(usable_memory),
                      shape.disk_kib.value_or(hardware.disk_kib), shape.resources};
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
