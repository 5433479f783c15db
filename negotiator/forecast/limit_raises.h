// Where in the policy a blocker's limit is set, and how an admin would raise it.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "config/rulebook.h"

namespace allot::negotiator::forecast {

struct LimitRaise {
  Blocker blocker;  // without a maximum, it is only opened, whatever the amount
  std::function<void(Policy&, Amount)> apply;
  std::function<std::string(Amount)> command;  // null where a file must be edited
  int64_t step = 1;                            // the command takes only multiples of this

  // "raise limit vcs to 6 (site.conf:2)"
  std::string words(Amount maximum) const;
};

// Absent if the blocker is not a limit that can be raised.
std::optional<LimitRaise> raise_for(const config::Rulebook& rules, const JobFacts& facts, const Blocker& blocker);

}  // namespace allot::negotiator::forecast
