#include "submit/core/queue/review_times.h"

namespace allot::submit {

void ReviewTimes::insert(uint32_t owner, WallTime time, JobId block) {
  auto& times = by_owner_[owner];
  if (!times.empty()) firsts_.erase({times.begin()->first, owner});
  times.emplace(time, block);
  firsts_.emplace(times.begin()->first, owner);
}

void ReviewTimes::erase(uint32_t owner, WallTime time, JobId block) {
  if (!contains(owner, time, block)) return;
  auto& times = by_owner_.at(owner);
  firsts_.erase({times.begin()->first, owner});
  times.erase({time, block});
  if (times.empty()) {
    by_owner_.erase(owner);
  } else {
    firsts_.emplace(times.begin()->first, owner);
  }
}

bool ReviewTimes::contains(uint32_t owner, WallTime time, JobId block) const {
  const auto found = by_owner_.find(owner);
  return found != by_owner_.end() && found->second.contains({time, block});
}

size_t ReviewTimes::size() const {
  size_t count = 0;
  for (const auto& entry : by_owner_) count += entry.second.size();
  return count;
}

std::optional<JobId> ReviewTimes::take_due(uint32_t owner, WallTime now) {
  const auto found = by_owner_.find(owner);
  if (found == by_owner_.end() || found->second.begin()->first > now) return std::nullopt;
  const auto [time, block] = *found->second.begin();
  erase(owner, time, block);
  return block;
}

}  // namespace allot::submit
