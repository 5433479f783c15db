#include "config/keys/sections.h"
#include "schema/classad/expr.h"
#include "schema/resources/gres.h"

namespace allot::config {
namespace {

constexpr std::string_view kResourcePrefix = "MACHINE_RESOURCE_";
constexpr int64_t kMostSlots = 100'000;

// A count, or the names of the units: "CUDA0, CUDA1".
Status add_machine_resource(MachineShape& shape, const std::string& spelling, std::string_view text) {
  if (!classad::is_attribute_name(spelling)) return fail("'{}' is not a name of letters, digits and _", spelling);
  if (read_choice(spelling, {"cpus", "memory", "disk", "swap"})) return fail("set NUM_CPUS, MEMORY or DISK instead");
  GresSpec resource = {.name = iequals(spelling, "gpus") ? "gpu" : to_lower(spelling), .spelling = spelling};
  const Result<int64_t> count = read_count(text);
  const Result<Amount> large = parse_gres_count(text);
  if (count) {
    resource.count = *count;
  } else if (large && resource.name != "gpu" && large->floor() == large->ceil()) {
    resource.count = large->floor();
  } else {
    resource.ids = split_list(text, ", \t\n");
    resource.count = static_cast<int64_t>(resource.ids.size());
    if (resource.ids.size() < 2 && text.find_first_of("-.0123456789") == 0) return count.error();
  }
  shape.resources.push_back(std::move(resource));
  return {};
}

// The N and NAME of SLOT<N>_NAME.
std::optional<std::pair<int64_t, std::string>> slot_key_parts(const std::string& key) {
  const size_t underscore = key.find('_');
  if (!istarts_with(key, "SLOT") || underscore == std::string::npos) return std::nullopt;
  const std::optional<int64_t> slot = parse_integer(key.substr(4, underscore - 4));
  return slot ? std::optional(std::pair(*slot, key.substr(underscore + 1))) : std::nullopt;
}

void read_slot_attributes(Loading& loading, const std::vector<Assignment>& assignments) {
  MachineShape& shape = loading.settings().shape;
  std::map<std::string, const Macro*, ILess> listed;  // each attribute, and the line that lists it
  for (const auto& [key, macro] : assignments) {
    const auto slot = slot_key_parts(key);
    if (!read_choice(slot ? slot->second : key, {"STARTD_ATTRS", "STARTD_EXPRS"})) continue;
    const std::string names = loading.value_of(*macro).value_or("");
    for (const std::string& name : split_list(without_comment(names), ", \t\n")) listed.emplace(name, macro);
  }
  std::set<std::string, ILess> defined;
  for (const auto& [key, macro] : assignments) {
    const auto slot = slot_key_parts(key);
    const auto found = listed.find(slot ? slot->second : key);
    if (found == listed.end()) continue;
    const std::string& name = found->first;
    defined.insert(name);
    loading.apply(*macro, [&](std::string_view text) {
      return into(slot ? shape.slot_attributes[fmt::format("{}.{}", slot->first, name)] : shape.attributes[name],
                  read_expression)(text);
    });
  }
  for (const auto& [name, macro] : listed) {
    if (!classad::is_attribute_name(name)) {
      loading.fault(macro->origin, fmt::format("{}: '{}' is not an attribute's name", macro->name, printable(name)));
    } else if (!defined.contains(name)) {
      loading.warn(macro->origin, fmt::format("{} lists {}, which is not set anywhere", macro->name, name));
    }
  }
}

// Of HTCondor's templates only the static slots change anything: Allot always carves slots up and looks for GPUs.
void read_templates(Loading& loading) {
  MachineShape& shape = loading.settings().shape;
  for (const Macro& line : loading.configuration().templates) {
    const std::vector<std::string> words = split_list(to_lower(line.value), ":, \t");
    if (words == std::vector<std::string>{"feature", "staticslots"}) {
      const Macro* detected = loading.configuration().macros.find("DETECTED_CPUS");
      if (!shape.slots) shape.slots = shape.cpus ? shape.cpus : parse_integer(detected->value);
    } else if (words.size() != 2 || words[0] != "feature" || (words[1] != "gpus" && words[1] != "partitionableslot")) {
      loading.note_unused(line.origin, "use " + printable(line.value));
    }
  }
}

}  // namespace

void read_machine_keys(Loading& loading) {
  MachineShape& shape = loading.settings().shape;
  loading.apply(
      {
          {"NUM_CPUS", into(shape.cpus, read_count_cap)},
          {"MEMORY", into(shape.memory_mib, read_memory_cap)},
          {"DISK", into(shape.disk_kib, read_kibibytes)},
          {"NUM_SLOTS", into(shape.slots, read_count_cap)},
          {"RESERVED_MEMORY", into(shape.reserved_memory_mib, read_mebibytes)},
          {"START", into(shape.start, read_expression)},
          {"EXECUTE", into(shape.execute_folder, read_text)},
          {"FILESYSTEM_DOMAIN", into(shape.filesystem_domain, read_text)},
      },
      "STARTD");
  const std::vector<Assignment> assignments = loading.assignments("STARTD");
  for (const Assignment& assignment : assignments) {
    if (!istarts_with(assignment.key, kResourcePrefix)) continue;
    const std::string name = assignment.key.substr(kResourcePrefix.size());
    if (iequals(name, "NAMES") || istarts_with(name, "INVENTORY_")) continue;
    loading.apply(*assignment.macro, [&](std::string_view text) { return add_machine_resource(shape, name, text); });
  }
  read_slot_attributes(loading, assignments);

  const int64_t most_slots = std::min(shape.cpus.value_or(kMostSlots), kMostSlots);
  if (shape.slots && *shape.slots > most_slots) {
    loading.fault(loading.configuration().macros.find("NUM_SLOTS")->origin,
                  fmt::format("NUM_SLOTS: {} slots are too many; each needs a CPU, and the most is {}", *shape.slots,
                              most_slots));
  }
  read_templates(loading);
}

}  // namespace allot::config
