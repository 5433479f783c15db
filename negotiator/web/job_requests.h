// The bodies of the requests that submit jobs and act on them, as calls.
#pragma once

#include <string>
#include <string_view>

#include "schema/base/result.h"
#include "schema/proto/queue_calls.h"

namespace allot::web {

template <class Request>
struct ForSubmitter {
  std::string submitter;  // empty if the body names none
  Request request;
};

Result<ForSubmitter<Submit>> parse_submission(std::string_view body, WallTime now);
Result<ForSubmitter<ActOnJobs>> parse_action(std::string_view body, JobAction action);

}  // namespace allot::web
