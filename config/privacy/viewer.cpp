#include "config/privacy/viewer.h"

#include <algorithm>

#include "config/accounts/tree.h"
#include "config/rules/access.h"

namespace allot::config {

Viewer::Viewer(const Rulebook* rules, const Caller& caller) {
  if (rules == nullptr || rules->policy().settings.privacy == Privacy{} || caller.user.empty() ||
      rules->is_operator(caller))
    return;
  hidden_ = rules->policy().settings.privacy;
  user_ = caller.user;
  const Accounts& store = rules->policy().accounts;
  const auto add_own = [&](const std::string& name) {
    for (const Account* above = rules->account(name); above != nullptr; above = rules->account(above->parent))
      own_.insert(above->name);
  };
  std::vector<std::string> accounts{std::string(kRootAccount)};
  if (const User* user = find_named(store.users, user_)) {
    for (const Association& association : user->associations) accounts.push_back(association.account);
  }
  std::ranges::for_each(accounts, add_own);
  for (const auto& [name, account] : store.accounts) {
    if (caller.relayed || !contains(account.coordinators, user_)) continue;
    add_own(name);
    for (const auto& other : store.accounts) {
      if (is_within(store, other.first, name)) coordinated_.insert(other.first);
    }
  }
  for (const auto& entry : store.reservations) {
    const auto lets_in = [&](const std::string& account) {
      return is_guest(*rules, entry.second, {.user = user_, .account = account}, caller.groups);
    };
    if (std::ranges::any_of(accounts, lets_in)) reservations_.insert(entry.first);
  }
}

void Viewer::hide_in(Policy& policy) const {
  Accounts& store = policy.accounts;
  const Accounts whole = store;
  for (const auto& entry : whole.accounts) {
    if (!sees_account(entry.first)) store.accounts.erase(entry.first);
  }
  for (const auto& entry : whole.users) {
    User& user = store.users.at(entry.first);
    std::erase_if(user.associations, [&](const Association& at) {
      return !sees_account(at.account) || !sees_user(user.name, at.account);
    });
    if (!sees_account(user.default_account))
      user.default_account = user.associations.empty() ? "" : user.associations[0].account;
    if ((hidden_.users || hidden_.accounts) && user.associations.empty() && entry.first != user_)
      store.users.erase(entry.first);
  }
  if (hidden_.reservations)
    std::erase_if(store.reservations, [&](const auto& entry) { return !reservations_.contains(entry.first); });
}

}  // namespace allot::config
