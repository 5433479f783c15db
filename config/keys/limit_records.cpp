#include <algorithm>

#include "config/calendar.h"
#include "config/keys/sections.h"
#include "config/rules/resource_kinds.h"
#include "schema/resources/amount.h"
#include "schema/resources/gres.h"
#include "schema/resources/limit_list.h"
#include "schema/resources/tres_text.h"

namespace allot::config {
namespace {

// One item of Max=: gres/gpu:20, mem=8G, cpu:50% or jobs:4.
Status add_maximum(NamedLimit& limit, const std::string& item, const AccountingSettings& accounting) {
  const size_t mark = item.find_last_of(":=");
  if (mark == std::string::npos)
    return fail("'{}' has no amount; write it like gres/gpu:20 or jobs:4", printable(item));
  const std::string name = item.substr(0, mark);
  const std::string amount = item.substr(mark + 1);
  if (iequals(name, "jobs")) {
    ALLOT_ASSIGN(const int64_t jobs, read_count(amount));
    limit.maximum["jobs"] = Amount::whole(jobs);
    return {};
  }
  ALLOT_ASSIGN(const std::string resource, parse_tres_name(name));
  if (!is_tracked(accounting, resource)) return fail("{} is not tracked; add it to AccountingStorageTRES", resource);
  if (!amount.ends_with('%'))
    return into(limit.maximum[resource], [&](auto text) { return parse_tres_amount(resource, text); })(amount);
  const std::optional<double> percent = parse_real(amount.substr(0, amount.size() - 1));
  if (!percent || *percent < 0 || *percent > 100) return fail("'{}' is not between 0% and 100%", printable(amount));
  limit.percent[resource] = *percent;
  return {};
}

Keys named_limit_keys(NamedLimit& limit, const AccountingSettings& accounting) {
  const auto maximum = [&](std::string_view text) -> Status {
    for (const std::string& item : split_list(text)) ALLOT_TRY(add_maximum(limit, item, accounting));
    return {};
  };
  return {
      {"Per", one_of(limit.per, {"pool", "user", "account"})},
      {"Max", maximum},
      {"Qos", into(limit.qos, read_list)},
      {"Partition", into(limit.partitions, read_list)},
      {"Account", into(limit.accounts, read_list)},
      {"User", into(limit.users, read_list)},
      {"AlsoCounts", into(limit.also_counts, read_list)},
      {"From", into(limit.from, read_date)},
      {"Until", into(limit.until, read_date)},
      {"During", into(limit.during, parse_weekly_window)},
  };
}

std::string partition_hint(const Settings& settings, std::string_view name) {
  std::vector<std::string> names;
  names.reserve(settings.partitions.size());
  for (const PartitionSpec& partition : settings.partitions) names.push_back(partition.name);
  return suggestion(name, names);
}

template <class Spec>
Status check_new_name(const std::vector<Spec>& earlier, const std::string& name) {
  if (!is_token_name(name)) return fail("a name has letters, digits and _ . - @ + only");
  for (const Spec& other : earlier) {
    if (iequals(other.name, name)) return fail("it is already described at {}", other.origin);
  }
  return {};
}

Status add_named_limit(Loading& loading, const Record& record) {
  Settings& settings = loading.settings();
  NamedLimit limit = {.name = record.name, .origin = record.origin};
  if (!loading.apply(named_limit_keys(limit, settings.accounting), record)) return {};
  ALLOT_TRY(check_new_name(settings.limits, limit.name));
  if (limit.maximum.empty() && limit.percent.empty()) return fail("it needs a maximum, such as Max=gres/gpu:20");
  if (limit.from && limit.until && *limit.from >= *limit.until) return fail("Until must be later than From");
  for (const std::string& name : limit.partitions) {
    if (find_partition(settings, name) != nullptr) continue;
    loading.warn(record.origin, fmt::format("the limit {} names the partition {}, which does not exist{}", limit.name,
                                            printable(name), partition_hint(settings, name)));
  }
  settings.limits.push_back(std::move(limit));
  return {};
}

// How much of a resource the reserve can draw on. Absent where only the running pool can tell.
std::optional<Amount> configured_total(const Settings& settings, const PartitionSpec* partition,
                                       const std::string& resource) {
  if (resource.starts_with(kTokenPrefix)) {
    const TokenLimit* limit = token_limit(settings, resource.substr(kTokenPrefix.size()));
    return limit != nullptr ? std::optional(limit->maximum) : std::nullopt;
  }
  if (settings.nodes.empty() ||
      !(resource == "cpu" || resource == "mem" || resource == "node" || resource.starts_with(kGresPrefix)))
    return std::nullopt;
  std::set<std::string_view> members;
  if (partition != nullptr) members.insert(partition->nodes.begin(), partition->nodes.end());
  Amount total;
  for (const NodeSpec& node : settings.nodes) {
    if (partition != nullptr && !members.contains(node.name)) continue;
    if (resource == "mem" && !node.memory_mib) return std::nullopt;
    const Amount more = amount_of(capacity_of(node), resource);
    total = std::min(total, kLargestGresTotal - std::min(more, kLargestGres)) + more;
  }
  return total;
}

Status add_reserve(Loading& loading, const Record& record) {
  Settings& settings = loading.settings();
  ReserveSpec reserve = {.name = record.name, .origin = record.origin};
  const Keys keys = {
      {"Partition", into(reserve.partition, read_text)},
      {"JobsUnder", into(reserve.jobs_under, read_minutes)},
      {"Min", into(reserve.minimum, parse_tres)},
      {"Max", into(reserve.maximum, parse_tres)},
  };
  if (!loading.apply(keys, record)) return {};
  ALLOT_TRY(check_new_name(settings.reserves, reserve.name));
  if (reserve.jobs_under == Seconds{0}) return fail("it needs the length of a short job, such as JobsUnder=5:00:00");
  for (const auto& [resource, least] : reserve.minimum) {
    if (reserve.maximum.try_emplace(resource, least).first->second < least)
      return fail("its Min of {} is above its Max", resource);
  }
  if (reserve.maximum.empty()) return fail("it needs something to keep, such as Min=gres/gpu:2");
  const PartitionSpec* partition = find_partition(settings, reserve.partition);
  if (partition == nullptr && !reserve.partition.empty())
    return fail("there is no partition {}{}", printable(reserve.partition),
                partition_hint(settings, reserve.partition));
  for (const auto& [resource, most] : reserve.maximum) {
    const std::optional<Amount> total = configured_total(settings, partition, resource);
    if (!total || most <= *total) continue;
    return fail("the reserve of {} {} is larger than {}, which has {}", format_tres_amount(resource, most), resource,
                partition != nullptr ? "the partition " + partition->name : "the pool",
                format_tres_amount(resource, *total));
  }
  settings.reserves.push_back(std::move(reserve));
  return {};
}

}  // namespace

void read_limit_records(Loading& loading) {
  for (const Record& record : loading.configuration().records) {
    if (record.kind != "LimitName" && record.kind != "ReserveName") continue;
    const Status added = record.kind == "LimitName" ? add_named_limit(loading, record) : add_reserve(loading, record);
    if (!added) loading.fault(record, added.error().message);
  }
}

}  // namespace allot::config
