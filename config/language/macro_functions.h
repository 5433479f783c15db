// The functions of the macro language: $INT(...), $Fnx(...) and the rest.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "schema/base/result.h"

namespace allot::config {

// What a function may ask of the expansion that calls it.
struct MacroScope {
  // A macro's expanded value, or nothing if it is undefined.
  std::function<Result<std::optional<std::string>>(std::string_view name)> value_of;
  std::function<void()> note_randomness;
};

bool is_macro_name(std::string_view name);
bool is_macro_function(std::string_view name);

// `arguments` is the text between the parentheses, with its own macros already expanded.
Result<std::string> call_macro_function(std::string_view name, std::string_view arguments, const MacroScope& scope);

}  // namespace allot::config
