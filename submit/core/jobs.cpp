#include "submit/core/jobs.h"

#include <algorithm>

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
          .request = std::move(request)};
}

Result<Filing> filing_of(const Ad& ad, const MatchNames& read_by_machines) {
  Filing filing{.status = status_of(ad), .facts = queued_facts_of(ad), .name = text_of(ad, attr::kJobBatchName)};
  if (filing.status != JobStatus::idle) return filing;
  filing.max_running = std::max<int64_t>(number_of(ad, attr::kMaxRunning), 0);
  filing.not_before = date_of(ad, attr::kDeferralTime).value_or(WallTime{});
  filing.eligible = date_of(ad, attr::kEligibleDate);
  ALLOT_ASSIGN(Request request, request_of(ad, read_by_machines));
  Demand demand = demand_of(ad, std::move(request));
  demand.count = filing.max_running;
  filing.demand = PackedDemand(std::move(demand));
  return filing;
}

std::string pack(const Ad& ad) {
  BlockAd own{ad.own_text()};
  drop_id(own.ad);
  std::string packed = wire::encode(own);
  packed.shrink_to_fit();
  return packed;
}

}  // namespace allot::submit
