#include "negotiator/scheduler/machines/hosts.h"

#include "config/settings.h"
#include "negotiator/scheduler/machines/devices.h"
#include "negotiator/scheduler/machines/slot_ad.h"
#include "schema/jobs/job_attributes.h"
#include "schema/resources/amount.h"

namespace allot::negotiator::scheduling {
namespace {

std::string_view without_type(std::string_view resource) {
  return resource.substr(0, resource.find(':'));
}

std::string size_key(const Slot& slot) {
  std::string key = slot.partitionable ? "carved" : "fixed";
  for (const auto& [resource, amount] : slot.capacity) {
    if (resource != "disk") key += fmt::format(",{}={}", resource, amount.ticks);
  }
  return key;
}

}  // namespace

config::Period window_of(const Reservation& reservation, WallTime at) {
  if (reservation.floats_ahead) return {end_of(at, *reservation.floats_ahead), kForever};
  return config::period_of(reservation, at);
}

SlotState* Host::slot(int32_t id) {
  if (id >= 1 && id <= std::ssize(slots) && slots[id - 1].spec->id == id) return &slots[id - 1];
  for (SlotState& candidate : slots) {
    if (candidate.spec->id == id) return &candidate;
  }
  return nullptr;
}

Distinctions distinctions_of(const Request& request) {
  Distinctions found;
  const classad::Ad ad = parse_ad(request.ad);
  for (const auto& entry : ad.own()) {
    if (entry.second.literal() != nullptr) continue;
    const classad::References references = ad.references_of(entry.second);
    found.attributes.insert(found.attributes.end(), references.target.begin(), references.target.end());
    if (references.incomplete) found.attributes.emplace_back("name");
    if (!iequals(entry.first, attr::kRequireGpus)) continue;
    for (const std::string& name : references.target) found.attributes.push_back(to_lower(kGpuAttributePrefix) + name);
  }
  for (const auto* list : {&request.required_nodes, &request.excluded_nodes, &request.allowed_nodes}) {
    if (!list->empty()) found.node_lists.push_back(join(*list));
  }
  return found;
}

Hosts::Hosts() {
  for (const char* name : {"cpu", "mem", "disk", "gres/gpu", "gres/shard"}) resource_id(name);
}

ResourceId Hosts::resource_id(const std::string& name) {
  const auto [at, is_new] = resource_ids_.try_emplace(name, static_cast<ResourceId>(resource_names_.size()));
  if (is_new) resource_names_.push_back(name);
  return at->second;
}

Wants Hosts::wants_of(const Tres& per_machine) {
  Wants wants;
  for (const auto& [resource, amount] : per_machine) {
    if (amount > Amount{}) wants.push_back({resource_id(resource), amount.ticks});
  }
  return wants;
}

Host* Hosts::find(const std::string& name) {
  const auto found = hosts_.find(name);
  return found == hosts_.end() ? nullptr : &found->second;
}

Host& Hosts::add(const Machine& machine, bool open) {
  Host& host = hosts_[machine.name];
  if (host.arrival == 0) host.arrival = ++arrivals_;
  host.machine = machine;
  host.open = open;
  host.slots = std::vector<SlotState>(machine.slots.size());
  for (size_t i = 0; i < host.slots.size(); ++i) {
    host.slots[i].host = &host;
    host.slots[i].spec = &host.machine.slots[i];
  }
  totals_.clear();
  return host;
}

bool Hosts::notice(const Distinctions& distinctions) {
  const size_t before = attributes_.size() + node_lists_.size();
  attributes_.insert(distinctions.attributes.begin(), distinctions.attributes.end());
  node_lists_.insert(distinctions.node_lists.begin(), distinctions.node_lists.end());
  return attributes_.size() + node_lists_.size() == before;
}

void Hosts::dissolve() {
  classified_ = false;
  classes_.clear();
  class_by_key_.clear();
  node_lists_.clear();
  totals_.clear();
}

void Hosts::read_listings(WallTime now) {
  const Policy& policy = rules_->policy();
  listings_.clear();
  unlisted_reservations_.clear();
  int64_t position = 0;
  unconsumed_.clear();
  for (const NodeSpec& node : policy.settings.nodes) {
    Listing& listing = listings_[node.name] = {position++, node.weight, config::cpus_in_a_core(node)};
    for (const GresSpec& gres : node.gres) {
      if (gres.no_consume) unconsumed_.insert(listing.unconsumed.emplace_back(std::string(kGresPrefix) + gres.name));
    }
  }
  for (const PartitionSpec& partition : policy.settings.partitions) {
    if (partition.all_nodes) continue;
    for (const std::string& name : partition.nodes) listings_[name].partitions.push_back(partition.name);
  }
  for (const auto& [unused, reservation] : policy.accounts.reservations) {
    if (window_of(reservation, now).end <= now) continue;
    if (reservation.nodes.empty()) unlisted_reservations_.push_back(&reservation);
    for (const std::string& name : reservation.nodes) listings_[name].reservations.push_back(&reservation);
  }
  size_t number = 0;
  for (const std::string& list : node_lists_) {
    for (const std::string& name : split_list(list)) listings_[name].node_lists += fmt::format("{},", number);
    ++number;
  }
}

Hosts::Listing Hosts::listing_of(const std::string& name) const {
  const auto found = listings_.find(name);
  Listing listing = found == listings_.end() ? Listing{} : found->second;
  for (const PartitionSpec& partition : rules_->policy().settings.partitions) {
    if (partition.all_nodes) listing.partitions.push_back(partition.name);
  }
  for (const Reservation* reservation : unlisted_reservations_) {
    if (reservation->partition.empty() || contains(listing.partitions, reservation->partition)) {
      listing.reservations.push_back(reservation);
    }
  }
  return listing;
}

void Hosts::classify_all(const config::Rulebook& rules, WallTime now) {
  rules_ = &rules;
  has_gpu_columns_ = wants_gpu_columns_;
  read_listings(now);
  // In order of arrival, so that classes are numbered as they would have been one by one.
  std::vector<Host*> hosts;
  hosts.reserve(hosts_.size());
  for (auto& entry : hosts_) hosts.push_back(&entry.second);
  std::sort(hosts.begin(), hosts.end(), [](const Host* a, const Host* b) { return a->arrival < b->arrival; });
  for (Host* host : hosts) classify(*host);
  classified_ = true;
}

const std::string& Hosts::signature_of(SlotState& slot) const {
  if (slot.signature_of == attributes_.size()) return slot.signature;
  const classad::Ad ad = parse_ad(whole_slot_ad(slot.host->machine, *slot.spec));
  std::set<std::string> names;
  for (const std::string& name : attributes_) {
    const classad::Expr* expr = ad.find(name);
    if (expr == nullptr) continue;
    names.insert(name);
    const classad::References references = ad.references_of(*expr);
    names.insert(references.own.begin(), references.own.end());
    if (references.incomplete) names.insert("name");
  }
  slot.signature.clear();
  for (const std::string& name : names) {
    if (const classad::Expr* expr = ad.find(name)) slot.signature += fmt::format("{}={};", name, expr->unparse());
  }
  slot.signature_of = attributes_.size();
  return slot.signature;
}

// The columns go by the order of the GPUs, and a requirement by what each one is.
std::string Hosts::gpus_key(const Slot& slot) const {
  std::string key;
  if (!has_gpu_columns_) return key;
  for (const Device& device : slot.devices) {
    key += fmt::format("{}:{}", device.resource, device.type);
    for (const auto& [name, expression] : discovered_of(slot, device)) {
      if (attributes_.contains(to_lower(name))) key += fmt::format(" {}={}", name, expression);
    }
    key += ';';
  }
  return key;
}

bool Hosts::is_ever_unconsumed(ResourceId id) const {
  return !unconsumed_.empty() && unconsumed_.contains(without_type(resource_name(id)));
}

bool Hosts::classify(Host& host) {
  const Machine& machine = host.machine;
  const Listing listing = listing_of(machine.name);
  std::string shared = fmt::format("{}|{}|{}|{}|{}|{}|", listing.weight, listing.cpus_in_a_core,
                                   join(listing.partitions), listing.node_lists, join(machine.features),
                                   machine.retires.value_or(kForever).time_since_epoch().count());
  for (const Reservation* reservation : listing.reservations) shared += reservation->name + ",";
  shared += join(listing.unconsumed);
  int64_t order = listing.position.value_or(std::ssize(rules_->policy().settings.nodes) + host.arrival) * kSlotsInOrder;

  bool known = true;
  for (SlotState& slot : host.slots) {
    SlotClass*& kind = class_by_key_[fmt::format("{}|{}|{}|{}", shared, size_key(*slot.spec), signature_of(slot),
                                                 gpus_key(*slot.spec))];
    if (kind == nullptr) {
      kind = &new_class(slot, listing);
      known = false;
    }
    slot.kind = kind;
    slot.free = kind->whole_of(*slot.spec);
    slot.disk = slot.free.back();
    slot.packing.order = order++;
    slot.tenants.clear();
    slot.fences.clear();
    slot.reclaimable = 0;
    slot.indexed = false;
    slot.device_users.assign(slot.spec->devices.size(), 0);
    known = known && slot.disk <= kind->capacity.back();
    kind->capacity.back() = std::max(kind->capacity.back(), slot.disk);
    kind->members.push_back(&slot);
    if (host.open) kind->enter(slot);
  }
  return known;
}

SlotClass& Hosts::new_class(const SlotState& slot, const Listing& listing) {
  SlotClass& kind = *classes_.emplace_back(std::make_unique<SlotClass>());
  kind.number = classes_.size() - 1;
  kind.weight = listing.weight;
  kind.cpus_in_a_core = listing.cpus_in_a_core;
  kind.partitionable = slot.spec->partitionable;
  kind.partitions = listing.partitions;
  kind.retires = slot.host->machine.retires.value_or(kForever);
  for (const Reservation* reservation : listing.reservations) {
    kind.reservations.push_back(reservation->name);
    if (reservation->whole_nodes) kind.windows.push_back(reservation);
  }
  kind.restricted = kind.retires != kForever || !kind.windows.empty();
  kind.ad = parse_ad(whole_slot_ad(slot.host->machine, *slot.spec));
  lay_out_columns(kind, *slot.spec, listing);
  return kind;
}

void Hosts::lay_out_columns(SlotClass& kind, const Slot& slot, const Listing& listing) {
  const Tres& capacity = slot.capacity;
  kind.columns = {"cpu", "mem"};
  for (const auto& [resource, amount] : capacity) {
    if (resource == "cpu" || resource == "mem" || resource == "disk") continue;
    const size_t colon = resource.find(':');
    if (colon != std::string::npos && capacity.contains(resource.substr(0, colon))) continue;
    TypedResource split{.total = kind.columns.size()};
    kind.columns.push_back(resource);
    const std::string prefix = resource + ":";
    Amount untyped = amount;
    for (auto at = capacity.lower_bound(prefix); at != capacity.end() && at->first.starts_with(prefix); ++at) {
      split.types.push_back(kind.columns.size());
      kind.columns.push_back(at->first);
      untyped -= at->second;
    }
    if (split.types.empty()) continue;
    if (untyped > Amount{}) {
      split.types.push_back(kind.columns.size());
      kind.columns.push_back(prefix);
    }
    kind.typed.push_back(std::move(split));
  }
  for (size_t i = 0; i < kind.columns.size(); ++i) {
    if (std::ranges::count(listing.unconsumed, without_type(kind.columns[i])) > 0) kind.unconsumed.push_back(i);
  }
  if (has_gpu_columns_ && !contains(listing.unconsumed, "gres/gpu")) add_gpu_columns(kind, slot);
  kind.columns.emplace_back("disk");
  for (size_t i = 0; i < kind.columns.size(); ++i) {
    const auto id = static_cast<size_t>(resource_id(kind.columns[i]));
    if (kind.column_by_id.size() <= id) kind.column_by_id.resize(id + 1, -1);
    kind.column_by_id[id] = static_cast<int32_t>(i);
  }
  kind.capacity = kind.whole_of(slot);
}

Amount Hosts::open_cpus() const {
  Amount cpus;
  for (const auto& kind : classes_) cpus.ticks += kind->capacity[kCpuColumn] * kind->open_slots;
  return cpus;
}

const Tres& Hosts::total_of(const std::string& partition) {
  const auto [at, is_new] = totals_.try_emplace(partition);
  Tres& total = at->second;
  if (!is_new) return total;
  const auto counts = [&](const std::string& name) {
    const bool belongs = partition.empty() || contains(listing_of(name).partitions, partition);
    if (belongs) total["node"] += Amount::whole(1);
    return belongs;
  };
  for (const NodeSpec& node : rules_->policy().settings.nodes) {
    if (!hosts_.contains(node.name) && counts(node.name)) add_to(total, config::capacity_of(node));
  }
  for (const auto& [name, host] : hosts_) {
    if (!counts(name)) continue;
    for (const Slot& slot : host.machine.slots) add_to(total, slot.capacity);
  }
  return total;
}

}  // namespace allot::negotiator::scheduling
