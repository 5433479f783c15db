// Reads what a NAME_LIMIT_PROBE command printed.
#pragma once

#include <string_view>

#include "schema/base/result.h"
#include "schema/base/values.h"

namespace allot::negotiator {

// The seats of a token that are in use outside the pool. `output` is that number, or the report of FlexLM's
// `lmstat -a`, which also counts the `held` seats of the pool's own jobs.
Result<Amount> seats_outside(std::string_view token, std::string_view output, Amount held);

}  // namespace allot::negotiator
