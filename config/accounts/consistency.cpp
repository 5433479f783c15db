// Whether the store, the configuration and the queued jobs fit together.
#include <set>

#include "config/accounts/changes.h"
#include "config/accounts/editor.h"
#include "config/rules/caps.h"
#include "config/rules/resource_kinds.h"
#include "config/settings.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"

namespace allot::config {
namespace {

template <class Map>
bool was_deleted(const Map& before, const Map& after, const std::string& name) {
  return before.contains(name) && !after.contains(name);
}

bool has_association(const Accounts& store, const JobFacts& job) {
  const auto user = store.users.find(job.user);
  return user != store.users.end() && find_association(user->second, job.account, job.partition) != nullptr;
}

// Empty if the job has lost nothing.
std::string lost_by(const JobFacts& job, const Accounts& before, const Accounts& after) {
  if (was_deleted(before.qos, after.qos, job.qos)) return "QoS " + job.qos;
  if (was_deleted(before.accounts, after.accounts, job.account)) return "account " + job.account;
  if (was_deleted(before.pools, after.pools, job.resource_pool))
    return "resource pool " + pool_name(before, job.resource_pool);
  if (was_deleted(before.templates, after.templates, job.job_template)) return "template " + job.job_template;
  if (was_deleted(before.reservations, after.reservations, job.reservation)) return "reservation " + job.reservation;
  if (has_association(before, job) && !has_association(after, job))
    return describe_association({.account = job.account, .user = job.user});
  return "";
}

template <class Map>
void warn_of_unknown(const Map& known, std::string_view noun, const std::vector<std::string>& names,
                     const std::string& place, std::vector<std::string>& warnings) {
  for (const std::string& name : names) {
    if (find_named(known, name) == nullptr)
      warnings.push_back(fmt::format("{} names {} '{}', which does not exist yet{}", place, noun, name,
                                     suggestion(name, names_in(known))));
  }
}

void warn_of_unknown_licences(const Settings& settings, const Accounts& accounts, std::vector<std::string>& warnings) {
  const auto check = [&](const std::string& owner, std::string_view resource) {
    if (const auto doubt = unknown_licence(settings, resource)) warnings.push_back(owner + " names " + *doubt);
  };
  for (const auto& [name, qos] : accounts.qos) {
    for (const StoredLimit& limit : qos.limits) check(fmt::format("{} of QoS {}", limit.name, name), limit.resource);
  }
  for (const Association* association : all_associations(accounts)) {
    for (const StoredLimit& limit : association->limits)
      check(fmt::format("{} of {}", limit.name, describe_association(*association)), limit.resource);
  }
  for (const auto& [name, reservation] : accounts.reservations) {
    for (const auto& [resource, amount] : reservation.resources) check("reservation " + name, resource);
  }
}

// Once for each field and resource, however many have set it.
void warn_of_uncounted_limits(const Settings& settings, const Accounts& accounts, std::vector<std::string>& warnings) {
  std::set<std::pair<std::string_view, std::string_view>> set;
  const auto note = [&](const std::vector<StoredLimit>& limits) {
    for (const StoredLimit& limit : limits) set.emplace(limit.name, limit.resource);
  };
  for (const auto& [name, qos] : accounts.qos) note(qos.limits);
  for (const Association* association : all_associations(accounts)) note(association->limits);
  for (const auto& [name, resource] : set) {
    const LimitField* field = find_limit_field(Home::qos, name);
    if (const auto why = why_uncounted(settings, resource, field != nullptr && field->kind == RuleKind::budget))
      warnings.push_back(fmt::format("the accounts' {} on {} has no effect: {}", name, resource, *why));
  }
}

Status check_reserve_fits(const Settings& settings, const ReserveSpec& reserve) {
  const Tres capacity = capacity_within(settings, {}, split_list(reserve.partition));
  // Machines that no NodeName= line describes may yet bring anything.
  if (amount_of(capacity, "node") == Amount{}) return {};
  for (const auto& [resource, amount] : reserve.maximum) {
    if (amount <= amount_of(capacity, resource) || (resource == "mem" && !capacity.contains(resource))) continue;
    return fail("{}: reserve {} may keep {}, and {} has {}", reserve.origin, reserve.name,
                describe_amount(resource, amount),
                reserve.partition.empty() ? "the pool" : "partition " + reserve.partition,
                describe_amount(resource, amount_of(capacity, resource)));
  }
  return {};
}

}  // namespace

Status check_nothing_needed_is_gone(const Editor& editor) {
  const Accounts& before = editor.before.accounts;
  bool may_have_deleted = !agree_but_for_members(before, editor.store);
  before.accounts.for_each_change(editor.store.accounts, [&](const std::string&, const Account*, const Account* kept) {
    may_have_deleted = may_have_deleted || kept == nullptr;
  });
  before.users.for_each_change(editor.store.users, [&](const std::string&, const User* old, const User*) {
    may_have_deleted = may_have_deleted || old != nullptr;
  });
  std::map<std::string, std::set<std::string>> owners_by_loss;
  if (may_have_deleted) {
    for (const JobFacts& job : *editor.in_use.jobs) {
      if (std::string lost = lost_by(job, before, editor.store); !lost.empty()) owners_by_loss[lost].insert(job.user);
    }
  }
  if (!owners_by_loss.empty()) {
    const auto& [lost, owners] = *owners_by_loss.begin();
    return fail("{} cannot be deleted: it is in use by jobs of {}", lost, some_of({owners.begin(), owners.end()}));
  }
  for (const PartitionSpec& partition : editor.settings().partitions) {
    if (was_deleted(before.qos, editor.store.qos, partition.qos))
      return fail("QoS {} cannot be deleted: it is used by partition {} ({})", partition.qos, partition.name,
                  partition.origin);
  }
  for (const auto& [name, reservation] : editor.store.reservations) {
    for (const std::string& account : reservation.accounts) {
      if (was_deleted(before.accounts, editor.store.accounts, account))
        return fail("account {} cannot be deleted: it is used by reservation {}", account, name);
    }
  }
  return {};
}

std::vector<std::string> covered_limits(const Accounts& store, const std::vector<const Association*>& associations,
                                        QosCovers mode) {
  std::vector<std::string> sentences;
  for (const Association* association : associations) {
    const Home home = association->user.empty() ? Home::account_partition : Home::user_partition;
    std::set<std::pair<const LimitField*, std::string>> fields;
    for (const StoredLimit& limit : association->limits) {
      if (const LimitField* field = find_limit_field(home, limit.name)) fields.emplace(field, limit.partition);
    }
    for (const auto& [field, partition] : fields) {
      for (const std::string& qos : allowed_qos(lineage_of(store, *association))) {
        if (!store.qos.contains(qos) || !covers(store.qos.at(qos), *field, mode)) continue;
        const LimitField* cover =
            find_limit_field(Home::qos, mode == QosCovers::same_name ? field->covered_by : field->covered_by_in_source);
        sentences.push_back(fmt::format(
            "{}={} of {} in partition {} is not checked for jobs in QoS {}, whose {} covers it (see QOS_COVERS)",
            field->crane, format_maxima(*field, maxima_of(association->limits, field->name, partition), Dialect::crane),
            describe_association(*association), partition, qos, cover->crane));
      }
    }
  }
  return sentences;
}

Result<std::vector<std::string>> check_settings(const Settings& settings, const Accounts& accounts) {
  for (const ReserveSpec& reserve : settings.reserves) ALLOT_TRY(check_reserve_fits(settings, reserve));
  std::vector<std::string> warnings;
  std::map<std::string, bool, std::less<>> partitions;
  for (const PartitionSpec& partition : settings.partitions) {
    partitions[partition.name] = true;
    warn_of_unknown(accounts.qos, "QoS", split_list(partition.qos),
                    fmt::format("{}: partition {}", partition.origin, partition.name), warnings);
  }
  for (const auto& [token, shares] : settings.tokens.shares) {
    for (const AccountWeight& share : shares.accounts)
      warn_of_unknown(accounts.accounts, "account", {share.account},
                      fmt::format("{}: {}_LIMIT_SHARES", shares.origin, to_upper(token)), warnings);
  }
  for (const NamedLimit& limit : settings.limits) {
    const std::string place = fmt::format("{}: limit {}", limit.origin, limit.name);
    warn_of_unknown(accounts.qos, "QoS", limit.qos, place, warnings);
    warn_of_unknown(accounts.qos, "QoS", limit.also_counts, place, warnings);
    warn_of_unknown(accounts.accounts, "account", limit.accounts, place, warnings);
    // Where no user is in an account, the store says nothing of who exists.
    if (!accounts.users.empty()) warn_of_unknown(accounts.users, "user", limit.users, place, warnings);
  }
  for (const Association* association : all_associations(accounts)) {
    if (association->partitions)
      warn_of_unknown(partitions, "partition", association->partitions->names, describe_association(*association),
                      warnings);
  }
  warn_of_unknown_licences(settings, accounts, warnings);
  warn_of_uncounted_limits(settings, accounts, warnings);
  return warnings;
}

}  // namespace allot::config
