#include "config/accounts/tree.h"

#include <algorithm>
#include <array>

#include "config/accounts/edit.h"

namespace allot::config {
namespace {

constexpr std::array<std::string_view, 5> kPriorityLevels{"Lowest", "BelowNormal", "Normal", "AboveNormal", "Highest"};
constexpr int32_t kLowestLevel = -2;

}  // namespace

Accounts initial_accounts() {
  const std::string root(kRootAccount);
  const std::string normal(kNormalQos);
  const std::string pool(kDefaultPool);
  Accounts accounts;
  accounts.accounts[root] = {.name = root, .association = {.account = root}};
  accounts.qos[normal] = {.name = normal, .placeholder = true};
  accounts.pools[pool] = {.name = pool};
  return accounts;
}

std::string pool_name(const Accounts& accounts, const std::string& id) {
  const auto found = accounts.pools.find(id);
  return found == accounts.pools.end() || found->second.shown_as.empty() ? id : found->second.shown_as;
}

Result<std::string> pool_id(const Accounts& accounts, std::string_view name) {
  std::map<std::string, std::string, std::less<>> ids;
  for (const auto& [id, pool] : accounts.pools) ids[pool_name(accounts, id)] = id;
  ALLOT_ASSIGN(const std::string* id, require_named(ids, "resource pool", name));
  return *id;
}

void add_initial_accounts(Accounts& accounts) {
  Accounts initial = initial_accounts();
  for (const auto& [name, account] : initial.accounts) {
    if (!accounts.accounts.contains(name)) accounts.accounts[name] = account;
  }
  accounts.qos.merge(initial.qos);
  accounts.pools.merge(initial.pools);
}

AdminLevel admin_level(const Policy& policy, const Caller& caller) {
  if (caller.relayed) return AdminLevel::none;
  if (caller.owner || contains(policy.settings.accounting.admins, caller.user)) return AdminLevel::administer;
  const auto user = policy.accounts.users.find(caller.user);
  return user == policy.accounts.users.end() ? AdminLevel::none : user->second.level;
}

Lineage lineage_of(const Accounts& accounts, std::string_view account) {
  Lineage lineage;
  auto at = accounts.accounts.find(account);
  if (at == accounts.accounts.end()) at = accounts.accounts.find(kRootAccount);
  for (; at != accounts.accounts.end(); at = accounts.accounts.find(at->second.parent))
    lineage.push_back(&at->second.association);
  return lineage;
}

Lineage lineage_of(const Accounts& accounts, const Association& association) {
  Lineage lineage = lineage_of(accounts, association.account);
  if (!association.user.empty()) lineage.insert(lineage.begin(), &association);
  return lineage;
}

bool is_within(const Accounts& accounts, std::string_view account, std::string_view ancestor) {
  const Lineage lineage = lineage_of(accounts, account);
  return std::any_of(lineage.begin(), lineage.end(), [&](const Association* at) { return at->account == ancestor; });
}

const Association* find_association(const User& user, std::string_view account, std::string_view partition) {
  const Association* general = nullptr;
  for (const Association& association : user.associations) {
    if (association.account != account) continue;
    if (association.partition == partition) return &association;
    if (association.partition.empty()) general = &association;
  }
  return general;
}

std::vector<const Association*> all_associations(const Accounts& accounts) {
  std::map<std::string_view, std::vector<const Association*>> beneath;
  for (const auto& [name, user] : accounts.users) {
    for (const Association& association : user.associations) beneath[association.account].push_back(&association);
  }
  for (const auto& [name, account] : accounts.accounts) beneath[account.parent].push_back(&account.association);
  std::vector<const Association*> all;
  std::vector<const Association*> pending = beneath[""];
  while (!pending.empty()) {
    const Association* next = all.emplace_back(pending.back());
    pending.pop_back();
    if (!next->user.empty()) continue;
    const auto& children = beneath[next->account];
    pending.insert(pending.end(), children.rbegin(), children.rend());
  }
  return all;
}

std::string describe_association(const Association& association) {
  if (association.user.empty()) return "account " + association.account;
  const std::string text = fmt::format("user {} of account {}", association.user, association.account);
  return association.partition.empty() ? text : fmt::format("{} ({} only)", text, association.partition);
}

std::vector<std::string> allowed_qos(const Lineage& lineage) {
  for (const Association* level : lineage) {
    if (level->qos) return level->qos->names;
  }
  return {std::string(kNormalQos)};
}

std::string default_qos(const Lineage& lineage) {
  const std::vector<std::string> allowed = allowed_qos(lineage);
  for (const Association* level : lineage) {
    if (contains(allowed, level->default_qos)) return level->default_qos;
  }
  return allowed.empty() ? "" : allowed.front();
}

std::optional<std::vector<std::string>> allowed_partitions(const Lineage& lineage) {
  std::optional<std::vector<std::string>> allowed;
  const auto narrow = [&](const std::vector<std::string>& names) {
    if (!allowed) allowed = names;
    std::erase_if(*allowed, [&](const std::string& name) { return !contains(names, name); });
  };
  for (const Association* level : lineage) {
    if (!level->partition.empty()) narrow({level->partition});
    if (level->partitions) narrow(level->partitions->names);
  }
  return allowed;
}

std::string preferred_partition(const Lineage& lineage) {
  const auto allowed = allowed_partitions(lineage);
  for (const Association* level : lineage) {
    const std::string& name = level->default_partition;
    if (!name.empty() && (!allowed || contains(*allowed, name))) return name;
  }
  return "";
}

Result<int32_t> parse_priority_level(std::string_view text) {
  for (size_t i = 0; i < kPriorityLevels.size(); ++i) {
    if (iequals(text, kPriorityLevels.at(i))) return static_cast<int32_t>(i) + kLowestLevel;
  }
  return fail("'{}' is not a priority: use Lowest, BelowNormal, Normal, AboveNormal or Highest", text);
}

std::string priority_level_name(int32_t level) {
  return std::string(kPriorityLevels.at(std::clamp(level, kLowestLevel, -kLowestLevel) - kLowestLevel));
}

}  // namespace allot::config
