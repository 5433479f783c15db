// Everything in which two policies differ, in words.
#pragma once

#include <string>
#include <vector>

#include "schema/proto/policy.h"

namespace allot::negotiator::forecast {

// One line for each setting or record. The maxima of tokens are left to the caller, which knows their use.
std::vector<std::string> policy_differences(const Policy& before, const Policy& after);

}  // namespace allot::negotiator::forecast
