#include "tools/client/expected_starts.h"

#include <algorithm>

#include "schema/base/units.h"
#include "schema/jobs/job_id.h"
#include "tools/client/brief_call.h"

namespace allot::tools {

ExpectedStarts::ExpectedStarts(Client& client, const std::set<int64_t>& clusters, bool hurried) {
  constexpr size_t kMostClustersNamed = 10'000;
  if (clusters.empty()) return;
  GetForecast query{.hurried = hurried};
  if (clusters.size() <= kMostClustersNamed) query.clusters.assign(clusters.begin(), clusters.end());
  Result<Forecast> forecast = hurried ? call_within<Forecast>(Seconds{1}, query) : client.call<Forecast>(query);
  if (!forecast) return;
  as_of_ = forecast->as_of;
  is_partial_ = forecast->rows_left_out > 0;
  for (JobsForecast& row : forecast->jobs) {
    const std::tuple key(row.cluster, row.submitter, last_proc(row.procs));
    rows_.emplace(key, std::move(row));
  }
}

std::string ExpectedStarts::caveat(WallTime now) const {
  constexpr Seconds kFresh{10};
  const bool is_old = as_of_ && now - *as_of_ > kFresh;
  if (!is_old && !is_partial_) return "";
  return fmt::format("The starts are as forecast at {}{}.\n", format_timestamp(as_of_.value_or(now)),
                     is_partial_ ? ", and only the first are given; `allot why ID` gives any job's" : "");
}

std::vector<ExpectedStarts::Part> ExpectedStarts::parts_of(const std::string& submitter, int64_t cluster,
                                                           ProcRange procs) const {
  std::vector<Part> parts;
  const int64_t step = std::max<int64_t>(procs.step, 1);
  while (procs.count > 0) {
    const auto next = rows_.lower_bound({cluster, submitter, procs.first});
    const JobsForecast* row = next == rows_.end() ? nullptr : &next->second;
    int64_t last = last_proc(procs);
    if (row != nullptr && (row->cluster != cluster || row->submitter != submitter)) row = nullptr;
    if (row != nullptr) last = row->procs.first > procs.first ? row->procs.first - 1 : last_proc(row->procs);
    const int64_t count = std::min(procs.count, (last - procs.first) / step + 1);
    parts.push_back({{procs.first, count, step}, row != nullptr && row->procs.first <= procs.first ? row : nullptr});
    procs = {procs.first + count * step, procs.count - count, step};
  }
  return parts;
}

}  // namespace allot::tools
