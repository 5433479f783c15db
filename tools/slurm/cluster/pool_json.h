// Machines and partitions as the JSON of sinfo and scontrol.
#pragma once

#include <vector>

#include "tools/slurm/cluster/node_fields.h"

namespace allot::tools::slurm {

// The machines of each group are in one state.
Status print_groups_json(const std::vector<NodeGroup>& groups);
Status print_nodes_json(const MachineView& view, const std::vector<const Node*>& nodes);
Status print_partitions_json(const MachineView& view, const std::vector<PartitionSpec>& partitions);

}  // namespace allot::tools::slurm
