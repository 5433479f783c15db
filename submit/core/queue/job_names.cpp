#include "submit/core/queue/job_names.h"

namespace allot::submit {

void JobNames::note_if_unused(const Entry& entry) {
  if (entry.second == 0) unused_.push_back(entry.first);
}

void JobNames::release(const std::function<void(int64_t cluster)>& on_next) {
  for (const Key& key : std::exchange(unused_, {})) {
    auto at = counts_.find(key);
    if (at == counts_.end() || at->second > 0) continue;
    at = counts_.erase(at);
    if (at == counts_.end()) continue;
    const auto& [owner, name, cluster] = at->first;
    if (owner == std::get<0>(key) && name == std::get<1>(key)) on_next(cluster);
  }
}

bool JobNames::has_earlier(uint32_t owner, std::string_view name, int64_t cluster) const {
  for (auto at = counts_.lower_bound({owner, std::string(name), 0}); at != counts_.end(); ++at) {
    const auto& [its_owner, its_name, its_cluster] = at->first;
    if (its_owner != owner || its_name != name || its_cluster >= cluster) return false;
    if (at->second > 0) return true;
  }
  return false;
}

}  // namespace allot::submit
