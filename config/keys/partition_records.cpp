#include <algorithm>

#include "config/keys/sections.h"
#include "schema/base/host_list.h"
#include "schema/resources/limit_list.h"

namespace allot::config {
namespace {

// What each name in a Nodes= list stands for: a machine, or the machines of a NodeSet.
using NodeNames = std::map<std::string, std::vector<std::string>, std::less<>>;

Result<std::vector<std::string>> resolve_nodes(std::string_view text, const Settings& settings,
                                               const NodeNames& known) {
  std::vector<std::string> nodes;
  if (iequals(text, "ALL")) {
    for (const NodeSpec& node : settings.nodes) nodes.push_back(node.name);
    return nodes;
  }
  ALLOT_ASSIGN(const std::vector<std::string> names, expand_host_list(text));
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    const auto found = known.find(name);
    if (found == known.end()) {
      // Where the configuration describes no machine, they all join under names of their own.
      if (!settings.nodes.empty()) return fail("no NodeName= line names {}", printable(name));
      if (seen.insert(name).second) nodes.push_back(name);
      continue;
    }
    for (const std::string& member : found->second) {
      if (seen.insert(member).second) nodes.push_back(member);
    }
  }
  return nodes;
}

NodeNames read_node_sets(Loading& loading) {
  const Settings& settings = loading.settings();
  NodeNames known;
  for (const NodeSpec& node : settings.nodes) known[node.name] = {node.name};
  for (const Record& record : loading.configuration().records) {
    if (record.kind != "NodeSet") continue;
    std::vector<std::string> members;
    std::string feature;
    const auto nodes = [&](std::string_view text) { return resolve_nodes(text, settings, known); };
    loading.apply({{"Nodes", into(members, nodes)}, {"Feature", into(feature, read_text)}}, record);
    for (const NodeSpec& node : settings.nodes) {
      if (contains(node.features, feature)) members.push_back(node.name);
    }
    if (!known.emplace(record.name, std::move(members)).second) loading.fault(record, "a machine or set has this name");
  }
  return known;
}

Keys gpu_default_keys(PartitionSpec& partition) {
  return {{"DefCpuPerGPU", into(partition.default_cpus_per_gpu, read_count_cap)},
          {"DefMemPerGPU", into(partition.default_mem_per_gpu, read_memory_cap)}};
}

// "DefCpuPerGPU=4,DefMemPerGPU=8G", which replaces both.
Status set_job_defaults(PartitionSpec& partition, std::string_view text) {
  partition.default_cpus_per_gpu = partition.default_mem_per_gpu = std::nullopt;
  const Keys keys = gpu_default_keys(partition);
  for (const std::string& item : split_list(text == "(null)" ? "" : text)) {
    const size_t equals = item.find('=');
    const Key* key = find_key(keys, item.substr(0, equals));
    if (key == nullptr || equals == std::string::npos)
      return fail("'{}' is neither DefCpuPerGPU=N nor DefMemPerGPU=SIZE", printable(item));
    ALLOT_TRY(key->set(item.substr(equals + 1)));
  }
  return {};
}

// The fields that `scontrol update` can also change.
Keys changeable_partition_keys(PartitionSpec& partition) {
  Keys keys = gpu_default_keys(partition);
  keys.insert(keys.end(), {
                              {"JobDefaults", [&](std::string_view text) { return set_job_defaults(partition, text); }},
                              {"RootOnly", into(partition.root_only, read_flag)},
                              {"ReqResv", into(partition.requires_reservation, read_flag)},
                              {"MaxCPUsPerNode", into(partition.max_cpus_per_node, read_count_cap)},
                              {"ExclusiveUser", into(partition.exclusive_user, read_flag)},
                              {"QOS", into(partition.qos, read_text)},
                              {"PriorityTier", into(partition.priority_tier, read_count)},
                              {"PriorityJobFactor", into(partition.priority_job_factor, read_count)},
                              {"GraceTime", into(partition.grace_time, read_seconds)},
                              {"MaxNodes", into(partition.max_nodes, read_count_cap)},
                              {"MinNodes", into(partition.min_nodes, read_count)},
                              {"AllowAccounts", into(partition.allow_accounts, read_selection)},
                              {"DenyAccounts", into(partition.deny_accounts, read_list)},
                              {"AllowQos", into(partition.allow_qos, read_selection)},
                              {"DenyQos", into(partition.deny_qos, read_list)},
                              {"AllowGroups", into(partition.allow_groups, read_selection)},
                              {"Hidden", into(partition.hidden, read_flag)},
                          });
  return keys;
}

Keys partition_keys(PartitionSpec& partition, Loading& loading, const NodeNames& known) {
  const auto nodes = [&](std::string_view text) {
    partition.all_nodes = iequals(text, "ALL");
    return resolve_nodes(text, loading.settings(), known);
  };
  const auto preempt_mode = [&](std::string_view text) { return read_preempt_mode(text, loading, partition.origin); };
  const auto exclusive = [&](std::string_view text) -> Result<bool> {
    ALLOT_ASSIGN(const size_t place, read_choice(text.substr(0, text.find(':')), {"NO", "EXCLUSIVE", "YES", "FORCE"}));
    if (place > 1) loading.note_unused(partition.origin, "OverSubscribe=" + printable(text));
    return place == 1;
  };
  const auto cores = [&](std::string_view text) -> Result<bool> {
    return read_whole_cores(text, loading, partition.origin);
  };
  Keys keys = {
      {"Nodes", into(partition.nodes, nodes)},
      {"Default", into(partition.is_default, read_flag)},
      {"State", one_of(partition.state, {"UP", "DOWN", "DRAIN", "INACTIVE"})},
      {"DefaultTime", into(partition.default_time, read_minutes_cap)},
      {"MaxTime", into(partition.max_time, read_minutes_cap)},
      {"Priority",
       [&](std::string_view text) {
         Status status = into(partition.priority_tier, read_count)(text);
         partition.priority_job_factor = partition.priority_tier;
         return status;
       }},
      {"PreemptMode", into(partition.preempt_mode, preempt_mode)},
      {"TRESBillingWeights", into(partition.billing_weights, read_weights)},
      {"DefMemPerCPU", into(partition.default_mem_per_cpu, read_memory_cap)},
      {"DefMemPerNode", into(partition.default_mem_per_node, read_memory_cap)},
      {"MaxMemPerCPU", into(partition.max_mem_per_cpu, read_memory_cap)},
      {"MaxMemPerNode", into(partition.max_mem_per_node, read_memory_cap)},
      {"OverSubscribe", into(partition.exclusive, exclusive)},
      {"Shared", into(partition.exclusive, exclusive)},
      {"SelectTypeParameters", into(partition.whole_cores, cores)},
      {"AllocNodes"},
      {"Alternate"},
      {"CpuBind"},
      {"DisableRootJobs"},
      {"ExclusiveTopo"},
      {"LLN"},
      {"MaxCPUsPerSocket"},
      {"OverTimeLimit"},
      {"PowerDownOnIdle"},
      {"ResumeTimeout"},
      {"SuspendTime"},
      {"SuspendTimeout"},
      {"Topology"},
  };
  for (Key& key : changeable_partition_keys(partition)) keys.push_back(std::move(key));
  return keys;
}

void inherit_job_settings(PartitionSpec& partition, const JobSettings& pool) {
  if (!partition.default_cpus_per_gpu) partition.default_cpus_per_gpu = pool.default_cpus_per_gpu;
  if (!partition.default_mem_per_gpu) partition.default_mem_per_gpu = pool.default_mem_per_gpu;
  if (!partition.default_mem_per_cpu && !partition.default_mem_per_node) {
    partition.default_mem_per_node = pool.default_mem_per_node;
    if (!pool.default_mem_per_node) partition.default_mem_per_cpu = pool.default_mem_per_cpu;
  }
  if (!partition.max_mem_per_cpu && !partition.max_mem_per_node) {
    partition.max_mem_per_cpu = pool.max_mem_per_cpu;
    partition.max_mem_per_node = pool.max_mem_per_node;
  }
}

Status add_partition(PartitionSpec partition, Loading& loading) {
  Settings& settings = loading.settings();
  if (!is_token_name(partition.name)) return fail("a partition's name has letters, digits and _ . - @ + only");
  if (const PartitionSpec* earlier = find_partition(settings, partition.name))
    return fail("it is already described at {}", earlier->origin);
  if (partition.max_nodes && partition.min_nodes > *partition.max_nodes) return fail("MinNodes is above MaxNodes");
  if (partition.default_time == Seconds{0}) partition.default_time.reset();
  if (partition.default_time && partition.max_time && *partition.default_time > *partition.max_time) {
    loading.warn(partition.origin, "DefaultTime is above MaxTime, so MaxTime is the default");
    partition.default_time = partition.max_time;
  }
  if (iequals(partition.qos, "N/A")) partition.qos.clear();
  inherit_job_settings(partition, settings.jobs);
  for (PartitionSpec& earlier : settings.partitions) {
    if (!partition.is_default || !earlier.is_default) continue;
    loading.warn(partition.origin,
                 fmt::format("{} is the default partition, in place of {}", partition.name, earlier.name));
    earlier.is_default = false;
  }
  settings.partitions.push_back(std::move(partition));
  return {};
}

}  // namespace

