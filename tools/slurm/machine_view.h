// The pool's machines and partitions in Slurm's terms.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/rulebook.h"
#include "schema/jobs/job_shape.h"
#include "schema/proto/policy.h"
#include "schema/proto/pool_calls.h"
#include "tools/client/client.h"

namespace allot::tools::slurm {

struct NodeState {
  std::string_view name;   // "mixed"
  std::string_view brief;  // "mix"
  std::string_view base;   // "MIXED", whether or not it drains
  bool drain = false;
  bool usable = true;
};

struct Node {
  MachineStatus status;
  NodeSpec spec;  // its NodeName= line, or what stands in for one

  const std::string& name() const { return spec.name; }
  int64_t total(std::string_view resource) const;
  int64_t allocated(std::string_view resource) const;
  NodeState state() const;
  // Why it takes no jobs, or nothing.
  std::string reason() const;
  // "IDLE", "DRAIN": its base state, and then its flags.
  std::vector<std::string> state_words() const;
  // "N/A" while it does not respond.
  std::string load_text() const;
  std::string free_memory_text() const;
};

struct MachineView {
  Policy policy;
  std::vector<Node> nodes;                // in order of name, with those that are configured but have never come
  std::vector<PartitionSpec> partitions;  // where none is configured, one that holds every machine

  static MachineView of(Policy policy, std::vector<MachineStatus> machines);
  static Result<MachineView> fetch(Client& client);

  // Null if there is none of that name.
  const Node* node(std::string_view name) const;
  std::vector<const Node*> nodes_of(const PartitionSpec& partition) const;
  // The name of one that keeps all of it now, or nothing.
  std::string reservation_on(const Node& node) const;
};

// Of all that a machine has, in one partition. With no weights, it is the number of CPUs.
int64_t billing_of(const Node& node, const PartitionSpec& partition, const config::Rulebook& rules);
// The highest in any of its partitions.
int64_t billing_of(const Node& node, const MachineView& view, const config::Rulebook& rules);
bool holds(const PartitionSpec& partition, const Node& node);

// "gpu:k80:2,fpga:1": each device once, by its type where it has one. Empty if there is none.
std::string gres_text(const Tres& resources);
// Each type that the machine has, also where none is in use.
std::string gres_in_use(const Node& node);
std::string_view partition_state_name(PartitionState state);
std::string_view preempt_mode_name(PreemptMode mode);
std::string_view reservation_state(const Reservation& reservation, WallTime now);
// Of a floating reservation, as it is now.
WallTime reservation_start(const Reservation& reservation, WallTime now);

}  // namespace allot::tools::slurm
