#include "submit/core/calls/pool_counts.h"

namespace allot::submit {

PoolCounts::~PoolCounts() {
  if (!asked_) return;
  context_.flush_demand();
  context_.send({AdmitDone{id_}});
}

void PoolCounts::add(const Request& request, int64_t count) {
  Request counted = request;
  counted.ad.clear();
  counted.features.clear();
  counted.required_nodes = counted.excluded_nodes = counted.allowed_nodes = {};
  const auto [entry, is_new] = demands_.try_emplace(wire::encode(counted));
  if (is_new) entry->second.request = std::move(counted);
  entry->second.count += count;
}

void PoolCounts::replace(JobFacts facts, int64_t count) {
  facts.time_limit.reset();
  replaced_[std::move(facts)] += count;
}

Result<bool> PoolCounts::ask() {
  constexpr size_t kMostKinds = 100'000;
  constexpr size_t kMostBytes = size_t{32} << 20;
  if (granted_ || demands_.empty()) return false;
  if (asked_) return true;
  if (!context_.connected) return negotiator_away("a pool-wide cap on these jobs cannot be checked");
  if (demands_.size() > kMostKinds) {
    return fail("under a pool-wide cap, one submission may have at most {} different requests", kMostKinds);
  }
  Admit admit{.id = id_};
  for (const auto& entry : demands_) admit.jobs.push_back(entry.second);
  for (const auto& [facts, count] : replaced_) admit.replaces.push_back({facts, count});
  if (wire::encode(admit).size() > kMostBytes) {
    return fail("under a pool-wide cap, the different requests of one submission may be {} MiB in all",
                kMostBytes >> 20);
  }
  context_.flush_demand();
  context_.send({std::move(admit)});
  asked_ = true;
  return true;
}

bool PoolCounts::on_disconnected() {
  const bool was_waiting = asked_ && !granted_;
  asked_ = granted_ = false;
  return was_waiting;
}

}  // namespace allot::submit
