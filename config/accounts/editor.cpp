#include "config/accounts/editor.h"

#include <algorithm>

namespace allot::config {

void Editor::warn_once(std::string warning) {
  if (!contains(warnings, warning)) warnings.push_back(std::move(warning));
}

Status Editor::require_operator(std::string_view action) const {
  if (level != AdminLevel::none) return {};
  return fail("permission denied: only an admin or an operator may {}, and {} is neither", action, caller.user);
}

Status Editor::require_charge_of(std::string_view account) const {
  if (level != AdminLevel::none || !realm_of(account).empty()) return {};
  return fail("permission denied: {} is not an admin, an operator or a coordinator of account {}", caller.user,
              account);
}

std::string Editor::realm_of(std::string_view account) const {
  std::string realm;
  if (caller.relayed) return realm;
  for (const Association* above : lineage_of(store, account)) {
    if (contains(store.accounts.at(above->account).coordinators, caller.user)) realm = above->account;
  }
  return realm;
}

Status Editor::reset_usage(UsageReset whose, std::string_view value) {
  ALLOT_TRY(require_operator("reset past use"));
  if (value != "0") return fail("'{}' is not 0: past use can only be cleared", value);
  resets.insert(std::move(whose));
  return {};
}

Result<std::string> Editor::partition_named(std::string_view name) const {
  std::vector<std::string> names;
  for (const PartitionSpec& partition : settings().partitions) names.push_back(partition.name);
  if (contains(names, name)) return std::string(name);
  for (const std::string& known : names) {
    if (iequals(known, name)) return known;
  }
  return fail("there is no partition '{}'; the configuration has {}", name, names.empty() ? "none" : some_of(names));
}

Result<std::optional<std::string>> take_value(std::vector<Word>& words, std::string_view spellings) {
  std::optional<std::string> value;
  for (const Word& word : words) {
    if (!is_spelling(spellings, word.field)) continue;
    if (word.operation != Operation::assign) return fail("{} takes = and not += or -=", word.field);
    value = word.value;
  }
  std::erase_if(words, [&](const Word& word) { return is_spelling(spellings, word.field); });
  return value;
}

Status change_qos_list(const Editor& editor, std::vector<std::string>& list, const Word& word) {
  const std::vector<std::string> items = split_list(word.value);
  // Slurm also takes a sign before each name, as in qos=+short,-long.
  const auto is_signed = [](const std::string& item) { return item.front() == '+' || item.front() == '-'; };
  if (word.operation == Operation::assign && std::none_of(items.begin(), items.end(), is_signed)) list.clear();
  for (const std::string& item : items) {
    const bool removes = is_signed(item) ? item.front() == '-' : word.operation == Operation::remove;
    ALLOT_ASSIGN(const Qos* qos, require_named(editor.store.qos, "QoS", item.substr(is_signed(item) ? 1 : 0)));
    if (removes && editor.dialect == Dialect::slurm && !contains(list, qos->name)) continue;
    ALLOT_TRY(change_list(list, removes ? Operation::remove : Operation::add, {qos->name}));
  }
  return {};
}

std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t kShown = 8;
  if (names.size() <= kShown) return join(names, ", ");
  return fmt::format("{} and {} more", join({names.begin(), names.begin() + kShown}, ", "), names.size() - kShown);
}

}  // namespace allot::config
