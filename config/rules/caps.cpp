#include "config/rules/caps.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "config/accounts/tree.h"
#include "config/settings.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"

namespace allot::config {
namespace {

// Where a job breaks two limits, each system names the one that it tests first. Slurm tests counts of jobs before
// resources, and the whole QoS before an account or a user.
auto testing_order(const Cap& cap) {
  const bool slurm = cap.stored->dialect == Dialect::slurm;
  const std::string& resource = cap.stored->resource;
  const int resource_rank = resource == "cpu" ? 0 : resource == "mem" ? 1 : 2;
  return std::tuple(slurm, slurm && takes_tres(*cap.field), slurm ? cap.field->per : Per::home, cap.field,
                    resource_rank, std::string_view(resource));
}

std::vector<Cap> prepare_caps(const std::vector<StoredLimit>& limits, Home home, Home partition_home) {
  std::vector<Cap> caps;
  for (const StoredLimit& limit : limits) {
    const LimitField* field = find_limit_field(limit.partition.empty() ? home : partition_home, limit.name);
    if (field == nullptr) continue;
    caps.push_back({field, &limit, fmt::format("{} at {}", limit.set_by, format_timestamp(limit.set_at))});
  }
  std::sort(caps.begin(), caps.end(), [](const Cap& a, const Cap& b) { return testing_order(a) < testing_order(b); });
  return caps;
}

// The nudge keeps 29% of 100 from rounding down to 28.
Amount percent_of(Amount whole, double percent) {
  return Amount::whole(static_cast<int64_t>(std::floor(whole.real() * percent / 100 + 1e-9)));
}

// Of the partitions that have the QoS as their own, or else of the pool.
std::vector<StoredLimit> relative_limits(const Qos& qos, const Settings& settings,
                                         const std::vector<Machine>& machines) {
  std::vector<std::string> partitions;
  for (const PartitionSpec& partition : settings.partitions) {
    if (partition.qos == qos.name) partitions.push_back(partition.name);
  }
  const Tres capacity = capacity_within(settings, machines, partitions);
  std::vector<StoredLimit> limits = qos.limits;
  for (StoredLimit& limit : limits) {
    const LimitField* field = find_limit_field(Home::qos, limit.name);
    if (field == nullptr || field->measure != Measure::tres) continue;
    // With no weights, billing is the number of CPUs.
    limit.maximum = percent_of(amount_of(capacity, limit.resource == "billing" ? "cpu" : limit.resource),
                               std::min(limit.maximum.real(), 100.0));
  }
  return limits;
}

NamedCap prepare_named(const NamedLimit& record, const Settings& settings, const std::vector<Machine>& machines,
                       const Tres& issued) {
  NamedCap cap{&record, record.maximum};
  if (record.percent.empty()) return cap;
  Tres capacity = capacity_within(settings, machines, record.partitions);
  for (const auto& [licence, seats] : issued) {
    if (const auto limit = capacity.find(licence); limit != capacity.end())
      limit->second = std::min(limit->second, seats);
  }
  for (const auto& [resource, percent] : record.percent)
    cap.maximum[resource] = percent_of(amount_of(capacity, resource), percent);
  return cap;
}

}  // namespace

Caps::Caps(const Policy& policy, const std::vector<Machine>& machines, const Tres& issued) {
  for (const auto& [name, qos] : policy.accounts.qos) {
    const std::vector<StoredLimit>& limits =
        qos.relative ? worked_out_.emplace_back(relative_limits(qos, policy.settings, machines)) : qos.limits;
    of_qos_[&qos] = prepare_caps(limits, Home::qos, Home::elsewhere);
  }
  for (const NamedLimit& record : policy.settings.limits)
    named_.push_back(prepare_named(record, policy.settings, machines, issued));
}

const std::vector<Cap>& Caps::of(const Association& association) const {
  static const std::vector<Cap> kNone;
  if (association.limits.empty()) return kNone;
  const std::scoped_lock lock(mutex_);
  auto [entry, is_new] = of_associations_.try_emplace(&association);
  if (!is_new) return entry->second;
  entry->second = prepare_caps(association.limits, Home::association,
                               association.user.empty() ? Home::account_partition : Home::user_partition);
  for (Cap& cap : entry->second) {
    if (cap.field->home != Home::association || cap.field->per != Per::home) continue;
    cap.key = describe_association(association);
    cap.counter = counter_name(cap, cap.key);
  }
  return entry->second;
}

std::string counter_name(const Cap& cap, std::string_view key) {
  return fmt::format("{}|{}|{}", cap.field->name, key, cap.stored->resource);
}

Tres capacity_within(const Settings& settings, const std::vector<Machine>& machines,
                     const std::vector<std::string>& partitions) {
  bool everywhere = partitions.empty();
  std::set<std::string_view> members;
  for (const std::string& name : partitions) {
    const PartitionSpec* partition = find_partition(settings, name);
    if (partition == nullptr) continue;
    everywhere = everywhere || partition->all_nodes;
    members.insert(partition->nodes.begin(), partition->nodes.end());
  }
  Tres total;
  std::set<std::string_view> counted;
  const auto is_new_member = [&](std::string_view name) {
    return (everywhere || members.contains(name)) && counted.insert(name).second;
  };
  for (const Machine& machine : machines) {
    if (!is_new_member(machine.name)) continue;
    for (const Slot& slot : machine.slots) add_to(total, slot.capacity);
  }
  for (const NodeSpec& node : settings.nodes) {
    if (is_new_member(node.name)) add_to(total, capacity_of(node));
  }
  total["node"] = Amount::whole(static_cast<int64_t>(counted.size()));
  for (const auto& [name, limit] : settings.tokens.limits) total[std::string(kTokenPrefix) + name] = limit.maximum;
  if (const auto& size = settings.accounting.burst_buffer_size) total[settings.accounting.burst_buffer] = size->maximum;
  return total;
}

}  // namespace allot::config
