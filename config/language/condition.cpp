#include "config/language/condition.h"

#include <algorithm>
#include <string>
#include <vector>

#include "config/language/macro_functions.h"
#include "schema/classad/evaluate.h"

namespace allot::config {
namespace {

bool is_defined(std::string_view word, const MacroSet& macros, const ExpandOptions& options) {
  if (!is_macro_name(word) || parse_real(word)) return !word.empty();
  if (options.on_use) options.on_use(word);
  if (const auto live = options.live ? options.live(word) : std::nullopt) return !live->empty();
  const Macro* macro = macros.find(word);
  return macro != nullptr && !macro->value.empty();
}

Result<bool> test_version(std::string_view test) {
  const size_t end = std::min(test.find_first_not_of("<>=!"), test.size());
  const std::string_view comparison = test.substr(0, end);
  const std::vector<std::string_view> ours = split_exact(kLanguageVersion, '.');
  const std::vector<std::string_view> theirs = split_exact(trim(test.substr(end)), '.');
  int64_t difference = 0;
  for (size_t i = 0; i < theirs.size(); ++i) {
    const auto number = parse_integer(theirs[i]);
    if (!number || *number < 0 || i == ours.size()) return fail("write a version test like: if version >= 8.1.6");
    if (difference == 0) difference = parse_integer(ours[i]).value_or(0) - *number;
  }
  if (comparison == "!=") return difference != 0;
  if (comparison.empty()) return difference == 0;
  return comparison.find(difference == 0 ? '=' : (difference < 0 ? '<' : '>')) != std::string_view::npos;
}

// The conditions that are not expressions. Absent if it is none of them.
std::optional<Result<bool>> test_simple_condition(std::string_view text, const MacroSet& macros,
                                                  const ExpandOptions& options) {
  const size_t end = std::min(text.find_first_of(" \t<>=!"), text.size());
  const std::string_view rest = trim(text.substr(end));
  if (text.empty()) return false;
  if (iequals(text.substr(0, end), "defined")) return is_defined(rest, macros, options);
  if (iequals(text.substr(0, end), "version")) return test_version(rest);
  if (const auto truth = parse_boolean(text)) return *truth;
  return std::nullopt;
}

}  // namespace

Result<bool> test_condition(std::string_view condition, const MacroSet& macros, const ExpandOptions& options) {
  if (condition.empty()) return fail("the condition is missing");
  ALLOT_ASSIGN(const std::string expanded, expand(condition, macros, options));
  const std::string_view text = trim(expanded);
  const bool negated = text.starts_with('!');
  if (const auto simple = test_simple_condition(trim(text.substr(negated ? 1 : 0)), macros, options)) {
    if (!*simple) return simple->error();
    return **simple != negated;
  }
  const Result<classad::Expr> expr = classad::Expr::parse(text);
  if (const auto truth = expr ? classad::evaluate(*expr).as_boolean() : std::nullopt) return *truth;
  return fail("the condition '{}' is neither true nor false; write `defined NAME`, `$(NAME)` or a comparison",
              printable(text));
}

}  // namespace allot::config
