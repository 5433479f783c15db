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
Tres left_on(const Site& site, const Machine& machine);

}  // namespace allot::negotiator::test
