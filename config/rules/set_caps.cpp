#include "config/rules/set_caps.h"

#include <array>
#include <map>
#include <set>

#include "config/accounts/tree.h"
#include "config/calendar.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"

namespace allot::config {
namespace {

LimitUse row_as_set(const Cap& cap, std::string_view home) {
  constexpr std::array kWhose{"", "each job of ", "each machine of a job of ", "each account in ", "each user in "};
  const LimitField& field = *cap.field;
  const bool is_own = field.per == Per::user && home.starts_with("user ");
  std::string key = fmt::format("{}{}", is_own ? "" : kWhose.at(static_cast<size_t>(field.per)), home);
  if (!cap.stored->partition.empty()) key += " in partition " + cap.stored->partition;
  return {.limit = {.limit = std::string(spelling(field, cap.stored->dialect)),
                    .key = std::move(key),
                    .resource = cap.stored->resource,
                    .maximum = cap.stored->maximum,
                    .origin = cap.origin},
          .note = field.kind == RuleKind::minimum ? "a minimum" : ""};
}

void add_named_rows(const NamedCap& cap, WallTime now, std::vector<LimitUse>& rows) {
  const NamedLimit& record = *cap.record;
  std::string note;
  if (!in_force(record, now)) {
    const std::optional<WallTime> next = next_boundary(record, now);
    note = next && in_force(record, *next) ? "not in force until " + format_timestamp(*next) : "not in force now";
  }
  const char* key = record.per == LimitScope::user      ? "each user"
                    : record.per == LimitScope::account ? "each account"
                                                        : "";
  for (const auto& [resource, maximum] : cap.maximum) {
    rows.push_back(
        {.limit = {.limit = record.name, .key = key, .resource = resource, .maximum = maximum, .origin = record.origin},
         .note = note});
  }
}

void add_keyed_rows(const Settings& settings, std::vector<LimitUse>& rows) {
  const auto add = [&](std::string name, std::string key, std::string resource, const TokenLimit& cap) {
    rows.push_back({{.limit = std::move(name),
                     .key = std::move(key),
                     .resource = std::move(resource),
                     .maximum = cap.maximum,
                     .origin = cap.origin}});
  };
  if (const auto& cap = settings.accounting.jobs_per_owner)
    add(std::string(kJobsPerOwnerField.name), "each user", "jobs", *cap);
  for (const auto& [group, cap] : settings.tokens.group_defaults)
    add("CONCURRENCY_LIMIT_DEFAULT_" + to_upper(group), fmt::format("each token {}.*", group), "tokens", cap);
  if (const auto& cap = settings.tokens.fallback) add("CONCURRENCY_LIMIT_DEFAULT", "each other token", "tokens", *cap);
}

// A site may have thousands of users with a cap each.
void add_folded(const std::vector<LimitUse>& of_users, std::vector<LimitUse>& rows) {
  std::map<std::pair<std::string, std::string>, std::vector<const LimitUse*>> kinds;
  for (const LimitUse& row : of_users) kinds[{row.limit.limit, row.limit.resource}].push_back(&row);
  for (const auto& [kind, alike] : kinds) {
    if (alike.size() == 1) {
      rows.push_back(*alike.front());
      continue;
    }
    rows.push_back({.limit = {.limit = kind.first, .key = "single users", .resource = kind.second},
                    .note = fmt::format("set {} times: see allot limits --user NAME", alike.size())});
  }
}

// Absent for all of them.
std::optional<std::set<const Association*>> associations_above(const Accounts& store, std::string_view user) {
  if (user.empty()) return std::nullopt;
  std::set<const Association*> above{lineage_of(store, kRootAccount).front()};
  const auto known = store.users.find(user);
  if (known == store.users.end()) return above;
  for (const Association& association : known->second.associations) {
    for (const Association* level : lineage_of(store, association)) above.insert(level);
  }
  return above;
}

std::set<std::string> qos_within_reach(const Policy& policy, const std::set<const Association*>& associations) {
  std::set<std::string> names;
  for (const PartitionSpec& partition : policy.settings.partitions) names.insert(partition.qos);
  for (const Association* level : associations) {
    if (level->user.empty() && associations.size() > 1) continue;
    for (std::string& name : allowed_qos(lineage_of(policy.accounts, *level))) names.insert(std::move(name));
  }
  return names;
}

}  // namespace

std::vector<LimitUse> caps_as_set(const Policy& policy, const Caps& caps, std::string_view user, WallTime now) {
  std::vector<LimitUse> rows;
  for (const NamedCap& cap : caps.named()) {
    if (user.empty() || cap.record->users.empty() || contains(cap.record->users, user)) add_named_rows(cap, now, rows);
  }
  add_keyed_rows(policy.settings, rows);
  const auto own = associations_above(policy.accounts, user);
  const std::set<std::string> usable = own ? qos_within_reach(policy, *own) : std::set<std::string>();
  for (const auto& [name, qos] : policy.accounts.qos) {
    if (own && !usable.contains(name)) continue;
    for (const Cap& cap : caps.of(qos)) rows.push_back(row_as_set(cap, "QoS " + qos.name));
  }
  std::vector<LimitUse> of_users;
  for (const Association* level : all_associations(policy.accounts)) {
    if (own && !own->contains(level)) continue;
    for (const Cap& cap : caps.of(*level))
      (own || level->user.empty() ? rows : of_users).push_back(row_as_set(cap, describe_association(*level)));
  }
  add_folded(of_users, rows);
  return rows;
}

}  // namespace allot::config
