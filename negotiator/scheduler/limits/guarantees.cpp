#include "negotiator/scheduler/limits/guarantees.h"

#include <algorithm>

#include "config/accounts/tree.h"
#include "negotiator/scheduler/index/timeline.h"

namespace allot::negotiator::scheduling {

void Guarantees::reset(const Accounts& accounts) {
  pools_.clear();
  enabled_ = accounts.parameters.pools_enabled;
  for (const auto& [id, pool] : accounts.pools)
    pools_[id] = {.name = config::pool_name(accounts, id), .weight = pool.weight};
  default_ = &pools_["Default"];
  default_->name = "Default";
  default_->is_default = true;
}

void Guarantees::share_out(Amount open_cpus) {
  Total weights = 0;
  for (const auto& entry : pools_) weights += entry.second.weight;
  const int64_t cores = enabled_ ? open_cpus.floor() : 0;
  left_over_ = cores;
  for (auto& [name, pool] : pools_) {
    const int64_t share = pool.is_default || weights == 0 ? 0 : narrowed(Total{cores} * pool.weight / weights);
    pool.guaranteed = Amount::whole(share).ticks;
    left_over_ -= share;
  }
}

Guarantee& Guarantees::of(const std::string& name) {
  const auto found = pools_.find(name);
  return found == pools_.end() ? *default_ : found->second;
}

bool Guarantees::any_to_take_back() const {
  return std::any_of(pools_.begin(), pools_.end(),
                     [](const auto& entry) { return entry.second.borrowed() > 0 || entry.second.stopping > 0; });
}

ResourcePoolList Guarantees::report() const {
  ResourcePoolList list;
  for (const auto& [name, pool] : pools_) {
    list.pools.push_back({pool.name, pool.weight, pool.is_default ? left_over_ : Amount{pool.guaranteed}.floor(),
                          Amount{pool.allocated}});
  }
  return list;
}

}  // namespace allot::negotiator::scheduling
