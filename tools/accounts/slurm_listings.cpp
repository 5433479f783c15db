// QoS, accounts, users and associations with sacctmgr's columns.
#include <algorithm>
#include <set>

#include "config/accounts/qos_flags.h"
#include "config/accounts/words.h"
#include "tools/accounts/store_view.h"

namespace allot::tools {
namespace {

// Where sacctmgr heads a limit with a shorter name than the one that messages use.
constexpr std::string_view kShortLimitHeadings =
    "GrpSubmit MaxSubmitPU MaxSubmitPA MaxSubmit MaxJobsPU MaxJobsPA MaxTRESPU MaxTRESPA MaxTRES";

constexpr std::string_view kUsualQosColumns =
    "Name,Priority,GraceTime,Preempt,PreemptExemptTime,PreemptMode,Flags,UsageThres,UsageFactor,GrpTRES,GrpTRESMins,"
    "GrpTRESRunMins,GrpJobs,GrpSubmit,GrpWall,MaxTRES,MaxTRESPerNode,MaxTRESMins,MaxWall,MaxTRESPU,MaxJobsPU,"
    "MaxSubmitPU,MaxTRESPA,MaxJobsPA,MaxSubmitPA,MinTRES";
constexpr std::string_view kUsualAssociationColumns =
    "Cluster,Account,User,Partition,Share,Priority,GrpJobs,GrpTRES,GrpSubmit,GrpWall,GrpTRESMins,MaxJobs,MaxTRES,"
    "MaxTRESPerNode,MaxSubmit,MaxWall,MaxTRESMins,QOS,DefaultQOS,GrpTRESRunMins";
constexpr std::string_view kColumnsWithAccount =
    "Cluster,ParentName,User,Share,Priority,GrpJobs,GrpNodes,GrpCPUs,GrpMem,GrpSubmit,GrpWall,GrpCPUMins,MaxJobs,"
    "MaxNodes,MaxCPUs,MaxSubmit,MaxWall,MaxCPUMins,QOS,DefaultQOS";
constexpr std::string_view kColumnsWithUser =
    "Cluster,Account,Partition,Share,Priority,MaxJobs,MaxNodes,MaxCPUs,MaxSubmit,MaxWall,MaxCPUMins,QOS,DefaultQOS";

// Scripts ask for these, which mean nothing here.
constexpr std::pair<std::string_view, int> kBlankColumns[] = {{"ID", 6},
                                                              {"ParentID", 8},
                                                              {"LFT", 6},
                                                              {"RGT", 6},
                                                              {"MinPrioThres|MinPrioThreshold", 12},
                                                              {"Def WCKey|DefaultWCKey", 10},
                                                              {"Flags", 20},
                                                              {"ControlHost", 15},
                                                              {"ControlPort", 12},
                                                              {"RPC", 5},
                                                              {"Classification", 9},
                                                              {"Federation", 10},
                                                              {"FedState", 12},
                                                              {"Features", 20},
                                                              {"NodeCount", 9},
                                                              {"NodeNames", 20},
                                                              {"TRES", 20},
                                                              {"QOS_RAW|QosRaw", 10},
                                                              {"FedStateRaw", 11}};
constexpr std::string_view kUsualClusterColumns =
    "Cluster,ControlHost,ControlPort,RPC,Share,GrpJobs,GrpTRES,GrpSubmit,MaxJobs,MaxTRES,MaxSubmit,MaxWall,QOS,"
    "DefaultQOS";

// "/physics/0-alice/gpu/".
std::string lineage_path(const config::Lineage& lineage) {
  std::string path = "/";
  for (auto level = std::next(lineage.rbegin()); level != lineage.rend(); ++level) {
    path += ((*level)->user.empty() ? (*level)->account : "0-" + (*level)->user) + '/';
    if (!(*level)->partition.empty()) path += (*level)->partition + '/';
  }
  return path;
}

// A Max limit that a level does not set is inherited, resource by resource.
Tres shown_maxima(const config::LimitField& field, const std::vector<const std::vector<StoredLimit>*>& levels) {
  Tres maxima;
  for (const auto* limits : levels) {
    maxima.merge(config::maxima_of(*limits, field.name));
    if (field.per == config::Per::home) break;
  }
  if (field.name != "MaxTRESPerUser") return maxima;
  for (const auto& [cpu, maximum] : config::maxima_of(*levels.front(), "MaxCpusPerUser"))
    maxima[cpu] = std::min(maximum, maxima.try_emplace(cpu, maximum).first->second);
  return maxima;
}

struct SlurmLimitColumn {
  const config::LimitField* field = nullptr;
  std::string spellings;
  int width = 0;
  std::string_view resource;  // the one that a shorthand shows
};

std::vector<SlurmLimitColumn> slurm_limit_columns(config::Home home) {
  const auto heading_width = [](std::string_view spellings) {
    return static_cast<int>(config::first_spelling(spellings).size());
  };
  std::vector<SlurmLimitColumn> columns;
  for (const config::LimitField& field : config::limit_fields()) {
    if (field.home != home || field.slurm.empty()) continue;
    std::string spellings(field.slurm);
    for (const std::string& heading : split_list(kShortLimitHeadings)) {
      if (!config::is_spelling(field.slurm, heading)) continue;
      spellings.insert(0, heading + '|');
      break;
    }
    const int least = config::takes_tres(field) ? 13 : field.measure == config::Measure::seconds ? 11 : 0;
    columns.push_back({&field, spellings, std::max(least, heading_width(spellings))});
  }
  for (const config::Shorthand& shorthand : config::limit_shorthands()) {
    if (const config::LimitField* field = config::find_limit_field(home, shorthand.field))
      columns.push_back(
          {field, std::string(shorthand.spellings), heading_width(shorthand.spellings) + 1, shorthand.resource});
  }
  return columns;
}

void add_slurm_limits(ListedRecord& record, const std::vector<SlurmLimitColumn>& columns,
                      const std::vector<const std::vector<StoredLimit>*>& levels) {
  for (const SlurmLimitColumn& column : columns) {
    const Tres maxima = shown_maxima(*column.field, levels);
    if (!column.resource.empty()) {
      const auto found = maxima.find(column.resource);
      record.push_back(count_cell(
          column.spellings, found == maxima.end() ? std::nullopt : std::optional(found->second.floor()), column.width));
      continue;
    }
    ListedCell cell = limit_cell(*column.field, maxima, Dialect::slurm);
    std::vector<std::string> items = split_list(cell.text, ",");
    std::ranges::sort(items);
    record.push_back({column.spellings, join(items), std::move(cell.value), column.width});
  }
}

ListedRecord slurm_qos_record(const Qos& qos) {
  const double factor = qos.usage_factor.value_or(1);
  ListedRecord record{{"Name|QOS", qos.name},
                      {"Descr|Description", qos.description.empty() ? qos.name : qos.description, {}, 20},
                      count_cell("Priority", qos.priority),
                      time_cell("GraceTime", qos.grace_time.value_or(Seconds{0})),
                      names_cell("Preempt", qos.preempts, 10),
                      time_cell("PreemptExemptTime", qos.preempt_exempt_time, 19),
                      {"PreemptMode", config::preempt_mode_text(qos), {}, 11},
                      names_cell("Flags", qos_flag_names(qos), 40),
                      count_cell("UsageThres|UsageThreshold", std::nullopt),
                      {"UsageFactor", fmt::format("{:f}", factor), factor, 11},
                      count_cell("LimitFactor", std::nullopt, 11),
                      count_cell("MinPrioThres|MinPrioThreshold", std::nullopt, 12),
                      count_cell("ID", std::nullopt, 6)};
  add_slurm_limits(record, slurm_limit_columns(config::Home::qos), {&qos.limits});
  return record;
}

std::vector<std::string> coordinated_by(const Accounts& store, const std::string& user) {
  std::vector<std::string> accounts;
  for (const auto& [name, account] : store.accounts) {
    if (contains(account.coordinators, user)) accounts.push_back(name);
  }
  return accounts;
}

std::vector<std::string> coordinators_over(const Accounts& store, const config::Lineage& lineage) {
  std::set<std::string> users;
  for (const Association* level : lineage) {
    const std::vector<std::string>& own = store.accounts.at(level->account).coordinators;
    users.insert(own.begin(), own.end());
  }
  return {users.begin(), users.end()};
}

ListedRecord slurm_association_record(const Policy& policy, const Association& association,
                                      const Statement& statement) {
  const Accounts& store = policy.accounts;
  const config::Lineage lineage = config::lineage_of(store, association);
  const Account& account = store.accounts.at(association.account);
  const User nobody;
  const User& user = association.user.empty() ? nobody : store.users.at(association.user);
  std::vector<std::string> qos = config::allowed_qos(lineage);
  if (statement.without_inherited || statement.with_raw_qos)
    qos = association.qos || lineage.size() == 1 ? qos : std::vector<std::string>{};
  std::ranges::sort(qos);
  std::string default_qos = config::default_qos(lineage);
  if (default_qos == config::kNormalQos &&
      std::ranges::all_of(lineage, [](const Association* at) { return at->default_qos.empty(); }))
    default_qos.clear();
  std::optional<int64_t> priority;
  std::vector<const std::vector<StoredLimit>*> levels;
  for (const Association* level : lineage) {
    if (!priority) priority = level->priority;
    levels.push_back(&level->limits);
    if (statement.without_inherited) break;
  }
  std::vector<std::string> by_partition;
  for (const std::string& partition : limited_partitions(association))
    by_partition.push_back(
        partition + ": " +
        join(limit_words(association.limits, partition_home(association), partition, Dialect::crane), " "));

  const bool of_user = statement.subject == Subject::user;
  const std::string indent(statement.as_tree ? lineage.size() - 1 : 0, ' ');
  ListedRecord record{{statement.subject == Subject::cluster ? "Cluster|Clusters|Name" : "Cluster|Clusters",
                       policy.settings.cluster_name},
                      {statement.subject == Subject::account ? "Account|Acct|Name" : "Account|Acct",
                       indent + account.name,
                       {},
                       statement.as_tree ? -20 : 10},
                      {of_user ? "User|Name" : "User", user.name},
                      {"Partition", association.partition},
                      association.shares_of_parent
                          ? ListedCell{"Share|Shares|FairShare", "parent", {}, 9}
                          : count_cell("Share|Shares|FairShare", association.shares.value_or(1), 9),
                      count_cell("Priority", priority),
                      names_cell("QOS|QOSLevel", qos),
                      {"Def QOS|DefaultQOS|DefQOS", default_qos, {}, 9},
                      {"ParentName|Parent", association.user.empty() ? account.parent : ""},
                      {"Descr|Description", config::description_of(account), {}, 20},
                      {"Org|Organization", config::organization_of(account), {}, 20},
                      {"Def Acct|DefaultAccount|DefAcct", user.default_account},
                      {"Admin|AdminLevel", config::slurm_admin_level(user.level), {}, 9},
                      names_cell("Coord Accounts|Coordinators",
                                 of_user ? coordinated_by(store, user.name) : coordinators_over(store, lineage)),
                      switch_cell("Blocked", association.blocked),
                      {"PartitionLimits", join(by_partition, "; "), by_partition, -60},
                      {"Comment", association.comment, {}, 20},
                      {"Lineage", lineage_path(lineage), {}, -20}};
  for (const auto& [spellings, width] : kBlankColumns) record.push_back({std::string(spellings), "", nullptr, width});
  static const std::vector<SlurmLimitColumn> kLimitColumns = slurm_limit_columns(config::Home::association);
  add_slurm_limits(record, kLimitColumns, levels);
  return record;
}

// What only CraneSched's words set gets a column when there is something in it.
void show_if_used(StoreListing& listing, const std::string& column) {
  const auto chosen = choose_columns(listing, {column});
  if (chosen &&
      std::ranges::any_of(chosen->records, [](const ListedRecord& record) { return !record[0].text.empty(); }))
    listing.usual.push_back(column);
}

std::vector<std::string> usual_slurm_columns(const Statement& statement) {
  if (statement.subject == Subject::cluster)
    return split_list(statement.without_limits ? "Cluster,ControlHost,ControlPort,RPC" : kUsualClusterColumns);
  if (statement.subject == Subject::association)
    return split_list(statement.without_limits ? "Cluster,Account,User,Partition" : kUsualAssociationColumns);
  const bool of_user = statement.subject == Subject::user;
  return split_list(fmt::format("{},{},{}", of_user ? "User,DefaultAccount,Admin" : "Account,Descr,Org",
                                !statement.with_associations ? ""
                                : of_user                    ? kColumnsWithUser
                                                             : kColumnsWithAccount,
                                statement.with_coordinators ? "Coordinators" : ""));
}

}  // namespace

StoreListing slurm_store_listing(const Policy& policy, const Statement& statement, const StoreFilter& filter) {
  const Accounts& store = policy.accounts;
  if (statement.subject == Subject::qos) {
    StoreListing listing{slurm_qos_record({}), {}, split_list(kUsualQosColumns)};
    for (const auto& [name, qos] : store.qos) {
      if (lets_through(filter.names, name) && filter.conditions.admit(qos))
        listing.records.push_back(slurm_qos_record(qos));
    }
    show_if_used(listing, "GrpRunWall");
    return listing;
  }
  std::vector<const Association*> found = associations_matching(store, filter);
  const Association& root = *config::lineage_of(store, config::kRootAccount).front();
  if (statement.subject == Subject::cluster) {
    found.assign(lets_through(filter.names, policy.settings.cluster_name) ? 1 : 0, &root);
  } else if (statement.subject != Subject::association) {
    const auto name_of = [&](const Association* at) -> const std::string& {
      return statement.subject == Subject::user ? at->user : at->account;
    };
    std::set<std::string_view> seen;
    std::erase_if(found, [&](const Association* at) {
      return name_of(at).empty() || (!statement.with_associations && !seen.insert(name_of(at)).second);
    });
    if (!statement.as_tree) std::ranges::stable_sort(found, {}, name_of);
  }
  StoreListing listing{slurm_association_record(policy, root, statement), {}, usual_slurm_columns(statement)};
  for (const Association* at : found) listing.records.push_back(slurm_association_record(policy, *at, statement));
  if (statement.subject == Subject::association && !statement.without_limits) show_if_used(listing, "PartitionLimits");
  return listing;
}

}  // namespace allot::tools
