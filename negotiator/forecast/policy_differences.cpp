#include "negotiator/forecast/policy_differences.h"

#include <array>
#include <map>
#include <set>

#include "config/accounts/tree.h"
#include "config/settings.h"
#include "schema/base/host_list.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"
#include "schema/wire/answer.h"

namespace allot::negotiator::forecast {
namespace {

// A record as people would read it. `whole` tells whether it differs in a field that has no words here.
struct Described {
  std::vector<std::pair<std::string, std::string>> fields;
  std::string whole;

  void add(const std::string& name, std::string value) {
    if (!value.empty()) fields.emplace_back(name, std::move(value));
  }
  void add(const std::string& name, const std::vector<std::string>& names) { add(name, join(names)); }
  void add(const std::string& name, const Tres& amounts) { add(name, format_tres(amounts, TresStyle::colons)); }
  void add(const std::string& name, int64_t number) { add(name, std::to_string(number)); }
  void add(const std::string& name, Seconds length) { add(name, format_duration(length)); }
  void add(const std::string& name, WallTime time) { add(name, format_timestamp(time)); }
  void add(const std::string& name, const NameList& list) { add(name, list.names); }
  template <class Value>
  void add(const std::string& name, const std::optional<Value>& value) {
    if (value) add(name, *value);
  }
  void add(const std::vector<StoredLimit>& limits) {
    for (const StoredLimit& limit : limits) {
      const bool is_plain = limit.resource == "jobs" || limit.resource == "seconds";
      add(limit.name + (is_plain ? "" : fmt::format("({})", limit.resource)) +
              (limit.partition.empty() ? "" : " in " + limit.partition),
          limit.resource == "seconds" ? format_duration(Seconds{limit.maximum.floor()})
                                      : format_tres_amount(limit.resource, limit.maximum));
    }
  }
};

using Records = std::map<std::string, Described>;

// Where a record stands in its file, and who last set a limit, make no difference.
template <class Record>
Described& add_record(Records& records, const std::string& label, Record record) {
  if constexpr (requires { record.origin; }) record.origin.clear();
  if constexpr (requires { record.limits; }) record.limits.clear();
  if constexpr (requires { record.association; }) record.association = {};
  if constexpr (requires { record.associations; }) record.associations.clear();
  records[label].whole += wire::encode(record);
  return records[label];
}

std::string window_in_words(const WeeklyWindow& window) {
  constexpr std::array kDays{"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
  std::string text;
  for (size_t day = 0; day < kDays.size(); ++day) {
    if ((window.days >> day & 1U) != 0) text += fmt::format("{},", kDays.at(day));
  }
  return text + fmt::format("{:02}:{:02}-{:02}:{:02}", window.from_minute / 60, window.from_minute % 60,
                            window.until_minute / 60, window.until_minute % 60);
}

void add_named_limit(Records& records, const NamedLimit& limit) {
  constexpr std::array kScopes{"pool", "user", "account"};
  Described& row = add_record(records, "LimitName=" + limit.name, limit);
  row.add("Per", std::string(kScopes.at(static_cast<size_t>(limit.per))));
  row.add("Max", limit.maximum);
  for (const auto& [resource, percent] : limit.percent) row.add("Max of " + resource, fmt::format("{}%", percent));
  row.add("Qos", limit.qos);
  row.add("Partitions", limit.partitions);
  row.add("Accounts", limit.accounts);
  row.add("Users", limit.users);
  row.add("From", limit.from);
  row.add("Until", limit.until);
  if (limit.during) row.add("During", window_in_words(*limit.during));
}

void add_partition(Records& records, const PartitionSpec& partition) {
  constexpr std::array kStates{"UP", "DOWN", "DRAIN", "INACTIVE"};
  Described& row = add_record(records, "partition " + partition.name, partition);
  row.add("Nodes", compress_host_list(partition.nodes));
  row.add("State", std::string(kStates.at(static_cast<size_t>(partition.state))));
  row.add("Default", std::string(partition.is_default ? "YES" : ""));
  row.add("DefaultTime", partition.default_time);
  row.add("MaxTime", partition.max_time);
  row.add("MaxNodes", partition.max_nodes);
  row.add("MaxCPUsPerNode", partition.max_cpus_per_node);
  row.add("QoS", partition.qos);
  row.add("PriorityTier", partition.priority_tier);
  row.add("AllowAccounts", partition.allow_accounts);
  row.add("AllowGroups", partition.allow_groups);
  row.add("AllowQos", partition.allow_qos);
}

void add_settings(Records& records, const Settings& settings) {
  for (const NamedLimit& limit : settings.limits) add_named_limit(records, limit);
  for (const PartitionSpec& partition : settings.partitions) add_partition(records, partition);
  for (const NodeSpec& node : settings.nodes) {
    Described& row = add_record(records, "machine " + node.name, node);
    row.add("Resources", config::capacity_of(node));
    row.add("Features", node.features);
  }
  for (const ReserveSpec& reserve : settings.reserves) {
    Described& row = add_record(records, "reserve " + reserve.name, reserve);
    row.add("JobsUnder", reserve.jobs_under);
    row.add("Min", reserve.minimum);
    row.add("Max", reserve.maximum);
  }
  for (const LicenceServer& server : settings.tokens.servers)
    add_record(records, "licence server " + server.name, server).add("Command", server.command);
}

void add_accounts(Records& records, const Accounts& store) {
  for (const auto& [name, qos] : store.qos) {
    Described& row = add_record(records, "QoS " + name, qos);
    row.add("Priority", qos.priority);
    row.add("Preempt", qos.preempts);
    row.add(qos.limits);
  }
  for (const auto& [name, account] : store.accounts)
    add_record(records, "account " + name, account).add("Parent", account.parent);
  for (const auto& [name, user] : store.users)
    add_record(records, "user " + name, user).add("DefaultAccount", user.default_account);
  for (const Association* level : config::all_associations(store)) {
    Described& row = add_record(records, config::describe_association(*level), *level);
    row.add("Fairshare", level->shares);
    row.add("Priority", level->priority);
    row.add("QOS", level->qos);
    row.add("DefaultQOS", level->default_qos);
    row.add("Partitions", level->partitions);
    row.add("Blocked", std::string(level->blocked ? "yes" : ""));
    row.add(level->limits);
  }
  for (const auto& [name, pool] : store.pools)
    add_record(records, "resource pool " + name, pool).add("Weight", pool.weight);
  for (const auto& [name, kind] : store.templates) add_record(records, "template " + name, kind).add("Pool", kind.pool);
  for (const auto& [name, reservation] : store.reservations) {
    Described& row = add_record(records, "reservation " + name, reservation);
    row.add("StartTime", reservation.start);
    row.add("Duration", reservation.duration);
    row.add("Nodes", compress_host_list(reservation.nodes));
    row.add("TRES", reservation.resources);
  }
  add_record(records, "the scheduler's parameters", store.parameters);
}

using Values = std::map<std::string, std::string, ILess>;

std::vector<std::string> changed_values(const Values& before, const Values& after) {
  Values all = after;
  all.insert(before.begin(), before.end());
  std::vector<std::string> changes;
  for (const auto& [name, unused] : all) {
    const std::string was = before.contains(name) ? before.at(name) : "unset";
    const std::string is = after.contains(name) ? after.at(name) : "unset";
    if (was != is) changes.push_back(fmt::format("{}: {} -> {}", name, was, is));
  }
  return changes;
}

Values keys_of(const Settings& settings) {
  Values values(settings.values.begin(), settings.values.end());
  for (const auto& entry : settings.tokens.limits) values.erase(entry.second.field);
  return values;
}

std::string record_change(const Described& before, const Described& after) {
  const std::vector<std::string> changes =
      changed_values({before.fields.begin(), before.fields.end()}, {after.fields.begin(), after.fields.end()});
  return !changes.empty() ? join(changes, "; ") : before.whole != after.whole ? "changed" : "";
}

Records records_of(const Policy& policy) {
  Records records;
  add_settings(records, policy.settings);
  add_accounts(records, policy.accounts);
  return records;
}

}  // namespace

std::vector<std::string> policy_differences(const Policy& before, const Policy& after) {
  std::vector<std::string> lines = changed_values(keys_of(before.settings), keys_of(after.settings));
  const Records old = records_of(before);
  const Records next = records_of(after);
  for (const auto& [label, record] : next) {
    if (const auto was = old.find(label); was != old.end()) {
      if (const std::string change = record_change(was->second, record); !change.empty())
        lines.push_back(fmt::format("{}: {}", label, change));
      continue;
    }
    std::string line = label + (record.fields.empty() ? ": added" : ": added with");
    for (const auto& [name, value] : record.fields) line += fmt::format(" {}={}", name, value);
    lines.push_back(line + (label.starts_with("machine ") ? ", once its agent runs" : ""));
  }
  for (const auto& [label, record] : old) {
    if (!next.contains(label))
      lines.push_back(label + (label.starts_with("machine ") ? ": no longer named" : ": removed"));
  }
  return lines;
}

}  // namespace allot::negotiator::forecast
