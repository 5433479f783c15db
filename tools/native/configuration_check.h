// What `allot check` and `allot migrate` find in a configuration.
#pragma once

#include <string>

#include "config/ignored_keys.h"

namespace allot::tools::native {

// It also loads the site's job_submit.lua.
Result<config::LoadedSettings> load_and_check(const std::string& path);

// Whole lines. The harmless keys are only counted, unless `all` is set.
std::string describe_ignored_keys(const config::IgnoredKeys& ignored, bool all);

}  // namespace allot::tools::native
