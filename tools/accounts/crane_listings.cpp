// QoS, accounts and users with CraneSched's columns. What only Slurm's words can set is gathered in a last one.
#include <algorithm>

#include "config/accounts/qos_flags.h"
#include "schema/posix/users.h"
#include "tools/accounts/store_view.h"

namespace allot::tools {
namespace {

using config::Home;

constexpr std::string_view kSlurmColumn = "SlurmFields";

ListedCell slurm_fields_cell(const std::vector<std::string>& words) {
  return {std::string(kSlurmColumn), join(words, " "), words};
}

ListedRecord crane_qos_record(const Qos& qos) {
  ListedRecord record{{"Name", qos.name}, {"Description", qos.description}, count_cell("Priority", qos.priority)};
  std::vector<std::string> others;
  for (const config::LimitField& field : config::limit_fields()) {
    if (field.home != Home::qos) continue;
    const Tres maxima = config::maxima_of(qos.limits, field.name);
    record.push_back(limit_cell(field, maxima, Dialect::crane));
    if (field.crane.empty() && !maxima.empty())
      others.push_back(fmt::format("{}={}", field.name, config::format_maxima(field, maxima, Dialect::slurm)));
  }
  record.push_back(names_cell("Flags", qos_flag_names(qos)));
  if (record.back().text.empty()) record.back().text = "None";
  const size_t first_extra = record.size();
  record.push_back(names_cell("Preempt", qos.preempts));
  const bool own_mode = qos.preempt_mode != QosPreemptMode::cluster || qos.preempts_within;
  record.push_back({"PreemptMode", own_mode ? config::preempt_mode_text(qos) : ""});
  record.push_back(time_cell("PreemptExemptTime", qos.preempt_exempt_time));
  record.push_back(time_cell("GraceTime", qos.grace_time));
  record.push_back(
      {"UsageFactor", qos.usage_factor ? fmt::format("{}", *qos.usage_factor) : "", qos.usage_factor.value_or(1)});
  for (size_t i = first_extra; i < record.size(); ++i) {
    if (!record[i].text.empty()) others.push_back(record[i].spellings + '=' + record[i].text);
  }
  record.push_back(slurm_fields_cell(others));
  return record;
}

void add_allowances(ListedRecord& record, const Policy& policy, const Association& association) {
  const config::Lineage lineage = config::lineage_of(policy.accounts, association);
  std::vector<std::string> every;
  for (const PartitionSpec& partition : policy.settings.partitions) every.push_back(partition.name);
  record.push_back(
      names_cell("AllowedPartition|Partition|Partitions", config::allowed_partitions(lineage).value_or(every)));
  record.push_back({"DefaultPartition", config::preferred_partition(lineage)});
  record.push_back(names_cell("AllowedQosList|QosList|AllowedQos|Qos", config::allowed_qos(lineage)));
  record.push_back({"DefaultQos", config::default_qos(lineage)});
  record.push_back(
      switch_cell("Blocked", std::ranges::any_of(lineage, [](const Association* at) { return at->blocked; })));
  std::vector<std::string> others = limit_words(association.limits, Home::association, "", Dialect::slurm);
  if (association.shares) others.push_back(fmt::format("Fairshare={}", *association.shares));
  if (association.shares_of_parent) others.emplace_back("Fairshare=parent");
  if (association.priority) others.push_back(fmt::format("Priority={}", *association.priority));
  record.push_back(slurm_fields_cell(others));
}

ListedRecord crane_account_record(const Policy& policy, const Account& account, const std::vector<std::string>& users) {
  ListedRecord record{{"Name|Account", account.name},
                      {"Description", account.description},
                      {"Parent", account.parent},
                      names_cell("Users", users),
                      names_cell("Coordinators", account.coordinators)};
  add_allowances(record, policy, account.association);
  return record;
}

ListedRecord user_identity(const Association& association) {
  const auto known = posix::find_user(association.user);
  return {{"Account", association.account},
          {"UserName|Name|User", association.user},
          count_cell("Uid", known ? std::optional<int64_t>(known->uid) : std::nullopt)};
}

ListedRecord crane_user_record(const Policy& policy, const User& user, const Association& association) {
  ListedRecord record = user_identity(association);
  const Account* account = config::find_named(policy.accounts.accounts, association.account);
  record.push_back({"DefaultAccount", user.default_account});
  record.push_back({"AdminLevel|Level", admin_level_name(user.level)});
  record.push_back(switch_cell("Coordinator", account != nullptr && contains(account->coordinators, user.name)));
  add_allowances(record, policy, association);
  return record;
}

// Those of accounts, or those of users. Partition= chooses among partition limits, not among these.
std::vector<const Association*> crane_associations(const Accounts& store, Subject subject, StoreFilter filter) {
  filter.partitions.clear();
  std::vector<const Association*> found = associations_matching(store, filter);
  std::erase_if(found, [&](const Association* at) { return at->user.empty() != (subject == Subject::account); });
  return found;
}

Status check_shown_names(const Accounts& store, Subject subject, const StoreFilter& filter) {
  for (const std::string& name : filter.accounts) ALLOT_TRY(config::require_named(store.accounts, "account", name));
  for (const std::string& name : filter.users) ALLOT_TRY(config::require_named(store.users, "user", name));
  if (subject != Subject::qos) return {};
  for (const std::string& name : filter.names) ALLOT_TRY(config::require_named(store.qos, "QoS", name));
  return {};
}

}  // namespace

Result<StoreListing> crane_store_listing(const Policy& policy, Subject subject, const StoreFilter& filter) {
  const Accounts& store = policy.accounts;
  ALLOT_TRY(check_shown_names(store, subject, filter));
  StoreListing listing;
  if (subject == Subject::qos) {
    listing = {crane_qos_record({}), {}, {"Name", "Description", "Priority"}};
    for (const config::LimitField& field : config::limit_fields()) {
      if (field.home == Home::qos && !field.crane.empty()) listing.usual.emplace_back(field.crane);
    }
    listing.usual.emplace_back("Flags");
    for (const auto& [name, qos] : store.qos) {
      if (lets_through(filter.names, name)) listing.records.push_back(crane_qos_record(qos));
    }
  } else if (subject == Subject::account) {
    listing = {
        crane_account_record(policy, {}, {}),
        {},
        split_list("Name,Description,Parent,AllowedPartition,Users,DefaultQos,AllowedQosList,Coordinators,Blocked")};
    std::map<std::string_view, std::vector<std::string>> members;
    for (const Association* at : crane_associations(store, Subject::user, {})) {
      auto& names = members[at->account];
      if (names.empty() || names.back() != at->user) names.push_back(at->user);
    }
    for (const Association* at : crane_associations(store, subject, filter))
      listing.records.push_back(crane_account_record(policy, store.accounts.at(at->account), members[at->account]));
  } else {
    listing = {
        crane_user_record(policy, {}, {}),
        {},
        split_list("Account,UserName,Uid,AllowedPartition,AllowedQosList,DefaultQos,Coordinator,AdminLevel,Blocked")};
    for (const Association* at : crane_associations(store, subject, filter))
      listing.records.push_back(crane_user_record(policy, store.users.at(at->user), *at));
  }
  if (std::ranges::any_of(listing.records, [](const ListedRecord& record) { return !record.back().text.empty(); }))
    listing.usual.emplace_back(kSlurmColumn);
  return listing;
}

StoreListing partition_limit_listing(const Accounts& store, Subject subject, const StoreFilter& filter) {
  const auto record_of = [&](const Association& association, const std::string& partition) {
    ListedRecord record{{"Name|Account", association.account}};
    if (subject == Subject::user) record = user_identity(association);
    record.push_back({"Partition", partition});
    for (const char* name : {"PartitionMaxTres", "PartitionMaxTresPerJob", "PartitionMaxJobs", "PartitionMaxSubmitJobs",
                             "PartitionMaxWall", "PartitionMaxWallPerJob"}) {
      record.push_back(limit_cell(*config::find_limit_field(partition_home(association), name),
                                  config::maxima_of(association.limits, name, partition), Dialect::crane));
    }
    return record;
  };
  StoreListing listing{record_of({}, "")};
  for (const Association* at : crane_associations(store, subject, filter)) {
    for (const std::string& partition : limited_partitions(*at)) {
      if (lets_through(filter.partitions, partition)) listing.records.push_back(record_of(*at, partition));
    }
  }
  return listing;
}

}  // namespace allot::tools
