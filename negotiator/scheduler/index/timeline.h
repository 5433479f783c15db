// What is held of a slot or a counter and until when, and what is fenced off for jobs that are to start later.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <boost/container/small_vector.hpp>

#include "schema/resources/gres.h"

namespace allot::negotiator::scheduling {

// The end and the length of a job with no time limit.
inline constexpr WallTime kForever = WallTime::max();
inline constexpr Millis kEndless = Millis::max();

inline Millis length_of(std::optional<Seconds> limit) {
  return limit && *limit < std::chrono::years(1000) ? Millis(*limit) : kEndless;
}
inline WallTime end_of(WallTime start, Millis length) {
  return start == kForever || length == kEndless ? kForever : start + length;
}
// What has no end outlasts even a start that cannot be foreseen.
inline bool outlasts(WallTime end, WallTime moment) {
  return end > moment || end == kForever;
}

// A sum of ticks over jobs. It is exact, so what was added can be taken off again.
using Total = __int128_t;

// It stops just past the largest maximum.
inline int64_t narrowed(Total total) {
  constexpr Total kWidest = kLargestGresTotal.ticks + Amount::kScale;
  return static_cast<int64_t>(std::clamp(total, -kWidest, kWidest));
}

// Amounts in ticks: one for each resource of a slot, or just one for a counter.
using Amounts = boost::container::small_vector<int64_t, 5>;

inline bool fits(const Amounts& want, const Amounts& free) {
  for (size_t i = 0; i < want.size(); ++i) {
    if (want[i] > 0 && want[i] > free[i]) return false;
  }
  return true;
}
inline void add(Amounts& total, const Amounts& more, int64_t times = 1) {
  for (size_t i = 0; i < more.size(); ++i) total[i] = narrowed(total[i] + Total{more[i]} * times);
}

struct RunningClaim;

struct Tenant {
  WallTime ends;
  ClaimId id{};
  RunningClaim* running = nullptr;
  Amounts amounts;

  bool operator<(const Tenant& other) const { return ends != other.ends ? ends < other.ends : id < other.id; }
};

// What the limits on sharing a machine need to know of an earmarked job.
struct FencedJob {
  std::string user;
  std::string partition;
  bool wants_user_alone = false;
  bool operator==(const FencedJob&) const = default;
};

// One earmark's hold on one slot or counter.
struct Fence {
  WallTime start;
  WallTime end;
  Amounts need;
  Amounts spare;                         // what will be left at `start`, for jobs that outlast it
  std::shared_ptr<const FencedJob> job;  // on a slot, if the job is under such a limit
};
using Fences = std::vector<Fence>;

// Whether a job that starts now delays no earmark: it ends first, or fits beside it.
inline bool passes(const Fences& fences, const Amounts& want, WallTime end) {
  for (const Fence& fence : fences) {
    if (outlasts(end, fence.start) && !fits(want, fence.spare)) return false;
  }
  return true;
}

// The most that such a job may take.
inline Amounts room_beside(Amounts free, const Fences& fences, WallTime end) {
  for (const Fence& fence : fences) {
    if (!outlasts(end, fence.start)) continue;
    for (size_t i = 0; i < free.size(); ++i) free[i] = std::min(free[i], fence.spare[i]);
  }
  return free;
}

// Records that such a job has started.
inline void take_beside(Fences& fences, const Amounts& want, WallTime end) {
  for (Fence& fence : fences) {
    if (outlasts(end, fence.start)) add(fence.spare, want, -1);
  }
}

// A pool-wide amount whose future can be planned.
struct Occupancy {
  Total held = 0;
  Total kept = 0;  // of what is free, for running jobs that wait for more
  std::multiset<Tenant> tenants;
  Fences fences;
};

// Whether a job can run from `start` to `end`, given what is `free` at its start but for the fences.
inline bool open_at(Amounts free, const Fences& fences, const Amounts& want, WallTime start, WallTime end) {
  for (const Fence& fence : fences) {
    if (fence.start > start) {
      if (outlasts(end, fence.start) && !fits(want, fence.spare)) return false;
    } else if (outlasts(fence.end, start)) {
      add(free, fence.need, -1);
    }
  }
  return fits(want, free);
}

// The most that a job may take from `start` to `end`. Tenants are in order.
template <class Tenants>
Amounts room_at(Amounts free, const Tenants& tenants, const Fences& fences, WallTime start, WallTime end) {
  for (auto next = tenants.begin(); next != tenants.end() && !outlasts(next->ends, start); ++next)
    add(free, next->amounts);
  for (const Fence& fence : fences) {
    if (fence.start <= start && outlasts(fence.end, start)) add(free, fence.need, -1);
  }
  for (const Fence& fence : fences) {
    if (fence.start <= start || !outlasts(end, fence.start)) continue;
    for (size_t i = 0; i < free.size(); ++i) free[i] = std::min(free[i], fence.spare[i]);
  }
  return free;
}

// The first moment after `moment` at which a tenant or a fence ends, or kForever.
template <class Tenants>
WallTime next_end(const Tenants& tenants, const Fences& fences, WallTime moment) {
  const auto next = std::ranges::find_if(tenants, [&](const Tenant& tenant) { return tenant.ends > moment; });
  WallTime later = next == tenants.end() ? kForever : next->ends;
  for (const Fence& fence : fences) {
    if (fence.end > moment) later = std::min(later, fence.end);
  }
  return later;
}

// The first moment in [from, give_up] at which `want` is free for `length`, or kForever. Tenants are in order.
template <class Tenants>
WallTime earliest(Amounts free, const Tenants& tenants, const Fences& fences, const Amounts& want, Millis length,
                  WallTime from, WallTime give_up = kForever) {
  auto next = tenants.begin();
  for (WallTime moment = from; moment != kForever && moment <= give_up;) {
    for (; next != tenants.end() && next->ends <= moment; ++next) add(free, next->amounts);
    if (fits(want, free) && open_at(free, fences, want, moment, end_of(moment, length))) return moment;
    WallTime later = next == tenants.end() ? kForever : next->ends;
    for (const Fence& fence : fences) {
      if (fence.end > moment) later = std::min(later, fence.end);
    }
    moment = later;
  }
  return kForever;
}

template <class Tenants>
void fence_off(Amounts free, const Tenants& tenants, Fences& fences, const Amounts& want, WallTime start,
               Millis length) {
  const WallTime end = end_of(start, length);
  for (auto next = tenants.begin(); next != tenants.end() && !outlasts(next->ends, start); ++next) {
    add(free, next->amounts);
  }
  for (Fence& fence : fences) {
    if (fence.start <= start && outlasts(fence.end, start)) add(free, fence.need, -1);
    if (fence.start >= start && outlasts(end, fence.start)) add(fence.spare, want, -1);
  }
  add(free, want, -1);
  fences.push_back({start, end, want, std::move(free)});
}

}  // namespace allot::negotiator::scheduling
