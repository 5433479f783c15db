#include "schema/classad/operators.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "schema/base/text.h"

namespace allot::classad {
namespace {

struct OperatorRow {
  std::string_view spelling;
  int precedence;
};

// In the order of Operator.
constexpr std::array<OperatorRow, 23> kOperators = {{
    {"||", 1},  {"&&", 2}, {"|", 3},  {"^", 4},  {"&", 5},  {"==", 6}, {"!=", 6}, {"=?=", 6},
    {"=!=", 6}, {"<", 7},  {"<=", 7}, {">", 7},  {">=", 7}, {"<<", 8}, {">>", 8}, {">>>", 8},
    {"+", 9},   {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10}, {"!", 0},  {"~", 0},
}};

bool is_whole(const Value& value) {
  return value.kind() == Value::Kind::integer || value.kind() == Value::Kind::boolean;
}

bool is_compound(const Value& value) {
  return value.as_list() != nullptr || value.as_ad() != nullptr;
}

template <class T>
Value compare_as(Operator op, T a, T b) {
  switch (op) {
    case Operator::equal:
      return a == b;
    case Operator::not_equal:
      return a != b;
    case Operator::less:
      return a < b;
    case Operator::less_or_equal:
      return a <= b;
    case Operator::greater:
      return a > b;
    default:
      return a >= b;
  }
}

Value compare_values(Operator op, const Value& left, const Value& right) {
  if (is_whole(left) && is_whole(right)) {
    return compare_as(op, left.as_integer().value_or(0), right.as_integer().value_or(0));
  }
  if (const auto a = left.as_real(), b = right.as_real(); a && b) return compare_as(op, *a, *b);
  if (left.kind() != right.kind()) return Value::error();
  if (left.as_string()) return compare_as(op, compare_ignoring_case(*left.as_string(), *right.as_string()), 0);
  if (left.as_absolute_time())
    return compare_as(op, left.as_absolute_time()->seconds, right.as_absolute_time()->seconds);
  if (left.as_relative_time())
    return compare_as(op, left.as_relative_time()->seconds, right.as_relative_time()->seconds);
  return Value::error();
}

// Overflow wraps around.
Value integer_arithmetic(Operator op, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  switch (op) {
    case Operator::add:
      return x + y;
    case Operator::subtract:
      return x - y;
    case Operator::multiply:
      return x * y;
    case Operator::divide:
      return b == 0 ? Value::error() : b == -1 ? Value(0 - x) : Value(a / b);
    default:
      return b == 0 ? Value::error() : b == -1 ? Value(0) : Value(a % b);
  }
}

Value real_arithmetic(Operator op, double a, double b) {
  switch (op) {
    case Operator::add:
      return a + b;
    case Operator::subtract:
      return a - b;
    case Operator::multiply:
      return a * b;
    case Operator::divide:
      return b == 0 ? Value::error() : Value(a / b);
    default:
      return Value::error();
  }
}

Value as_duration(const Value& seconds) {
  const std::optional<double> number = seconds.as_real();
  return number ? Value(RelativeTime{*number}) : Value::error();
}

Value time_arithmetic(Operator op, const Value& left, const Value& right) {
  const AbsoluteTime* moment = left.as_absolute_time();
  const RelativeTime* span = left.as_relative_time();
  const bool additive = op == Operator::add || op == Operator::subtract;
  if (moment && right.as_absolute_time() && op == Operator::subtract) {
    return as_duration(integer_arithmetic(op, moment->seconds, right.as_absolute_time()->seconds));
  }
  if (moment && right.as_relative_time() && additive) {
    const int64_t shift = Value(right.as_relative_time()->seconds).as_integer().value_or(0);
    return AbsoluteTime{integer_arithmetic(op, moment->seconds, shift).as_integer().value_or(0),
                        moment->offset_seconds};
  }
  if (span && right.as_relative_time() && additive) {
    return as_duration(real_arithmetic(op, span->seconds, right.as_relative_time()->seconds));
  }
  if (const auto factor = right.as_real(); span && factor && !additive) {
    return as_duration(real_arithmetic(op, span->seconds, *factor));
  }
  const bool commutes = op == Operator::add || op == Operator::multiply;
  if (commutes && ((span && right.as_absolute_time()) || (left.as_real() && right.as_relative_time()))) {
    return time_arithmetic(op, right, left);
  }
  return Value::error();
}

Value arithmetic(Operator op, const Value& left, const Value& right) {
  if (is_whole(left) && is_whole(right)) {
    return integer_arithmetic(op, left.as_integer().value_or(0), right.as_integer().value_or(0));
  }
  if (const auto a = left.as_real(), b = right.as_real(); a && b) return real_arithmetic(op, *a, *b);
  return time_arithmetic(op, left, right);
}

Value bitwise(Operator op, const Value& left, const Value& right) {
  if (left.kind() != Value::Kind::integer || right.kind() != Value::Kind::integer) return Value::error();
  const int64_t a = left.as_integer().value_or(0);
  const int64_t b = right.as_integer().value_or(0);
  switch (op) {
    case Operator::bit_or:
      return a | b;
    case Operator::bit_xor:
      return a ^ b;
    case Operator::bit_and:
      return a & b;
    case Operator::shift_left:
      return static_cast<uint64_t>(a) << (b & 63);
    case Operator::shift_right:
      return a >> (b & 63);
    default:
      return static_cast<uint64_t>(a) >> (b & 63);
  }
}

Value logical(Operator op, const Value& left, const Value& right) {
  if (std::optional<Value> decided = short_circuit(op, left)) return *std::move(decided);
  if (std::optional<Value> decided = short_circuit(op, right)) return *std::move(decided);
  if (left.is_undefined() || right.is_undefined()) return {};
  return op == Operator::logical_and;
}

}  // namespace

std::string_view spelling_of(Operator op) {
  return kOperators[static_cast<size_t>(op)].spelling;
}

int precedence_of(Operator op) {
  return kOperators[static_cast<size_t>(op)].precedence;
}

std::optional<Operator> operator_spelt(std::string_view text) {
  if (iequals(text, "is")) return Operator::identical;
  if (iequals(text, "isnt")) return Operator::not_identical;
  for (size_t i = 0; i < kOperators.size(); ++i) {
    if (kOperators[i].spelling == text) return static_cast<Operator>(i);
  }
  return std::nullopt;
}

bool is_comparison(Operator op) {
  return op >= Operator::equal && op <= Operator::greater_or_equal;
}

int compare_ignoring_case(std::string_view a, std::string_view b) {
  const auto fold = [](char c) { return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : static_cast<unsigned char>(c); };
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    if (fold(a[i]) != fold(b[i])) return fold(a[i]) < fold(b[i]) ? -1 : 1;
  }
  return a.size() == b.size() ? 0 : a.size() < b.size() ? -1 : 1;
}

