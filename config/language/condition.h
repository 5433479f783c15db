// What follows `if` or `elif`.
#pragma once

#include <string_view>

#include "config/language/macros.h"

namespace allot::config {

// The HTCondor release whose language this is, for `if version >= ...`.
inline constexpr std::string_view kLanguageVersion = "25.7.0";

// `defined NAME`, `version OP X.Y[.Z]`, a boolean, a number or a ClassAd expression, perhaps after `!`.
Result<bool> test_condition(std::string_view condition, const MacroSet& macros, const ExpandOptions& options);

}  // namespace allot::config
