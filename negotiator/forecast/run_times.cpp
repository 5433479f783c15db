#include "negotiator/forecast/run_times.h"

#include <algorithm>

#include "schema/resources/amount.h"

namespace allot::negotiator::forecast {
namespace {

constexpr size_t kRunsCompared = 5;

// From the most like to the least.
enum class Likeness { limit_and_size, limit, user };

// A run under another time limit is scaled to the job's.
std::optional<Millis> as_guide(const PastRun& run, const Claim& claim, Likeness likeness) {
  const std::optional<Seconds> limit = claim.facts.time_limit;
  if (likeness == Likeness::limit_and_size && run.cpus != amount_of(claim.charged, "cpu")) return std::nullopt;
  if (run.time_limit == limit) return run.length;
  if (likeness != Likeness::user || !limit || run.time_limit <= Seconds{}) return std::nullopt;
  const double share = std::chrono::duration<double>(run.length) / *run.time_limit;
  return std::chrono::duration_cast<Millis>(*limit * std::min(share, 1.0));
}

}  // namespace

RunTimes::RunTimes(const ToldState& told) {
  for (const auto& [total, serial] : told.usage) {
    for (const PastRun& run : total.last_runs) by_user_[total.facts.user].push_back(run);
  }
  for (auto& entry : by_user_) std::ranges::stable_sort(entry.second, std::greater{}, &PastRun::ended);
}

std::optional<Millis> RunTimes::likely(const Claim& claim, Millis so_far) const {
  const auto runs = by_user_.find(claim.facts.user);
  if (runs == by_user_.end()) return std::nullopt;
  for (const Likeness likeness : {Likeness::limit_and_size, Likeness::limit, Likeness::user}) {
    std::vector<Millis> lengths;
    for (auto run = runs->second.begin(); run != runs->second.end() && lengths.size() < kRunsCompared; ++run) {
      if (const auto length = as_guide(*run, claim, likeness); length > so_far) lengths.push_back(*length);
    }
    if (lengths.empty()) continue;
    std::ranges::sort(lengths);
    return (lengths[(lengths.size() - 1) / 2] + lengths[lengths.size() / 2]) / 2;
  }
  return std::nullopt;
}

}  // namespace allot::negotiator::forecast
