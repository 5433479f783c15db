// Slurm's --constraint: feature names joined by & (or a comma) and |, with parentheses. One part may stand in
// brackets, as in [a|b], and all of a job's machines must then meet the same one of its choices.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"

namespace allot {

inline constexpr size_t kMostFeatureChoices = 64;

// Whether a machine with `features` satisfies the expression. & binds tighter than |, names compare in any letter
// case, and an empty expression asks for nothing. It is an error if the expression is malformed.
Result<bool> has_features(std::string_view expression, const std::vector<std::string>& features);

// The names that a well-formed expression mentions, in order.
Result<std::vector<std::string>> feature_names(std::string_view expression);

// The expression with each of the choices in the place of its brackets. Empty if it has none, or is malformed.
std::vector<std::string> feature_choices(std::string_view expression);

}  // namespace allot
