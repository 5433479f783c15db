#include "tools/native/job_edits.h"

#include "schema/base/text.h"
#include "schema/classad/old_syntax.h"
#include "schema/jobs/job_attributes.h"

namespace allot::tools::native {
namespace {

// The shell has taken the quotes off "short", and as an expression it would be undefined.
bool is_unquoted_name(std::string_view attribute, std::string_view value) {
  return value.find_first_of("\"(") == std::string_view::npos && !iequals(value, "undefined") &&
         attr::has_trait(attribute, attr::kBareWord);
}

}  // namespace

Result<AdText> parse_job_edits(const std::vector<std::string>& words) {
  AdText edits;
  for (size_t i = 0; i < words.size(); ++i) {
    const size_t equals = words[i].find('=');
    const std::string attribute(trim(std::string_view(words[i]).substr(0, equals)));
    if (!classad::is_attribute_name(attribute)) return fail("'{}' is not an attribute's name", printable(attribute));
    if (equals == std::string::npos && ++i == words.size()) return fail("{} needs a value", attribute);
    const std::string value = words[i].substr(equals + 1);
    const Result<classad::Expr> expr =
        is_unquoted_name(attribute, value) ? classad::Expr(value) : classad::parse_typed(value);
    if (!expr) return fail("{}: '{}' is not an expression: {}", attribute, printable(value), expr.error().message);
    edits[attribute] = expr->unparse();
  }
  return edits;
}

}  // namespace allot::tools::native
