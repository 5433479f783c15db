#include "negotiator/web/limit_history.h"

#include <algorithm>

#include <fmt/format.h>

namespace allot::web {
namespace {

// Joins the two neighbours that span the least time for their age, keeping their peak.
void thin_samples(std::deque<LimitSample>& samples) {
  const auto loss = [&](size_t i) {
    return static_cast<double>((samples[i + 2].time - samples[i].time).count()) /
           static_cast<double>((samples.back().time - samples[i].time).count() + 1);
  };
  size_t best = 0;
  for (size_t i = 1; i + 2 < samples.size(); ++i) best = loss(i) < loss(best) ? i : best;
  samples[best].used = std::max(samples[best].used, samples[best + 1].used);
  samples[best].waiting = std::max(samples[best].waiting, samples[best + 1].waiting);
  samples.erase(samples.begin() + static_cast<ptrdiff_t>(best) + 1);
}

void append_sample(std::deque<LimitSample>& samples, const LimitSample& sample) {
  const auto same = [&](const LimitSample& last) {
    return last.used == sample.used && last.maximum == sample.maximum && last.waiting == sample.waiting;
  };
  while (!samples.empty() && samples.back().time > sample.time) samples.pop_back();  // the clock was set back
  if (samples.empty() || !same(samples.back())) samples.push_back(sample);
  while (samples.size() > 1 && samples[1].time < sample.time - LimitHistory::kSpan) samples.pop_front();
  if (samples.size() > LimitHistory::kMostSamples) thin_samples(samples);
}

}  // namespace

std::string series_name(const Blocker& limit) {
  return fmt::format("{}|{}|{}", limit.limit, limit.key, limit.resource);
}

void LimitHistory::record(const LimitList& list, WallTime now) {
  decltype(series_) listed;
  for (const LimitUse& use : list.limits) {
    std::string name = series_name(use.limit);
    if (auto known = series_.extract(name)) listed.insert(std::move(known));
    if (!listed.contains(name) && listed.size() + series_.size() >= kMostSeries) continue;
    append_sample(listed[std::move(name)], {now, use.limit.used, use.limit.maximum, use.waiting});
  }
  for (auto& [name, samples] : series_) append_sample(samples, {.time = now, .maximum = samples.back().maximum});
  std::erase_if(series_, [&](const auto& entry) { return entry.second.back().time < now - kSpan; });
  series_.merge(listed);
}

std::vector<LimitSample> LimitHistory::since(std::string_view series, WallTime from) const {
  const auto found = series_.find(series);
  if (found == series_.end()) return {};
  const std::deque<LimitSample>& samples = found->second;
  const auto later =
      std::partition_point(samples.begin(), samples.end(), [&](const auto& sample) { return sample.time <= from; });
  return {later == samples.begin() ? later : later - 1, samples.end()};
}

}  // namespace allot::web
