// Adding, moving, changing and deleting accounts, and naming their coordinators.
#include <algorithm>

#include "config/accounts/editor.h"
#include "config/rules/limit_fields.h"

namespace allot::config {
namespace {

constexpr size_t kDeepestAccount = 64;

Status check_depth(const Accounts& store, const std::string& account) {
  if (lineage_of(store, account).size() <= kDeepestAccount) return {};
  return fail("accounts may be {} levels deep at most", kDeepestAccount);
}

Status move_account(Editor& editor, Account& account, const std::string& parent_name) {
  ALLOT_ASSIGN(const Account* parent, require_named(editor.store.accounts, "account", parent_name));
  if (parent->name == account.parent) return {};
  if (is_within(editor.store, parent->name, account.name))
    return fail("account {} cannot be moved beneath {}: that would make a loop", account.name, parent->name);
  ALLOT_TRY(editor.require_charge_of(account.parent));
  ALLOT_TRY(editor.require_charge_of(parent->name));
  account.parent = parent->name;
  for (const auto& [name, other] : std::as_const(editor.store).accounts) ALLOT_TRY(check_depth(editor.store, name));
  return {};
}

Status change_account(Editor& editor, Account& account, const std::vector<std::string>& partitions,
                      std::vector<Word> words) {
  ALLOT_TRY(editor.require_charge_of(account.name));
  ALLOT_ASSIGN(const auto description, take_value(words, "Description|Descr|Desc"));
  ALLOT_ASSIGN(const auto organization, take_value(words, "Organization|Org"));
  ALLOT_ASSIGN(const auto parent, take_value(words, "Parent|ParentAccount"));
  if (description) ALLOT_TRY(store_value(account.description, parse_description(*description)));
  if (organization) ALLOT_TRY(store_value(account.organization, parse_description(*organization)));
  if (parent) ALLOT_TRY(move_account(editor, account, *parent));
  const bool was_blocked = account.association.blocked;
  if (partitions.empty()) ALLOT_TRY(apply_association_words(editor, account.association, "", words));
  for (const std::string& partition : partitions)
    ALLOT_TRY(apply_association_words(editor, account.association, partition, words));
  // A block is lifted from above.
  if (was_blocked && !account.association.blocked) ALLOT_TRY(editor.require_charge_of(account.parent));
  editor.touched.push_back(account.name);
  return {};
}

Status add_account(Editor& editor, const std::string& name, std::vector<Word> words) {
  ALLOT_TRY(check_new_name("account", name));
  ALLOT_ASSIGN(const auto parent_name, take_value(words, "Parent|ParentAccount"));
  ALLOT_ASSIGN(const Account* parent,
               require_named(editor.store.accounts, "account", parent_name.value_or(std::string(kRootAccount))));
  ALLOT_TRY(editor.require_charge_of(parent->name));
  if (const Account* old = find_named(editor.store.accounts, name)) {
    editor.existing.push_back("account " + old->name);
    return {};
  }
  Account& account =
      editor.store.accounts[name] = {.name = name, .parent = parent->name, .association = {.account = name}};
  ALLOT_TRY(check_depth(editor.store, name));
  return change_account(editor, account, {}, std::move(words));
}

// Use is kept by the account's name, so that of a deleted account no longer counts toward the accounts above it.
Status check_refund(Editor& editor, const Account& account) {
  const auto is_budget = [](const StoredLimit& limit) {
    const LimitField* field = find_limit_field(Home::association, limit.name);
    return field != nullptr && field->kind == RuleKind::budget;
  };
  for (const Association* above : lineage_of(editor.store, account.parent)) {
    if (above->account == kRootAccount || std::ranges::none_of(above->limits, is_budget)) continue;
    ALLOT_TRY(
        editor.require_operator(fmt::format("delete an account beneath the budget of account {}", above->account)));
    editor.warn_once(fmt::format("what account {} has used no longer counts toward the budget of account {}",
                                 account.name, above->account));
  }
  return {};
}

Status remove_account(Editor& editor, const Account& account) {
  const std::string name = account.name;
  if (name == kRootAccount) return fail("account root cannot be deleted");
  ALLOT_TRY(editor.require_charge_of(account.parent));
  std::vector<std::string> members;
  for (const auto& [child_name, child] : std::as_const(editor.store).accounts) {
    if (child.parent == name) members.push_back("account " + child_name);
  }
  for (const auto& [user_name, user] : std::as_const(editor.store).users) {
    for (const Association& association : user.associations) {
      if (association.account == name && !contains(members, "user " + user_name))
        members.push_back("user " + user_name);
    }
  }
  if (!members.empty()) return fail("account {} cannot be deleted: it still holds {}", name, some_of(members));
  ALLOT_TRY(check_refund(editor, account));
  editor.store.accounts.erase(name);
  editor.touched.push_back(name);
  return {};
}

}  // namespace

Status edit_accounts(Editor& editor, const Order& order) {
  if (editor.dialect == Dialect::slurm && !order.partitions.empty())
    return fail("an account has no association for one partition; cacctmgr sets its limits there");
  const size_t touched_before = editor.touched.size();
  for (const std::string& name : order.names.empty() ? names_in(editor.store.accounts) : order.names) {
    if (order.verb == EditVerb::add) {
      ALLOT_TRY(add_account(editor, name, order.words));
      continue;
    }
    ALLOT_ASSIGN(Account * account, require_named(editor.store.accounts, "account", name));
    if (!order.conditions.admit(editor.store, account->association)) continue;
    if (order.verb == EditVerb::modify) {
      ALLOT_TRY(change_account(editor, *account, order.partitions, order.words));
    } else if (!order.partitions.empty()) {
      return fail("only modify takes Partition=; to take a partition away, set AllowedPartition-=NAME");
    } else if (order.verb == EditVerb::remove) {
      ALLOT_TRY(remove_account(editor, *account));
    } else {
      ALLOT_TRY(change_account(editor, *account, {},
                               {{.field = "Blocked", .value = order.verb == EditVerb::block ? "yes" : "no"}}));
    }
  }
  if (order.verb != EditVerb::add && editor.touched.size() == touched_before)
    return fail("no account matches, so nothing was changed");
  return {};
}

// Set-up scripts begin with `sacctmgr add cluster NAME`, and the pool is its cluster already.
Status edit_cluster(Editor& editor, const Order& order) {
  const std::string& name = editor.settings().cluster_name;
  const auto is_this = [&](const std::string& given) { return iequals(given, name); };
  if (order.verb == EditVerb::remove || !std::ranges::all_of(order.names, is_this))
    return fail("a pool is one cluster, and ClusterName in the configuration names it {}", name);
  if (!order.words.empty()) {
    ALLOT_TRY(editor.require_operator("change the cluster"));
    ALLOT_TRY(
        apply_association_words(editor, find_named(editor.store.accounts, kRootAccount)->association, "", order.words));
  }
  editor.touched.push_back(name);
  return {};
}

Status edit_coordinators(Editor& editor, const Order& order) {
  if (order.verb == EditVerb::modify) return fail("a coordinator is added or deleted, not modified");
  if (order.accounts.empty()) return fail("name the account, with Account=NAME");
  if (!order.words.empty()) return fail("a coordinator has no field '{}'", order.words.front().field);
  for (const std::string& account_name : order.accounts) {
    ALLOT_ASSIGN(Account * account, require_named(editor.store.accounts, "account", account_name));
    ALLOT_TRY(editor.require_charge_of(account->name));
    for (const std::string& name : order.names) {
      if (order.verb == EditVerb::add && !editor.store.users.contains(name))
        return fail("there is no user '{}'{}", name, suggestion(name, names_in(editor.store.users)));
      if (order.verb == EditVerb::remove && !contains(account->coordinators, name))
        return fail("{} is not a coordinator of account {}", name, account->name);
      ALLOT_TRY(
          change_list(account->coordinators, order.verb == EditVerb::add ? Operation::add : Operation::remove, {name}));
      editor.touched.push_back(name);
    }
  }
  return {};
}

}  // namespace allot::config
