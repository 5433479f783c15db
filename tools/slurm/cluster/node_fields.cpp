#include "tools/slurm/cluster/node_fields.h"

#include <algorithm>

#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/base/text.h"
#include "tools/slurm/spelling.h"

namespace allot::tools::slurm {
namespace {

using Nodes = const NodeGroup&;
using OneNode = const Node&;

std::string of_nodes(Nodes group, std::string (*text)(OneNode)) {
  return group.nodes.empty() ? "n/a" : text(*group.nodes.front());
}

std::string of_partition(Nodes group, std::string (*text)(const PartitionSpec&)) {
  return group.partition == nullptr ? "n/a" : text(*group.partition);
}

// The least, with a '+' if some have more.
std::string least_of(Nodes group, int64_t (*figure)(OneNode)) {
  if (group.nodes.empty()) return "0";
  const auto [least, most] = std::minmax_element(group.nodes.begin(), group.nodes.end(),
                                                 [&](const Node* a, const Node* b) { return figure(*a) < figure(*b); });
  return fmt::format("{}{}", figure(**least), figure(**most) > figure(**least) ? "+" : "");
}

std::string socket_count(Nodes group) {
  return least_of(group, [](OneNode n) -> int64_t { return n.spec.sockets; });
}

std::string core_count(Nodes group) {
  return least_of(group, [](OneNode n) -> int64_t { return n.spec.cores_per_socket; });
}

std::string thread_count(Nodes group) {
  return least_of(group, [](OneNode n) -> int64_t { return n.spec.threads_per_core; });
}

// Allocated, idle, other and total.
std::string cpu_states(Nodes group) {
  int64_t allocated = 0;
  int64_t idle = 0;
  int64_t total = 0;
  for (const Node* node : group.nodes) {
    allocated += node->allocated("cpu");
    idle += node->state().usable ? std::max<int64_t>(node->total("cpu") - node->allocated("cpu"), 0) : 0;
    total += node->total("cpu");
  }
  return fmt::format("{}/{}/{}/{}", allocated, idle, std::max<int64_t>(total - allocated - idle, 0), total);
}

template <bool WithOthers>
std::string node_states(Nodes group) {
  size_t allocated = 0;
  size_t idle = 0;
  for (const Node* node : group.nodes) {
    allocated += node->status.jobs > 0 && node->status.responding ? 1 : 0;
    idle += node->status.jobs == 0 && node->state().usable ? 1 : 0;
  }
  if (!WithOthers) return fmt::format("{}/{}", allocated, idle);
  return fmt::format("{}/{}/{}/{}", allocated, idle, group.nodes.size() - allocated - idle, group.nodes.size());
}

std::string_view state_mark(OneNode node) {
  if (const auto& reboot = node.status.record.reboot) return reboot->issued ? "^" : "@";
  return node.status.responding ? "" : "*";
}

// "0.50", or "0.50-3.25" where the machines differ.
template <class Figure>
std::string load_range(Nodes group, Figure MachineLoad::*member, int decimals) {
  std::vector<double> figures;
  for (const Node* node : group.nodes) {
    if (const auto& load = node->status.load) figures.push_back(static_cast<double>(*load.*member));
  }
  if (figures.empty()) return "N/A";
  const auto [least, most] = std::ranges::minmax(figures);
  const std::string low = fmt::format("{:.{}f}", least, decimals);
  const std::string high = figures.size() < group.nodes.size() ? "N/A" : fmt::format("{:.{}f}", most, decimals);
  return low == high ? low : low + '-' + high;
}

template <bool Brief>
std::string node_state(Nodes group) {
  return of_nodes(
      group, [](OneNode n) { return fmt::format("{}{}", Brief ? n.state().brief : n.state().name, state_mark(n)); });
}

std::string node_names(Nodes group) {
  std::vector<std::string> names;
  names.reserve(group.nodes.size());
  for (const Node* node : group.nodes) names.push_back(node->name());
  return compress_host_list(names);
}

std::string node_features(Nodes group) {
  return of_nodes(group, [](OneNode n) { return or_null(join(n.spec.features)); });
}

std::string drained_by(Nodes group) {
  return of_nodes(group, [](OneNode n) {
    return n.status.record.drain_reason && !n.status.record.drained_by.empty() ? n.status.record.drained_by : "Unknown";
  });
}

std::string drained_at(OneNode node) {
  const MachineRecord& record = node.status.record;
  const bool known = record.drain_reason && record.drained_at != WallTime{};
  return date_text(known ? std::optional(unix_seconds(record.drained_at)) : std::nullopt, "Unknown");
}

std::string partition_preempt_mode(Nodes group) {
  const PreemptMode of_pool = group.view->policy.settings.preemption.mode;
  return std::string(preempt_mode_name(group.partition ? group.partition->preempt_mode.value_or(of_pool) : of_pool));
}

}  // namespace

const std::vector<Field<NodeGroup>>& node_fields() {
  using std::string;
  using Spec = const PartitionSpec&;
  // clang-format off
  static const std::vector<Field<NodeGroup>> fields = {
    {{"Available", 'a', "AVAIL"}, [](Nodes g) { return of_partition(g, [](Spec p) {
       return p.state == PartitionState::inactive ? "inact" : to_lower(partition_state_name(p.state)); }); }},
    {{"features_act", 'b', "ACTIVE_FEATURES"}, node_features},
    {{"CPUs", 'c', "CPUS"}, [](Nodes g) { return least_of(g, [](OneNode n) { return n.total("cpu"); }); }},
    {{"Disk", 'd', "TMP_DISK"}, [](Nodes g) { return least_of(g, [](OneNode n) { return n.total("disk") / 1024; }); }},
    {{"FreeMem", 'e', "FREE_MEM"}, [](Nodes g) { return load_range(g, &MachineLoad::free_memory, 0); }},
    {{"Features", 'f', "AVAIL_FEATURES"}, node_features},
    {{"Groups", 'g', "GROUPS"}, [](Nodes g) { return of_partition(g, [](Spec p) {
       return p.allow_groups.empty() ? "all" : join(p.allow_groups); }); }},
    {{"OverSubscribe", 'h', "OVERSUBSCRIBE"}, [](Nodes g) { return of_partition(g, [](Spec p) {
       return string(p.exclusive ? "EXCLUSIV" : "NO"); }); }},
    {{"Reservation", 'i', "RESERVATION", 10, false}, [](Nodes g) {
       return g.nodes.empty() ? "" : g.view->reservation_on(*g.nodes.front()); }},
    {{"Time", 'l', "TIMELIMIT"}, [](Nodes g) { return of_partition(g, [](Spec p) {
       return p.max_time ? short_duration(p.max_time->count()) : "infinite"; }); }},
    {{"Memory", 'm', "MEMORY"}, [](Nodes g) { return least_of(g, [](OneNode n) { return n.total("mem"); }); }},
    {{"NodeHost", 'n', "HOSTNAMES"}, [](Nodes g) { return of_nodes(g, [](OneNode n) { return n.name(); }); }},
    {{"NodeAddr", 'o', "NODE_ADDR"}, [](Nodes g) { return of_nodes(g, [](OneNode n) {
       return n.spec.address.empty() ? n.name() : n.spec.address; }); }},
    {{"PriorityTier|Priority", 'p', "PRIO_TIER"}, [](Nodes g) { return of_partition(g, [](Spec p) {
       return std::to_string(p.priority_tier); }); }},
    {{"Root", 'r', "ROOT"}, [](Nodes g) { return of_partition(g, [](Spec p) {
       return string(p.root_only ? "yes" : "no"); }); }},
    {{"Size", 's', "JOB_SIZE"}, [](Nodes g) { return of_partition(g, [](Spec p) {
       return fmt::format("{}-{}", std::max<int64_t>(p.min_nodes, 1),
                          p.max_nodes ? std::to_string(*p.max_nodes) : "infinite"); }); }},
    {{"StateCompact|State", 't', "STATE"}, node_state<true>},
    {{"User", 'u', "USER"}, drained_by},
    {{"Version", 'v', "VERSION"}, [](Nodes g) { return of_nodes(g, [](OneNode n) {
       return n.status.load ? n.status.load->release : "N/A"; }); }},
    {{"Weight", 'w', "WEIGHT"}, [](Nodes g) { return least_of(g, [](OneNode n) { return n.spec.weight; }); }},
    {{"SocketCoreThread", 'z', "S:C:T"},
     [](Nodes g) { return fmt::format("{}:{}:{}", socket_count(g), core_count(g), thread_count(g)); }},
    {{"NodeAI", 'A', "NODES(A/I)"}, node_states<false>},
    {{"MaxCPUsPerNode", 'B', "MAX_CPUS_PER_NODE"}, [](Nodes g) { return of_partition(g, [](Spec p) {
       return p.max_cpus_per_node ? std::to_string(*p.max_cpus_per_node) : "UNLIMITED"; }); }},
    {{"CPUsState", 'C', "CPUS(A/I/O/T)"}, cpu_states},
    {{"Nodes", 'D', "NODES"}, [](Nodes g) { return std::to_string(g.nodes.size()); }},
    {{"Reason", 'E', "REASON"}, [](Nodes g) { return of_nodes(g, [](OneNode n) {
       return n.reason().empty() ? "none" : n.reason(); }); }},
    {{"NodeAIOT", 'F', "NODES(A/I/O/T)"}, node_states<true>},
    {{"Gres", 'G', "GRES"}, [](Nodes g) { return of_nodes(g, [](OneNode n) {
       return or_null(gres_text(n.status.capacity)); }); }},
    {{"TimeStamp", 'H', "TIMESTAMP"}, [](Nodes g) { return of_nodes(g, drained_at); }},
    {{"PriorityJobFactor", 'I', "PRIO_JOB_FACTOR"}, [](Nodes g) { return of_partition(g, [](Spec p) {
       return std::to_string(p.priority_job_factor); }); }},
    {{"DefaultTime", 'L', "DEFAULTTIME"}, [](Nodes g) { return of_partition(g, [](Spec p) {
       return p.default_time ? short_duration(p.default_time->count()) : "n/a"; }); }},
    {{"PreemptMode", 'M', "PREEMPT_MODE"}, partition_preempt_mode},
    {{"NodeList", 'N', "NODELIST"}, node_names},
    {{"CPUsLoad", 'O', "CPU_LOAD"}, [](Nodes g) { return load_range(g, &MachineLoad::load, 2); }},
    {{"Partition", 'P', "PARTITION"}, [](Nodes g) { return of_partition(g, [](Spec p) {
       return p.is_default ? p.name + "*" : p.name; }); }},
    {{"PartitionName", 'R', "PARTITION"}, [](Nodes g) { return of_partition(g, [](Spec p) { return p.name; }); }},
    {{"AllocNodes", 'S', "ALLOCNODES"}, [](Nodes) { return string("all"); }},
    {{"StateLong", 'T', "STATE"}, node_state<false>},
    {{"UserLong", 'U', "USER"}, drained_by},
    {{"Cluster", 'V', "CLUSTER"}, [](Nodes g) { return g.view->policy.settings.cluster_name; }},
    {{"Sockets", 'X', "SOCKETS"}, socket_count},
    {{"Cores", 'Y', "CORES"}, core_count},
    {{"Threads", 'Z', "THREADS"}, thread_count},
    {{"AllocMem", 0, "ALLOCMEM"}, [](Nodes g) { return of_nodes(g, [](OneNode n) {
       return std::to_string(n.allocated("mem")); }); }},
    {{"GresUsed", 0, "GRES_USED"}, [](Nodes g) { return of_nodes(g, [](OneNode n) {
       return or_null(gres_in_use(n)); }); }},
    {{"StateComplete", 0, "STATECOMPLETE"}, [](Nodes g) { return of_nodes(g, [](OneNode n) {
       return to_lower(join(n.state_words(), "+")); }); }},
    {{"Comment", 0, "COMMENT"}, [](Nodes) { return string("(null)"); }},
    {{"Extra", 0, "EXTRA"}, [](Nodes) { return string("(null)"); }},
    {{"Port", 0, "PORT"}, [](Nodes) { return string("0"); }},
  };
  // clang-format on
  return fields;
}

bool parts_machines(const FieldLabel& label, bool exact) {
  const auto among = [&](std::string_view letters) { return letters.find(label.letter) != std::string_view::npos; };
  return !among("ACDFN") && (exact || !among("cdemwzOXYZ"));
}

}  // namespace allot::tools::slurm
