// Who has a licence's seats, by its server's last report, for `allot limits NAME`.
#pragma once

#include <string>

#include "schema/proto/report.h"

namespace allot::tools::native {

// Empty for a limit that has had no report.
std::string licence_details(const LimitUse& use, WallTime now);

}  // namespace allot::tools::native
