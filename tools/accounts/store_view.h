// Picking things out of the store for `show`, and the cells that both dialects list.
#pragma once

#include <string>
#include <vector>

#include "config/accounts/conditions.h"
#include "config/accounts/tree.h"
#include "config/rules/limit_fields.h"
#include "schema/proto/pool_calls.h"
#include "schema/proto/report.h"
#include "tools/accounts/listing.h"
#include "tools/accounts/statement.h"

namespace allot::tools {

// What a `show` asks for. An empty list lets everything through.
struct StoreFilter {
  std::vector<std::string> names;
  std::vector<std::string> accounts;
  std::vector<std::string> users;
  std::vector<std::string> partitions;
  std::vector<std::string> clusters;
  config::Conditions conditions;
  bool with_sub_accounts = false;
  bool only_defaults = false;
  // These are for changes, and the times for events too. An action is the start of a verb.
  std::vector<std::string> actions;
  std::optional<WallTime> from;
  std::optional<WallTime> until;
};

Result<StoreFilter> read_store_filter(const Statement& statement);
bool lets_through(const std::vector<std::string>& wanted, std::string_view name);
// In the order of the tree.
std::vector<const Association*> associations_matching(const Accounts& store, const StoreFilter& filter);

ListedCell count_cell(std::string spellings, std::optional<int64_t> count, int width = 10);
ListedCell names_cell(std::string spellings, const std::vector<std::string>& names, int width = 20);
ListedCell switch_cell(std::string spellings, bool on);
ListedCell time_cell(std::string spellings, std::optional<Seconds> time, int width = 10);
ListedCell limit_cell(const config::LimitField& field, const Tres& maxima, Dialect dialect);

std::vector<std::string> qos_flag_names(const Qos& qos);
std::string admin_level_name(AdminLevel level);
// "GrpTRES=cpu=4 MaxJobs=2": the limits of one home and partition, in the words of `dialect`.
std::vector<std::string> limit_words(const std::vector<StoredLimit>& limits, config::Home home,
                                     std::string_view partition, Dialect dialect);
// Those for which there are limits, in order of name.
std::vector<std::string> limited_partitions(const Association& association);
config::Home partition_home(const Association& association);

// These are the same in both dialects.
StoreListing pool_listing(const Accounts& store, const ResourcePoolList& use, const StoreFilter& filter);
StoreListing template_listing(const Accounts& store, const StoreFilter& filter);
StoreListing coordinator_listing(const Accounts& store, const StoreFilter& filter);
StoreListing change_listing(const ChangeList& log, const StoreFilter& filter);
StoreListing tres_listing(const Settings& settings, const StoreFilter& filter);
StoreListing reservation_listing(const Policy& policy, const StoreFilter& filter);
// The times when machines were drained or away.
StoreListing event_listing(const Settings& settings, const MachineList& list, const StoreFilter& filter);
// Accounts with nobody in them, and users whom this machine does not know.
StoreListing problem_listing(const Policy& policy);
// The heading of something that Slurm keeps and Allot has none of.
StoreListing empty_listing(Subject subject);

// A QoS, an account or a user, with CraneSched's columns. One that is named must exist.
Result<StoreListing> crane_store_listing(const Policy& policy, Subject subject, const StoreFilter& filter);
// The table that -P adds.
StoreListing partition_limit_listing(const Accounts& store, Subject subject, const StoreFilter& filter);
// The same three, associations or the cluster, with Slurm's columns.
StoreListing slurm_store_listing(const Policy& policy, const Statement& statement, const StoreFilter& filter);

}  // namespace allot::tools
