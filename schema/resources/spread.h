// The sums of a job that may take a different share of each machine.
#pragma once

#include <cstdint>
#include <string>

#include "schema/proto/request.h"

namespace allot {

inline constexpr int32_t kMostMachines = 100'000;

// The bounds that are in force.
int64_t most_machines_of(const Request& request);
int64_t most_units_on_each(const Spread& spread);

// "20 tasks", or "6 GPUs" for a job that has no number of tasks.
std::string units_in_words(const Spread& spread, int64_t units);

// What the job takes of a machine that has so many of its units.
Tres share_with(const Request& request, int64_t units);
// The most units that fit `room`, whatever the bounds. It is 0 if the least share does not.
int64_t units_within(const Request& request, const Tres& room);
// What any request takes of all its machines together, when they are the fewest.
Tres least_total(const Request& request);

}  // namespace allot
