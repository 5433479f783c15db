#include "config/accounts/changes.h"

namespace allot::config {
namespace {

template <class T>
SharedMap<T> changed_entries(const SharedMap<T>& before, const SharedMap<T>& after, std::vector<std::string>& removed) {
  SharedMap<T> changed;
  before.for_each_change(after, [&](const std::string& name, const T*, const T* entry) {
    if (entry == nullptr) return removed.push_back(name);
    changed[name] = *entry;
  });
  return changed;
}

template <class T>
SharedMap<T> with_changes(SharedMap<T> entries, const SharedMap<T>& put, const std::vector<std::string>& removed) {
  for (const std::string& name : removed) entries.erase(name);
  for (const auto& [name, entry] : put) entries[name] = entry;
  return entries;
}

}  // namespace

AccountsChange change_between(const Accounts& before, const Accounts& after) {
  AccountsChange change{after};
  change.put.accounts = changed_entries(before.accounts, after.accounts, change.removed_accounts);
  change.put.users = changed_entries(before.users, after.users, change.removed_users);
  return change;
}

void apply_change(Accounts& store, AccountsChange change) {
  change.put.accounts = with_changes(std::move(store.accounts), change.put.accounts, change.removed_accounts);
  change.put.users = with_changes(std::move(store.users), change.put.users, change.removed_users);
  store = std::move(change.put);
}

bool agree_but_for_members(const Accounts& a, const Accounts& b) {
  Accounts rest = a;
  rest.accounts = b.accounts;
  rest.users = b.users;
  return rest == b;
}

}  // namespace allot::config
