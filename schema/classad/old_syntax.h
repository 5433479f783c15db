// The string syntax of submit files, -constraint and -long, where a backslash is itself except before a quote.
#pragma once

#include <string>
#include <string_view>

#include "schema/classad/expr.h"

namespace allot::classad {

// Parses an expression as a user typed it in one of those places. It also refuses a call of an unknown function, which
// could only give `error`.
Result<Expr> parse_typed(std::string_view text);

// One line, in that syntax. Control characters stay escaped.
std::string unparse_typed(const Expr& expr);

}  // namespace allot::classad
