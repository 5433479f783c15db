// The macros that HTCondor defines before it reads any file.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace allot::config {

// They describe the host that reads the configuration. A value may refer to other macros.
std::vector<std::pair<std::string, std::string>> predefined_macros(std::string_view subsystem);

}  // namespace allot::config
