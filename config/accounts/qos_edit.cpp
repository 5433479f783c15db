// Adding, changing and deleting a QoS.
#include <algorithm>
#include <set>

#include "config/accounts/editor.h"
#include "config/accounts/qos_flags.h"
#include "schema/base/units.h"

namespace allot::config {
namespace {

Status set_qos_flags(Editor& editor, Qos& qos, const Word& word) {
  if (word.operation == Operation::assign) {
    for (const QosFlag& flag : kQosFlags) qos.*flag.member = false;
    qos.deny_when_full = false;
  }
  if (means_unset(word.value)) return {};
  const bool on = word.operation != Operation::remove;
  for (const std::string& name : split_list(word.value)) {
    const auto* flag = std::find_if(std::begin(kQosFlags), std::end(kQosFlags),
                                    [&](const QosFlag& known) { return iequals(known.name, name); });
    if (flag == std::end(kQosFlags)) {
      std::vector<std::string> names;
      for (const QosFlag& known : kQosFlags) names.emplace_back(known.name);
      return fail("'{}' is not a flag that Allot has: use {} or None", name, join(names, ", "));
    }
    qos.*flag->member = on;
    if (on && flag->member == &Qos::enforce_usage_threshold)
      editor.warn_once("EnforceUsageThreshold has no effect: a low fair share only puts a job later in line");
    if (flag->member == &Qos::deny_on_limit) qos.deny_when_full = on && editor.dialect == Dialect::crane;
  }
  return {};
}

Status set_qos_preempt_mode(Editor& editor, Qos& qos, const Word& word) {
  std::vector<std::string> modes = split_list(to_lower(word.value));
  qos.preempts_within = std::erase(modes, "within") > 0;
  const auto* found = std::ranges::find(kQosPreemptModes, modes.empty() ? "cluster" : join(modes));
  if (found == std::end(kQosPreemptModes))
    return fail("'{}' is not a mode that Allot has: use requeue, cancel, off or cluster, with or without within",
                word.value);
  qos.preempt_mode = static_cast<QosPreemptMode>(found - std::begin(kQosPreemptModes));
  if (qos.preempts_within && editor.settings().preemption.type != PreemptType::qos)
    editor.warnings.emplace_back("PreemptMode=within has no effect without PreemptType=preempt/qos");
  return {};
}

Status set_optional_time(std::optional<Seconds>& time, const std::string& value, BareTime bare) {
  time.reset();
  return means_unset(value) ? Status{} : store_value(time, parse_duration(value, bare));
}

Status set_usage_factor(Editor& /*editor*/, Qos& qos, const Word& word) {
  qos.usage_factor = means_unset(word.value) ? std::nullopt : parse_real(word.value);
  if (means_unset(word.value) || (qos.usage_factor && *qos.usage_factor >= 0 && *qos.usage_factor <= 1e6)) return {};
  return fail("'{}' is not a number from 0 to 1,000,000", word.value);
}

constexpr Attribute<Qos> kQosAttributes[] = {
    {"Description|Descr|Desc",
     [](Editor&, Qos& qos, const Word& word) { return store_value(qos.description, parse_description(word.value)); }},
    {"Priority",
     [](Editor&, Qos& qos, const Word& word) {
       return store_value(qos.priority, parse_count(word.value == "-1" ? "0" : word.value));
     }},
    {"Flags|Flag", set_qos_flags, true},
    {"Preempt", [](Editor& editor, Qos& qos, const Word& word) { return change_qos_list(editor, qos.preempts, word); },
     true},
    {"PreemptMode", set_qos_preempt_mode},
    {"PreemptExemptTime",
     [](Editor& editor, Qos& qos, const Word& word) {
       return set_optional_time(qos.preempt_exempt_time, word.value,
                                editor.dialect == Dialect::slurm ? BareTime::minutes : BareTime::seconds);
     }},
    {"GraceTime", [](Editor&, Qos& qos,
                     const Word& word) { return set_optional_time(qos.grace_time, word.value, BareTime::seconds); }},
    {"UsageFactor", set_usage_factor},
    {"RawUsage", [](Editor& editor, Qos& qos, const Word& word) { return editor.reset_usage({qos.name}, word.value); }},
};

// Extends `path` until it comes back to its first QoS, if it can.
bool closes_preemption_loop(const Accounts& store, std::vector<std::string>& path, std::set<std::string>& seen) {
  for (const std::string& next : store.qos.at(path.back()).preempts) {
    path.push_back(next);
    if (next == path.front() || (seen.insert(next).second && closes_preemption_loop(store, path, seen))) return true;
    path.pop_back();
  }
  return false;
}

Status change_qos(Editor& editor, Qos& qos, const std::vector<Word>& words) {
  const bool preempted_before = !qos.preempts.empty();
  ALLOT_TRY(apply_words<Qos>(editor, "a QoS", kQosAttributes, qos,
                             {.limits = &qos.limits, .home = Home::qos, .are_percentages = &qos.relative}, words));
  std::vector<std::string> path{qos.name};
  if (std::set<std::string> seen; closes_preemption_loop(editor.store, path, seen))
    return fail("Preempt: that would make a preemption cycle (a loop): {}", join(path, " preempts "));
  if (!preempted_before && !qos.preempts.empty() && editor.settings().preemption.type != PreemptType::qos)
    editor.warnings.emplace_back("Preempt has no effect until the configuration has PreemptType=preempt/qos");
  editor.touched.push_back(qos.name);
  return {};
}

Status add_qos(Editor& editor, const std::string& name, const std::vector<Word>& words) {
  ALLOT_TRY(check_new_name("QoS", name));
  Qos* qos = find_named(editor.store.qos, name);
  if (qos != nullptr && !qos->placeholder) {
    editor.existing.push_back("QoS " + qos->name);
    return {};
  }
  if (qos == nullptr) qos = &(editor.store.qos[name] = {.name = name});
  qos->placeholder = false;
  return change_qos(editor, *qos, words);
}

Status remove_qos(Editor& editor, const std::string& name) {
  if (name == kNormalQos) return fail("QoS normal cannot be deleted: users with no account run under it");
  std::vector<std::string> users;
  for (const Association* association : all_associations(editor.store)) {
    if (association->qos && contains(association->qos->names, name))
      users.push_back(describe_association(*association));
  }
  for (const auto& [other_name, other] : editor.store.qos) {
    if (contains(other.preempts, name)) users.push_back("the Preempt list of QoS " + other_name);
  }
  if (!users.empty()) return fail("QoS {} cannot be deleted: it is used by {}", name, some_of(users));
  editor.store.qos.erase(name);
  editor.touched.push_back(name);
  return {};
}

}  // namespace

Status edit_qos(Editor& editor, const Order& order) {
  ALLOT_TRY(editor.require_operator("change a QoS"));
  const size_t touched_before = editor.touched.size();
  for (const std::string& name : order.names.empty() ? names_in(editor.store.qos) : order.names) {
    if (order.verb == EditVerb::add) {
      ALLOT_TRY(add_qos(editor, name, order.words));
      continue;
    }
    ALLOT_ASSIGN(Qos * qos, require_named(editor.store.qos, "QoS", name));
    if (!order.conditions.admit(*qos)) continue;
    ALLOT_TRY(order.verb == EditVerb::modify ? change_qos(editor, *qos, order.words)
                                             : remove_qos(editor, std::string(qos->name)));
  }
  if (order.verb != EditVerb::add && editor.touched.size() == touched_before)
    return fail("no QoS matches, so nothing was changed");
  return {};
}

}  // namespace allot::config
