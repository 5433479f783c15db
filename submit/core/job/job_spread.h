// How far a job's ad leaves its machines, and its share of each, to the scheduler.
#pragma once

#include <optional>

#include "schema/proto/request.h"
#include "submit/core/job/job_ad.h"

namespace allot::submit {

// `request` has the job's sizes, machines and features. Absent if any so many machines will do, with those sizes.
Result<std::optional<Spread>> spread_of(const Ad& ad, const Request& request);

}  // namespace allot::submit
