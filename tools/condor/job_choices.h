// The jobs that a command line names, one choice at a time, because HTCondor reports on each by itself.
#pragma once

#include <string>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/queue_calls.h"

namespace allot::tools::condor {

struct JobChoice {
  JobFilter filter;
  std::string job;    // "12.3", if it is a single job
  std::string group;  // otherwise what follows "all jobs": " in cluster 12", " of user "alice"", or nothing
};

// One for each operand, narrowed by the constraints. With no operand, the constraints alone, or `all`.
Result<std::vector<JobChoice>> job_choices(const std::vector<std::string>& operands,
                                           const std::vector<std::string>& constraints, bool all);

}  // namespace allot::tools::condor
