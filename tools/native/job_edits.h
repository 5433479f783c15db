// The attributes and values that follow the job in `allot qedit`.
#pragma once

#include <string>
#include <vector>

#include "schema/base/result.h"
#include "schema/base/values.h"

namespace allot::tools::native {

// Each edit is ATTRIBUTE VALUE or ATTRIBUTE=VALUE. An attribute that can only be a name needs no quotes around it.
Result<AdText> parse_job_edits(const std::vector<std::string>& words);

}  // namespace allot::tools::native
