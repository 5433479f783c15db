// A job's run, as `allot why` prints it.
#pragma once

#include <string>

#include "schema/proto/report.h"

namespace allot::tools::native {

// `errors` is the end of its error file, or empty.
std::string run_text(const JobRun& run, std::string_view errors, WallTime now);

}  // namespace allot::tools::native
