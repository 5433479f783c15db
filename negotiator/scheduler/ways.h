// What a job would be given on a class of slot, and charged for it. That can be more than it asked for: all of a fixed
// slot, every CPU of a machine, a type of GPU, or tokens that depend on the machine.
#pragma once

#include <span>

#include "negotiator/scheduler/pool.h"

namespace allot::negotiator::scheduling {

// Empty if no slot of the class is large enough. The answer may point at `scratch`.
std::span<const Way> ways_of(Pool& pool, Bid& bid, const Fit& fit, Way& scratch);

inline const Tariff& tariff_of(const Bid& bid, const Way& way) {
  return way.tariff != nullptr ? *way.tariff : *bid.tariff;
}
// Whether the way's own price allows it now. The bid's own gates are tested before any way is.
inline bool is_allowed(const Way& way) {
  return way.tariff == nullptr || (way.tariff->impossible.empty() && way.tariff->shut_gate() == nullptr);
}

// With no seats, the least that the job can be charged.
Tres charged_on(const Pool& pool, const Bid& bid, const Seats& seats);
TariffPtr price_on(Pool& pool, const Bid& bid, const Seats& seats);

// The first of `ordered` that make up the job: one on each machine, and on every machine that it requires by name.
// Empty if there are not enough.
Seats take_machines(const Bid& bid, const std::vector<Seat>& ordered);

}  // namespace allot::negotiator::scheduling
