// The leases that one agent may still be acting on.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "schema/base/values.h"

namespace allot::negotiator {

// Absent is for ever.
using LeaseLength = std::optional<Millis>;

bool outlasts(LeaseLength a, LeaseLength b);

// A lease replaces the earlier ones only once the agent has read it, so each counts here until the agent acknowledges
// a later one. Past expiry(), every job of the agent is dead.
class LeasePromises {
 public:
  // `asked` is when the request was received, which is never before the agent began to count.
  void add(uint64_t serial, LeaseLength length, BootTime asked);
  void acknowledge(uint64_t serial);
  void clear() { promises_.clear(); }

  bool empty() const { return promises_.empty(); }
  // Absent if a lease never ends, or there is none.
  std::optional<BootTime> expiry() const;
  LeaseLength longest() const;

 private:
  struct Promise {
    uint64_t serial = 0;
    LeaseLength length;
    BootTime asked{};
  };
  std::vector<Promise> promises_;
};

}  // namespace allot::negotiator
