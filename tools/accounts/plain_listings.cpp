// The listings that are the same in both dialects.
#include <set>

#include "config/settings.h"
#include "schema/base/host_list.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "tools/accounts/store_view.h"

namespace allot::tools {
namespace {

constexpr int64_t kFirstSiteTresId = 1001;

ListedRecord pool_record(const ResourcePool& pool, const ResourcePoolUse& use) {
  return {{"Name", pool.name},
          count_cell("Weight", pool.weight),
          count_cell("Guaranteed|GuaranteedCores", use.guaranteed),
          {"Allocated|AllocatedCores", to_string(use.allocated), use.allocated.real()}};
}

ListedRecord template_record(const JobTemplate& shown) {
  return {{"Name", shown.name, {}, 20},
          {"Pool", shown.pool.empty() ? std::string(config::kDefaultPool) : shown.pool},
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

std::vector<std::string> site_resources(const Settings& settings) {
  if (!settings.accounting.tracks_all) return settings.accounting.tracked_tres;
  std::set<std::string> names;
  for (const NodeSpec& node : settings.nodes) {
    for (const auto& [name, amount] : config::capacity_of(node)) {
      if (name.starts_with(kGresPrefix)) names.insert(name);
    }
  }
  for (const GresSpec& gres : settings.shape.resources) names.insert(std::string(kGresPrefix) + gres.name);
  for (const auto& [name, limit] : settings.tokens.limits) names.insert(std::string(kTokenPrefix) + name);
  return {names.begin(), names.end()};
}

}  // namespace

StoreListing pool_listing(const Accounts& store, const ResourcePoolList& use, const StoreFilter& filter) {
  StoreListing listing{pool_record({}, {})};
  for (const auto& [name, pool] : store.pools) {
    ResourcePoolUse own;
    for (const ResourcePoolUse& one : use.pools) {
      if (one.name == name) own = one;
    }
    if (lets_through(filter.names, name)) listing.records.push_back(pool_record(pool, own));
  }
  return listing;
}

StoreListing template_listing(const Accounts& store, const StoreFilter& filter) {
  StoreListing listing{template_record({})};
  for (const auto& [name, shown] : store.templates) {
    if (lets_through(filter.names, name)) listing.records.push_back(template_record(shown));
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
  const std::vector<std::string> standard{"cpu", "mem", "energy", "node", "billing", "fs/disk", "vmem", "pages"};
  const auto add = [&](const std::string& name, int64_t id) {
    ListedRecord record = tres_record(name, id);
    if (lets_through(filter.names, name) || lets_through(filter.names, record[1].text))
      listing.records.push_back(std::move(record));
  };
  int64_t id = 1;
  for (const std::string& name : standard) add(name, id++);
  id = kFirstSiteTresId;
  for (const std::string& name : site_resources(settings)) {
    if (!contains(standard, name)) add(name, id++);
  }
  return listing;
}

StoreListing cluster_listing(const Settings& settings, const StoreFilter& filter) {
  StoreListing listing{{{"Cluster|Name", settings.cluster_name}}};
  if (lets_through(filter.names, settings.cluster_name)) listing.records.push_back(listing.heading);
  return listing;
}

}  // namespace allot::tools
