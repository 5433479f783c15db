// The options that describe a job, which `allot submit`, `run` and `qedit` share.
#pragma once

#include <vector>

#include "schema/base/values.h"
#include "tools/cli/command.h"

namespace allot::tools::native {

std::vector<Option> job_options();

// The attributes that those options give. An error names the option.
Result<AdText> job_attributes(const Arguments& arguments, WallTime now);

// A whole number from 1.
Result<int64_t> parse_count(std::string_view text);

}  // namespace allot::tools::native
