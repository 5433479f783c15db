#include "negotiator/core/lease_promises.h"

#include <algorithm>

namespace allot::negotiator {
namespace {

// Covers two clocks that drift apart by 2%, and the time that SIGKILL takes.
Millis with_margin(Millis length) {
  return length + length / 50 + Seconds{1};
}

}  // namespace

bool outlasts(LeaseLength a, LeaseLength b) {
  return b && (!a || *a > *b);
}

void LeasePromises::add(uint64_t serial, LeaseLength length, BootTime asked) {
  // The newest of equal leases ends last, so it stands for them all.
  if (!promises_.empty() && promises_.back().length == length) {
    promises_.back().asked = asked;
    return;
  }
  promises_.push_back({serial, length, asked});
}

void LeasePromises::acknowledge(uint64_t serial) {
  // A serial from an earlier incarnation is below all of these, and writes nothing off.
  const auto later =
      std::find_if(promises_.begin(), promises_.end(), [&](const Promise& p) { return p.serial > serial; });
  if (later != promises_.begin()) promises_.erase(promises_.begin(), later - 1);
}

std::optional<BootTime> LeasePromises::expiry() const {
  std::optional<BootTime> last;
  for (const Promise& promise : promises_) {
    if (!promise.length) return std::nullopt;
    last = std::max(last, std::optional(promise.asked + with_margin(*promise.length)));
  }
  return last;
}

LeaseLength LeasePromises::longest() const {
  LeaseLength longest = Millis{0};
  for (const Promise& promise : promises_) {
    if (outlasts(promise.length, longest)) longest = promise.length;
  }
  return longest;
}

}  // namespace allot::negotiator
