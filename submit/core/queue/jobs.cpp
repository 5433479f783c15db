#include "submit/core/queue/jobs.h"

#include <algorithm>

#include "schema/base/clock.h"
#include "schema/classad/evaluate.h"

namespace allot::submit {

bool Cluster::has_failed(int64_t proc) const {
  const auto found = failures.lower_bound(proc);
  return found != failures.end() && contains(found->second, proc);
}

AdText Block::own_text() const {
  return wire::decode<BlockAd>(ad).value_or(BlockAd{}).ad;
}

Demand demand_of(const Ad& ad, Request request) {
  return {.submitted = date_of(ad, attr::kQDate).value_or(WallTime{}),
          .priority = std::clamp<int64_t>(number_of(ad, attr::kJobPrio), INT32_MIN, INT32_MAX),
          .nice = std::clamp<int64_t>(number_of(ad, attr::kNice), INT32_MIN, INT32_MAX),
          .request = std::move(request),
          .fixed_priority = std::clamp<int64_t>(number_of(ad, attr::kFixedPriority), 0, UINT32_MAX)};
}

Result<IndexKeys> index_keys_of(const Ad& ad, const MatchNames& read_by_machines) {
  IndexKeys keys{.status = status_of(ad), .facts = queued_facts_of(ad), .name = text_of(ad, attr::kJobBatchName)};
  if (keys.status != JobStatus::idle) return keys;
  keys.max_running = std::max<int64_t>(number_of(ad, attr::kMaxRunning), 0);
  keys.not_before = earliest_start(ad);
  keys.eligible = date_of(ad, attr::kEligibleDate);
  ALLOT_ASSIGN(Request request, request_of(ad, read_by_machines));
  Demand demand = demand_of(ad, std::move(request));
  demand.count = keys.max_running;
  keys.demand = PackedDemand(std::move(demand));
  return keys;
}

classad::Value evaluate_at(WallTime time, const Jobs& jobs, std::string_view attribute) {
  const int64_t now = unix_seconds(time);
  const auto seed = static_cast<uint64_t>(now) * 1'000'003 + static_cast<uint64_t>(task_number(jobs.first()));
  const bool under_way = attribute.starts_with("Periodic") && status_of(jobs.ad) == JobStatus::running;
  if (!under_way || !jobs.attempt)
    return classad::evaluate_attribute(attribute, {.my = &jobs.ad, .now = now, .seed = seed});
  // A periodic expression sees the time of the attempt under way too.
  Ad live = jobs.ad;
  live.set(attr::kRemoteWallClockTime, number_of(live, attr::kRemoteWallClockTime) +
                                           std::max<int64_t>(now - unix_seconds(jobs.attempt->claim.started), 0));
  return classad::evaluate_attribute(attribute, {.my = &live, .now = now, .seed = seed});
}

std::string pack(const Ad& ad) {
  BlockAd own{ad.own_text()};
  drop_id(own.ad);
  std::string packed = wire::encode(own);
  packed.shrink_to_fit();
  return packed;
}

}  // namespace allot::submit
