// The built-in functions, as rows.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schema/classad/bounds.h"
#include "schema/classad/value.h"

namespace allot::classad {

// The evaluated arguments of one call. Their number is within the function's row.
struct Invocation {
  std::span<const Value> values;
  Budget& budget;
  std::optional<int64_t> now;
  uint64_t& random_state;

  const Value& operator[](size_t index) const { return values[index]; }
  size_t size() const { return values.size(); }
  // For a function whose arguments are strings. `otherwise` stands for an argument that was left out.
  std::string_view text(size_t index, std::string_view otherwise = "") const {
    return index < size() ? *values[index].as_string() : otherwise;
  }
};

// What the evaluator checks before it calls a function.
enum class Needs : uint8_t {
  anything,
  defined,       // an argument that is `error`, or else one that is `undefined`, is the result
  strings,       // the same, and then any argument but a string gives `error`
  only_strings,  // any argument but a string gives `error`, even one that is `undefined`
};

// A function that decides for itself which arguments are evaluated, and where. The evaluator carries these out.
enum class Form : uint8_t { plain, if_then_else, eval, unparse, unresolved, eval_in_each, count_matches };

struct Function {
  static constexpr size_t kAny = SIZE_MAX;

  std::string_view name;
  size_t fewest = 0;
  size_t most = 0;
  Needs needs = Needs::anything;
  Value (*run)(const Invocation&) = nullptr;
  Form form = Form::plain;

  // The bits of Node::reads, for a call with that many arguments.
  uint8_t reads(size_t arguments) const;
};

// In any letter case. Null if there is none.
const Function* find_function(std::string_view name);
std::vector<std::string> function_names();

Value call_function(const Function& function, const Invocation& call);

std::span<const Function> number_functions();
std::span<const Function> string_functions();
std::span<const Function> list_functions();
std::span<const Function> regex_functions();
std::span<const Function> time_functions();

// As string() converts a value that is neither `undefined` nor `error`.
std::string string_of(const Value& value);
// As real() and int() read a value: a number, or `error`. An integer stays one.
Value number_of(const Value& value);
// The items of a string list such as "a, b,c".
std::vector<std::string> items_of(const Invocation& call, std::string_view list, size_t delimiters_index);

}  // namespace allot::classad
