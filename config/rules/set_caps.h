// The caps of a policy as they are set, whether or not any job is counted under them.
#pragma once

#include <string_view>
#include <vector>

#include "config/rules/caps.h"
#include "schema/proto/report.h"

namespace allot::config {

// Those that may apply to `user`, or for an empty one all, with the caps of single users folded into one row for each
// kind. A cap that gives everyone a total of their own has a key such as "each user".
std::vector<LimitUse> caps_as_set(const Policy& policy, const Caps& caps, std::string_view user, WallTime now);

}  // namespace allot::config