Status change_partition(PartitionSpec& partition, const std::vector<std::string>& fields, const JobSettings& pool) {
  const Keys keys = changeable_partition_keys(partition);
  for (const std::string& field : fields) {
    const size_t equals = field.find('=');
    const std::string name = printable(field.substr(0, equals));
    const Key* key = find_key(keys, name);
    if (key == nullptr || equals == std::string::npos) {
      return fail("{} cannot be updated here: change the configuration, and run `scontrol reconfigure`{}", name,
                  suggestion(name, key_names(keys)));
    }
    if (const Status set = key->set(field.substr(equals + 1)); !set) return located(key->name, set.error());
  }
  inherit_job_settings(partition, pool);
  return {};
}

void read_partition_records(Loading& loading) {
  const NodeNames known = read_node_sets(loading);
  PartitionSpec defaults = {
      .priority_tier = 1, .priority_job_factor = 1, .whole_cores = loading.settings().whole_cores};
  for (const Record& record : loading.configuration().records) {
    if (record.kind != "PartitionName") continue;
    PartitionSpec partition = defaults;
    partition.name = record.name;
    partition.origin = record.origin;
    loading.apply(partition_keys(partition, loading, known), record);
    if (iequals(record.name, "DEFAULT")) {
      defaults = partition;
    } else if (const Status added = add_partition(std::move(partition), loading); !added) {
      loading.fault(record, added.error().message);
    }
  }
  const Settings& settings = loading.settings();
  if (!settings.partitions.empty() && default_partition(settings) == nullptr)
    loading.warn(settings.partitions.front().origin, "no partition has Default=YES, so every job must name one");
}

}  // namespace allot::config
