// The walk that finds the caps above one job, settles which override which, and turns them into rules.
#pragma once

#include <vector>

#include "config/rules/caps.h"

namespace allot::config {

enum class Purpose {
  gating,    // what Rulebook::rules_for() gives
  accruing,  // only the limits on gaining priority
  listing,   // whatever the job's size, with nothing wanted. With no user, each user's caps are left out.
};

std::vector<Rule> collect_rules(const Rulebook& book, const Caps& caps, const JobFacts& facts, const Tres& charged,
                                WallTime now, Purpose purpose);

Rule token_rule(const Settings& settings, const std::string& resource, Amount wanted);

// What a job's use is multiplied by in a budget, and in a limit on running minutes.
double usage_factor_of(const Qos* qos);

// The nearest amount, held to a figure that is above every maximum and yet safe to add up.
Amount saturated_amount(double number);

}  // namespace allot::config
