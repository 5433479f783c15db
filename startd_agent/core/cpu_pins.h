// Which hardware threads each claim is pinned to.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "schema/base/values.h"

namespace allot::agent {

// No two claims share a thread.
class CpuPins {
 public:
  explicit CpuPins(std::vector<std::vector<int>> cpus_by_numa_node) : nodes_(std::move(cpus_by_numa_node)) {}

  // From the fullest NUMA node that has enough, or else from the emptiest ones. None if too few are free.
  std::vector<int> take(ClaimId claim, size_t count);
  // For a claim that an earlier run of the agent pinned.
  void keep(ClaimId claim, const std::vector<int>& cpus);
  void release(ClaimId claim);

 private:
  std::vector<std::vector<int>> nodes_;
  std::map<ClaimId, std::vector<int>> pinned_;
  std::set<int> busy_;
};

}  // namespace allot::agent
