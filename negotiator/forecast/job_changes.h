// The changes that a user could make to a waiting job. None has been tried.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "config/rulebook.h"
#include "schema/proto/report.h"

namespace allot::negotiator::forecast {

struct JobChange {
  Request request;    // as it would be
  std::string words;  // "ask for 2 CPUs"
  std::string edits;  // the arguments of `allot qedit`, for a shell
};

// One amount that could be anything from `least` to `most` steps.
struct Scale {
  int64_t least = 1;
  int64_t most = 0;
  std::function<JobChange(int64_t)> at;
  bool shrinks_with_time = false;  // the most that would do now is too much by the time that it has been typed
};

// These refer to the rules and the query.
std::vector<Scale> scales_of(const config::Rulebook& rules, const ExplainDemand& query, WallTime now);
// Another partition or QoS, or a GPU of any type.
std::vector<JobChange> alternatives_of(const config::Rulebook& rules, const ExplainDemand& query, WallTime now);

}  // namespace allot::negotiator::forecast
