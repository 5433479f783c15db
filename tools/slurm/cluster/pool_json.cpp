#include "tools/slurm/cluster/pool_json.h"

#include <algorithm>
#include <cmath>

#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/base/text.h"
#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"
#include "tools/slurm/json_document.h"

namespace allot::tools::slurm {
namespace {

// Slurm gives it in hundredths.
int64_t load_figure(const Node& node) {
  return node.status.load ? std::llround(node.status.load->load * 100) : 0;
}

int64_t idle_cpus_of(const Node& node) {
  return node.state().usable ? std::max<int64_t>(node.total("cpu") - node.allocated("cpu"), 0) : 0;
}

std::string json_tres_text(Tres tres) {
  std::erase_if(tres, [](const auto& item) { return item.first == "disk" || item.second == Amount{}; });
  return format_tres(tres);
}

std::optional<int64_t> seconds_of(std::optional<Seconds> time) {
  return time ? std::optional(time->count()) : std::nullopt;
}

SlurmJson partition_json(const MachineView& view, const PartitionSpec& partition) {
  std::vector<std::string> names;
  Tres total;
  for (const Node* node : view.nodes_of(partition)) {
    names.push_back(node->name());
    add_to(total, node->status.capacity);
  }
  total["node"] = Amount::whole(std::ssize(names));
  return {{"name", partition.name},
          {"cluster", ""},
          {"nodes", {{"allowed_allocation", ""}, {"configured", compress_host_list(names)}, {"total", names.size()}}},
          {"accounts", {{"allowed", join(partition.allow_accounts)}, {"deny", join(partition.deny_accounts)}}},
          {"groups", {{"allowed", join(partition.allow_groups)}}},
          {"qos",
           {{"allowed", join(partition.allow_qos)}, {"deny", join(partition.deny_qos)}, {"assigned", partition.qos}}},
          {"tres", {{"configured", json_tres_text(total)}}},
          {"cpus", {{"total", amount_of(total, "cpu").floor()}}},
          {"defaults",
           {{"partition_memory_per_cpu", json_number(partition.default_mem_per_cpu)},
            {"partition_memory_per_node", json_number(partition.default_mem_per_node)},
            {"time",
             partition.default_time ? json_minutes(seconds_of(partition.default_time)) : json_number(std::nullopt)}}},
          {"maximums",
           {{"cpus_per_node", json_limit(partition.max_cpus_per_node)},
            {"partition_memory_per_cpu", json_number(partition.max_mem_per_cpu)},
            {"partition_memory_per_node", json_number(partition.max_mem_per_node)},
            {"nodes", json_limit(partition.max_nodes)},
            {"time", json_minutes(seconds_of(partition.max_time))}}},
          {"minimums", {{"nodes", partition.min_nodes}}},
          {"priority", {{"job_factor", partition.priority_job_factor}, {"tier", partition.priority_tier}}},
          {"partition", {{"state", SlurmJson::array({partition_state_name(partition.state)})}}}};
}

int64_t drained_when(const Node& node) {
  return node.status.record.drain_reason ? unix_seconds(node.status.record.drained_at) : 0;
}

SlurmJson node_json(const MachineView& view, const Node& node) {
  std::vector<std::string> partitions;
  for (const PartitionSpec& partition : view.partitions) {
    if (holds(partition, node)) partitions.push_back(partition.name);
  }
  const std::optional<MachineLoad>& load = node.status.load;
  return {{"name", node.name()},
          {"hostname", node.name()},
          {"address", node.spec.address.empty() ? node.name() : node.spec.address},
          {"state", node.state_words()},
          {"partitions", partitions},
          {"boards", 1},
          {"sockets", node.spec.sockets},
          {"cores", node.spec.cores_per_socket},
          {"threads", node.spec.threads_per_core},
          {"cpus", node.total("cpu")},
          {"effective_cpus", node.total("cpu")},
          {"alloc_cpus", node.allocated("cpu")},
          {"alloc_idle_cpus", std::max<int64_t>(node.total("cpu") - node.allocated("cpu"), 0)},
          {"cpu_load", load_figure(node)},
          {"real_memory", node.total("mem")},
          {"alloc_memory", node.allocated("mem")},
          {"free_mem", json_number(load ? std::optional(load->free_memory) : std::nullopt)},
          {"temporary_disk", node.total("disk") / 1024},
          {"features", node.spec.features},
          {"active_features", node.spec.features},
          {"gres", gres_text(node.status.capacity)},
          {"gres_used", gres_in_use(node)},
          {"tres", json_tres_text(node.status.capacity)},
          {"tres_used", json_tres_text(node.status.allocated)},
          {"weight", node.spec.weight},
          {"comment", ""},
          {"extra", ""},
          {"reservation", view.reservation_on(node)},
          {"reason", node.reason()},
          {"reason_changed_at", json_number(drained_when(node))},
          {"reason_set_by_user", node.status.record.drained_by},
          {"version", load ? load->release : ""}};
}

SlurmJson group_json(const NodeGroup& group) {
  const auto sum = [&](auto figure) {
    int64_t total = 0;
    for (const Node* node : group.nodes) total += figure(*node);
    return total;
  };
  const auto range = [&](auto figure) {
    std::vector<int64_t> figures;
    for (const Node* node : group.nodes) figures.push_back(figure(*node));
    if (figures.empty()) figures.push_back(0);
    return SlurmJson{{"minimum", std::ranges::min(figures)}, {"maximum", std::ranges::max(figures)}};
  };
  const auto total_of = [](std::string_view resource) {
    return [resource](const Node& n) { return n.total(resource); };
  };
  const Node none;
  const Node& first = group.nodes.empty() ? none : *group.nodes.front();
  std::vector<std::string> names;
  for (const Node* node : group.nodes) names.push_back(node->name());
  const int64_t busy = sum([](const Node& n) { return n.status.jobs > 0 && n.status.responding; });
  const int64_t idle = sum([](const Node& n) { return n.status.jobs == 0 && n.state().usable; });
  SlurmJson cpus = range(total_of("cpu"));
  const int64_t busy_cpus = sum([](const Node& n) { return n.allocated("cpu"); });
  cpus.update({{"allocated", busy_cpus},
               {"idle", sum(idle_cpus_of)},
               {"other", std::max<int64_t>(sum(total_of("cpu")) - busy_cpus - sum(idle_cpus_of), 0)},
               {"total", sum(total_of("cpu"))},
               {"load", range(load_figure)}});
  SlurmJson memory = range(total_of("mem"));
  memory["allocated"] = sum([](const Node& n) { return n.allocated("mem"); });
  memory["free"] = range([](const Node& n) { return n.status.load ? n.status.load->free_memory : 0; });
  for (SlurmJson& end : memory["free"])
    end = json_number(first.status.load ? std::optional(end.get<int64_t>()) : std::nullopt);
  return {
      {"node", {{"state", group.nodes.empty() ? std::vector<std::string>{"UNKNOWN"} : first.state_words()}}},
      {"nodes",
       {{"allocated", busy},
        {"idle", idle},
        {"other", std::ssize(names) - busy - idle},
        {"total", names.size()},
        {"nodes", names}}},
      {"cpus", cpus},
      {"sockets", range([](const Node& n) { return n.spec.sockets; })},
      {"cores", range([](const Node& n) { return n.spec.cores_per_socket; })},
      {"threads", range([](const Node& n) { return n.spec.threads_per_core; })},
      {"disk", range([](const Node& n) { return n.total("disk") / 1024; })},
      {"memory", memory},
      {"weight", range([](const Node& n) { return n.spec.weight; })},
      {"features", {{"total", join(first.spec.features)}, {"active", join(first.spec.features)}}},
      {"gres", {{"total", gres_text(first.status.capacity)}, {"used", gres_in_use(first)}}},
      {"cluster", ""},
      {"comment", ""},
      {"extra", ""},
      {"reason",
       {{"description", group.nodes.empty() ? "" : first.reason()},
        {"time", drained_when(first)},
        {"user", first.status.record.drained_by}}},
      {"reservation", group.nodes.empty() ? "" : group.view->reservation_on(first)},
      {"partition", group.partition == nullptr ? SlurmJson::object() : partition_json(*group.view, *group.partition)}};
}

}  // namespace

Status print_groups_json(const std::vector<NodeGroup>& groups) {
  return print_json_list("sinfo", groups.size(), [&](size_t i) { return group_json(groups[i]); });
}

Status print_nodes_json(const MachineView& view, const std::vector<const Node*>& nodes) {
  return print_json_list("nodes", nodes.size(), [&](size_t i) { return node_json(view, *nodes[i]); });
}

Status print_partitions_json(const MachineView& view, const std::vector<PartitionSpec>& partitions) {
  return print_json_list("partitions", partitions.size(),
                         [&](size_t i) { return partition_json(view, partitions[i]); });
}

}  // namespace allot::tools::slurm
