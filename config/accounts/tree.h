// Reading the tree of accounts: who is above whom, and what each inherits.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "schema/base/result.h"
#include "schema/base/text.h"
#include "schema/proto/call.h"
#include "schema/proto/policy.h"

namespace allot::config {

inline constexpr std::string_view kRootAccount = "root";
inline constexpr std::string_view kNormalQos = "normal";
inline constexpr std::string_view kDefaultPool = "Default";  // also the template of jobs that name none

// The entry of one of the store's maps with this name in any letter case, or null. Users are looked up exactly.
template <class Map>
auto* find_named(Map& map, std::string_view name) {
  auto found = map.find(name);
  if (found == map.end()) {
    const auto is_like = [&](const auto& entry) { return iequals(entry.first, name); };
    const auto like = std::ranges::find_if(std::as_const(map), is_like);
    if (like != std::as_const(map).end()) found = map.find(like->first);
  }
  return found == map.end() ? nullptr : &found->second;
}

template <class Map>
std::vector<std::string> names_in(const Map& map) {
  std::vector<std::string> names;
  names.reserve(map.size());
  for (const auto& entry : map) names.push_back(entry.first);
  return names;
}

// The same as find_named(), with an error that calls it a `noun` and offers the nearest name.
template <class Map>
auto require_named(Map& map, std::string_view noun, std::string_view name, RefusalCause cause = {})
    -> Result<decltype(find_named(map, name))> {
  if (auto* found = find_named(map, name)) return found;
  return fail(cause, "there is no {} '{}'{}", noun, name, suggestion(name, names_in(map)));
}

// What people call the resource pool that templates and jobs know as `id`. The two differ once it has been renamed.
std::string pool_name(const Accounts& accounts, const std::string& id);
// The id of the resource pool that people call `name`, in any letter case.
Result<std::string> pool_id(const Accounts& accounts, std::string_view name);

// Adds whichever of root, normal and Default are missing.
void add_initial_accounts(Accounts& accounts);

AdminLevel admin_level(const Policy& policy, const Caller& caller);

// Associations from the lowest up to root's.
using Lineage = std::vector<const Association*>;

// An account's own and those above it. An account that does not exist stands directly beneath root.
Lineage lineage_of(const Accounts& accounts, std::string_view account);
Lineage lineage_of(const Accounts& accounts, const Association& association);
// Whether `account` is `ancestor` or beneath it.
bool is_within(const Accounts& accounts, std::string_view account, std::string_view ancestor);

// The user's association for this partition, else their general one in the account, else null.
const Association* find_association(const User& user, std::string_view account, std::string_view partition);
// Each account's, depth first from root, and after it those of its users.
std::vector<const Association*> all_associations(const Accounts& accounts);
// "account lab", "user alice of account lab".
std::string describe_association(const Association& association);

std::vector<std::string> allowed_qos(const Lineage& lineage);
std::string default_qos(const Lineage& lineage);
// Those that every level allows. Absent if no level restricts them.
std::optional<std::vector<std::string>> allowed_partitions(const Lineage& lineage);
// Empty if no level names one that is allowed.
std::string preferred_partition(const Lineage& lineage);

// A job's priority within its resource pool, from -2 to 2.
Result<int32_t> parse_priority_level(std::string_view text);
std::string priority_level_name(int32_t level);

}  // namespace allot::config
