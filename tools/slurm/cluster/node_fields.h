// The columns of sinfo.
#pragma once

#include <vector>

#include "tools/slurm/layout.h"
#include "tools/slurm/machine_view.h"

namespace allot::tools::slurm {

// Machines that share a line. There may be none.
struct NodeGroup {
  const MachineView* view = nullptr;
  const PartitionSpec* partition = nullptr;  // null for machines that are in none
  std::vector<const Node*> nodes;
};

const std::vector<Field<NodeGroup>>& node_fields();

// Whether machines that differ in this field get lines of their own. Sizes part them only if `exact`.
bool parts_machines(const FieldLabel& label, bool exact);

}  // namespace allot::tools::slurm
