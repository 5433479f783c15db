// Adding users to accounts, changing what they are allowed there, and taking them out.
#include <algorithm>

#include "config/accounts/editor.h"

namespace allot::config {
namespace {

bool is_member(const User& user, std::string_view account) {
  return std::any_of(user.associations.begin(), user.associations.end(),
                     [&](const Association& association) { return association.account == account; });
}

Result<AdminLevel> parse_admin_level(std::string_view value) {
  if (value.empty() || iequals(value, "none")) return AdminLevel::none;
  if (is_spelling("operator|oper", value)) return AdminLevel::operate;
  if (is_spelling("admin|administrator", value)) return AdminLevel::administer;
  return fail("'{}' is not a level: use None, Operator or Admin", value);
}

Status require_admin_for(const Editor& editor, std::string_view action) {
  if (editor.level == AdminLevel::administer) return {};
  return fail("permission denied: only an admin may {}", action);
}

// The fields of the user, rather than of one association.
struct UserFields {
  std::optional<std::string> level;
  std::optional<std::string> default_account;
};

Result<UserFields> take_user_fields(std::vector<Word>& words) {
  UserFields fields;
  ALLOT_ASSIGN(fields.level, take_value(words, "AdminLevel|Level|Admin"));
  ALLOT_ASSIGN(fields.default_account, take_value(words, "DefaultAccount|DefAccount|DefAcct"));
  return fields;
}

Status set_user_fields(Editor& editor, User& user, const UserFields& fields) {
  if (fields.level) {
    ALLOT_ASSIGN(const AdminLevel level, parse_admin_level(*fields.level));
    ALLOT_TRY(require_admin_for(editor, "say who is an admin or an operator"));
    user.level = level;
  }
  if (!fields.default_account) return {};
  ALLOT_ASSIGN(const Account* account, require_named(editor.store.accounts, "account", *fields.default_account));
  if (user.name != editor.caller.user || editor.caller.relayed) {
    ALLOT_TRY(editor.require_charge_of(user.default_account));
    ALLOT_TRY(editor.require_charge_of(account->name));
  }
  if (!is_member(user, account->name))
    return fail("DefaultAccount: user {} is not in account {}; add them to it first", user.name, account->name);
  user.default_account = account->name;
  return {};
}

Status change_membership(Editor& editor, Association& association, const std::string& partition,
                         std::vector<Word> words) {
  ALLOT_TRY(editor.require_charge_of(association.account));
  ALLOT_ASSIGN(const auto coordinator, take_value(words, "Coordinator"));
  ALLOT_TRY(apply_association_words(editor, association, partition, words));
  if (!coordinator) return {};
  ALLOT_ASSIGN(const bool coordinates, parse_switch(*coordinator));
  std::vector<std::string>& coordinators = editor.store.accounts.at(association.account).coordinators;
  std::erase(coordinators, association.user);
  if (coordinates) coordinators.push_back(association.user);
  return {};
}

Status add_user(Editor& editor, const std::string& name, const Order& order) {
  ALLOT_TRY(check_new_name("user", name));
  std::vector<Word> words = order.words;
  ALLOT_ASSIGN(const UserFields fields, take_user_fields(words));
  std::vector<std::string> accounts = order.accounts;
  if (accounts.empty() && fields.default_account) accounts.push_back(*fields.default_account);
  // To Slurm, a known user who is added with no account is added to their default one.
  if (const auto known = editor.store.users.find(name);
      accounts.empty() && known != editor.store.users.end() && editor.dialect == Dialect::slurm)
    accounts.push_back(known->second.default_account);
  if (accounts.empty()) return fail("say which account user {} joins, with Account=NAME", name);
  // To Slurm, Partition= makes an association for that partition alone. To CraneSched it is the list of those allowed.
  std::vector<std::string> partitions;
  if (editor.dialect == Dialect::slurm) {
    ALLOT_ASSIGN(const auto list, take_value(words, "Partition|Partitions"));
    partitions = split_list(list.value_or(""));
  }
  for (std::string& partition : partitions) {
    ALLOT_ASSIGN(partition, editor.partition_named(partition));
  }
  if (partitions.empty()) partitions.emplace_back();

  User& user = editor.store.users[name];
  user.name = name;
  const size_t had = user.associations.size();
  for (const std::string& account_name : accounts) {
    ALLOT_ASSIGN(const Account* account, require_named(editor.store.accounts, "account", account_name));
    ALLOT_TRY(editor.require_charge_of(account->name));
    if (user.default_account.empty()) user.default_account = account->name;
    for (const std::string& partition : partitions) {
      if (const Association* old = find_association(user, account->name, partition);
          old != nullptr && old->partition == partition) {
        editor.existing.push_back(describe_association(*old));
        continue;
      }
      user.associations.push_back({.account = account->name, .user = name, .partition = partition});
      ALLOT_TRY(change_membership(editor, user.associations.back(), "", words));
    }
  }
  if (user.associations.size() == had) return {};
  editor.touched.push_back(name);
  return set_user_fields(editor, user, fields);
}

bool lists_word(const std::vector<std::string>& names, std::string_view name) {
  return names.empty() ||
         std::any_of(names.begin(), names.end(), [&](const std::string& one) { return iequals(one, name); });
}

// CraneSched changes a user in their default account unless it is told another; Slurm changes them in all.
bool is_chosen(const Editor& editor, const Order& order, const User& user, const Association& association) {
  if (!order.conditions.admit(editor.store, association)) return false;
  if (editor.dialect == Dialect::slurm || order.verb != EditVerb::modify)
    return lists_word(order.accounts, association.account) && lists_word(order.partitions, association.partition);
  if (order.accounts.empty() ? association.account != user.default_account
                             : !lists_word(order.accounts, association.account))
    return false;
  const Association* general = find_association(user, association.account, "");
  return general != nullptr ? general == &association : lists_word(order.partitions, association.partition);
}

Status remove_memberships(Editor& editor, User& user, const Order& order) {
  const std::string name = user.name;
  std::vector<Association> kept;
  for (const Association& association : user.associations) {
    if (!is_chosen(editor, order, user, association)) {
      kept.push_back(association);
    } else {
      ALLOT_TRY(editor.require_charge_of(association.account));
    }
  }
  const User old = user;
  user.associations = std::move(kept);
  const SharedMap<Account> accounts = editor.store.accounts;
  for (const auto& [account_name, account] : accounts) {
    if (!contains(account.coordinators, name)) continue;
    if (user.associations.empty() || (is_member(old, account_name) && !is_member(user, account_name)))
      std::erase(editor.store.accounts.at(account_name).coordinators, name);
  }
  if (user.associations.empty()) {
    if (user.level != AdminLevel::none) ALLOT_TRY(require_admin_for(editor, "delete an admin or an operator"));
    editor.store.users.erase(name);
  } else if (!is_member(user, user.default_account)) {
    user.default_account = user.associations.front().account;
    editor.warnings.push_back(fmt::format("the default account of user {} is now {}", name, user.default_account));
  }
  return {};
}

Status change_user(Editor& editor, User& user, const Order& order) {
  std::vector<Word> words = order.words;
  if (order.verb != EditVerb::modify)
    words = {{.field = "Blocked", .value = order.verb == EditVerb::block ? "yes" : "no"}};
  ALLOT_ASSIGN(const UserFields fields, take_user_fields(words));
  const bool by_partition =
      editor.dialect == Dialect::crane && order.verb == EditVerb::modify && !order.partitions.empty();
  for (Association& association : user.associations) {
    if (words.empty() || !is_chosen(editor, order, user, association)) continue;
    for (const std::string& partition : by_partition ? order.partitions : std::vector<std::string>{""}) {
      if (!by_partition || association.partition.empty() || iequals(association.partition, partition))
        ALLOT_TRY(change_membership(editor, association, partition, words));
    }
  }
  return set_user_fields(editor, user, fields);
}

}  // namespace

Status edit_users(Editor& editor, const Order& order) {
  if (order.verb == EditVerb::add) {
    for (const std::string& name : order.names) ALLOT_TRY(add_user(editor, name, order));
    return {};
  }
  for (const std::string& account : order.accounts) ALLOT_TRY(require_named(editor.store.accounts, "account", account));
  const size_t touched_before = editor.touched.size();
  for (const std::string& name : order.names.empty() ? names_in(editor.store.users) : order.names) {
    const auto found = editor.store.users.find(name);
    if (found == editor.store.users.end())
      return fail("there is no user '{}'{}", name, suggestion(name, names_in(editor.store.users)));
    User& user = found->second;
    if (std::none_of(user.associations.begin(), user.associations.end(),
                     [&](const Association& association) { return is_chosen(editor, order, user, association); })) {
      if (order.names.empty() || !order.conditions.empty()) continue;
      if (order.partitions.empty() || (editor.dialect == Dialect::crane && !order.accounts.empty()))
        return fail("user {} is not in account {}", name, join(order.accounts));
      if (join(order.partitions).empty()) return fail("user {} has associations only for single partitions", name);
      return fail("user {} has no association for partition {} alone", name, join(order.partitions));
    }
    ALLOT_TRY(order.verb == EditVerb::remove ? remove_memberships(editor, user, order)
                                             : change_user(editor, user, order));
    editor.touched.push_back(name);
  }
  if (editor.touched.size() == touched_before) return fail("no user matches, so nothing was changed");
  return {};
}

}  // namespace allot::config
