// Slurm's --constraint: feature names joined by & (or a comma) and |, with parentheses.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"

namespace allot {

// Whether a machine with `features` satisfies the expression. & binds tighter than |, names compare in any letter
// case, and an empty expression asks for nothing. It is an error if the expression is malformed.
Result<bool> has_features(std::string_view expression, const std::vector<std::string>& features);

// The names that a well-formed expression mentions, in order.
Result<std::vector<std::string>> feature_names(std::string_view expression);

}  // namespace allot
