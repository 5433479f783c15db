// Conversions to numbers and booleans, rounding, powers and random numbers.
#include <cmath>
#include <cstdlib>

#include "schema/base/text.h"
#include "schema/classad/functions.h"
#include "schema/classad/operators.h"

namespace allot::classad {
namespace {

Value integer_or_error(const Value& number) {
  const std::optional<int64_t> whole = number.as_integer();
  return whole ? Value(*whole) : Value::error();
}

Value to_int(const Invocation& call) {
  return integer_or_error(number_of(call[0]));
}

Value to_real(const Invocation& call) {
  const std::optional<double> number = number_of(call[0]).as_real();
  return number ? Value(*number) : Value::error();
}

Value to_bool(const Invocation& call) {
  if (const std::string* text = call[0].as_string()) {
    return iequals(*text, "true") ? Value(true) : iequals(*text, "false") ? Value(false) : Value();
  }
  const std::optional<bool> truth = number_of(call[0]).as_boolean();
  return truth ? Value(*truth) : Value::error();
}

Value rounded(const Value& value, double (*direction)(double)) {
  const Value number = number_of(value);
  return number.kind() == Value::Kind::real ? integer_or_error(direction(number.as_real().value_or(0))) : number;
}

Value round_down(const Invocation& call) {
  return rounded(call[0], std::floor);
}
Value round_up(const Invocation& call) {
  return rounded(call[0], std::ceil);
}
Value round_half_to_even(const Invocation& call) {
  return rounded(call[0], std::nearbyint);
}

Value power(const Invocation& call) {
  const std::optional<double> base = number_of(call[0]).as_real();
  const std::optional<double> exponent = number_of(call[1]).as_real();
  if (!base || !exponent) return Value::error();
  if (call[0].kind() != Value::Kind::integer || call[1].kind() != Value::Kind::integer || *exponent < 0) {
    return std::pow(*base, *exponent);
  }
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(call[0].as_integer().value_or(0));
  for (int64_t bits = call[1].as_integer().value_or(0); bits > 0; bits >>= 1, square *= square) {
    if (bits & 1) result *= square;
  }
  return result;
}

Value next_multiple(const Value& value, const Value& step) {
  const std::optional<double> number = number_of(value).as_real();
  const std::optional<double> size = step.as_real();
  if (!number || !size) return Value::error();
  if (*size == 0) return value;
  const double multiple = std::ceil(*number / *size) * *size;
  const bool whole = value.kind() == Value::Kind::integer && step.kind() == Value::Kind::integer;
  return whole ? integer_or_error(multiple) : Value(multiple);
}

Value quantize(const Invocation& call) {
  const std::vector<Value>* steps = call[1].as_list();
  if (!steps) return next_multiple(call[0], call[1]);
  const std::optional<double> number = number_of(call[0]).as_real();
  if (!number) return Value::error();
  for (const Value& step : *steps) {
    const std::optional<double> size = step.as_real();
    if (!size) return Value::error();
    if (*size >= *number) return step;
  }
  return steps->empty() ? call[0] : next_multiple(call[0], steps->back());
}

Value random_number(const Invocation& call) {
  // One step of Knuth's linear congruential generator. Folding makes nearby seeds give unrelated numbers.
  for (int round = 0; round < 3; ++round) {
    call.random_state = (call.random_state ^ (call.random_state >> 29)) * 6364136223846793005U + 1442695040888963407U;
  }
  const double fraction = static_cast<double>(call.random_state >> 11) * 0x1p-53;
  if (call.size() == 0) return fraction;
  const double bound = call[0].as_real().value_or(0);
  if (bound <= 0) return Value::error();
  return call[0].kind() == Value::Kind::real ? Value(fraction * bound) : integer_or_error(fraction * bound);
}

constexpr Function kNumberFunctions[] = {
    {"int", 1, 1, Needs::defined, to_int},
    {"real", 1, 1, Needs::defined, to_real},
    {"bool", 1, 1, Needs::defined, to_bool},
    {"floor", 1, 1, Needs::anything, round_down},
    {"ceiling", 1, 1, Needs::anything, round_up},
    {"ceil", 1, 1, Needs::anything, round_up},
    {"round", 1, 1, Needs::anything, round_half_to_even},
    {"pow", 2, 2, Needs::anything, power},
    {"quantize", 2, 2, Needs::anything, quantize},
    {"random", 0, 1, Needs::anything, random_number},
};

}  // namespace

Value number_of(const Value& value) {
  if (value.kind() == Value::Kind::real) return value;
  if (const AbsoluteTime* time = value.as_absolute_time()) return time->seconds;
  if (const RelativeTime* time = value.as_relative_time()) return time->seconds;
  const std::string* text = value.as_string();
  if (!text) return integer_or_error(value);
  if (const std::optional<int64_t> whole = parse_integer(trim(*text))) return *whole;
  char* end = nullptr;
  const double number = std::strtod(text->c_str(), &end);
  return end == text->c_str() ? Value::error() : Value(number);
}

std::span<const Function> number_functions() {
  return kNumberFunctions;
}

}  // namespace allot::classad
