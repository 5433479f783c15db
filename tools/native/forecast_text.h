// The forecast as `allot why` shows it.
#pragma once

#include <string>

#include "schema/proto/report.h"

namespace allot::tools::native {

// A time ahead, and how far ahead it is.
std::string date_and_distance(WallTime time, WallTime now);

// The job's place, its starts and its remedies, after an empty line. Empty if it has none of them.
std::string forecast_lines(const Explanation& explanation, WallTime now);

}  // namespace allot::tools::native
