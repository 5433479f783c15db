// Building, cutting and comparing strings.
#include <algorithm>
#include <bitset>
#include <cmath>
#include <cstring>

#include <fmt/format.h>

#include "schema/base/text.h"
#include "schema/classad/functions.h"
#include "schema/classad/operators.h"
#include "schema/classad/time_text.h"

namespace allot::classad {
namespace {

Value joined(const Invocation& call, std::string_view separator, std::span<const Value> parts) {
  std::string text;
  bool first = true;
  for (const Value& part : parts) {
    if (part.is_undefined()) continue;
    const std::string piece = string_of(part);
    if (part.is_error() || !call.budget.spend(separator.size() + piece.size())) return Value::error();
    if (!first) text += separator;
    text += piece;
    first = false;
  }
  return first && !parts.empty() ? Value() : Value(std::move(text));
}

Value concatenate(const Invocation& call) {
  return joined(call, "", call.values);
}

Value join_with(const Invocation& call) {
  if (call.size() == 0) return "";
  if (call[0].is_error()) return Value::error();
  if (call.size() == 1 && call[0].as_list()) return joined(call, "", *call[0].as_list());
  const std::string separator = call[0].is_undefined() ? "" : string_of(call[0]);
  if (call.size() == 2 && call[1].as_list()) return joined(call, separator, *call[1].as_list());
  return joined(call, separator, call.values.subspan(1));
}

Value substring(const Invocation& call) {
  const auto is_integer = [](const Value& value) { return value.kind() == Value::Kind::integer; };
  if (!call[0].as_string() || !std::ranges::all_of(call.values.subspan(1), is_integer)) return Value::error();
  const auto size = static_cast<int64_t>(call.text(0).size());
  const int64_t offset = call[1].as_integer().value_or(0);
  const int64_t start = std::clamp<int64_t>(offset < 0 ? size + offset : offset, 0, size);
  const int64_t length = call.size() > 2 ? call[2].as_integer().value_or(0) : size;
  return call.text(0).substr(start, length < 0 ? std::max<int64_t>(size - start + length, 0) : length);
}

// A run of separators is one cut, except that the same visible separator twice has an empty piece between.
Value split_text(const Invocation& call) {
  std::bitset<256> separators;
  for (const char c : call.text(1, ", \t\r\n")) separators.set(static_cast<unsigned char>(c));
  std::vector<Value> pieces;
  std::string piece;
  std::optional<char> last_visible;
  for (const char c : call.text(0)) {
    if (!separators[static_cast<unsigned char>(c)]) {
      piece += c;
      continue;
    }
    if (!call.budget.spend(Budget::kStep)) return Value::error();
    if (!piece.empty() || last_visible == c) pieces.emplace_back(piece);
    if (!trim({&c, 1}).empty()) last_visible = c;
    piece.clear();
  }
  if (!piece.empty()) pieces.emplace_back(piece);
  return pieces;
}

template <bool whole_is_first>
Value split_at_sign(const Invocation& call) {
  const std::string_view name = call.text(0);
  const size_t sign = name.find('@');
  if (sign != std::string_view::npos) return std::vector<Value>{name.substr(0, sign), name.substr(sign + 1)};
  return whole_is_first ? std::vector<Value>{name, ""} : std::vector<Value>{"", name};
}

int sign_of(int number) {
  return number < 0 ? -1 : number > 0 ? 1 : 0;
}

int version_order(const Value& a, const Value& b) {
  return sign_of(strverscmp(string_of(a).c_str(), string_of(b).c_str()));
}

template <Operator op>
Value version_is(const Invocation& call) {
  return apply_binary(op, version_order(call[0], call[1]), 0);
}

Value version_in_range(const Invocation& call) {
  return version_order(call[1], call[0]) <= 0 && version_order(call[0], call[2]) <= 0;
}

constexpr Function kStringFunctions[] = {
    {"string", 1, 1, Needs::defined, concatenate},
    {"strcat", 0, Function::kAny, Needs::defined, concatenate},
    {"join", 0, Function::kAny, Needs::anything, join_with},
    {"substr", 2, 3, Needs::defined, substring},
    {"toUpper", 1, 1, Needs::defined, [](const Invocation& call) { return Value(to_upper(string_of(call[0]))); }},
    {"toLower", 1, 1, Needs::defined, [](const Invocation& call) { return Value(to_lower(string_of(call[0]))); }},
    {"strcmp", 2, 2, Needs::defined,
     [](const Invocation& call) { return Value(sign_of(string_of(call[0]).compare(string_of(call[1])))); }},
    {"stricmp", 2, 2, Needs::defined,
     [](const Invocation& call) { return Value(compare_ignoring_case(string_of(call[0]), string_of(call[1]))); }},
    {"split", 1, 2, Needs::only_strings, split_text},
    {"splitUserName", 1, 1, Needs::only_strings, split_at_sign<true>},
    {"splitSlotName", 1, 1, Needs::only_strings, split_at_sign<false>},
    {"versioncmp", 2, 2, Needs::defined, [](const Invocation& call) { return Value(version_order(call[0], call[1])); }},
    {"versionLT", 2, 2, Needs::defined, version_is<Operator::less>},
    {"versionLE", 2, 2, Needs::defined, version_is<Operator::less_or_equal>},
    {"versionEQ", 2, 2, Needs::defined, version_is<Operator::equal>},
    {"versionGE", 2, 2, Needs::defined, version_is<Operator::greater_or_equal>},
    {"versionGT", 2, 2, Needs::defined, version_is<Operator::greater>},
    {"version_in_range", 3, 3, Needs::defined, version_in_range},
};

}  // namespace

std::string string_of(const Value& value) {
  if (const AbsoluteTime* time = value.as_absolute_time()) return absolute_time_text(*time);
  if (const RelativeTime* time = value.as_relative_time()) return relative_time_text(*time);
  const double number = value.kind() == Value::Kind::real ? value.as_real().value_or(0) : 0;
  return std::isnormal(number) ? fmt::format("{:.15E}", number) : value.display();
}

std::span<const Function> string_functions() {
  return kStringFunctions;
}

}  // namespace allot::classad
