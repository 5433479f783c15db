// The listings that are the same in both dialects.
#include <map>

#include "config/rules/resource_kinds.h"
#include "schema/base/host_list.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "tools/accounts/store_view.h"

namespace allot::tools {
namespace {

constexpr int64_t kFirstSiteTresId = 1001;

ListedRecord pool_record(const ResourcePoolUse& use) {
  return {{"Name", use.name},
          count_cell("Weight", use.weight),
          count_cell("Guaranteed|GuaranteedCores", use.guaranteed),
          {"Allocated|AllocatedCores", to_string(use.allocated), use.allocated.real()}};
}

ListedRecord template_record(const Accounts& store, const JobTemplate& shown) {
  return {{"Name", shown.name, {}, 20},
          {"Pool", shown.pool.empty() ? std::string(config::kDefaultPool) : config::pool_name(store, shown.pool)},
          {"MinPriority", config::priority_level_name(shown.lowest_priority), {}, 11},
          {"MaxPriority", config::priority_level_name(shown.highest_priority), {}, 11},
          {"DefaultPriority", config::priority_level_name(shown.default_priority), {}, 15},
          names_cell("Users", shown.users),
          names_cell("Groups", shown.groups),
          {"Nodes", compress_host_list(shown.nodes), shown.nodes, 20},
          {"Features", shown.features},
          {"Description", shown.description, {}, 20}};
}

ListedRecord change_record(const Change& change) {
  return {{"Time|Timestamp", format_timestamp(change.time), {}, 19},
          {"User|Actor", change.user},
          {"Command|Action|Info", change.command, {}, -80}};
}

ListedRecord tres_record(std::string_view name, int64_t id) {
  const size_t slash = name.find('/');
  return {{"Type", std::string(name.substr(0, slash)), {}, 8},
          {"Name", slash == std::string_view::npos ? "" : std::string(name.substr(slash + 1)), {}, 15},
          count_cell("ID", id, 6)};
}

}  // namespace

StoreListing pool_listing(const Accounts& store, const ResourcePoolList& use, const StoreFilter& filter) {
  std::map<std::string, ResourcePoolUse> pools;
  for (const auto& [id, pool] : store.pools)
    pools[config::pool_name(store, id)] = {config::pool_name(store, id), pool.weight};
  for (const ResourcePoolUse& one : use.pools) {
    if (pools.contains(one.name)) pools[one.name] = one;
  }
  StoreListing listing{pool_record({})};
  for (const auto& [name, pool] : pools) {
    if (lets_through(filter.names, name)) listing.records.push_back(pool_record(pool));
  }
  return listing;
}

StoreListing template_listing(const Accounts& store, const StoreFilter& filter) {
  StoreListing listing{template_record(store, {})};
  for (const auto& [name, shown] : store.templates) {
    if (lets_through(filter.names, name)) listing.records.push_back(template_record(store, shown));
  }
  return listing;
}

StoreListing coordinator_listing(const Accounts& store, const StoreFilter& filter) {
  StoreListing listing{{{"Account"}, {"User|Name"}}};
  for (const auto& [name, account] : store.accounts) {
    for (const std::string& user : account.coordinators) {
      if (lets_through(filter.accounts, name) && lets_through(filter.users, user))
        listing.records.push_back({{"Account", name}, {"User", user}});
    }
  }
  return listing;
}

StoreListing change_listing(const ChangeList& log, const StoreFilter& filter) {
  StoreListing listing{change_record({})};
  for (const Change& change : log.changes) {
    if (lets_through(filter.users, change.user)) listing.records.push_back(change_record(change));
  }
  return listing;
}

StoreListing tres_listing(const Settings& settings, const StoreFilter& filter) {
  StoreListing listing{tres_record("", 0)};
  const std::vector<std::string> names = config::tracked_resources(settings);
  const int64_t standard = std::ssize(config::standard_resources());
  for (int64_t i = 0; i < std::ssize(names); ++i) {
    ListedRecord record = tres_record(names[i], i < standard ? i + 1 : kFirstSiteTresId + i - standard);
    if (lets_through(filter.names, names[i]) || lets_through(filter.names, record[1].text))
      listing.records.push_back(std::move(record));
  }
  return listing;
}

StoreListing cluster_listing(const Settings& settings, const StoreFilter& filter) {
  StoreListing listing{{{"Cluster|Name", settings.cluster_name}}};
  if (lets_through(filter.names, settings.cluster_name)) listing.records.push_back(listing.heading);
  return listing;
}

}  // namespace allot::tools
