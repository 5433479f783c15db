#include "negotiator/scheduler/machines/slot_ad.h"

#include <algorithm>

#include "schema/base/clock.h"
#include "schema/jobs/job_id.h"
#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"

namespace allot::negotiator::scheduling {
namespace {

using classad::quote;

// Empty for a typed amount, which has no attribute of its own.
std::string attribute_of(const std::string& resource) {
  if (resource == "cpu") return "Cpus";
  if (resource == "mem") return "Memory";
  if (resource == "disk") return "Disk";
  if (resource == "gres/gpu") return "GPUs";
  const std::string name = resource.substr(resource.find('/') + 1);
  return classad::is_attribute_name(name) ? name : "";
}

}  // namespace

classad::Ad parse_ad(const AdText& text) {
  classad::Ad ad;
  for (const auto& [name, expression] : text) {
    if (!ad.set_text(name, expression)) ad.set(name, classad::Value::error());
  }
  return ad;
}

AdText whole_slot_ad(const Machine& machine, const Slot& slot) {
  AdText ad = machine.ad;
  for (const auto& [name, expression] : slot.ad) {
    std::erase_if(ad, [&, &own = name](const auto& entry) { return iequals(entry.first, own); });
    ad[name] = expression;
  }
  ad.insert({{"MyType", quote("Machine")},
             {"Machine", quote(machine.name)},
             {"Name", quote(fmt::format("slot{}@{}", slot.id, machine.name))},
             {"SlotID", std::to_string(slot.id)},
             {"SlotType", quote(slot.partitionable ? "Partitionable" : "Static")},
             {"State", quote("Unclaimed")},
             {"Activity", quote("Idle")}});
  if (slot.partitionable) ad["PartitionableSlot"] = "true";
  if (!machine.features.empty()) ad["Features"] = quote(join(machine.features));
  if (machine.retires) ad["RetirementDate"] = std::to_string(unix_seconds(*machine.retires));
  for (const auto& [resource, amount] : slot.capacity) {
    const std::string name = attribute_of(resource);
    if (name.empty()) continue;
    Amount total;
    for (const Slot& sibling : machine.slots) total += amount_of(sibling.capacity, resource);
    ad.emplace("Total" + name, to_string(total));
    ad.emplace("TotalSlot" + name, to_string(amount));
  }
  set_resource_attributes(ad, slot, slot.capacity);
  return ad;
}

const AdText& discovered_of(const Slot& slot, const Device& gpu) {
  static const AdText nothing;
  const auto found = std::ranges::find(slot.gpu_ads, gpu.id, &GpuAd::id);
  return found == slot.gpu_ads.end() || gpu.resource != "gres/gpu" ? nothing : found->ad;
}

classad::Ad gpu_ad(const classad::Ad& whole_slot, const Slot& slot, const Device& gpu) {
  classad::Ad ad;
  for (const auto& [name, expr] : whole_slot.own()) {
    if (istarts_with(name, kGpuAttributePrefix))
      ad.set(std::string_view(name).substr(kGpuAttributePrefix.size()), expr);
  }
  ad.update(parse_ad(discovered_of(slot, gpu)));
  return ad;
}

void set_resource_attributes(AdText& ad, const Slot& slot, const Tres& amounts) {
  for (const auto& entry : slot.capacity) {
    const std::string name = attribute_of(entry.first);
    if (!name.empty()) ad[name] = to_string(amount_of(amounts, entry.first));
  }
}

AdText claimed_slot_ad(AdText whole, const Slot& slot, const Claim& claim, const ClaimPart& part) {
  AdText ad = std::move(whole);
  if (slot.partitionable) set_resource_attributes(ad, slot, part.resources);
  ad["State"] = quote("Claimed");
  ad["Activity"] = quote(claim.attempt > 0 ? "Busy" : "Idle");
  ad["RemoteOwner"] = quote(claim.facts.user);
  ad["RemoteUser"] = quote(claim.facts.user);
  ad["EnteredCurrentActivity"] = ad["JobStart"] = std::to_string(unix_seconds(claim.started));
  ad["AllocTRES"] = quote(format_tres(part.resources));
  if (!claim.facts.accounting_group.empty()) ad["AccountingGroup"] = quote(claim.facts.accounting_group);
  if (claim.attempt > 0) {
    ad["JobId"] = quote(to_string(claim.job));
    ad["GlobalJobId"] = quote(fmt::format("{}#{}", claim.submitter, to_string(claim.job)));
  }
  // A job on several machines holds its tokens once.
  if (!claim.limits.empty() && &part == &claim.parts.front()) ad["ConcurrencyLimits"] = quote(claim.limits);
  std::map<std::string, std::vector<std::string>> assigned;
  for (const Device& device : part.devices) assigned[attribute_of(device.resource)].push_back(device.id);
  for (const auto& [name, ids] : assigned) {
    if (!name.empty()) ad["Assigned" + name] = quote(join(ids));
  }
  return ad;
}

}  // namespace allot::negotiator::scheduling
