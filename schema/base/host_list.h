// Host ranges, such as n[1-3,07],rack[1-2]n[01-16].
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"

namespace allot {

inline constexpr size_t kLongestHostList = 1'000'000;

// Every name, in the order written. Items are split by commas or spaces, and leading zeros are kept.
Result<std::vector<std::string>> expand_host_list(std::string_view text);

// The short form, which joins neighbours and keeps the order: expand_host_list() gives the names back.
std::string compress_host_list(const std::vector<std::string>& names);

// Orders names as people do: n2 before n10.
bool host_name_less(std::string_view a, std::string_view b);

}  // namespace allot
