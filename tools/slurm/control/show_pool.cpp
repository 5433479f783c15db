// The records of machines, partitions, licences and reservations, and the configuration.
#include <algorithm>
#include <map>

#include "config/calendar.h"
#include "config/rules/resource_kinds.h"
#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/json/reports.h"
#include "schema/proto/report.h"
#include "schema/resources/amount.h"
#include "schema/resources/limit_list.h"
#include "schema/resources/tres_text.h"
#include "tools/slurm/cluster/pool_json.h"
#include "tools/slurm/control/records.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/machine_view.h"
#include "tools/slurm/spelling.h"

namespace allot::tools::slurm {
namespace {

std::string shown_resources(Tres tres) {
  std::erase_if(tres, [](const auto& item) { return item.first == "disk" || item.second == Amount{}; });
  return format_tres(tres);
}

Record node_record(const Node& node, const MachineView& view, const config::Rulebook& rules) {
  const NodeSpec& spec = node.spec;
  const MachineRecord& stored = node.status.record;
  std::vector<std::string> partitions;
  for (const PartitionSpec& partition : view.partitions) {
    if (holds(partition, node)) partitions.push_back(partition.name);
  }
  Tres configured = node.status.capacity;
  configured["billing"] = Amount::whole(billing_of(node, view, rules));
  Record record = {
      fmt::format("NodeName={} CoresPerSocket={}", node.name(), spec.cores_per_socket),
      fmt::format("CPUAlloc={0} CPUEfctv={1} CPUTot={1} CPULoad={2}", node.allocated("cpu"), node.total("cpu"),
                  node.load_text()),
      "AvailableFeatures=" + or_null(join(spec.features)),
      "ActiveFeatures=" + or_null(join(spec.features)),
      "Gres=" + or_null(gres_text(node.status.capacity)),
      fmt::format("NodeAddr={} NodeHostName={}", spec.address.empty() ? node.name() : spec.address, node.name()),
      fmt::format("RealMemory={} AllocMem={} FreeMem={} Sockets={} Boards=1", node.total("mem"), node.allocated("mem"),
                  node.free_memory_text(), spec.sockets),
      fmt::format("State={} ThreadsPerCore={} TmpDisk={} Weight={}", join(node.state_words(), "+"),
                  spec.threads_per_core, node.total("disk") / 1024, spec.weight),
      "Partitions=" + join(partitions),
      "CfgTRES=" + shown_resources(configured),
      "AllocTRES=" + shown_resources(node.status.allocated)};
  if (node.reason().empty()) return record;
  record.push_back("Reason=" + node.reason());
  if (stored.drain_reason && !stored.drained_by.empty())
    record.back() += fmt::format(" [{}@{}]", stored.drained_by, date_text(unix_seconds(stored.drained_at), ""));
  return record;
}

std::string access_words(std::string_view kind, const std::vector<std::string>& allowed,
                         const std::vector<std::string>& denied) {
  if (allowed.empty() && !denied.empty()) return fmt::format("Deny{}={}", kind, join(denied));
  return fmt::format("Allow{}={}", kind, allowed.empty() ? "ALL" : join(allowed));
}

std::string memory_words(std::string_view kind, std::optional<int64_t> per_cpu, std::optional<int64_t> per_node) {
  if (per_cpu && !per_node) return fmt::format("{}MemPerCPU={}", kind, *per_cpu);
  return fmt::format("{}MemPerNode={}", kind, per_node ? std::to_string(*per_node) : "UNLIMITED");
}

std::string job_defaults_text(std::optional<int64_t> cpus_per_gpu, std::optional<int64_t> mem_per_gpu) {
  std::vector<std::string> items;
  if (cpus_per_gpu) items.push_back(fmt::format("DefCpuPerGPU={}", *cpus_per_gpu));
  if (mem_per_gpu) items.push_back(fmt::format("DefMemPerGPU={}", *mem_per_gpu));
  return or_null(join(items));
}

Record partition_record(const PartitionSpec& partition, const MachineView& view, const config::Rulebook& rules) {
  std::vector<std::string> names;
  Tres total;
  for (const Node* node : view.nodes_of(partition)) {
    names.push_back(node->name());
    add_to(total, node->status.capacity);
    total["node"] += Amount::whole(1);
    total["billing"] += Amount::whole(billing_of(*node, partition, rules));
  }
  Record record = {
      "PartitionName=" + partition.name,
      fmt::format("{} {} {}", access_words("Groups", partition.allow_groups, {}),
                  access_words("Accounts", partition.allow_accounts, partition.deny_accounts),
                  access_words("Qos", partition.allow_qos, partition.deny_qos)),
      fmt::format("AllocNodes=ALL Default={} QoS={}", partition.is_default ? "YES" : "NO",
                  partition.qos.empty() ? "N/A" : partition.qos),
      fmt::format("DefaultTime={} GraceTime={} Hidden={}",
                  partition.default_time ? long_duration(partition.default_time->count()) : "NONE",
                  partition.grace_time.count(), partition.hidden ? "YES" : "NO"),
      fmt::format("MaxNodes={} MaxTime={} MinNodes={}",
                  partition.max_nodes ? std::to_string(*partition.max_nodes) : "UNLIMITED",
                  partition.max_time ? long_duration(partition.max_time->count()) : "UNLIMITED", partition.min_nodes),
      fmt::format("ExclusiveUser={} MaxCPUsPerNode={}", partition.exclusive_user ? "YES" : "NO",
                  partition.max_cpus_per_node ? std::to_string(*partition.max_cpus_per_node) : "UNLIMITED"),
      "Nodes=" + or_null(compress_host_list(names)),
      fmt::format("PriorityJobFactor={} PriorityTier={} RootOnly={} ReqResv={} OverSubscribe={}",
                  partition.priority_job_factor, partition.priority_tier, partition.root_only ? "YES" : "NO",
                  partition.requires_reservation ? "YES" : "NO", partition.exclusive ? "EXCLUSIVE" : "NO"),
      fmt::format("PreemptMode={}",
                  preempt_mode_name(partition.preempt_mode.value_or(view.policy.settings.preemption.mode))),
      fmt::format("State={} TotalCPUs={} TotalNodes={}", partition_state_name(partition.state),
                  amount_of(total, "cpu").floor(), names.size()),
      "JobDefaults=" + job_defaults_text(partition.default_cpus_per_gpu, partition.default_mem_per_gpu),
      fmt::format("{} {}", memory_words("Def", partition.default_mem_per_cpu, partition.default_mem_per_node),
                  memory_words("Max", partition.max_mem_per_cpu, partition.max_mem_per_node)),
      "TRES=" + shown_resources(total)};
  std::vector<std::string> weights;
  for (const auto& [name, weight] : partition.billing_weights)
    weights.push_back(name == "mem" ? fmt::format("mem={}G", weight * 1024) : fmt::format("{}={}", name, weight));
  if (!weights.empty()) record.push_back("TRESBillingWeights=" + join(weights));
  return record;
}

Record reservation_record(const Reservation& reservation, const MachineView& view, WallTime now) {
  const int64_t start = unix_seconds(reservation_start(reservation, now));
  const std::optional<Seconds> length = reservation.duration;
  Tres resources = reservation.resources;
  for (const std::string& name : reservation.nodes) {
    if (const Node* node = view.node(name); node != nullptr && reservation.whole_nodes)
      resources["cpu"] += Amount::whole(node->total("cpu"));
  }
  return {fmt::format("ReservationName={} StartTime={} EndTime={} Duration={}", reservation.name, date_text(start, ""),
                      length ? date_text(start + length->count(), "") : "Unknown",
                      length ? long_duration(length->count()) : "UNLIMITED"),
          fmt::format("Nodes={} NodeCnt={} CoreCnt={} PartitionName={} Flags={}",
                      or_null(compress_host_list(reservation.nodes)), reservation.nodes.size(),
                      amount_of(resources, "cpu").floor(), or_null(reservation.partition), join(reservation.flags)),
          "TRES=" + or_null(format_tres(resources)),
          fmt::format("Users={} Groups={} Accounts={} Licenses={} State={}", or_null(join(reservation.users)),
                      or_null(join(reservation.groups)), or_null(join(reservation.accounts)),
                      or_null(format_limit_list(resources)), reservation_state(reservation, now))};
}

// Slurm's names for the settings in force, whether or not the configuration gives them.
std::map<std::string, std::string, ILess> settings_in_force(const Settings& settings) {
  using std::to_string;
  const PrioritySettings& priority = settings.priority;
  const PreemptType preempt = settings.preemption.type;
  return {
      {"AccountingStorageEnforce", "none"},
      {"AccountingStorageTRES", join(config::tracked_resources(settings))},
      {"ClusterName", settings.cluster_name},
      {"DefMemPerCPU", to_string(settings.jobs.default_mem_per_cpu)},
      {"JobDefaults", job_defaults_text(settings.jobs.default_cpus_per_gpu, settings.jobs.default_mem_per_gpu)},
      {"JobRequeue", settings.jobs.requeue ? "1" : "0"},
      {"KillWait", fmt::format("{} sec", settings.kill_wait.count())},
      {"MaxArraySize", to_string(settings.jobs.max_array_size.value_or(settings.jobs.max_per_submission))},
      {"MaxJobCount", settings.jobs.max_queued ? to_string(*settings.jobs.max_queued) : "UNLIMITED"},
      {"MinJobAge", "300 sec"},
      {"PreemptMode", std::string(preempt_mode_name(settings.preemption.mode))},
      {"PreemptType", preempt == PreemptType::none  ? "preempt/none"
                      : preempt == PreemptType::qos ? "preempt/qos"
                                                    : "preempt/partition_prio"},
      {"PriorityDecayHalfLife", long_duration(priority.half_life.count())},
      {"PriorityMaxAge", long_duration(priority.max_age.count())},
      {"PriorityType", priority.type == PriorityType::basic         ? "priority/basic"
                       : priority.type == PriorityType::multifactor ? "priority/multifactor"
                                                                    : "(null)"},
      {"PriorityUsageResetPeriod", std::string(config::kResetPeriods.at(static_cast<size_t>(priority.reset_period)))},
      {"PriorityWeightAge", to_string(priority.weight_age)},
      {"PriorityWeightAssoc", to_string(priority.weight_assoc)},
      {"PriorityWeightFairShare", to_string(priority.weight_fair_share)},
      {"PriorityWeightJobSize", to_string(priority.weight_job_size)},
      {"PriorityWeightPartition", to_string(priority.weight_partition)},
      {"PriorityWeightQOS", to_string(priority.weight_qos)},
      {"SchedulerType", or_null(settings.earmark.scheduler_type)},
      {"SLURM_CONF", or_null(settings.source)},
      {"SLURM_VERSION", std::string(kSlurmRelease)},
  };
}

}  // namespace

Status show_nodes(const ShowRequest& request) {
  ALLOT_ASSIGN(const MachineView view, MachineView::fetch(request.client));
  const config::Rulebook rules(view.policy);
  ALLOT_ASSIGN(const std::vector<std::string> names, expand_host_list(join(request.words)));
  std::vector<const Node*> nodes = names.empty() ? view.nodes_of({.all_nodes = true}) : std::vector<const Node*>{};
  for (const std::string& name : names) {
    if (nodes.emplace_back(view.node(name)) == nullptr) return fail("Node {} not found", name);
  }
  if (request.json) return print_nodes_json(view, nodes);
  for (const Node* node : nodes) print_record(request, node_record(*node, view, rules));
  return {};
}

Status show_partitions(const ShowRequest& request) {
  ALLOT_ASSIGN(const MachineView view, MachineView::fetch(request.client));
  const config::Rulebook rules(view.policy);
  std::vector<PartitionSpec> chosen = view.partitions;
  std::erase_if(chosen, [&](const PartitionSpec& partition) { return !passes(request.words, partition.name); });
  if (chosen.empty()) return fail("Partition {} not found", join(request.words));
  if (request.json) return print_partitions_json(view, chosen);
  for (const PartitionSpec& partition : chosen) print_record(request, partition_record(partition, view, rules));
  return {};
}

Status show_licences(const ShowRequest& request) {
  ALLOT_ASSIGN(const Policy policy, fetch_policy(request.client));
  ALLOT_ASSIGN(const LimitList list, request.client.call<LimitList>(ListLimits{}));
  const std::vector<std::string> names = split_list(to_lower(join(request.words)));
  const WallTime now = read_clocks().wall;
  bool any = false;
  for (const LimitUse& use : list.limits) {
    const Blocker& limit = use.limit;
    if (limit.kind != BlockKind::token || !limit.maximum || !passes(names, limit.limit)) continue;
    any = true;
    Amount reserved;
    for (const auto& [name, reservation] : policy.accounts.reservations) {
      if (reservation_state(reservation, now) == "ACTIVE")
        reserved += amount_of(reservation.resources, std::string(kTokenPrefix) + limit.limit);
    }
    std::vector<std::string> lines = {
        "LicenseName=" + limit.limit,
        fmt::format("Total={} Used={} Free={} Reserved={} Remote={}", to_string(*limit.maximum), to_string(limit.used),
                    to_string(free_under(use)), to_string(reserved), use.report || use.outside ? "yes" : "no")};
    if (use.outside && use.report && use.report->read_at) {
      lines.push_back(fmt::format("LastConsumed={} LastDeficit={} LastUpdate={}", to_string(limit.used + *use.outside),
                                  to_string(*use.outside), format_timestamp(*use.report->read_at)));
    }
    print_record(request, lines, {.indent = 4, .blank_line = false});
  }
  if (!any && !names.empty()) return fail("License {} not found", join(names));
  if (!any) fmt::print("No licenses configured in Slurm.\n");
  return {};
}

Status show_reservations(const ShowRequest& request) {
  ALLOT_ASSIGN(const MachineView view, MachineView::fetch(request.client));
  bool any = false;
  for (const auto& [name, reservation] : view.policy.accounts.reservations) {
    if (!passes(request.words, name)) continue;
    any = true;
    print_record(request, reservation_record(reservation, view, read_clocks().wall));
  }
  if (!any && !request.words.empty()) return fail("Reservation {} not found", join(request.words));
  if (!any) fmt::print("No reservations in the system\n");
  return {};
}

Status show_configuration(const ShowRequest& request) {
  ALLOT_ASSIGN(const Policy policy, fetch_policy(request.client));
  std::map<std::string, std::string, ILess> values = settings_in_force(policy.settings);
  for (const auto& [key, value] : policy.settings.values) {
    if (iequals(key, "AccountingStorageEnforce") || !values.contains(key)) values[key] = value;
  }
  fmt::print("Configuration data as of {}\n", date_text(unix_now(), ""));
  for (const auto& [key, value] : values) {
    if (request.words.empty() || iequals(request.words[0], key)) fmt::print("{:23} = {}\n", key, printable(value));
  }
  return {};
}

}  // namespace allot::tools::slurm
