#include "config/accounts/edit.h"

#include <algorithm>
#include <set>

#include "config/accounts/editor.h"

namespace allot::config {
namespace {

constexpr size_t kMostCoverWarnings = 10;

struct EntityRow {
  Entity entity = Entity::qos;
  std::string_view noun;
  std::string_view name_fields;
  Status (*edit)(Editor&, const Order&) = nullptr;
};

constexpr EntityRow kEntityRows[] = {
    {Entity::qos, "QoS", "Name|Names|Qos", edit_qos},
    {Entity::account, "account", "Name|Names|Account|Accounts", edit_accounts},
    {Entity::user, "user", "Name|Names|User|Users", edit_users},
    {Entity::coordinator, "coordinator", "Name|Names|User|Users", edit_coordinators},
    {Entity::pool, "resource pool", "Name|Names", edit_pools},
    {Entity::job_template, "template", "Name|Names", edit_templates},
    {Entity::reservation, "reservation", "ReservationName|Reservation|Name", edit_reservations},
    {Entity::parameters, "parameter", "", edit_parameters},
    {Entity::cluster, "cluster", "Name|Names", edit_cluster},
};

// Fields of Slurm's that set-up scripts and dumps have, and that change nothing here.
struct IdleField {
  std::string_view spellings;
  std::string_view why;
};

constexpr IdleField kIdleFields[] = {
    {"WCKeys|WCKey|DefaultWCKey", "a job's --wckey is only a label"},
    {"MinPrioThreshold|MinPrioThresh|MinPrioThres", "EARMARK_AFTER and EARMARK_DEPTH choose which jobs get an earmark"},
    {"UsageThreshold|UsageThres", "a low fair share only puts a job later in line"},
    {"LimitFactor", "a QoS's own limit takes the place of the association's"},
    {"Classification|Federation|FedState", "a pool is one cluster"},
};

bool is_sacctmgr_edit(const AccountEdit& edit) {
  return edit.dialect == Dialect::slurm && (edit.entity <= Entity::coordinator || edit.entity == Entity::cluster);
}

bool passes_over(Editor& editor, const AccountEdit& edit, const Word& word) {
  if (!is_sacctmgr_edit(edit)) return false;
  if (edit.entity == Entity::account && is_spelling("Flags", word.field)) {
    editor.warn_once("an account's Flags have no effect: name each coordinator with `sacctmgr add coordinator`");
    return true;
  }
  for (const IdleField& idle : kIdleFields) {
    if (!is_spelling(idle.spellings, word.field)) continue;
    if (!means_unset(word.value))
      editor.warn_once(fmt::format("{} has no effect and is not kept: {}", first_spelling(idle.spellings), idle.why));
    return true;
  }
  return false;
}

Result<std::vector<Word>> read_words(const AccountEdit& edit, const std::vector<std::string>& texts) {
  ALLOT_ASSIGN(std::vector<Word> words, parse_words(texts));
  if (is_sacctmgr_edit(edit)) std::ranges::for_each(words, spell_out);
  return words;
}

// Takes a word that says which things are meant. False if it is some other word.
Result<bool> select_by(const Editor& editor, const EntityRow& row, const Word& word, bool in_where, Order& order) {
  const bool of_users = row.entity == Entity::user || row.entity == Entity::coordinator;
  const bool has_partitions = in_where && (row.entity == Entity::user || row.entity == Entity::account);
  if (is_spelling("Cluster|Clusters", word.field)) {
    order.names_cluster = true;
    if (iequals(word.value, editor.settings().cluster_name)) return true;
    return fail("there is no cluster '{}'; this one is {}", word.value, editor.settings().cluster_name);
  }
  std::vector<std::string>* list = nullptr;
  if (of_users && is_spelling("Account|Accounts|Acct", word.field)) list = &order.accounts;
  if (has_partitions && is_spelling("Partition|Partitions", word.field)) list = &order.partitions;
  if (is_spelling(row.name_fields, word.field)) list = &order.names;
  if (list == nullptr) {
    if (!in_where || editor.dialect != Dialect::slurm || row.entity > Entity::user) return false;
    return order.conditions.take(row.entity == Entity::qos ? Conditions::On::qos : Conditions::On::association, word);
  }
  if (list == &order.partitions && word.value.empty() && editor.dialect == Dialect::slurm) {
    if (of_users) list->emplace_back();
    return true;
  }
  const std::vector<std::string> names = split_list(word.value, ",");
  if (names.empty() || word.operation != Operation::assign) return fail("write {}=NAME", word.field);
  ALLOT_TRY(change_list(*list, Operation::add, names));
  return true;
}

Result<Order> read_order(Editor& editor, const EntityRow& row, const AccountEdit& edit) {
  Order order{edit.verb};
  ALLOT_TRY(change_list(order.names, Operation::add, edit.names));
  ALLOT_ASSIGN(const std::vector<Word> where, read_words(edit, edit.where));
  for (const Word& word : where) {
    ALLOT_ASSIGN(const bool selects, select_by(editor, row, word, true, order));
    if (selects) continue;
    return fail(
        "'{}' does not say which {} is meant{}", word.field, row.noun,
        edit.verb == EditVerb::modify ? "; use Name=, and put the fields to change after `set`" : "; use Name=");
  }
  ALLOT_ASSIGN(std::vector<Word> set, read_words(edit, edit.set));
  for (Word& word : set) {
    if (passes_over(editor, edit, word)) continue;
    if (edit.verb != EditVerb::modify || row.entity == Entity::reservation) {
      ALLOT_ASSIGN(const bool selects, select_by(editor, row, word, false, order));
      if (selects) continue;
    } else if (row.entity != Entity::pool && is_spelling("Name|NewName", word.field)) {
      return fail("names cannot be changed; add a new {} and delete the old one", row.noun);
    }
    order.words.push_back(std::move(word));
  }

  const bool sets_fields = edit.verb == EditVerb::add || edit.verb == EditVerb::modify;
  const bool can_block = row.entity == Entity::account || row.entity == Entity::user;
  if (!sets_fields && edit.verb != EditVerb::remove && !can_block)
    return fail("only accounts and users can be blocked");
  if (!sets_fields && !order.words.empty())
    return fail("'{}' has no place here: only add and modify set fields", order.words.front().field);
  if (edit.verb == EditVerb::modify && edit.set.empty()) return fail("say what to change, with `set Field=value`");
  const bool by_condition = edit.verb != EditVerb::add && row.entity <= Entity::user &&
                            (!order.conditions.empty() ||
                             (edit.verb == EditVerb::modify && (order.names_cluster || !order.partitions.empty()) &&
                              edit.dialect == Dialect::slurm));
  const bool needs_no_name = by_condition || row.entity == Entity::parameters || row.entity == Entity::cluster ||
                             (row.entity == Entity::reservation && edit.verb == EditVerb::add) ||
                             (row.entity == Entity::user && edit.verb != EditVerb::add && !order.accounts.empty());
  if (order.names.empty() && !needs_no_name) return fail("name the {}", row.noun);
  return order;
}

Status apply_edit(Editor& editor, const AccountEdit& edit) {
  editor.dialect = edit.dialect;
  editor.in_script = !edit.place.empty();
  for (const EntityRow& row : kEntityRows) {
    if (row.entity != edit.entity || edit.verb > EditVerb::unblock) continue;
    ALLOT_ASSIGN(const Order order, read_order(editor, row, edit));
    const size_t touched_before = editor.touched.size();
    editor.existing.clear();
    ALLOT_TRY(row.edit(editor, order));
    if (editor.existing.empty()) return {};
    // Slurm adds those of a list that are new.
    Error exists = fail("{} exists already; use modify to change it", some_of(editor.existing));
    if (edit.dialect != Dialect::slurm || editor.touched.size() == touched_before) return exists;
    editor.warnings.push_back(std::move(exists.message));
    return {};
  }
  return fail("this version of Allot does not know that kind of change");
}

// The associations of `store` whose limits or QoS may not be those that they have in `other`.
std::vector<const Association*> associations_unlike(const Accounts& store, const Accounts& other) {
  std::vector<const Association*> unlike;
  bool is_inherited = store.qos != other.qos;
  store.accounts.for_each_change(other.accounts, [&](const std::string&, const Account* own, const Account* like) {
    if (own == nullptr) return;
    unlike.push_back(&own->association);
    if (like != nullptr && (own->parent != like->parent || own->association.qos != like->association.qos))
      is_inherited = true;
  });
  store.users.for_each_change(other.users, [&](const std::string&, const User* own, const User*) {
    if (own == nullptr) return;
    for (const Association& association : own->associations) unlike.push_back(&association);
  });
  return is_inherited ? all_associations(store) : unlike;
}

void warn_of_newly_covered(Editor& editor) {
  const QosCovers mode = editor.settings().accounting.qos_covers;
  const Accounts& old = editor.before.accounts;
  const std::vector<std::string> before = covered_limits(old, associations_unlike(old, editor.store), mode);
  const std::set<std::string_view> known(before.begin(), before.end());
  size_t count = 0;
  for (std::string& sentence : covered_limits(editor.store, associations_unlike(editor.store, old), mode)) {
    if (!known.contains(sentence) && ++count <= kMostCoverWarnings) editor.warnings.push_back(std::move(sentence));
  }
  if (count > kMostCoverWarnings)
    editor.warnings.push_back(fmt::format("and {} more limits are covered", count - kMostCoverWarnings));
}

}  // namespace

Result<Edited> apply_edits(const Policy& policy, const Caller& caller, const EditAccounts& request, WallTime now,
                           const InUse& in_use) {
  Editor editor{
      policy, caller, in_use, now, admin_level(policy, caller), request.replace ? Accounts() : policy.accounts};
  add_initial_accounts(editor.store);
  std::vector<Change> changes;
  if (request.replace) {
    if (editor.level != AdminLevel::administer)
      return fail("permission denied: only an admin may replace the whole store");
    editor.store.reservations = policy.accounts.reservations;
    changes.push_back({now, caller.user, "allot import (the store is emptied first)"});
  }
  for (const AccountEdit& edit : request.edits) {
    if (const Status applied = apply_edit(editor, edit); !applied)
      return edit.place.empty() ? applied.error() : located(edit.place, applied.error());
    changes.push_back({now, caller.user, command_text(edit)});
  }
  ALLOT_TRY(check_nothing_needed_is_gone(editor));
  warn_of_newly_covered(editor);
  if (request.dry_run) changes.clear();
  return Edited{std::move(editor.store),
                {std::move(editor.touched)},
                std::move(editor.warnings),
                std::move(changes),
                std::move(editor.resets)};
}

}  // namespace allot::config
