// What `allot why` prints.
#pragma once

#include <string>

#include "schema/proto/report.h"

namespace allot::tools::native {

std::string explanation_text(const Explanation& explanation, JobId job, WallTime now);

}  // namespace allot::tools::native
