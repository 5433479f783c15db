// The listings that are the same in both dialects.
#include <algorithm>
#include <map>
#include <set>

#include "config/rules/resource_kinds.h"
#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/base/units.h"
#include "schema/posix/users.h"
#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"
#include "tools/accounts/store_view.h"

namespace allot::tools {
namespace {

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
    const auto is_done = [&](const std::string& action) {
      return change.command.find(' ' + to_lower(action.substr(0, action.find(' '))) + ' ') != std::string::npos;
    };
    if (change.time < filter.from.value_or(change.time) || change.time > filter.until.value_or(change.time) ||
        (!filter.actions.empty() && std::ranges::none_of(filter.actions, is_done)))
      continue;
    if (lets_through(filter.users, change.user)) listing.records.push_back(change_record(change));
  }
  return listing;
}

StoreListing tres_listing(const Settings& settings, const StoreFilter& filter) {
  StoreListing listing{tres_record("", 0)};
  const std::vector<std::string> names = config::tracked_resources(settings);
  for (int64_t i = 0; i < std::ssize(names); ++i) {
    ListedRecord record = tres_record(names[i], config::tracked_number(names, names[i]));
    if (lets_through(filter.names, names[i]) || lets_through(filter.names, record[0].text) ||
        lets_through(filter.names, record[1].text))
      listing.records.push_back(std::move(record));
  }
  return listing;
}

StoreListing reservation_listing(const Policy& policy, const StoreFilter& filter) {
  const auto record_of = [&](const Reservation& kept) -> ListedRecord {
    return {{"Cluster", policy.settings.cluster_name},
            {"Name", kept.name, {}, 15},
            {"TRES", format_tres(kept.resources), kept.resources, 30},
            {"TimeStart|Start", format_timestamp(kept.start), {}, 19},
            {"TimeEnd|End", kept.duration ? format_timestamp(kept.start + *kept.duration) : "Unknown", {}, 19},
            {"UnusedWall", "", nullptr, 13},
            {"NodeNames|Nodes", compress_host_list(kept.nodes), kept.nodes, 20},
            names_cell("Flags", kept.flags)};
  };
  StoreListing listing{record_of({}), {}, split_list("Cluster,Name,TRES,TimeStart,TimeEnd,UnusedWall")};
  for (const auto& [name, kept] : policy.accounts.reservations) {
    if (lets_through(filter.names, name)) listing.records.push_back(record_of(kept));
  }
  return listing;
}

StoreListing event_listing(const Settings& settings, const MachineList& list, const StoreFilter& filter) {
  // Only an outage that still lasts has its reason on record.
  const auto record_of = [&](const MachineRecord& machine, const Outage& outage) -> ListedRecord {
    const bool drained = !outage.until && machine.drain_reason;
    return {
        {"Cluster", settings.cluster_name},
        {"NodeName", machine.machine.name, {}, -15},
        {"TimeStart|Start", format_timestamp(outage.from), {}, 19},
        {"TimeEnd|End", outage.until ? format_timestamp(*outage.until) : "Unknown", {}, 19},
        {"State",
         outage.until ? ""
         : drained    ? "DRAIN"
                      : "DOWN*",
         {},
         6},
        {"Reason", outage.until ? "" : machine.drain_reason.value_or("Not responding"), {}, 30},
        {"User", drained ? machine.drained_by : ""},
        time_cell("Duration", std::chrono::floor<Seconds>(outage.until.value_or(read_clocks().wall) - outage.from), 13),
        {"Event", "Node", {}, 7}};
  };
  StoreListing listing{record_of({}, {}), {}, split_list("Cluster,NodeName,TimeStart,TimeEnd,State,Reason,User")};
  for (const MachineStatus& machine : list.machines) {
    if (!lets_through(filter.names, machine.record.machine.name)) continue;
    for (const Outage& outage : machine.record.outages) {
      if (outage.until.value_or(WallTime::max()) >= filter.from && outage.from <= filter.until.value_or(outage.from))
        listing.records.push_back(record_of(machine.record, outage));
    }
  }
  return listing;
}

StoreListing problem_listing(const Policy& policy) {
  const auto record_of = [](const std::string& account, const std::string& user, const char* problem) -> ListedRecord {
    return {{"Cluster"}, {"Account", account}, {"User", user}, {"Problem", problem, {}, 40}};
  };
  StoreListing listing{record_of("", "", "")};
  std::set<std::string_view> peopled{config::kRootAccount};
  for (const Association* at : config::all_associations(policy.accounts))
    peopled.insert(at->user.empty() ? policy.accounts.accounts.at(at->account).parent : at->account);
  for (const auto& [name, account] : policy.accounts.accounts) {
    if (!peopled.contains(name)) listing.records.push_back(record_of(name, "", "Account has no users"));
  }
  for (const auto& [name, user] : policy.accounts.users) {
    if (!posix::find_user(name)) listing.records.push_back(record_of("", name, "User does not have a uid"));
  }
  return listing;
}

StoreListing empty_listing(Subject subject) {
  const std::string_view columns =
      subject == Subject::wckey        ? "WCKey,Cluster,User"
      : subject == Subject::resource   ? "Name,Server,Type,Count,LastConsumed,Allocated,ServerType,Flags"
      : subject == Subject::federation ? "Federation,Cluster,ID,Features,FedState"
                                       : "Cluster,NodeName,Start,End,InstanceId,InstanceType,Extra";
  StoreListing listing;
  for (std::string& name : split_list(columns)) listing.heading.push_back({std::move(name), "", {}, 12});
  return listing;
}

}  // namespace allot::tools
