#include "config/rules/access.h"

#include <algorithm>
#include <array>

#include "config/accounts/tree.h"
#include "config/calendar.h"
#include "config/settings.h"
#include "schema/base/units.h"
#include "schema/proto/call.h"
#include "schema/resources/features.h"

namespace allot::config {
namespace {

// HTCondor writes a group as group_physics, physics.cms or physics.alice. The most particular name comes first.
std::vector<std::string> names_in_group(std::string_view group) {
  if (group.empty()) return {};
  std::vector<std::string> names = split_list(istarts_with(group, "group_") ? group.substr(6) : group, ".");
  names.emplace_back(group);
  std::reverse(names.begin(), names.end());
  return names;
}

const User* member_of_accounts(const Rulebook& rules, const std::string& name) {
  const auto& users = rules.policy().accounts.users;
  const auto found = users.find(name);
  return found == users.end() || found->second.associations.empty() ? nullptr : &found->second;
}

bool lists_name(const std::vector<std::string>& names, std::string_view name) {
  return std::any_of(names.begin(), names.end(), [&](const std::string& listed) { return iequals(listed, name); });
}

bool share_a_name(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  return std::any_of(a.begin(), a.end(), [&](const std::string& name) { return contains(b, name); });
}

std::string choices(const std::vector<std::string>& names) {
  return names.empty() ? "none" : join(names, ", ");
}

const Account* account_of_group(const Accounts& store, std::string_view group) {
  for (const std::string& name : names_in_group(group)) {
    if (const Account* account = find_named(store.accounts, name)) return account;
  }
  return nullptr;
}

Result<std::string> configured_partition(const Settings& settings, const std::string& name) {
  if (find_partition(settings, name) != nullptr) return name;
  std::vector<std::string> names;
  for (const PartitionSpec& partition : settings.partitions) {
    if (iequals(partition.name, name)) return partition.name;
    names.push_back(partition.name);
  }
  return fail(RefusalCause::unknown_partition, "there is no partition '{}'; the pool has {}", name, choices(names));
}

Result<std::string> partition_by_default(const Rulebook& rules, JobFacts facts) {
  const Settings& settings = rules.policy().settings;
  if (settings.partitions.empty()) return std::string();
  if (std::string own = preferred_partition(rules.lineage(facts)); rules.partition(own) != nullptr) return own;
  const User* user = member_of_accounts(rules, facts.user);
  std::vector<std::string> usable;
  for (const PartitionSpec& partition : settings.partitions) {
    facts.partition = partition.name;
    const auto allowed = allowed_partitions(rules.lineage(facts));
    if (user != nullptr && find_association(*user, facts.account, partition.name) == nullptr) continue;
    if (!allowed || contains(*allowed, partition.name)) usable.push_back(partition.name);
  }
  const PartitionSpec* usual = default_partition(settings);
  if (usual != nullptr && contains(usable, usual->name)) return usual->name;
  if (usable.empty()) return fail("user {} of account {} may use no partition", facts.user, facts.account);
  if (usual != nullptr || usable.size() == 1) return usable.front();
  return fail(RefusalCause::no_default_partition, "the pool has no default partition; name one of {}", choices(usable));
}

// A list may name who is let in, or after '-' who is kept out.
struct Guests {
  bool restricts = false;
  bool names_caller = false;
  bool bars_caller = false;
};

Guests read_guests(const std::vector<std::string>& list, const std::vector<std::string>& own_names) {
  Guests guests;
  for (const std::string& entry : list) {
    if (entry.starts_with('-')) {
      guests.bars_caller = guests.bars_caller || contains(own_names, entry.substr(1));
      continue;
    }
    guests.restricts = true;
    guests.names_caller = guests.names_caller || contains(own_names, entry);
  }
  return guests;
}

bool is_magnetic(const Reservation& reservation) {
  return contains(reservation.flags, "MAGNETIC") && !reservation.floats_ahead;
}

// Whether `features` is "(...)&(required)", as an earlier admission leaves it.
bool already_requires(std::string_view features, const std::string& required) {
  const std::string tail = fmt::format(")&({})", required);
  return features.starts_with('(') && features.ends_with(tail) &&
         has_features(features.substr(1, features.size() - tail.size() - 1), {}).has_value();
}

Status restrict_by_template(const JobTemplate& chosen, Request& request) {
  request.allowed_nodes = chosen.nodes;
  for (const std::string& node : request.required_nodes) {
    if (!chosen.nodes.empty() && !contains(chosen.nodes, node))
      return fail("template {} does not allow the machine {}", chosen.name, node);
  }
  if (request.features.empty()) request.features = chosen.features;
  if (chosen.features.empty() || request.features == chosen.features) return {};
  ALLOT_TRY(has_features(request.features, {}));
  if (!already_requires(request.features, chosen.features))
    request.features = fmt::format("({})&({})", request.features, chosen.features);
  return {};
}

}  // namespace

bool is_guest(const Rulebook& rules, const Reservation& reservation, const JobFacts& facts,
              const std::vector<std::string>& groups) {
  std::vector<std::string> accounts{facts.account};
  for (const Association* level : rules.lineage(facts)) accounts.push_back(level->account);
  return std::ranges::none_of(
      std::array{read_guests(reservation.users, {facts.user}), read_guests(reservation.accounts, accounts),
                 read_guests(reservation.groups, groups)},
      [](const Guests& guests) { return guests.bars_caller || (guests.restricts && !guests.names_caller); });
}

Result<std::string> choose_account(const Rulebook& rules, const Application& application) {
  const Accounts& store = rules.policy().accounts;
  const JobFacts& facts = application.request.facts;
  const User* user = member_of_accounts(rules, facts.user);
  const bool enforced = rules.policy().settings.accounting.enforce_associations;
  if (user == nullptr && enforced && !application.owner_is_admin)
    return fail(RefusalCause::invalid_account,
                "user {0} is in no account; an admin can run `allot add user {0} Account=NAME`", facts.user);

  const Account* account = account_of_group(store, facts.accounting_group);
  if (!facts.account.empty()) {
    // A pool that keeps no accounts takes the name as a label, as Slurm does.
    if (store.accounts.size() == 1 && !enforced && !iequals(facts.account, kRootAccount)) return facts.account;
    ALLOT_ASSIGN(account, require_named(store.accounts, "account", facts.account, RefusalCause::invalid_account));
  }
  if (account == nullptr) return user == nullptr ? std::string(kRootAccount) : user->default_account;
  if (user == nullptr && account->name == kRootAccount) return account->name;
  if (user == nullptr)
    return fail(RefusalCause::invalid_account, "user {} is not in account {}", facts.user, account->name);
  std::vector<std::string> own;
  for (const Association& association : user->associations) {
    if (!contains(own, association.account)) own.push_back(association.account);
  }
  if (contains(own, account->name)) return account->name;
  return fail(RefusalCause::invalid_account, "user {} is not in account {}, but in {}", facts.user, account->name,
              choices(own));
}

bool group_names_account(std::string_view group, std::string_view account) {
  return account != kRootAccount && lists_name(names_in_group(group), account);
}

Result<std::vector<std::string>> choose_partitions(const Rulebook& rules, const Request& request) {
  std::vector<std::string> named = split_list(request.facts.partition);
  named.insert(named.end(), request.other_partitions.begin(), request.other_partitions.end());
  std::vector<std::string> chosen;
  for (const std::string& name : named) {
    ALLOT_ASSIGN(std::string spelt, configured_partition(rules.policy().settings, name));
    if (!contains(chosen, spelt)) chosen.push_back(std::move(spelt));
  }
  if (chosen.empty()) {
    ALLOT_ASSIGN(chosen.emplace_back(), partition_by_default(rules, request.facts));
  }
  return chosen;
}

Result<std::string> choose_qos(const Rulebook& rules, const JobFacts& facts) {
  if (facts.qos.empty()) return default_qos(rules.lineage(facts));
  ALLOT_ASSIGN(const Qos* qos, require_named(rules.policy().accounts.qos, "QoS", facts.qos, RefusalCause::invalid_qos));
  return qos->name;
}

std::optional<ClosedPartition> closed_partition(const Rulebook& rules, const PartitionSpec& partition,
                                                const JobFacts& facts) {
  const auto lists_account = [&](const std::vector<std::string>& names) {
    return !names.empty() &&
           (lists_name(names, facts.account) || std::ranges::any_of(rules.lineage(facts), [&](const Association* at) {
              return lists_name(names, at->account);
            }));
  };
  const bool denies_accounts = partition.allow_accounts.empty();
  if (denies_accounts ? lists_account(partition.deny_accounts) : !lists_account(partition.allow_accounts)) {
    return ClosedPartition{"AccountNotAllowed", denies_accounts ? "DenyAccounts" : "AllowAccounts",
                           "is closed to account " + facts.account};
  }
  if (partition.requires_reservation && facts.reservation.empty())
    return ClosedPartition{"PartitionConfig", "ReqResv", "is only for jobs in a reservation",
                           RefusalCause::access_denied};
  const bool denies_qos = partition.allow_qos.empty();
  if (denies_qos ? !lists_name(partition.deny_qos, facts.qos) : lists_name(partition.allow_qos, facts.qos))
    return std::nullopt;
  return ClosedPartition{
      "QOSNotAllowed", denies_qos ? "DenyQos" : "AllowQos",
      fmt::format("is closed to QoS {}{}", facts.qos, denies_qos ? "" : "; it takes " + choices(partition.allow_qos))};
}

Status check_partition_access(const Rulebook& rules, const JobFacts& facts, const Application& application) {
  const Lineage lineage = rules.lineage(facts);
  const std::string who = describe_association({.account = facts.account, .user = facts.user});
  const User* user = member_of_accounts(rules, facts.user);
  if (user != nullptr && rules.account(facts.account) != nullptr && lineage.front()->user.empty())
    return fail("{} has no association for partition {}", who, facts.partition);
  if (const auto allowed = allowed_qos(lineage); !contains(allowed, facts.qos)) {
    if (allowed.empty()) return fail("{} may use no QoS", who);
    return fail(RefusalCause::invalid_qos, "{} may not use QoS {}, only {}", who, facts.qos, choices(allowed));
  }
  const PartitionSpec* partition = rules.partition(facts.partition);
  if (partition == nullptr) return {};
  const std::string& name = partition->name;
  if (const auto allowed = allowed_partitions(lineage); allowed && !contains(*allowed, name))
    return fail("{} may not use partition {}; it may use {}", who, name, choices(*allowed));
  if (partition->state == PartitionState::drain || partition->state == PartitionState::inactive)
    return Error{fmt::format("partition {} takes no new jobs at present", name), true};
  if (const auto closed = closed_partition(rules, *partition, facts))
    return fail(closed->cause, "partition {} {}", name, closed->words);
  if (partition->root_only && !application.owner_is_admin)
    return fail(RefusalCause::access_denied, "partition {} is only for admins' jobs", name);
  if (!partition->allow_groups.empty() && !share_a_name(partition->allow_groups, application.groups))
    return fail(RefusalCause::group_not_allowed, "partition {} is only for the groups {}", name,
                choices(partition->allow_groups));
  return {};
}

Status enter_reservation(const Rulebook& rules, const Application& application, WallTime now, JobFacts& facts) {
  if (facts.reservation.empty()) return {};
  ALLOT_ASSIGN(const Reservation* reservation, require_named(rules.policy().accounts.reservations, "reservation",
                                                             facts.reservation, RefusalCause::unknown_reservation));
  facts.reservation = reservation->name;
  if (reservation->floats_ahead)
    return fail("reservation {} floats in time, so no job can run in it", reservation->name);
  if (const WallTime end = period_of(*reservation, now).end; end <= now)
    return fail("reservation {} ended at {}", reservation->name, format_timestamp(end));
  if (!is_guest(rules, *reservation, facts, application.groups))
    return fail("reservation {} is not for user {} of account {}", reservation->name, facts.user, facts.account);
  if (facts.partition.empty()) facts.partition = reservation->partition;
  return {};
}

std::vector<std::string> groups_in_magnetic_reservations(const Rulebook& rules,
                                                         const std::vector<std::string>& groups) {
  std::vector<std::string> named = groups;
  std::erase_if(named, [&](const std::string& group) {
    return std::ranges::none_of(rules.policy().accounts.reservations, [&](const auto& entry) {
      return is_magnetic(entry.second) && share_a_name(entry.second.groups, {group, "-" + group});
    });
  });
  return named;
}

std::vector<const Reservation*> reservations_attracting(const Rulebook& rules, const JobFacts& facts,
                                                        const Tres& tokens, const std::vector<std::string>& groups,
                                                        WallTime now) {
  std::vector<const Reservation*> found;
  if (!facts.reservation.empty()) return found;
  for (const auto& [name, reservation] : rules.policy().accounts.reservations) {
    if (!is_magnetic(reservation) || (!reservation.partition.empty() && reservation.partition != facts.partition))
      continue;
    const Period period = period_of(reservation, now);
    const bool keeps_what_it_wants = !reservation.nodes.empty() ||
                                     std::ranges::any_of(tokens, [&, &kept = reservation.resources](const auto& token) {
                                       return kept.contains(token.first);
                                     });
    if (period.start <= now && now < period.end && keeps_what_it_wants && is_guest(rules, reservation, facts, groups))
      found.push_back(&reservation);
  }
  return found;
}

Status apply_template(const Rulebook& rules, const Application& application, Admission& admission) {
  const Accounts& store = rules.policy().accounts;
  Request& request = admission.request;
  const JobTemplate open{.lowest_priority = -2, .highest_priority = 2};
  const JobTemplate* chosen = find_named(store.templates, kDefaultPool);
  if (!application.job_template.empty()) {
    ALLOT_ASSIGN(chosen, require_named(store.templates, "template", application.job_template));
  }
  if (chosen == nullptr) chosen = &open;

  const bool for_anyone = chosen->users.empty() && chosen->groups.empty();
  if (!for_anyone && !application.owner_is_admin && !contains(chosen->users, request.facts.user) &&
      !share_a_name(chosen->groups, application.groups))
    return fail("user {} may not use template {}", request.facts.user, chosen->name);

  const std::string pool = chosen->pool.empty() ? std::string(kDefaultPool) : chosen->pool;
  const std::string& named = request.facts.resource_pool;
  if (!named.empty() && !iequals(named, pool) && !iequals(named, pool_name(store, pool))) {
    return fail("a job's template sets its resource pool, which is {} and not {}", pool_name(store, pool),
                pool_name(store, named));
  }
  request.facts.resource_pool = pool;

  request.priority_level = chosen->default_priority;
  if (!application.priority_level.empty()) {
    ALLOT_ASSIGN(request.priority_level, parse_priority_level(application.priority_level));
  }
  if (request.priority_level < chosen->lowest_priority || request.priority_level > chosen->highest_priority) {
    return fail("template {} allows priorities from {} to {}, not {}", chosen->name,
                priority_level_name(chosen->lowest_priority), priority_level_name(chosen->highest_priority),
                priority_level_name(request.priority_level));
  }
  admission.job_template = chosen->name;
  if (chosen != &open || !application.priority_level.empty())
    admission.priority_level = priority_level_name(request.priority_level);
  return restrict_by_template(*chosen, request);
}

}  // namespace allot::config
