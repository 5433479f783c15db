#include "submit/core/queue/throttle.h"

#include <algorithm>

namespace allot::submit {

Throttle::Place Throttle::place_of(const Demand& demand) {
  return {-demand.fixed_priority, demand.nice, -demand.priority, demand.cluster, demand.group};
}

void Throttle::add(const Place& place, int64_t max_running) {
  withheld_.insert(place);
  lowest_cap_ = std::min(lowest_cap_, max_running);
  highest_cap_ = std::max(highest_cap_, max_running);
}

void Throttle::remove(const Place& place) {
  shown_.erase(place);
  withheld_.erase(place);
}

std::vector<GroupId> Throttle::advance(const std::function<bool(GroupId)>& awaits_answer) {
  constexpr size_t kLeastShown = 16;
  std::vector<GroupId> changed;
  const int64_t most_running = std::max(running, running_before_);
  if (std::exchange(running_before_, running) != running && lowest_cap_ - most_running < largest_group_) {
    for (const Place& place : shown_) changed.push_back(std::get<GroupId>(place));
  }
  if (running >= highest_cap_) {
    withheld_.merge(shown_);
    return changed;
  }
  const auto show_next = [&] {
    changed.push_back(std::get<GroupId>(*withheld_.begin()));
    shown_.insert(withheld_.extract(withheld_.begin()));
  };
  const auto is_unanswered = [&](const Place& place) { return awaits_answer(std::get<GroupId>(place)); };
  while (!withheld_.empty() && (shown_.size() < kLeastShown || *withheld_.begin() < *shown_.rbegin())) show_next();
  while (!withheld_.empty() && std::none_of(shown_.rbegin(), shown_.rend(), is_unanswered)) {
    for (size_t more = std::min(shown_.size(), withheld_.size()); more > 0; --more) show_next();
  }
  return changed;
}

}  // namespace allot::submit
