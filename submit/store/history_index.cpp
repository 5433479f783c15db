#include "submit/store/history_index.h"

#include <algorithm>
#include <utility>

namespace allot::submit {
namespace {

constexpr int64_t kStretchPositions = int64_t{256} << 10;

}  // namespace

void HistoryIndex::rank(Owner& owner) {
  if (owner.entries.empty()) return;
  by_rows_.emplace(-owner.rows, owner.entries.front().position, &owner);
  by_bytes_.emplace(-owner.bytes, owner.entries.front().position, &owner);
}

void HistoryIndex::unrank(Owner& owner) {
  if (owner.entries.empty()) return;
  by_rows_.erase({-owner.rows, owner.entries.front().position, &owner});
  by_bytes_.erase({-owner.bytes, owner.entries.front().position, &owner});
}

void HistoryIndex::count(Owner& owner, const Entry& entry, int64_t sign) {
  owner.bytes += sign * entry.bytes;
  bytes_ += sign * entry.bytes;
  if (!entry.is_row) return;
  owner.rows += sign;
  rows_ += sign;
  const int64_t stretch = entry.position / kStretchPositions;
  if ((stretches_[stretch].rows += sign) == 0) stretches_.erase(stretch);
}

void HistoryIndex::add(std::string_view owner, Entry entry, WallTime recorded) {
  auto found = owners_.find(owner);
  if (found == owners_.end()) found = owners_.emplace(owner, Owner()).first;
  unrank(found->second);
  found->second.entries.push_back(entry);
  count(found->second, entry, 1);
  rank(found->second);
  // Positions count bytes, so a gap shows what an earlier run removed.
  after_gap_ = after_gap_ || entry.position - entry.bytes > end_;
  end_ = entry.position;
  if (!entry.is_row) return;
  if (std::exchange(after_gap_, false)) gaps_until_ = std::max(gaps_until_.value_or(recorded), recorded);
  WallTime& latest = stretches_.at(entry.position / kStretchPositions).latest;
  latest = std::max(latest, recorded);
}

std::vector<HistoryIndex::Entry> HistoryIndex::trim(const HistoryLimits& limits, int64_t keep_above, size_t most) {
  std::vector<Entry> dropped;
  while ((rows_ > limits.rows || bytes_ > limits.bytes) && !by_rows_.empty() && dropped.size() < most) {
    Owner& owner = *std::get<Owner*>(*(bytes_ > limits.bytes ? by_bytes_ : by_rows_).begin());
    if (owner.entries.front().position > keep_above) break;
    if (const auto stretch = stretches_.find(owner.entries.front().position / kStretchPositions);
        stretch != stretches_.end())
      gaps_until_ = std::max(gaps_until_.value_or(WallTime::min()), stretch->second.latest);
    unrank(owner);
    do {
      dropped.push_back(owner.entries.front());
      owner.entries.pop_front();
      count(owner, dropped.back(), -1);
    } while (!owner.entries.empty() && !owner.entries.front().is_row);
    rank(owner);
  }
  return dropped;
}

HistoryIndex::Span HistoryIndex::span_since(WallTime since, int64_t up_to) const {
  const auto is_recent = [&](const auto& stretch) { return stretch.second.latest >= since; };
  const auto beyond = stretches_.upper_bound(up_to / kStretchPositions);
  const auto first = std::find_if(stretches_.begin(), beyond, is_recent);
  if (first == beyond) return {};
  const auto last = std::find_if(std::make_reverse_iterator(beyond), stretches_.rend(), is_recent);
  return {first->first * kStretchPositions - 1, std::min(up_to, (last->first + 1) * kStretchPositions - 1)};
}

}  // namespace allot::submit
