// What every part of the scheduler reads and none but SchedulerState changes: the rules in force, and the time.
#pragma once

#include <cstdint>
#include <memory>

#include "config/rulebook.h"

namespace allot::negotiator::scheduling {

struct Context {
  std::shared_ptr<const config::Rulebook> rules;
  // The rules that the derived state was made from, and points into. A reload of token limits alone leaves these.
  std::shared_ptr<const config::Rulebook> layout;
  WallTime now;
  uint64_t pass = 0;  // the number of the one that is running, or else of the last

  const Settings& settings() const { return rules->policy().settings; }
};

}  // namespace allot::negotiator::scheduling