std::optional<Value> short_circuit(Operator op, const Value& left) {
  if ((op != Operator::logical_and && op != Operator::logical_or) || left.is_undefined()) return std::nullopt;
  const std::optional<bool> truth = left.as_boolean();
  if (!truth) return Value::error();
  if (*truth == (op == Operator::logical_or)) return Value(*truth);
  return std::nullopt;
}

Value apply_unary(Operator op, const Value& operand) {
  if (operand.is_undefined()) return {};
  if (op == Operator::logical_not) {
    const std::optional<bool> truth = operand.as_boolean();
    return truth ? Value(!*truth) : Value::error();
  }
  if (op == Operator::bit_not) return bitwise(Operator::bit_xor, operand, -1);
  if (operand.kind() == Value::Kind::boolean) return Value::error();
  return arithmetic(Operator::multiply, operand, op == Operator::subtract ? -1 : 1);
}

Value apply_binary(Operator op, const Value& left, const Value& right) {
  if (op == Operator::logical_and || op == Operator::logical_or) return logical(op, left, right);
  if (op == Operator::identical || op == Operator::not_identical) {
    if (left.kind() == right.kind() && is_compound(left)) return Value::error();
    return (left == right) == (op == Operator::identical);
  }
  if (left.is_error() || right.is_error()) return Value::error();
  if (left.is_undefined() || right.is_undefined()) return {};
  if (is_comparison(op)) return compare_values(op, left, right);
  return op >= Operator::add ? arithmetic(op, left, right) : bitwise(op, left, right);
}

}  // namespace allot::classad
