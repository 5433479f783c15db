// What another policy would change, and what that would do to the jobs that are there now.
#pragma once

#include <string>
#include <vector>

#include "negotiator/forecast/backlog.h"
#include "negotiator/forecast/effort.h"

namespace allot::negotiator::forecast {

std::vector<std::string> effects_of(const Backlog& backlog, const Policy& proposed, const WorkClock& clock);

}  // namespace allot::negotiator::forecast
