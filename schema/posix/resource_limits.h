// The limits that `ulimit` shows, by Slurm's names for them, on their way from a submitter to a job.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/launch.h"

namespace allot::posix {

// "STACK,core", ALL or NONE.
Result<std::vector<std::string>> parse_limit_names(std::string_view text);
std::vector<std::string> all_limit_names();

// This process's soft limits of those names.
ResourceLimits own_resource_limits(const std::vector<std::string>& names = all_limit_names());

// "CORE=0,STACK=unlimited".
std::string format_resource_limits(const ResourceLimits& limits);
Result<ResourceLimits> parse_resource_limits(std::string_view text);

// Sets this process's soft limits, each to its hard limit at most. It does not allocate.
void take_resource_limits(const ResourceLimits& limits, const std::vector<std::string>& unless_chosen);

}  // namespace allot::posix
