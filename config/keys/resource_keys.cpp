#include <algorithm>

#include "config/keys/sections.h"
#include "config/rules/resource_kinds.h"
#include "config/rules/slot_weight.h"
#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"

namespace allot::config {
namespace {

// AccountingStorageTRES names it if it can, since limits and reports use that name.
void read_burst_buffer(Loading& loading) {
  AccountingSettings& accounting = loading.settings().accounting;
  const auto type = [&](std::string_view text) -> Status {
    const std::string name = to_lower(text.substr(text.rfind('/') + 1));
    if (name == "none") return {};
    return into(accounting.burst_buffer, parse_tres_name)(std::string(kBurstBufferPrefix) + name);
  };
  const auto size = [&](std::string_view text) -> Status {
    ALLOT_ASSIGN(const int64_t mib, read_mebibytes(text));
    accounting.burst_buffer_size = {Amount::whole(mib), loading.origin_of("BURST_BUFFER_SIZE"), "BURST_BUFFER_SIZE"};
    return {};
  };
  loading.apply({{"BurstBufferType", type}, {"BURST_BUFFER_SIZE", size}}, "NEGOTIATOR");
  const auto listed = std::ranges::find_if(
      accounting.tracked_tres, [](const std::string& name) { return name.starts_with(kBurstBufferPrefix); });
  if (listed != accounting.tracked_tres.end() && !contains(accounting.tracked_tres, accounting.burst_buffer))
    accounting.burst_buffer = *listed;
  if (accounting.burst_buffer.empty() && accounting.burst_buffer_size) accounting.burst_buffer = "bb/generic";
  if (!accounting.burst_buffer.empty() && !is_tracked(accounting, accounting.burst_buffer))
    accounting.tracked_tres.push_back(accounting.burst_buffer);
}

// One that Allot cannot evaluate is only warned of, so that a condor_config still loads.
Status set_slot_weight(Loading& loading, std::string_view text) {
  Settings& settings = loading.settings();
  ALLOT_ASSIGN(const std::string expression, read_expression(text));
  Result<SlotWeight> weight = SlotWeight::parse(expression, settings);
  if (weight && !weight->of({{"cpu", Amount::whole(1)}, {"mem", Amount::whole(1024)}, {"disk", Amount::whole(1024)}}))
    weight = fail("it does not give a number from 0 up");
  if (!weight) {
    loading.warn(loading.origin_of("SLOT_WEIGHT"), "SLOT_WEIGHT has no effect: " + weight.error().message);
    return {};
  }
  settings.priority.slot_weight = settings.shape.attributes["SlotWeight"] = expression;
  return {};
}

template <class Map>
void warn_of_uncounted(Loading& loading, const Map& named, const std::string& origin, std::string_view what) {
  for (const auto& entry : named) {
    if (const auto why = why_uncounted(loading.settings(), entry.first, false))
      loading.warn(origin, fmt::format("{} on {} has no effect: {}", what, entry.first, *why));
  }
}

}  // namespace

void read_resource_keys(Loading& loading) {
  read_burst_buffer(loading);
  loading.apply({{"SLOT_WEIGHT", [&](std::string_view text) { return set_slot_weight(loading, text); }}}, "STARTD");
}

void report_uncounted_resources(Loading& loading) {
  const Settings& settings = loading.settings();
  warn_of_uncounted(loading, settings.priority.weight_tres, loading.origin_of("PriorityWeightTRES"), "a weight");
  for (const PartitionSpec& partition : settings.partitions)
    warn_of_uncounted(loading, partition.billing_weights, partition.origin, "a weight");
  for (const NamedLimit& limit : settings.limits) {
    warn_of_uncounted(loading, limit.maximum, limit.origin, "a limit");
    warn_of_uncounted(loading, limit.percent, limit.origin, "a limit");
  }
}

}  // namespace allot::config
