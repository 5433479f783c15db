// ClassAd operators: how they are spelt, how tightly they bind, and what they do to values.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "schema/classad/value.h"

namespace allot::classad {

enum class Operator : uint8_t {
  logical_or,
  logical_and,
  bit_or,
  bit_xor,
  bit_and,
  equal,
  not_equal,
  identical,
  not_identical,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
  shift_left,
  shift_right,
  shift_right_unsigned,
  add,
  subtract,
  multiply,
  divide,
  remainder,
  logical_not,
  bit_not,
};

std::string_view spelling_of(Operator op);
// Higher binds tighter. It is 0 for an operator that takes only one operand.
int precedence_of(Operator op);
std::optional<Operator> operator_spelt(std::string_view text);
bool is_comparison(Operator op);

Value apply_unary(Operator op, const Value& operand);
Value apply_binary(Operator op, const Value& left, const Value& right);
// The result of && or || where the left operand alone decides it.
std::optional<Value> short_circuit(Operator op, const Value& left);

// Like strcmp(), ignoring letter case.
int compare_ignoring_case(std::string_view a, std::string_view b);

}  // namespace allot::classad
