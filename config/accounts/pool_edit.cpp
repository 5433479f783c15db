// Resource pools, job templates and the scheduler's parameters.
#include <algorithm>

#include "config/accounts/editor.h"
#include "schema/base/host_list.h"
#include "schema/resources/features.h"

namespace allot::config {
namespace {

constexpr int64_t kLargestWeight = 999'999;

Status rename_pool(Editor& editor, ResourcePool& pool, const Word& word) {
  if (pool.name == kDefaultPool) return fail("the Default pool cannot be renamed");
  ALLOT_TRY(check_new_name("resource pool", word.value));
  if (const auto other = pool_id(editor.store, word.value); other && *other != pool.name)
    return fail("resource pool {} exists already", pool_name(editor.store, *other));
  pool.shown_as = word.value == pool.name ? "" : word.value;
  return {};
}

constexpr Attribute<ResourcePool> kPoolAttributes[] = {
    {"Name|NewName", rename_pool},
    {"Weight", [](Editor&, ResourcePool& pool,
                  const Word& word) { return store_value(pool.weight, parse_count(word.value, kLargestWeight)); }},
};

Status set_template_pool(Editor& editor, JobTemplate& edited, const Word& word) {
  ALLOT_ASSIGN(const std::string id, pool_id(editor.store, word.value.empty() ? kDefaultPool : word.value));
  edited.pool = id == kDefaultPool ? "" : id;
  return {};
}

Status set_template_nodes(Editor& editor, JobTemplate& edited, const Word& word) {
  ALLOT_ASSIGN(const std::vector<std::string> names, expand_host_list(word.value));
  for (const std::string& name : names) {
    const auto has_name = [&](const auto& machine) { return machine.name == name; };
    if (word.operation == Operation::remove || std::ranges::any_of(editor.settings().nodes, has_name) ||
        std::ranges::any_of(*editor.in_use.machines, has_name))
      continue;
    editor.warnings.push_back(
        fmt::format("template {} names {}, which is not a machine of the pool yet", edited.name, name));
    break;
  }
  return change_list(edited.nodes, word.operation, names);
}

Status set_template_features(Editor& /*editor*/, JobTemplate& edited, const Word& word) {
  ALLOT_TRY(has_features(word.value, {}));
  edited.features = word.value;
  return {};
}

template <int32_t JobTemplate::*kLevel>
Status set_template_level(Editor& /*editor*/, JobTemplate& edited, const Word& word) {
  return store_value(edited.*kLevel, parse_priority_level(word.value));
}

template <std::vector<std::string> JobTemplate::*kList>
Status set_template_guests(Editor& editor, JobTemplate& edited, const Word& word) {
  const std::vector<std::string> names = split_list(word.value);
  for (const std::string& name : names) ALLOT_TRY(check_new_name("user or group", name));
  ALLOT_TRY(change_list(edited.*kList, word.operation, names));
  if (word.operation == Operation::remove && edited.users.empty() && edited.groups.empty())
    editor.warnings.push_back(fmt::format("template {} names nobody now, so anyone may use it", edited.name));
  return {};
}

constexpr Attribute<JobTemplate> kTemplateAttributes[] = {
    {"Description|Descr|Desc",
     [](Editor&, JobTemplate& edited, const Word& word) {
       return store_value(edited.description, parse_description(word.value));
     }},
    {"Pool|ResourcePool", set_template_pool},
    {"MinPriority|MinimumPriority", set_template_level<&JobTemplate::lowest_priority>},
    {"MaxPriority|MaximumPriority", set_template_level<&JobTemplate::highest_priority>},
    {"DefaultPriority", set_template_level<&JobTemplate::default_priority>},
    {"Users|User", set_template_guests<&JobTemplate::users>, true},
    {"Groups|Group", set_template_guests<&JobTemplate::groups>, true},
    {"Nodes|RequestedNodes|NodeList", set_template_nodes, true},
    {"Features|Feature|NodeGroups|Constraint", set_template_features},
};

Status change_template(Editor& editor, JobTemplate& edited, std::vector<Word> words) {
  ALLOT_ASSIGN(const auto source_name, take_value(words, "CopyFrom"));
  if (source_name) {
    ALLOT_ASSIGN(const JobTemplate* source, require_named(editor.store.templates, "template", *source_name));
    JobTemplate copy = *source;
    copy.name = edited.name;
    edited = std::move(copy);
  }
  ALLOT_TRY(apply_words<JobTemplate>(editor, "a template", kTemplateAttributes, edited, {}, words, {"CopyFrom"}));
  const std::string lowest = priority_level_name(edited.lowest_priority);
  const std::string highest = priority_level_name(edited.highest_priority);
  if (edited.lowest_priority > edited.highest_priority)
    return fail("MinPriority {} is above MaxPriority {}", lowest, highest);
  const int32_t bounded = std::clamp(edited.default_priority, edited.lowest_priority, edited.highest_priority);
  const bool was_given =
      std::ranges::any_of(words, [](const Word& word) { return iequals(word.field, "DefaultPriority"); });
  if (was_given && bounded != edited.default_priority)
    return fail("DefaultPriority {} is outside the template's priorities, {} to {}",
                priority_level_name(edited.default_priority), lowest, highest);
  edited.default_priority = bounded;
  return {};
}

Status set_either(bool& target, const std::string& value, std::string_view off, std::string_view on) {
  if (!iequals(value, off) && !iequals(value, on)) return fail("'{}' is neither {} nor {}", value, off, on);
  target = iequals(value, on);
  return {};
}

constexpr Attribute<SchedulerParameters> kParameterAttributes[] = {
    {"EnablePools", [](Editor&, SchedulerParameters& set,
                       const Word& word) { return store_value(set.pools_enabled, parse_switch(word.value)); }},
    {"SchedulingMode", [](Editor&, SchedulerParameters& set,
                          const Word& word) { return set_either(set.balanced, word.value, "Queued", "Balanced"); }},
    {"PreemptionType",
     [](Editor&, SchedulerParameters& set, const Word& word) {
       return set_either(set.immediate_preemption, word.value, "Graceful", "Immediate");
     }},
};

Result<JobTemplate*> add_template(Accounts& store, const std::string& name) {
  ALLOT_TRY(check_new_name("template", name));
  if (const JobTemplate* old = find_named(store.templates, name))
    return fail("template {} exists already; use modify to change it", old->name);
  return &(store.templates[name] = {.name = name, .lowest_priority = -2, .highest_priority = 2});
}

// Returns its id. A script that replaces the store gives a pool the id that it had, and so its jobs and its past use.
Result<std::string> add_pool(Editor& editor, const std::string& name) {
  ALLOT_TRY(check_new_name("resource pool", name));
  if (const auto old = pool_id(editor.store, name))
    return fail("resource pool {} exists already; use modify to change it", pool_name(editor.store, *old));
  const Accounts& before = editor.before.accounts;
  const Result<std::string> former = pool_id(before, name);
  const auto is_taken = [&](const std::string& id) {
    return editor.store.pools.contains(id) || (before.pools.contains(id) && !(former && *former == id));
  };
  std::string id = former ? *former : name;
  for (int number = 2; is_taken(id); ++number) id = fmt::format("{}~{}", name, number);
  editor.store.pools[id] = {.name = id, .shown_as = id == name ? "" : name};
  return id;
}

Status remove_pool(Accounts& store, const std::string& id) {
  if (id == kDefaultPool) return fail("the Default pool cannot be deleted; its weight can be 0");
  std::vector<std::string> users;
  for (const auto& [template_name, job_template] : store.templates) {
    if (job_template.pool == id) users.push_back("template " + template_name);
  }
  if (!users.empty())
    return fail("resource pool {} cannot be deleted: it is used by {}", pool_name(store, id), some_of(users));
  store.pools.erase(id);
  return {};
}

}  // namespace

Status edit_pools(Editor& editor, const Order& order) {
  ALLOT_TRY(editor.require_operator("change a resource pool"));
  for (const std::string& name : order.names) {
    ALLOT_ASSIGN(const std::string id,
                 order.verb == EditVerb::add ? add_pool(editor, name) : pool_id(editor.store, name));
    editor.touched.push_back(pool_name(editor.store, id));
    ALLOT_TRY(order.verb == EditVerb::remove ? remove_pool(editor.store, id)
                                             : apply_words<ResourcePool>(editor, "a resource pool", kPoolAttributes,
                                                                         editor.store.pools.at(id), {}, order.words));
  }
  return {};
}

Status edit_templates(Editor& editor, const Order& order) {
  ALLOT_TRY(editor.require_operator("change a job template"));
  for (const std::string& name : order.names) {
    ALLOT_ASSIGN(JobTemplate * edited, order.verb == EditVerb::add
                                           ? add_template(editor.store, name)
                                           : require_named(editor.store.templates, "template", name));
    editor.touched.push_back(edited->name);
    if (order.verb == EditVerb::remove) {
      editor.store.templates.erase(editor.touched.back());
    } else {
      ALLOT_TRY(change_template(editor, *edited, order.words));
    }
  }
  return {};
}

Status edit_parameters(Editor& editor, const Order& order) {
  ALLOT_TRY(editor.require_operator("set the scheduler's parameters"));
  return apply_words<SchedulerParameters>(editor, "the scheduler", kParameterAttributes, editor.store.parameters, {},
                                          order.words);
}

}  // namespace allot::config
