#include "negotiator/scheduler/running/promises.h"

#include <algorithm>

namespace allot::negotiator::scheduling {

void Promises::add(Candidate& candidate, const Allocations& allocations) {
  Group& group = *candidate.group;
  promises_.push_back({&group, static_cast<size_t>(&candidate - group.candidates.data()), allocations});
  ++group.promised;
}

std::vector<Promise> Promises::take_all() {
  for (const Promise& promise : promises_) promise.group->promised = 0;
  return std::exchange(promises_, {});
}

void Promises::trim(Group& group) {
  for (auto promise = promises_.end(); group.promised > group.count;) {
    if ((--promise)->group != &group) continue;
    promise = promises_.erase(promise);
    --group.promised;
    withdrawn_ = true;
  }
}

void Promises::drop_those_on(const Host& host) {
  std::erase_if(promises_, [&](const Promise& promise) {
    const bool is_here = std::any_of(promise.allocations.begin(), promise.allocations.end(),
                                     [&](const Allocation& allocation) { return allocation.slot->host == &host; });
    promise.group->promised -= is_here ? 1 : 0;
    return is_here;
  });
}

}  // namespace allot::negotiator::scheduling
