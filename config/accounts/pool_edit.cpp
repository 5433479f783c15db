// Resource pools, job templates and the scheduler's parameters.
#include <algorithm>

#include "config/accounts/editor.h"
#include "schema/base/host_list.h"
#include "schema/resources/features.h"

namespace allot::config {
namespace {

constexpr int64_t kLargestWeight = 999'999;

constexpr Attribute<ResourcePool> kPoolAttributes[] = {
    {"Weight", [](Editor&, ResourcePool& pool,
                  const Word& word) { return store_value(pool.weight, parse_count(word.value, kLargestWeight)); }},
};

Status set_template_pool(Editor& editor, JobTemplate& edited, const Word& word) {
  ALLOT_ASSIGN(const ResourcePool* pool,
               require_named(editor.store.pools, "resource pool", word.value.empty() ? kDefaultPool : word.value));
  edited.pool = pool->name == kDefaultPool ? "" : pool->name;
  return {};
}

Status set_template_nodes(Editor& editor, JobTemplate& edited, const Word& word) {
  ALLOT_ASSIGN(const std::vector<std::string> names, expand_host_list(word.value));
  for (const std::string& name : names) {
    const auto has_name = [&](const auto& machine) { return machine.name == name; };
    if (word.operation == Operation::remove || std::ranges::any_of(editor.settings().nodes, has_name) ||
        std::ranges::any_of(editor.in_use.machines, has_name))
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

// The entry that an order is about, which `add` makes from `fresh`.
template <class Map>
Result<typename Map::mapped_type*> entry_for(Map& map, std::string_view noun, EditVerb verb,
                                             typename Map::mapped_type fresh) {
  const std::string name = fresh.name;
  if (verb != EditVerb::add) return require_named(map, noun, name);
  ALLOT_TRY(check_new_name(noun, name));
  if (const auto* old = find_named(map, name))
    return fail("{} {} exists already; use modify to change it", noun, old->name);
  return &(map[name] = std::move(fresh));
}

Status remove_pool(Accounts& store, const std::string& name) {
  if (name == kDefaultPool) return fail("the Default pool cannot be deleted; its weight can be 0");
  std::vector<std::string> users;
  for (const auto& [template_name, job_template] : store.templates) {
    if (job_template.pool == name) users.push_back("template " + template_name);
  }
  if (!users.empty()) return fail("resource pool {} cannot be deleted: it is used by {}", name, some_of(users));
  store.pools.erase(name);
  return {};
}

}  // namespace

Status edit_pools(Editor& editor, const Order& order) {
  ALLOT_TRY(editor.require_operator("change a resource pool"));
  for (const std::string& name : order.names) {
    ALLOT_ASSIGN(ResourcePool * pool, entry_for(editor.store.pools, "resource pool", order.verb, {.name = name}));
    editor.touched.push_back(pool->name);
    ALLOT_TRY(order.verb == EditVerb::remove
                  ? remove_pool(editor.store, editor.touched.back())
                  : apply_words<ResourcePool>(editor, "a resource pool", kPoolAttributes, *pool, {}, order.words));
  }
  return {};
}

Status edit_templates(Editor& editor, const Order& order) {
  ALLOT_TRY(editor.require_operator("change a job template"));
  for (const std::string& name : order.names) {
    ALLOT_ASSIGN(JobTemplate * edited, entry_for(editor.store.templates, "template", order.verb,
                                                 {.name = name, .lowest_priority = -2, .highest_priority = 2}));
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
