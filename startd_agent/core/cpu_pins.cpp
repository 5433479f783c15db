#include "startd_agent/core/cpu_pins.h"

#include <algorithm>

namespace allot::agent {

std::vector<int> CpuPins::take(ClaimId claim, size_t count) {
  std::vector<std::vector<int>> free = nodes_;
  for (std::vector<int>& node : free) std::erase_if(node, [this](int cpu) { return busy_.contains(cpu); });
  std::stable_sort(free.begin(), free.end(), [count](const auto& a, const auto& b) {
    if (a.size() >= count && b.size() >= count) return a.size() < b.size();
    return a.size() > b.size();
  });
  std::vector<int> cpus;
  for (const std::vector<int>& node : free) cpus.insert(cpus.end(), node.begin(), node.end());
  if (cpus.size() < count) return {};
  cpus.resize(count);
  keep(claim, cpus);
  return cpus;
}

void CpuPins::keep(ClaimId claim, const std::vector<int>& cpus) {
  if (cpus.empty()) return;
  pinned_[claim] = cpus;
  busy_.insert(cpus.begin(), cpus.end());
}

void CpuPins::release(ClaimId claim) {
  const auto found = pinned_.find(claim);
  if (found == pinned_.end()) return;
  for (const int cpu : found->second) busy_.erase(cpu);
  pinned_.erase(found);
}

}  // namespace allot::agent
