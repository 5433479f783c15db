#include "schema/classad/old_syntax.h"

#include "schema/base/text.h"
#include "schema/classad/functions.h"
#include "schema/classad/node.h"

namespace allot::classad {
namespace {

Status check_calls(const Node& node) {
  if (node.kind == Node::Kind::call && !node.function) {
    return fail("there is no function {}(){}", printable(node.name()), suggestion(node.name(), function_names()));
  }
  for (const Operand& operand : node.operands) ALLOT_TRY(check_calls(*operand.node));
  return {};
}

}  // namespace

Result<Expr> parse_typed(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  std::string escaped;
  for (size_t i = 0; i < text.size(); ++i) {
    // The very last quote closes its string, as in "C:\temp\".
    const bool escapes_quote = i + 2 < text.size() && text[i + 1] == '"';
    if (text[i] == '\\' && !escapes_quote) escaped += '\\';
    escaped += text[i];
  }
  ALLOT_ASSIGN(Expr expr, Expr::parse(escaped));
  ALLOT_TRY(check_calls(expr.root()));
  return expr;
}

std::string unparse_typed(const Expr& expr) {
  const std::string escaped = expr.unparse();
  std::string text;
  for (size_t i = 0; i < escaped.size(); ++i) {
    text += escaped[i];
    if (escaped[i] == '\\' && escaped[i + 1] == '\\') ++i;
  }
  return text;
}

}  // namespace allot::classad
