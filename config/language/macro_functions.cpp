#include "config/language/macro_functions.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <random>
#include <vector>

#include <fmt/printf.h>

#include "schema/base/text.h"
#include "schema/classad/evaluate.h"
#include "schema/posix/files.h"

namespace allot::config {
namespace {

constexpr std::string_view kPathLetters = "fpdnxbqauw";
constexpr size_t kMostFormatDigits = 3;

// A name stands for its macro's value; anything else stands for itself.
Result<std::string> operand(std::string_view word, const MacroScope& scope) {
  word = trim(word);
  if (!is_macro_name(word)) return std::string(word);
  ALLOT_ASSIGN(std::optional<std::string> value, scope.value_of(word));
  return value ? *std::move(value) : std::string(word);
}

classad::Value value_of_text(std::string_view text) {
  // ClassAds would read 010 as octal.
  if (const auto integer = parse_integer(text)) return *integer;
  const Result<classad::Expr> expr = classad::Expr::parse(text);
  return expr ? classad::evaluate(*expr) : classad::Value::error();
}

Result<int64_t> integer_operand(std::string_view word, const MacroScope& scope) {
  ALLOT_ASSIGN(const std::string text, operand(word, scope));
  if (const auto number = value_of_text(text).as_integer()) return *number;
  return fail("'{}' is not a number", printable(text));
}

struct FormattedOperand {
  std::string_view operand;
  std::string format;
};

// Splits "x + 1, %03d". The format must have one conversion, from `conversions`, of a modest width.
Result<FormattedOperand> split_format(std::string_view arguments, std::string_view conversions,
                                      std::string_view fallback) {
  const size_t comma = arguments.rfind(',');
  const std::string_view format = comma == std::string_view::npos ? "" : trim(arguments.substr(comma + 1));
  const size_t percent = format.find('%');
  if (percent == std::string_view::npos) return FormattedOperand{arguments, std::string(fallback)};
  const size_t letter = format.find_first_not_of("0123456789.-+ #l", percent + 1);
  const auto modest = [](const std::string& digits) { return digits.size() <= kMostFormatDigits; };
  const std::vector<std::string> widths = split_list(format.substr(percent + 1, letter - percent - 1), ".-+ #l");
  if (letter == std::string_view::npos || conversions.find(format[letter]) == std::string_view::npos ||
      format.find('%', letter) != std::string_view::npos || !std::all_of(widths.begin(), widths.end(), modest))
    return fail("'{}' is not a format for this kind of value; try {}", printable(format), fallback);
  return FormattedOperand{arguments.substr(0, comma), std::string(format)};
}

template <class Printed>
Result<std::string> print_with(const std::string& format, const Printed& value) {
  try {
    return fmt::sprintf(format, value);
  } catch (const fmt::format_error&) {
    return fail("'{}' is not a format", printable(format));
  }
}

Result<std::string> env_function(std::string_view arguments, const MacroScope&) {
  const size_t colon = arguments.find(':');
  if (const char* value = std::getenv(std::string(trim(arguments.substr(0, colon))).c_str())) return std::string(value);
  return std::string(colon == std::string_view::npos ? "UNDEFINED" : arguments.substr(colon + 1));
}

Result<std::string> int_function(std::string_view arguments, const MacroScope& scope) {
  ALLOT_ASSIGN(const FormattedOperand parts, split_format(arguments, "diuxXo", "%d"));
  ALLOT_ASSIGN(const int64_t number, integer_operand(parts.operand, scope));
  return print_with(parts.format, number);
}

Result<std::string> real_function(std::string_view arguments, const MacroScope& scope) {
  ALLOT_ASSIGN(const FormattedOperand parts, split_format(arguments, "feEgG", "%.16G"));
  ALLOT_ASSIGN(const std::string text, operand(parts.operand, scope));
  if (const auto number = value_of_text(text).as_real()) return print_with(parts.format, *number);
  return fail("'{}' is not a number", printable(text));
}

Result<std::string> string_function(std::string_view arguments, const MacroScope& scope) {
  ALLOT_ASSIGN(const FormattedOperand parts, split_format(arguments, "s", "%s"));
  ALLOT_ASSIGN(const std::string text, operand(parts.operand, scope));
  const classad::Value value = value_of_text(text);
  return print_with(parts.format, value.as_string() != nullptr ? *value.as_string() : text);
}

Result<std::string> eval_function(std::string_view arguments, const MacroScope& scope) {
  ALLOT_ASSIGN(const std::string text, operand(arguments, scope));
  const Result<classad::Expr> expr = classad::Expr::parse(text);
  return expr ? classad::evaluate(*expr).display() : text;
}

// The items given, or those of the one macro that is named.
Result<std::vector<std::string>> choices_in(std::string_view list, const MacroScope& scope) {
  ALLOT_ASSIGN(const std::string text, operand(list, scope));
  std::vector<std::string> items;
  for (const std::string_view item : split_exact(text, ',')) items.emplace_back(trim(item));
  return items;
}

Result<std::string> choice_function(std::string_view arguments, const MacroScope& scope) {
  const size_t comma = arguments.find(',');
  if (comma == std::string_view::npos) return fail("it takes an index and a list");
  ALLOT_ASSIGN(const int64_t index, integer_operand(arguments.substr(0, comma), scope));
  ALLOT_ASSIGN(const auto items, choices_in(arguments.substr(comma + 1), scope));
  if (index < 0 || index >= static_cast<int64_t>(items.size()))
    return fail("the index {} is outside the list, whose {} items count from 0", index, items.size());
  return items[index];
}

Result<std::string> substr_function(std::string_view arguments, const MacroScope& scope) {
  const std::vector<std::string_view> parts = split_exact(arguments, ',');
  if (parts.size() < 2 || parts.size() > 3) return fail("it takes a name, a start and perhaps a length");
  ALLOT_ASSIGN(const auto value, scope.value_of(trim(parts[0])));
  const std::string text = value.value_or("");
  const auto size = static_cast<int64_t>(text.size());
  ALLOT_ASSIGN(int64_t start, integer_operand(parts[1], scope));
  start = std::clamp<int64_t>(start < 0 ? size + start : start, 0, size);
  if (parts.size() == 2) return text.substr(start);
  ALLOT_ASSIGN(const int64_t length, integer_operand(parts[2], scope));
  return text.substr(start, std::max<int64_t>(length < 0 ? size - start + length : length, 0));
}

uint64_t random_up_to(uint64_t last, const MacroScope& scope) {
  scope.note_randomness();
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>(0, last)(source);
}

Result<std::string> random_choice_function(std::string_view arguments, const MacroScope& scope) {
  ALLOT_ASSIGN(const auto items, choices_in(arguments, scope));
  return items[random_up_to(items.size() - 1, scope)];
}

Result<std::string> random_integer_function(std::string_view arguments, const MacroScope& scope) {
  std::vector<std::string_view> parts = split_exact(arguments, ',');
  if (parts.size() == 2) parts.emplace_back("1");
  if (parts.size() != 3) return fail("it takes a least value, a greatest and perhaps a step");
  ALLOT_ASSIGN(const int64_t least, integer_operand(parts[0], scope));
  ALLOT_ASSIGN(const int64_t most, integer_operand(parts[1], scope));
  ALLOT_ASSIGN(const int64_t step, integer_operand(parts[2], scope));
  if (most < least || step < 1) return fail("the least value must come first, and the step must be positive");
  const uint64_t steps = (static_cast<uint64_t>(most) - static_cast<uint64_t>(least)) / step;
  return std::to_string(static_cast<int64_t>(static_cast<uint64_t>(least) + random_up_to(steps, scope) * step));
}

// The last `count` folders of a path that is empty or ends in '/'.
std::string_view last_folders(std::string_view folder, int64_t count) {
  size_t start = folder.size();
  for (; count > 0 && start > 1; --count) start = folder.rfind('/', start - 2) + 1;
  return folder.substr(start);
}

std::string path_parts(const std::string& path, std::string_view letters) {
  const auto has = [&](char letter) { return letters.find(letter) != std::string_view::npos; };
  if (letters.find_first_of("pdnx") == std::string_view::npos) return path;
  const size_t name = path.rfind('/') + 1;
  const size_t last_dot = path.rfind('.');
  const size_t dot = last_dot == std::string::npos || last_dot < name ? path.size() : last_dot;
  const std::string_view folder = std::string_view(path).substr(0, name);
  const int64_t depth = std::count(letters.begin(), letters.end(), 'd');
  std::string result(depth == 0 && has('p') ? folder : last_folders(folder, depth));
  if (has('b') && !has('n') && !has('x') && result.ends_with('/')) result.pop_back();
  if (has('n')) result += path.substr(name, dot - name);
  if (has('x')) result += path.substr(std::min(dot + (has('b') && !has('n') ? 1 : 0), path.size()));
  return result;
}

Result<std::string> path_function(std::string_view letters, std::string_view arguments, const MacroScope& scope) {
  const auto has = [&](char letter) { return letters.find(letter) != std::string_view::npos; };
  const std::string_view word = trim(arguments);
  ALLOT_ASSIGN(const auto value, scope.value_of(word));
  std::string path =
      value.value_or(is_macro_name(word) && word.find('.') == std::string_view::npos ? "" : std::string(word));
  if (path.size() > 1 && path.front() == '"' && path.back() == '"') path = path.substr(1, path.size() - 2);
  if (has('u')) std::replace(path.begin(), path.end(), '\\', '/');
  if (has('f') && !path.empty()) path = posix::absolute_path(path);
  path = path_parts(path, letters);
  if (has('w')) std::replace(path.begin(), path.end(), '/', '\\');
  return has('q') ? fmt::format("{0}{1}{0}", has('a') ? '\'' : '"', path) : path;
}

Result<std::string> basename_function(std::string_view arguments, const MacroScope& scope) {
  const size_t comma = arguments.find(',');
  ALLOT_ASSIGN(std::string name, path_function("nx", arguments.substr(0, comma), scope));
  const std::string_view suffix = comma == std::string_view::npos ? "" : trim(arguments.substr(comma + 1));
  if (iends_with(name, suffix)) name.resize(name.size() - suffix.size());
  return name;
}

Result<std::string> dirname_function(std::string_view arguments, const MacroScope& scope) {
  return path_function("p", arguments, scope);
}

struct MacroFunction {
  std::string_view name;
  Result<std::string> (*call)(std::string_view arguments, const MacroScope& scope);
};

constexpr auto kMacroFunctions = std::to_array<MacroFunction>({
    {"ENV", env_function},
    {"INT", int_function},
    {"REAL", real_function},
    {"STRING", string_function},
    {"EVAL", eval_function},
    {"CHOICE", choice_function},
    {"SUBSTR", substr_function},
    {"RANDOM_CHOICE", random_choice_function},
    {"RANDOM_INTEGER", random_integer_function},
    {"BASENAME", basename_function},
    {"DIRNAME", dirname_function},
});

const MacroFunction* find_macro_function(std::string_view name) {
  for (const MacroFunction& function : kMacroFunctions) {
    if (function.name == name) return &function;
  }
  return nullptr;
}

}  // namespace

bool is_macro_name(std::string_view name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; };
  return !name.empty() && std::all_of(name.begin(), name.end(), allowed);
}

bool is_macro_function(std::string_view name) {
  return find_macro_function(name) != nullptr ||
         (name.starts_with('F') && to_lower(name).find_first_not_of(kPathLetters) == std::string::npos);
}

Result<std::string> call_macro_function(std::string_view name, std::string_view arguments, const MacroScope& scope) {
  const MacroFunction* function = find_macro_function(name);
  Result<std::string> result = function != nullptr ? function->call(arguments, scope)
                                                   : path_function(to_lower(name.substr(1)), arguments, scope);
  if (!result) return located(fmt::format("${}({})", name, printable(arguments.substr(0, 80))), result.error());
  return result;
}

}  // namespace allot::config
