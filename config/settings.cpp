#include "config/settings.h"

#include <algorithm>

#include "config/keys/sections.h"
#include "schema/posix/files.h"
#include "schema/resources/amount.h"

namespace allot::config {
namespace {

Result<LoadedSettings> settings_of(Configuration configuration, std::string source) {
  Loading loading(std::move(configuration));
  loading.settings().source = std::move(source);
  if (loading.has_faults()) return std::move(loading).finish();
  for (const auto step :
       {read_pool_keys, read_hook_keys, read_head_keys, report_lease_for_standby, read_token_keys, read_denial_keys,
        read_quota_keys, read_machine_keys, read_node_records, read_gres_conf, read_cgroup_conf, read_site_policy_keys,
        read_resource_keys, read_partition_records, read_limit_records, report_uncounted_resources,
        report_unknown_licences, report_small_default_memory, report_unused_keys})
    step(loading);
  return std::move(loading).finish();
}

}  // namespace

Settings default_settings() {
  using std::chrono::days;
  using std::chrono::minutes;
  return {
      .claim_lease = minutes{40},
      .kill_wait = Seconds{30},
      .cluster_name = "allot",
      .tokens = {.probe_interval = minutes{1},
                 .denials = {.first_pause = Seconds{30}, .longest_pause = minutes{30}, .retries = 50}},
      .priority = {.half_life = days{7}, .max_age = days{7}},
      .earmark = {.after = minutes{10}, .depth = 1},
      .accounting = {.tracks_all = true},
      .jobs = {.default_mem_per_cpu = 100,
               .requeue = true,
               .max_per_submission = 10'000'000,
               .history_jobs = 1'000'000,
               .unpropagated_limits = {"MEMLOCK"}},
      .hooks = {.health_check_interval = minutes{5}, .timeout = minutes{5}, .gpu_check_interval = Seconds{30}},
      .network = {.web = ListenAddress{"127.0.0.1", 0}},
      .head = {.prefix = "/allot", .timeout = Seconds{5}},
      .power_off = {.after = minutes{1}},
      .log_level = "info",
      .site_policy = {.lua_timeout = Seconds{10}},
  };
}

Result<LoadedSettings> load_settings(const std::string& path) {
  ALLOT_ASSIGN(Configuration configuration, read_configuration(path));
  return settings_of(std::move(configuration), path.empty() ? path : posix::absolute_path(path));
}

Result<LoadedSettings> parse_settings(std::string_view text) {
  ALLOT_ASSIGN(Configuration configuration, parse_configuration("config", text));
  return settings_of(std::move(configuration), {});
}

const TokenLimit* token_limit(const Settings& settings, std::string_view name) {
  const TokenSettings& tokens = settings.tokens;
  if (const auto own = tokens.limits.find(name); own != tokens.limits.end()) return &own->second;
  if (const size_t dot = name.find('.'); dot != std::string_view::npos) {
    const auto group = tokens.group_defaults.find(name.substr(0, dot));
    if (group != tokens.group_defaults.end()) return &group->second;
  }
  return tokens.fallback ? &*tokens.fallback : nullptr;
}

std::optional<std::string> unknown_licence(const Settings& settings, std::string_view resource) {
  if (!resource.starts_with(kTokenPrefix)) return std::nullopt;
  const TokenSettings& tokens = settings.tokens;
  const std::string_view name = resource.substr(kTokenPrefix.size());
  const TokenLimit* limit = token_limit(settings, name);
  if (limit != nullptr && (!tokens.fallback || limit != &*tokens.fallback)) return std::nullopt;
  std::vector<std::string> known;
  known.reserve(tokens.limits.size());
  for (const auto& entry : tokens.limits) known.push_back(entry.first);
  std::string hint = suggestion(name, known);
  for (const LicenceServer& server : tokens.servers) {
    for (const auto& [token, feature] : server.features) {
      if (iequals(feature, name)) hint = fmt::format("; did you mean {}?", token);
    }
  }
  // Under CONCURRENCY_LIMIT_DEFAULT every name is a token, so only a near miss is in doubt.
  if (limit != nullptr && hint.empty()) return std::nullopt;
  return fmt::format("the licence {}, which no limit or licence server defines{}", name, hint);
}

const NodeSpec* find_node(const Settings& settings, std::string_view name) {
  for (const NodeSpec& node : settings.nodes) {
    if (node.name == name) return &node;
  }
  return nullptr;
}

const PartitionSpec* find_partition(const Settings& settings, std::string_view name) {
  for (const PartitionSpec& partition : settings.partitions) {
    if (partition.name == name) return &partition;
  }
  return nullptr;
}

const PartitionSpec* default_partition(const Settings& settings) {
  for (const PartitionSpec& partition : settings.partitions) {
    if (partition.is_default) return &partition;
  }
  return nullptr;
}

int64_t cpus_in_a_core(const NodeSpec& node) {
  return node.cpus == int64_t{node.sockets} * node.cores_per_socket ? 1 : std::max(node.threads_per_core, 1);
}

Tres capacity_of(const NodeSpec& node) {
  Tres capacity = {{"cpu", Amount::whole(node.cpus)}, {"node", Amount::whole(1)}};
  if (node.memory_mib) capacity["mem"] = Amount::whole(*node.memory_mib);
  if (node.disk_mib) capacity["disk"] = Amount::whole(*node.disk_mib * 1024);
  for (const GresSpec& gres : node.gres) {
    const std::string name = std::string(kGresPrefix) + gres.name;
    capacity[name] += Amount::whole(gres.count);
    if (!gres.type.empty()) capacity[name + ":" + gres.type] += Amount::whole(gres.count);
  }
  return capacity;
}

}  // namespace allot::config
