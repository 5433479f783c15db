#include "schema/classad/functions.h"

#include <algorithm>
#include <map>

#include "schema/base/text.h"
#include "schema/classad/node.h"

namespace allot::classad {
namespace {

template <Value::Kind kind>
Value is_of_kind(const Invocation& call) {
  return call[0].kind() == kind;
}

constexpr Function kCoreFunctions[] = {
    {"isUndefined", 1, 1, Needs::anything, is_of_kind<Value::Kind::undefined>},
    {"isError", 1, 1, Needs::anything, is_of_kind<Value::Kind::error>},
    {"isBoolean", 1, 1, Needs::anything, is_of_kind<Value::Kind::boolean>},
    {"isInteger", 1, 1, Needs::anything, is_of_kind<Value::Kind::integer>},
    {"isReal", 1, 1, Needs::anything, is_of_kind<Value::Kind::real>},
    {"isString", 1, 1, Needs::anything, is_of_kind<Value::Kind::string>},
    {"isList", 1, 1, Needs::anything, is_of_kind<Value::Kind::list>},
    {"isClassAd", 1, 1, Needs::anything, is_of_kind<Value::Kind::ad>},
    {"isAbsTime", 1, 1, Needs::anything, is_of_kind<Value::Kind::absolute_time>},
    {"isRelTime", 1, 1, Needs::anything, is_of_kind<Value::Kind::relative_time>},
    {"debug", 1, 1, Needs::anything, [](const Invocation& call) { return call[0]; }},
    {.name = "ifThenElse", .fewest = 3, .most = 3, .form = Form::if_then_else},
    {.name = "eval", .fewest = 1, .most = 1, .form = Form::eval},
    {.name = "unparse", .fewest = 1, .most = 1, .form = Form::unparse},
    {.name = "unresolved", .fewest = 1, .most = 1, .form = Form::unresolved},
    {.name = "evalInEachContext", .fewest = 2, .most = 2, .form = Form::eval_in_each},
    {.name = "countMatches", .fewest = 2, .most = 2, .form = Form::count_matches},
};

const std::map<std::string_view, const Function*, ILess>& functions_by_name() {
  static const auto table = [] {
    std::map<std::string_view, const Function*, ILess> rows;
    for (const std::span<const Function> group :
         {std::span<const Function>(kCoreFunctions), number_functions(), string_functions(), list_functions(),
          regex_functions(), time_functions()}) {
      for (const Function& function : group) rows.emplace(function.name, &function);
    }
    return rows;
  }();
  return table;
}

}  // namespace

uint8_t Function::reads(size_t arguments) const {
  if (form == Form::eval) return Node::kHiddenNames;
  if (name == "random") return Node::kRandomness;
  const bool defaults_to_now = name == "time" || name == "currentTime" || name == "dayTime" || name == "formatTime" ||
                               name == "absTime" || name == "timeZoneOffset";
  return defaults_to_now && arguments == 0 ? Node::kTime : 0;
}

const Function* find_function(std::string_view name) {
  const auto found = functions_by_name().find(name);
  return found == functions_by_name().end() ? nullptr : found->second;
}

std::vector<std::string> function_names() {
  std::vector<std::string> names;
  for (const auto& [name, function] : functions_by_name()) names.emplace_back(name);
  return names;
}

Value call_function(const Function& function, const Invocation& call) {
  if (function.needs == Needs::defined || function.needs == Needs::strings) {
    if (std::ranges::any_of(call.values, &Value::is_error)) return Value::error();
    if (std::ranges::any_of(call.values, &Value::is_undefined)) return {};
  }
  if (function.needs >= Needs::strings && !std::ranges::all_of(call.values, &Value::as_string)) return Value::error();
  return function.run(call);
}

}  // namespace allot::classad
