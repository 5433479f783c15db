#include "config/accounts/conditions.h"

#include <algorithm>

#include "config/accounts/qos_flags.h"
#include "config/accounts/tree.h"

namespace allot::config {
namespace {

using Found = std::vector<std::string>;

struct ConditionRow {
  std::string_view spellings;
  Found (*of_association)(const Accounts&, const Association&) = nullptr;
  Found (*of_qos)(const Qos&) = nullptr;
};

Found default_account_found(const Accounts& store, const Association& at) {
  return at.user.empty() ? Found{} : Found{store.users.at(at.user).default_account};
}

Found admin_level_found(const Accounts& store, const Association& at) {
  if (at.user.empty()) return {};
  const AdminLevel level = store.users.at(at.user).level;
  if (level == AdminLevel::none) return {slurm_admin_level(level)};
  return {slurm_admin_level(level), level == AdminLevel::administer ? "Admin" : "Oper"};
}

Found flags_found(const Qos& qos) {
  Found names;
  for (const QosFlag& flag : kQosFlags) {
    if (qos.*flag.member) names.emplace_back(flag.name);
  }
  return names;
}

constexpr ConditionRow kConditionRows[] = {
    {"Description|Descriptions|Descr|Desc",
     [](const Accounts& store, const Association& at) { return Found{description_of(store.accounts.at(at.account))}; },
     [](const Qos& qos) { return Found{qos.description.empty() ? qos.name : qos.description}; }},
    {"Organization|Organizations|Org",
     [](const Accounts& store, const Association& at) {
       return Found{organization_of(store.accounts.at(at.account))};
     }},
    {"Parent|Parents",
     [](const Accounts& store, const Association& at) { return Found{store.accounts.at(at.account).parent}; }},
    {"Qos|QosLevel", [](const Accounts& store, const Association& at) { return allowed_qos(lineage_of(store, at)); }},
    {"DefaultQos|DefQos",
     [](const Accounts& store, const Association& at) { return Found{default_qos(lineage_of(store, at))}; }},
    {"DefaultAccount|DefAccount|DefAcct", default_account_found},
    {"AdminLevel|Admin", admin_level_found},
    {"PreemptMode", nullptr, [](const Qos& qos) { return split_list(preempt_mode_text(qos)); }},
    {"Flags", nullptr, flags_found},
};

bool is_about(const ConditionRow& row, Conditions::On kind) {
  return kind == Conditions::On::qos ? row.of_qos != nullptr : row.of_association != nullptr;
}

bool share_a_value(const Found& found, const std::vector<std::string>& wanted) {
  return std::ranges::find_first_of(found, wanted, iequals) != found.end();
}

}  // namespace

bool Conditions::take(On kind, const Word& word) {
  for (size_t row = 0; row < std::size(kConditionRows); ++row) {
    if (!is_about(kConditionRows[row], kind) || !is_spelling(kConditionRows[row].spellings, word.field)) continue;
    auto same = std::ranges::find(wanted_, row, &Wanted::row);
    if (same == wanted_.end()) same = wanted_.insert(same, {row});
    // A description may have a comma, and an empty value asks for those that have none.
    same->values.push_back(word.value);
    for (std::string& value : split_list(word.value, ",")) same->values.push_back(std::move(value));
    return true;
  }
  return false;
}

std::vector<std::string> Conditions::fields(On kind) {
  std::vector<std::string> names;
  for (const ConditionRow& row : kConditionRows) {
    if (is_about(row, kind)) names.push_back(first_spelling(row.spellings));
  }
  return names;
}

bool Conditions::admit(const Qos& qos) const {
  return std::ranges::all_of(wanted_, [&](const Wanted& wanted) {
    return share_a_value(kConditionRows[wanted.row].of_qos(qos), wanted.values);
  });
}

bool Conditions::admit(const Accounts& store, const Association& association) const {
  return std::ranges::all_of(wanted_, [&](const Wanted& wanted) {
    return share_a_value(kConditionRows[wanted.row].of_association(store, association), wanted.values);
  });
}

std::string description_of(const Account& account) {
  return account.description.empty() ? account.name : account.description;
}

std::string organization_of(const Account& account) {
  if (!account.organization.empty()) return account.organization;
  return account.parent.empty() || account.parent == kRootAccount ? account.name : account.parent;
}

std::string slurm_admin_level(AdminLevel level) {
  return level == AdminLevel::administer ? "Administrator" : level == AdminLevel::operate ? "Operator" : "None";
}

}  // namespace allot::config
