// Tests the reasons that a scheduler has sent against the policy and the claims alone.
#pragma once

#include <string>

#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {

// A line for each waiting group whose last reason is missing or no longer true. What a preemptor has been promised
// counts as in use.
std::string false_reasons(const Site& site);

// The total of each of the rules' counters.
std::map<std::string, Amount> counter_totals(const Site& site, ClaimId left_out = {});
// By the place of each among the machine's devices.
std::map<size_t, Amount> gpus_left_on(const Site& site, const Machine& machine);
Tres left_on(const Site& site, const Machine& machine);

}  // namespace allot::negotiator::test
