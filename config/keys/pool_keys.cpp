#include <algorithm>

#include <arpa/inet.h>

#include "config/calendar.h"
#include "config/keys/sections.h"
#include "config/rules/resource_kinds.h"
#include "schema/base/units.h"
#include "schema/jobs/job_id.h"
#include "schema/posix/resource_limits.h"
#include "schema/resources/tres_text.h"

namespace allot::config {
namespace {

Result<int64_t> read_first_job_id(std::string_view text) {
  constexpr int64_t kHighest = kFirstTaskId / 2;
  ALLOT_ASSIGN(const int64_t id, read_positive(text));
  if (id > kHighest) return fail("'{}' is too large; the most is {}", printable(text), kHighest);
  return id;
}

constexpr Seconds kNoTimeLimit = std::chrono::years{100};

// A word of a list of flags, and what it turns on.
struct FlagWord {
  std::string_view word;
  std::vector<bool*> targets;  // none: it describes what Allot always does
};

// A word of `ignored` is listed as having no effect. With no such list, so is any word that is not known.
Setter flag_words(Loading& loading, std::string_view key, std::vector<FlagWord> words,
                  std::vector<std::string> ignored = {}) {
  return [&loading, key, words = std::move(words), ignored = std::move(ignored)](std::string_view text) -> Status {
    for (const std::string& item : split_list(text)) {
      const auto found =
          std::find_if(words.begin(), words.end(), [&](const auto& row) { return iequals(row.word, item); });
      if (found != words.end()) {
        for (bool* target : found->targets) *target = true;
      } else if (ignored.empty() || read_choice(item, ignored)) {
        loading.note_unused(loading.origin_of(key), fmt::format("{}={}", key, printable(item)));
      } else {
        std::vector<std::string> known = ignored;
        for (const FlagWord& row : words) known.emplace_back(row.word);
        return read_choice(item, known).error();
      }
    }
    return {};
  };
}

Result<std::optional<Seconds>> read_lease(std::string_view text) {
  if (const auto limit = parse_time_limit(text, BareTime::seconds); limit && !*limit) return *limit;
  ALLOT_ASSIGN(const Seconds length, read_interval(text));
  return std::optional(length);
}

Result<std::optional<ListenAddress>> read_listen_address(std::string_view text) {
  if (iequals(text, "off") || iequals(text, "false") || iequals(text, "none")) return std::optional<ListenAddress>();
  const bool has_port = text.starts_with('[') ? text.find("]:") != std::string_view::npos
                                              : std::count(text.begin(), text.end(), ':') == 1 || parse_integer(text);
  const size_t colon = text.rfind(':');
  std::string host(!has_port ? text : text.substr(0, colon == std::string_view::npos ? 0 : colon));
  const std::optional<int64_t> port = has_port ? parse_integer(text.substr(colon + 1)) : 0;
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || iequals(host, "localhost")) host = "127.0.0.1";
  in6_addr parsed{};
  const bool numeric =
      inet_pton(AF_INET, host.c_str(), &parsed) == 1 || inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
  if (!numeric || !port || *port < 0 || *port > 65535)
    return fail("'{}' is not an address; write a port, the like of 127.0.0.1:8080, or off", printable(text));
  return std::optional(ListenAddress{host, static_cast<int32_t>(*port)});
}

Result<std::string> read_web_address(std::string_view text) {
  const size_t host = text.starts_with("https://") ? 8 : text.starts_with("http://") ? 7 : text.size();
  if (host == text.size() || text[host] == '/' || text.find_first_of("?#@ \"") != std::string_view::npos)
    return fail("'{}' is not a page's address; write the like of https://hpc.example.org/allot/", printable(text));
  return std::string(text) + (text.ends_with('/') ? "" : "/");
}

Result<std::string> read_absolute_path(std::string_view text) {
  if (!text.starts_with('/')) return fail("'{}' is not a path that begins with /", printable(text));
  return std::string(text);
}

Result<std::string> read_header_name(std::string_view text) {
  if (to_lower(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != std::string::npos)
    return fail("'{}' is not the name of an HTTP header, such as X-Remote-User", printable(text));
  return std::string(text);
}

Result<std::string> read_log_level(std::string_view text) {
  const std::vector<std::string> levels = {"debug", "info", "warn", "error"};
  ALLOT_ASSIGN(const size_t place, read_choice(iequals(text, "warning") ? "warn" : text, levels));
  return levels[place];
}

Keys general_keys(Settings& settings) {
  return {
      {"CLAIM_LEASE", into(settings.claim_lease, read_lease)},
      {"KillWait", into(settings.kill_wait, read_seconds)},
      {"ClusterName", into(settings.cluster_name, read_text)},
      {"LOG_LEVEL", into(settings.log_level, read_log_level)},
      {"WEB_LISTEN", into(settings.network.web, read_listen_address)},
      {"WEB_HOSTS", into(settings.network.web_hosts, read_list)},
      {"WEB_ADDRESS", into(settings.network.web_address, read_web_address)},
      {"WEB_TLS_CERTIFICATE", into(settings.network.web_certificate, read_absolute_path)},
      {"WEB_TLS_KEY", into(settings.network.web_key, read_absolute_path)},
      {"WEB_PROXY_USER_HEADER", into(settings.network.web_proxy_header, read_header_name)},
      {"WEB_SESSION_TIME", into(settings.network.web_session_time, read_interval)},
  };
}

Status set_reset_period(Loading& loading, std::string_view text) {
  if (iequals(text, "NOW")) {
    loading.warn(loading.origin_of("PriorityUsageResetPeriod"),
                 "PriorityUsageResetPeriod=NOW has no effect; run `sacctmgr modify account root set RawUsage=0`");
    return {};
  }
  return one_of(loading.settings().priority.reset_period, {kResetPeriods.begin(), kResetPeriods.end()})(text);
}

Keys priority_keys(Loading& loading) {
  PrioritySettings& priority = loading.settings().priority;
  const std::vector<FlagWord> flags = {
      {"MAX_TRES", {&priority.max_tres}},
      {"NO_NORMAL_ASSOC", {&priority.no_normal_assoc}},
      {"NO_NORMAL_PART", {&priority.no_normal_partition}},
      {"NO_NORMAL_QOS", {&priority.no_normal_qos}},
      {"NO_NORMAL_TRES", {&priority.no_normal_tres}},
      {"NO_NORMAL_ALL",
       {&priority.no_normal_assoc, &priority.no_normal_partition, &priority.no_normal_qos, &priority.no_normal_tres}},
      {"SMALL_RELATIVE_TO_TIME", {&priority.small_relative_to_time}},
      {"ACCRUE_ALWAYS", {&priority.accrue_always}},
      {"FAIR_TREE"},
  };
  return {
      {"PriorityType", one_of(priority.type, {"priority/fairshare", "priority/basic", "priority/multifactor"})},
      {"PriorityWeightAge", into(priority.weight_age, read_count)},
      {"PriorityWeightAssoc", into(priority.weight_assoc, read_count)},
      {"PriorityWeightFairshare", into(priority.weight_fair_share, read_count)},
      {"PriorityWeightJobSize", into(priority.weight_job_size, read_count)},
      {"PriorityWeightPartition", into(priority.weight_partition, read_count)},
      {"PriorityWeightQOS", into(priority.weight_qos, read_count)},
      {"PriorityWeightTRES", into(priority.weight_tres, read_weights)},
      {"PriorityDecayHalfLife", into(priority.half_life, read_minutes)},
      {"PRIORITY_HALFLIFE", into(priority.half_life, read_seconds)},
      {"PriorityUsageResetPeriod", [&loading](std::string_view text) { return set_reset_period(loading, text); }},
      {"PriorityMaxAge", into(priority.max_age, read_minutes)},
      {"PriorityFavorSmall", into(priority.favor_small, read_flag)},
      {"PriorityFlags",
       flag_words(loading, "PriorityFlags", flags,
                  {"CALCULATE_RUNNING", "DEPTH_OBLIVIOUS", "NO_FAIR_TREE", "INCR_ONLY", "MAX_TRES_GRES"})},
  };
}

Status set_scheduler_type(EarmarkSettings& earmark, std::string_view text) {
  ALLOT_ASSIGN(const size_t place, read_choice(text, {"sched/backfill", "sched/builtin"}));
  earmark = {.after = Seconds{0}, .depth = earmark.depth, .strict_order = place == 1, .scheduler_type = to_lower(text)};
  return {};
}

Result<Seconds> read_exempt_time(std::string_view text) {
  ALLOT_ASSIGN(const std::optional<Seconds> length, read_minutes_cap(text));
  return length.value_or(Seconds{0});
}

Keys sharing_keys(Loading& loading) {
  Settings& settings = loading.settings();
  const auto mode = [&loading](std::string_view text) {
    return read_preempt_mode(text, loading, loading.origin_of("PreemptMode"));
  };
  const auto cores = [&loading](std::string_view text) -> Result<bool> {
    return read_whole_cores(text, loading, loading.origin_of("SelectTypeParameters"));
  };
  return {
      {"SelectTypeParameters", into(settings.whole_cores, cores)},
      {"EARMARK_AFTER", into(settings.earmark.after, read_seconds)},
      {"EARMARK_DEPTH", into(settings.earmark.depth, read_count)},
      {"PreemptType", one_of(settings.preemption.type, {"preempt/none", "preempt/partition_prio", "preempt/qos"})},
      {"PreemptMode", into(settings.preemption.mode, mode)},
      {"PreemptExemptTime", into(settings.preemption.exempt_time, read_exempt_time)},
  };
}

Status set_tracked_resources(AccountingSettings& accounting, std::string_view text) {
  accounting.tracks_all = false;
  for (const std::string& item : split_list(text)) {
    ALLOT_ASSIGN(const std::string resource, parse_tres_name(item));
    if (!is_tracked(accounting, resource)) accounting.tracked_tres.push_back(resource);
  }
  return {};
}

Result<PartLimits> read_part_limits(std::string_view text) {
  if (const auto truth = parse_boolean(text)) return *truth ? PartLimits::any : PartLimits::no;
  ALLOT_ASSIGN(const size_t place, read_choice(text, {"NO", "ANY", "ALL"}));
  return static_cast<PartLimits>(place);
}

Keys accounting_keys(Loading& loading) {
  AccountingSettings& accounting = loading.settings().accounting;
  bool* const associations = &accounting.enforce_associations;
  const std::vector<FlagWord> enforced = {
      {"associations", {associations}},
      {"limits", {associations}},
      {"qos", {associations, &accounting.enforce_qos}},
      {"safe", {associations, &accounting.enforce_safe}},
      {"all", {associations, &accounting.enforce_qos, &accounting.enforce_safe}},
      {"1", {associations}},
      {"2", {associations}},
      {"0"},
      {"none"},
  };
  return {
      {"AccountingStorageEnforce",
       flag_words(loading, "AccountingStorageEnforce", enforced, {"wckeys", "nojobs", "nosteps"})},
      {"AccountingStorageTRES",
       [&accounting](std::string_view text) { return set_tracked_resources(accounting, text); }},
      {"QOS_COVERS", one_of(accounting.qos_covers, {"same-name", "cranesched", "nothing"})},
      {"EnforcePartLimits", into(accounting.enforce_part_limits, read_part_limits)},
      {"QUEUE_SUPER_USERS", into(accounting.admins, read_list)},
  };
}

Result<Seconds> read_overtime(std::string_view text) {
  ALLOT_ASSIGN(const std::optional<Seconds> length, read_minutes_cap(text));
  return length.value_or(kNoTimeLimit);
}

Keys job_keys(Loading& loading) {
  JobSettings& jobs = loading.settings().jobs;
  const auto per_cpu = [](std::string_view text) -> Result<int64_t> {
    ALLOT_ASSIGN(const std::optional<int64_t> size, read_memory_cap(text));
    return size.value_or(default_settings().jobs.default_mem_per_cpu);
  };
  const auto disable_root = [&jobs](std::string_view text) -> Status {
    ALLOT_ASSIGN(const bool disabled, read_flag(text));
    if (disabled) jobs.allow_root = false;
    return {};
  };
  const auto propagate = [&jobs](std::string_view text) -> Status {
    ALLOT_ASSIGN(const std::vector<std::string> names, posix::parse_limit_names(text));
    jobs.unpropagated_limits = posix::all_limit_names();
    std::erase_if(jobs.unpropagated_limits, [&](const std::string& name) { return contains(names, name); });
    return {};
  };
  const auto per_owner = [&loading](std::string_view text) -> Status {
    ALLOT_ASSIGN(const std::optional<int64_t> most, text == "0" ? std::optional<int64_t>(0) : read_count_cap(text));
    if (most) {
      loading.settings().accounting.jobs_per_owner = {Amount::whole(*most), loading.origin_of("MAX_JOBS_PER_OWNER"),
                                                      "MAX_JOBS_PER_OWNER"};
    }
    return {};
  };
  return {
      {"DefCpuPerGPU", into(jobs.default_cpus_per_gpu, read_count_cap)},
      {"DefMemPerGPU", into(jobs.default_mem_per_gpu, read_memory_cap)},
      {"DefMemPerCPU", into(jobs.default_mem_per_cpu, per_cpu)},
      {"DefMemPerNode", into(jobs.default_mem_per_node, read_memory_cap)},
      {"MaxMemPerCPU", into(jobs.max_mem_per_cpu, read_memory_cap)},
      {"MaxMemPerNode", into(jobs.max_mem_per_node, read_memory_cap)},
      {"ENFORCE_REQUESTS", into(jobs.enforce_requests, read_flag)},
      {"ALLOW_ROOT_JOBS", into(jobs.allow_root, read_flag)},
      {"DisableRootJobs", disable_root},
      {"PropagateResourceLimits", propagate},
      {"PropagateResourceLimitsExcept", into(jobs.unpropagated_limits, posix::parse_limit_names)},
      {"JobRequeue", into(jobs.requeue, read_flag)},
      {"MAX_JOBS_PER_SUBMISSION", into(jobs.max_per_submission, read_positive)},
      {"MAX_JOBS_PER_OWNER", per_owner},
      {"MaxArraySize", into(jobs.max_array_size, read_count)},
      {"FirstJobId", into(jobs.first_id, read_first_job_id)},
      {"MaxJobCount", into(jobs.max_queued, read_count_cap)},
      {"MAX_JOBS_SUBMITTED", into(jobs.max_queued, read_count_cap)},
      {"MAX_HISTORY_JOBS", into(jobs.history_jobs, read_count)},
      {"MAX_HISTORY_SIZE", into(jobs.history_bytes, [](auto text) { return parse_size(text, SizeUnit::bytes); })},
      {"OverTimeLimit", into(jobs.over_time_limit, read_overtime)},
      {"DependencyParameters",
       flag_words(loading, "DependencyParameters", {{"kill_invalid_depend", {&jobs.kill_invalid_dependencies}}})},
  };
}

void warn_of_idle_policy(Loading& loading) {
  const Settings& settings = loading.settings();
  const PrioritySettings& priority = settings.priority;
  const std::vector<std::pair<std::string_view, bool>> weights = {
      {"PriorityWeightAge", priority.weight_age != 0},
      {"PriorityWeightAssoc", priority.weight_assoc != 0},
      {"PriorityWeightFairshare", priority.weight_fair_share != 0},
      {"PriorityWeightJobSize", priority.weight_job_size != 0},
      {"PriorityWeightPartition", priority.weight_partition != 0},
      {"PriorityWeightQOS", priority.weight_qos != 0},
      {"PriorityWeightTRES", !priority.weight_tres.empty()},
  };
  for (const auto& [key, given] : weights) {
    if (given && priority.type != PriorityType::multifactor)
      loading.warn(loading.origin_of(key),
                   fmt::format("{} has no effect without PriorityType=priority/multifactor", key));
  }
  if (const std::string origin = loading.origin_of("PropagateResourceLimits");
      !origin.empty() && !loading.origin_of("PropagateResourceLimitsExcept").empty())
    loading.warn(origin, "of PropagateResourceLimits and PropagateResourceLimitsExcept only the later has an effect");
  if (settings.preemption.mode != PreemptMode::off && settings.preemption.type == PreemptType::none)
    loading.warn(loading.origin_of("PreemptMode"), "PreemptMode has no effect without a PreemptType");
}

}  // namespace

Result<PreemptMode> read_preempt_mode(std::string_view text, Loading& loading, std::string_view origin) {
  const std::vector<std::string> words = {"OFF", "REQUEUE", "CANCEL", "SUSPEND", "GANG", "WITHIN", "PRIORITY"};
  PreemptMode mode = PreemptMode::off;
  for (const std::string& item : split_list(text)) {
    ALLOT_ASSIGN(const size_t place, read_choice(item, words));
    if (place <= static_cast<size_t>(PreemptMode::cancel)) {
      mode = static_cast<PreemptMode>(place);
    } else if (words[place] == "SUSPEND") {
      loading.warn(origin, "Allot does not suspend jobs, so PreemptMode=SUSPEND preempts none; use REQUEUE or CANCEL");
    } else {
      loading.note_unused(origin, "PreemptMode=" + words[place]);
    }
  }
  return mode;
}

bool read_whole_cores(std::string_view text, Loading& loading, std::string_view origin) {
  bool whole = false;
  for (const std::string& item : split_list(text)) {
    if (read_choice(item, {"CR_Core", "CR_Core_Memory"})) {
      whole = true;
    } else if (!read_choice(item, {"CR_CPU", "CR_CPU_Memory", "CR_Memory"})) {
      loading.note_unused(origin, "SelectTypeParameters=" + printable(item));
    }
  }
  return whole;
}

void read_pool_keys(Loading& loading) {
  Settings& settings = loading.settings();
  // First, so that EARMARK_AFTER wins wherever it stands.
  const auto scheduler_type = [&](std::string_view text) { return set_scheduler_type(settings.earmark, text); };
  loading.apply({{"SchedulerType", scheduler_type}}, "NEGOTIATOR");
  for (const Keys& keys :
       {general_keys(settings), priority_keys(loading), sharing_keys(loading), accounting_keys(loading)})
    loading.apply(keys, "NEGOTIATOR");
  loading.apply(job_keys(loading), "SCHEDD");
  warn_of_idle_policy(loading);
}

}  // namespace allot::config
