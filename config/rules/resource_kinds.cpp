#include "config/rules/resource_kinds.h"

#include <set>

#include "config/settings.h"
#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot::config {
namespace {

struct ResourceKind {
  std::string_view name;  // one that ends in '/' stands for all that begin so
  Counting counting = Counting::held;
  std::string_view note;  // for a limit that cannot count it
};

// Every other resource is held.
constexpr ResourceKind kResourceKinds[] = {
    {"energy", Counting::spent, "it is known only once a job has ended, so only a budget in GrpTRESMins can limit it"},
    {"vmem", Counting::absent, "no job asks for virtual memory; limit mem instead"},
    {"pages", Counting::absent, "no job asks for page faults"},
    {"fs/", Counting::absent, "no job asks for a file system's traffic; a concurrency limit can stand for it"},
    {"ic/", Counting::absent, "nothing measures an interconnect's traffic"},
};

const ResourceKind* find_resource_kind(std::string_view resource) {
  for (const ResourceKind& kind : kResourceKinds) {
    if (kind.name.ends_with('/') ? resource.starts_with(kind.name) : resource == kind.name) return &kind;
  }
  return nullptr;
}

std::vector<std::string> configured_resources(const Settings& settings) {
  std::set<std::string> names;
  for (const NodeSpec& node : settings.nodes) {
    for (const auto& [name, amount] : capacity_of(node)) {
      if (name.starts_with(kGresPrefix)) names.insert(name);
    }
  }
  for (const GresSpec& gres : settings.shape.resources) names.insert(std::string(kGresPrefix) + gres.name);
  for (const auto& [name, limit] : settings.tokens.limits) names.insert(std::string(kTokenPrefix) + name);
  if (!settings.accounting.burst_buffer.empty()) names.insert(settings.accounting.burst_buffer);
  return {names.begin(), names.end()};
}

}  // namespace

Counting counting_of(std::string_view resource) {
  const ResourceKind* kind = find_resource_kind(resource);
  return kind == nullptr ? Counting::held : kind->counting;
}

bool is_tracked(const AccountingSettings& accounting, std::string_view resource) {
  return accounting.tracks_all || resource == "disk" || contains(standard_resources(), resource) ||
         contains(accounting.tracked_tres, resource);
}

const std::vector<std::string>& standard_resources() {
  static const std::vector<std::string> names{"cpu", "mem", "energy", "node", "billing", "fs/disk", "vmem", "pages"};
  return names;
}

std::vector<std::string> tracked_resources(const Settings& settings) {
  std::vector<std::string> names = standard_resources();
  const AccountingSettings& accounting = settings.accounting;
  const std::vector<std::string> own = accounting.tracks_all ? configured_resources(settings) : accounting.tracked_tres;
  names.insert(names.end(), own.begin(), own.end());
  return names;
}

std::optional<std::string> why_uncounted(const Settings& settings, std::string_view resource, bool in_budget) {
  const std::string& buffer = settings.accounting.burst_buffer;
  if (resource.starts_with(kBurstBufferPrefix) && resource != buffer)
    return buffer.empty() ? "the pool has no burst buffer; set BURST_BUFFER_SIZE" : "the burst buffer is " + buffer;
  const ResourceKind* kind = find_resource_kind(resource);
  if (kind == nullptr) return std::nullopt;
  if (kind->counting != Counting::spent || !in_budget) return std::string(kind->note);
  if (settings.hooks.energy.empty()) return "the pool has no ENERGY_HOOK to measure it";
  return std::nullopt;
}

int64_t tracked_number(const std::vector<std::string>& tracked, std::string_view resource) {
  constexpr int64_t kFirstOfSite = 1001;
  const int64_t place = std::find(tracked.begin(), tracked.end(), resource) - tracked.begin();
  const int64_t standard = std::ssize(standard_resources());
  return place == std::ssize(tracked) ? 0 : place < standard ? place + 1 : kFirstOfSite + place - standard;
}

}  // namespace allot::config
