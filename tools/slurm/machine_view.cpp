#include "tools/slurm/machine_view.h"

#include <algorithm>
#include <map>

#include "config/calendar.h"
#include "config/settings.h"
#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/base/text.h"
#include "schema/resources/amount.h"
#include "tools/slurm/conventions.h"

namespace allot::tools::slurm {

int64_t Node::total(std::string_view resource) const {
  return amount_of(status.capacity, resource).floor();
}

int64_t Node::allocated(std::string_view resource) const {
  return amount_of(status.allocated, resource).ceil();
}

NodeState Node::state() const {
  const bool drain = status.record.drain_reason.has_value();
  const bool busy = status.jobs > 0;
  const bool full = busy && allocated("cpu") >= total("cpu");
  const std::string_view base = full ? "ALLOCATED" : busy ? "MIXED" : "IDLE";
  if (!status.responding && !drain) return {"down", "down", "DOWN", false, false};
  if (drain) return {busy ? "draining" : "drained", busy ? "drng" : "drain", base, true, false};
  if (full) return {"allocated", "alloc", base};
  return busy ? NodeState{"mixed", "mix", base} : NodeState{"idle", "idle", base};
}

std::string Node::reason() const {
  return status.record.drain_reason.value_or(status.responding ? "" : "Not responding");
}

std::vector<std::string> Node::state_words() const {
  std::vector<std::string> words{std::string(state().base)};
  if (state().drain) words.emplace_back("DRAIN");
  if (const auto& reboot = status.record.reboot)
    words.emplace_back(reboot->issued ? "REBOOT_ISSUED" : "REBOOT_REQUESTED");
  if (!status.responding) words.emplace_back("NOT_RESPONDING");
  return words;
}

std::string Node::load_text() const {
  return status.load ? fmt::format("{:.2f}", status.load->load) : "N/A";
}

std::string Node::free_memory_text() const {
  return status.load ? std::to_string(status.load->free_memory) : "N/A";
}

std::string MachineView::reservation_on(const Node& node) const {
  const WallTime now = read_clocks().wall;
  for (const auto& [name, kept] : policy.accounts.reservations) {
    if (kept.whole_nodes && reservation_state(kept, now) == "ACTIVE" && contains(kept.nodes, node.name())) return name;
  }
  return "";
}

MachineView MachineView::of(Policy policy, std::vector<MachineStatus> machines) {
  std::map<std::string, Node> by_name;
  for (const NodeSpec& spec : policy.settings.nodes) {
    Node& node = by_name[spec.name];
    node.spec = spec;
    node.status.capacity = config::capacity_of(spec);
    node.status.record.drain_reason = spec.drain_reason;
  }
  for (MachineStatus& machine : machines) {
    Node& node = by_name[machine.record.machine.name];
    if (node.spec.name.empty()) node.spec = {.name = machine.record.machine.name, .weight = 1};
    if (!machine.record.machine.features.empty()) node.spec.features = machine.record.machine.features;
    if (node.spec.address.empty()) node.spec.address = machine.record.machine.address;
    if (machine.capacity.empty()) machine.capacity = node.status.capacity;
    node.status = std::move(machine);
  }
  MachineView view{.partitions = policy.settings.partitions};
  view.policy = std::move(policy);
  for (auto& [name, node] : by_name) {
    node.spec.threads_per_core = std::max(node.spec.threads_per_core, 1);
    node.spec.cores_per_socket = std::max(node.spec.cores_per_socket, 1);
    if (node.spec.sockets == 0) {
      node.spec.sockets =
          static_cast<int32_t>(node.total("cpu") / node.spec.cores_per_socket / node.spec.threads_per_core);
    }
    view.nodes.push_back(std::move(node));
  }
  std::sort(view.nodes.begin(), view.nodes.end(),
            [](const Node& a, const Node& b) { return host_name_less(a.name(), b.name()); });
  if (view.partitions.empty()) {
    view.partitions.push_back({.name = std::string(kImplicitPartition),
                               .all_nodes = true,
                               .is_default = true,
                               .priority_tier = 1,
                               .priority_job_factor = 1});
  }
  return view;
}

Result<MachineView> MachineView::fetch(Client& client) {
  ALLOT_ASSIGN(Policy policy, fetch_policy(client));
  ALLOT_ASSIGN(MachineList list, client.call<MachineList>(ListMachines{}));
  return of(std::move(policy), std::move(list.machines));
}

const Node* MachineView::node(std::string_view name) const {
  const auto found = std::partition_point(nodes.begin(), nodes.end(),
                                          [&](const Node& node) { return host_name_less(node.name(), name); });
  return found != nodes.end() && found->name() == name ? &*found : nullptr;
}

std::vector<const Node*> MachineView::nodes_of(const PartitionSpec& partition) const {
  std::vector<const Node*> members;
  if (partition.all_nodes) {
    for (const Node& member : nodes) members.push_back(&member);
    return members;
  }
  for (const std::string& name : partition.nodes) {
    if (const Node* member = node(name)) members.push_back(member);
  }
  std::sort(members.begin(), members.end());
  return members;
}

bool holds(const PartitionSpec& partition, const Node& node) {
  return partition.all_nodes || contains(partition.nodes, node.name());
}

int64_t billing_of(const Node& node, const PartitionSpec& partition, const config::Rulebook& rules) {
  Tres all = node.status.capacity;
  all["node"] = Amount::whole(1);
  return static_cast<int64_t>(rules.billing(partition.name, all));
}

int64_t billing_of(const Node& node, const MachineView& view, const config::Rulebook& rules) {
  std::optional<int64_t> highest;
  for (const PartitionSpec& partition : view.partitions) {
    if (holds(partition, node)) highest = std::max(highest.value_or(0), billing_of(node, partition, rules));
  }
  return highest ? *highest : billing_of(node, PartitionSpec{}, rules);
}

std::string gres_text(const Tres& resources) {
  Tres devices;
  for (const auto& [name, amount] : resources) {
    if (!name.starts_with(kGresPrefix)) continue;
    const std::string bare = name.substr(kGresPrefix.size());
    devices[bare] += amount;
    if (const size_t colon = bare.find(':'); colon != std::string::npos) devices[bare.substr(0, colon)] -= amount;
  }
  std::vector<std::string> items;
  for (const auto& [name, amount] : devices) {
    if (amount > Amount{}) items.push_back(fmt::format("{}:{}", name, to_string(amount)));
  }
  return join(items);
}

std::string gres_in_use(const Node& node) {
  std::vector<std::string> items = split_list(gres_text(node.status.capacity));
  for (std::string& item : items) {
    item.resize(item.rfind(':'));
    item += fmt::format(":{}", node.allocated("gres/" + item));
  }
  return join(items);
}

std::string_view partition_state_name(PartitionState state) {
  switch (state) {
    case PartitionState::down:
      return "DOWN";
    case PartitionState::drain:
      return "DRAIN";
    case PartitionState::inactive:
      return "INACTIVE";
    default:
      return "UP";
  }
}

std::string_view preempt_mode_name(PreemptMode mode) {
  return mode == PreemptMode::requeue ? "REQUEUE" : mode == PreemptMode::cancel ? "CANCEL" : "OFF";
}

WallTime reservation_start(const Reservation& reservation, WallTime now) {
  return config::period_of(reservation, now).start;
}

std::string_view reservation_state(const Reservation& reservation, WallTime now) {
  const WallTime start = reservation_start(reservation, now);
  return start <= now && (!reservation.duration || now < start + *reservation.duration) ? "ACTIVE" : "INACTIVE";
}

}  // namespace allot::tools::slurm
