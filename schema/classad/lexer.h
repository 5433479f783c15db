// Cuts the text of an expression into tokens.
#pragma once

#include <string_view>

#include "schema/base/result.h"
#include "schema/classad/operators.h"
#include "schema/classad/value.h"

namespace allot::classad {

struct Token {
  enum class Kind { end, literal, name, op, punctuation };

  Kind kind = Kind::end;
  std::string_view text;  // as written
  size_t offset = 0;
  Value value;  // of a literal; a name's is the name, without any quotes
  Operator op = Operator::add;
};

// The token at or after `offset`, past white space and comments. An error reads "column N: cause".
Result<Token> token_at(std::string_view text, size_t offset);

Error error_at(size_t offset, std::string_view cause);

// The magnitude of the lowest integer. It is a token so that the parser can accept it after a minus sign.
inline constexpr std::string_view kLowestMagnitude = "9223372036854775808";

}  // namespace allot::classad
