// Setting and clearing limits, in either dialect.
#include <algorithm>

#include "config/accounts/editor.h"
#include "config/rules/resource_kinds.h"
#include "config/settings.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"

namespace allot::config {
namespace {

// CraneSched's commands may also set Slurm's fields, by the names that CraneSched does not use.
const LimitField* field_spelt(const LimitTarget& target, Dialect dialect, std::string_view spelt) {
  const LimitField* borrowed = nullptr;
  for (const LimitField& field : limit_fields()) {
    if (field.home != target.home && field.home != target.partition_home) continue;
    if (dialect == Dialect::crane && is_spelling(field.crane, spelt)) return &field;
    if (is_spelling(field.slurm, spelt)) borrowed = &field;
  }
  return borrowed;
}

std::string sole_resource(const LimitField& field) {
  if (field.measure == Measure::seconds) return "seconds";
  return field.measure == Measure::cpus ? "cpu" : "jobs";
}

Result<std::optional<Amount>> parse_sole_maximum(const LimitField& field, Dialect dialect, const std::string& value) {
  const std::optional<Amount> none;
  if (value.empty()) return fail("give a value, or {} for no limit", dialect == Dialect::crane ? "unlimited" : "-1");
  if (means_unset(value)) return none;
  if (field.measure == Measure::cpus) {
    ALLOT_ASSIGN(const Amount cpus, parse_tres_amount("cpu", value));
    return std::optional(cpus);
  }
  if (field.measure != Measure::seconds) {
    ALLOT_ASSIGN(const int64_t count, parse_count(value));
    return std::optional(Amount::whole(count));
  }
  const bool crane = dialect == Dialect::crane;
  ALLOT_ASSIGN(const Seconds time, parse_duration(value, crane ? BareTime::seconds : BareTime::minutes));
  if (time.count() > kLargestAmount.floor()) return fail("'{}' is too long a time; use unlimited", value);
  if (time.count() == 0 && crane && field.kind == RuleKind::gauge) return none;
  if (time.count() == 0 && crane) return fail("no job fits in '{}'; for no limit, use unlimited", value);
  return std::optional(Amount::whole(time.count()));
}

Result<TresChanges> parse_tres_maxima(Editor& editor, const Tres& present, const Word& word) {
  TresChanges changes;
  if (word.operation == Operation::remove) {
    for (const std::string& item : split_list(word.value, ",")) {
      const auto with_amount = parse_tres_changes(item);
      auto name = parse_tres_name(item);
      if (with_amount && !(name && present.contains(*name))) name = with_amount->begin()->first;
      if (!name) return name.error();
      if (!present.contains(*name)) return fail("it does not limit {}", *name);
      changes[*name];
    }
    return changes;
  }
  if (!means_unset(word.value)) {
    ALLOT_ASSIGN(changes, parse_tres_changes(word.value));
    if (changes.empty()) return fail("'{}' names no resource", word.value);
  }
  bool clears_some = false;
  for (const auto& [name, maximum] : changes) {
    clears_some = clears_some || !maximum;
    if (maximum && !is_tracked(editor.settings().accounting, name))
      return fail("{} is not tracked; add it to AccountingStorageTRES first", name);
  }
  // Slurm changes only the resources that are named. To CraneSched the list is the whole value.
  const bool replaces = word.operation == Operation::assign && editor.dialect == Dialect::crane && !clears_some;
  if (!replaces && !changes.empty()) return changes;
  const bool keeps_some = !changes.empty();
  for (const auto& [name, maximum] : present) {
    if (changes.try_emplace(name).second && keeps_some)
      editor.warnings.push_back(fmt::format("{} no longer limits {}; += would have kept it", word.field, name));
  }
  return changes;
}

// In a pool that has no machines yet, any may come.
bool is_on_no_machine(const Editor& editor, const std::string& resource) {
  const std::vector<NodeSpec>& nodes = editor.settings().nodes;
  const std::vector<Machine>& machines = *editor.in_use.machines;
  if (!resource.starts_with(kGresPrefix) || (nodes.empty() && machines.empty())) return false;
  const auto in_node = [&](const NodeSpec& node) { return !node.gres.empty() && capacity_of(node).contains(resource); };
  const auto in_machine = [&](const Machine& machine) {
    return std::ranges::any_of(machine.slots, [&](const Slot& slot) { return slot.capacity.contains(resource); });
  };
  return std::ranges::none_of(nodes, in_node) && std::ranges::none_of(machines, in_machine);
}

void warn_if_uncounted(Editor& editor, const LimitField& field, const std::string& resource) {
  std::optional<std::string> why = why_uncounted(editor.settings(), resource, field.kind == RuleKind::budget);
  if (!why && field.kind != RuleKind::minimum && is_on_no_machine(editor, resource)) why = "no machine has any yet";
  if (!why) return;
  editor.warn_once(fmt::format("{} on {} has no effect: {}", spelling(field, editor.dialect), resource, *why));
}

// Somebody who types mem=512 may well mean gigabytes.
void echo_bare_memory(Editor& editor, const Word& word) {
  for (const std::string& item : split_list(word.value, ",")) {
    const auto mib = istarts_with(item, "mem=") || istarts_with(item, "mem:") ? parse_integer(item.substr(4)) : 0;
    if (mib > 0) editor.warn_once(fmt::format("{0}: {1} has no unit, so it is read as {1}M", word.field, item));
  }
}

Status change_limit(Editor& editor, const LimitTarget& target, const LimitField& field, const Word& word) {
  const bool in_partition = field.home == target.partition_home;
  const std::string partition = in_partition ? target.partition : "";
  if (in_partition && partition.empty())
    return fail("this limit holds in one partition, so the where clause needs Partition=NAME");
  if (!in_partition && !target.partition.empty())
    return fail("this limit is not for one partition; leave out Partition=");
  TresChanges changes;
  if (takes_tres(field)) {
    ALLOT_ASSIGN(changes, parse_tres_maxima(editor, maxima_of(*target.limits, field.name, partition), word));
    const bool in_mib =
        field.measure == Measure::tres && (target.are_percentages == nullptr || !*target.are_percentages);
    if (in_mib && !editor.in_script) echo_bare_memory(editor, word);
  } else if (word.operation != Operation::assign) {
    return fail("it is not a list, so it takes = and not += or -=");
  } else {
    ALLOT_ASSIGN(changes[sole_resource(field)], parse_sole_maximum(field, editor.dialect, word.value));
  }
  const Dialect dialect = field.home == Home::association ? Dialect::slurm : editor.dialect;
  for (const auto& change : changes) {
    if (field.measure == Measure::tres_minutes && change.second > kLargestAmount)
      return fail("a limit on minutes of {} is at most {}", change.first, to_string(kLargestAmount));
    // Slurm has one field for what CraneSched keeps in two.
    const bool takes_both = dialect == Dialect::slurm && field.name == "MaxTRESPerUser";
    std::erase_if(*target.limits, [&](const StoredLimit& old) {
      return (old.name == field.name || (takes_both && old.name == "MaxCpusPerUser")) && old.resource == change.first &&
             old.partition == partition;
    });
    if (const std::optional<Amount>& maximum = change.second) {
      if (const auto doubt = unknown_licence(editor.settings(), change.first))
        editor.warnings.push_back(fmt::format("{} names {}", word.field, *doubt));
      warn_if_uncounted(editor, field, change.first);
      target.limits->push_back(
          {std::string(field.name), change.first, *maximum, partition, dialect, editor.caller.user, editor.now});
    }
  }
  return {};
}

}  // namespace

Result<bool> set_limit(Editor& editor, const LimitTarget& target, const Word& word) {
  if (target.limits == nullptr) return false;
  Word spelt_out = word;
  const LimitField* field = field_spelt(target, editor.dialect, word.field);
  for (const Shorthand& shorthand : limit_shorthands()) {
    if (field != nullptr || !is_spelling(shorthand.spellings, word.field)) continue;
    if (word.operation != Operation::assign) return fail("{} takes = and not += or -=", word.field);
    field = find_limit_field(target.home, shorthand.field);
    spelt_out = {word.field, Operation::add, fmt::format("{}={}", shorthand.resource, word.value)};
  }
  if (field == nullptr) return false;
  if (const Status changed = change_limit(editor, target, *field, spelt_out); !changed)
    return located(word.field, changed.error());
  return true;
}

Error unknown_field(const Editor& editor, const LimitTarget& target, std::string_view noun, const Word& word,
                    std::vector<std::string> fields) {
  const bool crane = editor.dialect == Dialect::crane;
  std::vector<std::string> aliases;
  for (const LimitField& field : limit_fields()) {
    if (field.home != target.home && !(crane && field.home == target.partition_home)) continue;
    const std::string_view own = crane ? field.crane : field.slurm;
    if (!own.empty()) fields.push_back(first_spelling(own));
    for (std::string& alias : split_list(field.slurm, "|")) aliases.push_back(std::move(alias));
  }
  std::string hint = suggestion(word.field, fields);
  if (hint.empty()) hint = suggestion(word.field, aliases);
  if (hint.empty()) hint = "; its fields are " + join(fields, ", ");
  return fail("{} has no field '{}'{}", noun, word.field, hint);
}

}  // namespace allot::config
