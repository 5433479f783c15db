// The fields that accounts and their users share: QoS, partitions, shares and limits.
#include <algorithm>

#include "config/accounts/editor.h"

namespace allot::config {
namespace {

// Calls `change` on every association beneath an account's own.
template <class Change>
void for_each_beneath(Accounts& store, const Association& top, const Change& change) {
  if (!top.user.empty()) return;
  for (auto& [name, account] : store.accounts) {
    if (name != top.account && is_within(store, name, top.account)) change(account.association);
  }
  for (auto& [name, user] : store.users) {
    for (Association& association : user.associations) {
      if (is_within(store, association.account, top.account)) change(association);
    }
  }
}

std::vector<std::string> missing_from(std::vector<std::string> names, const std::vector<std::string>& kept) {
  std::erase_if(names, [&](const std::string& name) { return contains(kept, name); });
  return names;
}

std::vector<std::string> usable_partitions(const Editor& editor, const Lineage& lineage) {
  if (auto allowed = allowed_partitions(lineage)) return *std::move(allowed);
  std::vector<std::string> all;
  for (const PartitionSpec& partition : editor.settings().partitions) all.push_back(partition.name);
  return all;
}

Status set_qos_list(Editor& editor, Association& association, const Word& word) {
  const std::vector<std::string> old = allowed_qos(lineage_of(editor.store, association));
  std::vector<std::string> list = old;
  if (word.operation == Operation::assign && (word.value.empty() || word.value == "-1")) {
    association.qos.reset();
  } else {
    ALLOT_TRY(change_qos_list(editor, list, word));
    if (list.empty()) return fail("{} would have no QoS; block it instead", describe_association(association));
    // The first of a stored list is its default. To Slurm a list has no order, and the default is normal.
    if (editor.dialect != Dialect::crane)
      std::stable_partition(list.begin(), list.end(), [](const std::string& name) { return name == kNormalQos; });
    association.qos = NameList{list};
  }
  const std::vector<std::string> lost = missing_from(old, allowed_qos(lineage_of(editor.store, association)));
  const auto take_away = [&](Association& at) {
    if (contains(lost, at.default_qos)) at.default_qos.clear();
    if (at.qos) at.qos->names = missing_from(at.qos->names, lost);
    if (at.qos && at.qos->names.empty()) at.qos.reset();
  };
  take_away(association);
  // To Slurm, a list that a user or a child has of its own stands, unless the name is taken away with -=.
  const bool reaches_down = editor.dialect == Dialect::crane || word.operation == Operation::remove;
  if (reaches_down && !lost.empty()) for_each_beneath(editor.store, association, take_away);
  return {};
}

Status set_partition_list(Editor& editor, Association& association, const Word& word) {
  Lineage lineage = lineage_of(editor.store, association);
  const std::vector<std::string> old = usable_partitions(editor, lineage);
  const std::vector<std::string> offered = usable_partitions(editor, {lineage.begin() + 1, lineage.end()});
  std::vector<std::string> names = split_list(word.value);
  for (std::string& name : names) {
    // One that has left the configuration can still be taken off the list.
    if (word.operation == Operation::remove && contains(old, name)) continue;
    ALLOT_ASSIGN(name, editor.partition_named(name));
    if (word.operation != Operation::remove && !contains(offered, name))
      return fail("account {} does not include partition {}; add it there first", lineage.at(1)->account, name);
  }
  std::vector<std::string> list = old;
  ALLOT_TRY(change_list(list, word.operation, names));
  association.partitions = NameList{list};
  if (word.operation == Operation::assign && names.empty()) association.partitions.reset();

  const std::vector<std::string> lost = missing_from(old, usable_partitions(editor, lineage));
  const auto take_away = [&](Association& at) {
    if (contains(lost, at.default_partition)) at.default_partition.clear();
    if (at.partitions) at.partitions->names = missing_from(at.partitions->names, lost);
    std::erase_if(at.limits, [&](const StoredLimit& limit) { return contains(lost, limit.partition); });
  };
  take_away(association);
  if (!lost.empty()) for_each_beneath(editor.store, association, take_away);
  return {};
}

Status set_default_qos(Editor& editor, Association& association, const Word& word) {
  association.default_qos.clear();
  if (word.value.empty() || word.value == "-1") return {};
  ALLOT_ASSIGN(const Qos* qos, require_named(editor.store.qos, "QoS", word.value));
  const std::vector<std::string> allowed = allowed_qos(lineage_of(editor.store, association));
  if (!contains(allowed, qos->name))
    return fail("{} may not use QoS {}, only {}", describe_association(association), qos->name, some_of(allowed));
  association.default_qos = qos->name;
  return {};
}

Result<std::string> included_partition(const Editor& editor, const Association& association, std::string_view name) {
  ALLOT_ASSIGN(std::string spelt, editor.partition_named(name));
  if (contains(usable_partitions(editor, lineage_of(editor.store, association)), spelt)) return spelt;
  return fail("{} does not include partition {}; add it with AllowedPartition+={}", describe_association(association),
              spelt, spelt);
}

Status set_default_partition(Editor& editor, Association& association, const Word& word) {
  association.default_partition.clear();
  if (word.value.empty()) return {};
  return store_value(association.default_partition, included_partition(editor, association, word.value));
}

Status set_optional_count(std::optional<int64_t>& count, const std::string& value) {
  count.reset();
  return means_unset(value) ? Status{} : store_value(count, parse_count(value));
}

Status set_shares(Editor& editor, Association& association, const Word& word) {
  // A dump gives a share of 1 where none is set, and loading it back must not turn Fair Tree on.
  const Accounts& before = editor.before.accounts;
  const bool is_known = association.user.empty() ? before.accounts.contains(association.account)
                                                 : before.users.contains(association.user);
  if (editor.in_script && editor.dialect == Dialect::slurm && is_known && word.value == "1" && !association.shares &&
      !association.shares_of_parent)
    return {};
  association.shares_of_parent = is_spelling("parent|2147483647", word.value);  // the second is how Slurm dumps it
  return set_optional_count(association.shares, association.shares_of_parent ? "" : word.value);
}

Status set_raw_usage(Editor& editor, Association& association, const Word& word) {
  return editor.reset_usage({"", association.account, association.user, association.partition}, word.value);
}

constexpr std::string_view kDefaultFields = "DefaultQos|DefQos|DefaultPartition";

constexpr Attribute<Association> kAssociationAttributes[] = {
    {"QosList|AllowedQos|AllowedQosList|Qos|QosLevel", set_qos_list, true},
    {"DefaultQos|DefQos", set_default_qos},
    {"AllowedPartition|AllowedPartitions|Partition|Partitions", set_partition_list, true},
    {"DefaultPartition", set_default_partition},
    {"Fairshare|Share|Shares", set_shares},
    {"RawUsage", set_raw_usage},
    {"Comment", [](Editor&, Association& association,
                   const Word& word) { return store_value(association.comment, parse_description(word.value)); }},
    {"Priority", [](Editor&, Association& association,
                    const Word& word) { return set_optional_count(association.priority, word.value); }},
    {"Blocked", [](Editor&, Association& association,
                   const Word& word) { return store_value(association.blocked, parse_switch(word.value)); }},
};

// A coordinator hands out what their account has, and no more.
Status check_within_realm(const Editor& editor, const Association& association) {
  if (editor.level != AdminLevel::none) return {};
  const std::string realm = editor.realm_of(association.account);
  const Lineage granted = lineage_of(editor.before.accounts, realm);
  const Lineage now = lineage_of(editor.store, association);
  std::vector<std::string> beyond = missing_from(allowed_qos(now), allowed_qos(granted));
  for (std::string& name : missing_from(usable_partitions(editor, now), usable_partitions(editor, granted)))
    beyond.push_back(std::move(name));
  if (beyond.empty()) return {};
  return fail("permission denied: a coordinator cannot grant {}, which account {} does not have", some_of(beyond),
              realm);
}

}  // namespace

Status apply_association_words(Editor& editor, Association& association, const std::string& partition,
                               const std::vector<Word>& words) {
  const bool of_user = !association.user.empty();
  LimitTarget target{&association.limits, Home::association, of_user ? Home::user_partition : Home::account_partition};
  if (!partition.empty()) {
    ALLOT_ASSIGN(target.partition, included_partition(editor, association, partition));
  }
  // A default is judged against the list that the same command gives, in whichever order they were typed.
  std::vector<Word> ordered = words;
  std::stable_partition(ordered.begin(), ordered.end(),
                        [](const Word& word) { return !is_spelling(kDefaultFields, word.field); });
  const std::vector<std::string> own_fields =
      of_user ? std::vector<std::string>{"Account", "DefaultAccount", "AdminLevel", "Coordinator"}
              : std::vector<std::string>{"Description", "Organization", "Parent"};
  bool grants = false;
  for (const Word& word : ordered) {
    const auto* attribute = std::find_if(std::begin(kAssociationAttributes), std::end(kAssociationAttributes),
                                         [&](const auto& row) { return is_spelling(row.spellings, word.field); });
    const bool is_attribute = attribute != std::end(kAssociationAttributes);
    if (is_attribute && !partition.empty())
      return fail("{} is not set for one partition; leave Partition= out of the where clause", word.field);
    grants = grants || (is_attribute && attribute->is_list);
    ALLOT_TRY(apply_words<Association>(editor, of_user ? "a user" : "an account", kAssociationAttributes, association,
                                       target, {word}, own_fields));
  }
  return grants ? check_within_realm(editor, association) : Status{};
}

}  // namespace allot::config
