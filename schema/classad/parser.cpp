// Expr::parse(): recursive descent, with precedence climbing for the binary operators.
#include <algorithm>
#include <utility>

#include "schema/classad/ad.h"
#include "schema/classad/bounds.h"
#include "schema/classad/functions.h"
#include "schema/classad/lexer.h"
#include "schema/classad/meter.h"
#include "schema/classad/node.h"

namespace allot::classad {
namespace {

using Tree = std::shared_ptr<const Node>;

// After the first failure every token is the end, so that the descent unwinds with no checks of its own.
class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) { advance(); }

  Result<Expr> whole() {
    Tree tree = expression();
    if (token_.kind != Token::Kind::end) expected("an operator or the end");
    if (failure_) return *failure_;
    return Expr(std::move(tree));
  }

 private:
  void stop(Error error) {
    if (!failure_) failure_ = std::move(error);
    token_ = {};
  }

  void expected(std::string_view what) {
    const std::string found =
        token_.kind == Token::Kind::end ? "the end" : fmt::format("'{}'", printable(token_.text.substr(0, 40)));
    const std::string_view hint = at("=")                       ? "; to compare, write ==, <= or >="
                                  : iequals(token_.text, "and") ? "; write &&"
                                  : iequals(token_.text, "or")  ? "; write ||"
                                                                : "";
    stop(error_at(token_.offset, fmt::format("expected {}, found {}{}", what, found, hint)));
  }

  void too_deep() { stop(error_at(token_.offset, fmt::format("nested more than {} deep", kMaxNesting))); }

  Token advance() {
    Token taken = std::move(token_);
    token_ = {};
    if (failure_) return taken;
    Result<Token> next = token_at(text_, taken.offset + taken.text.size());
    if (!next) {
      stop(next.error());
    } else if (++tokens_ > kMaxExpressionTokens) {
      stop(error_at(next->offset, fmt::format("an expression may have at most {} parts", kMaxExpressionTokens)));
    } else {
      token_ = *std::move(next);
    }
    return taken;
  }

  bool at(std::string_view mark) const { return token_.kind == Token::Kind::punctuation && token_.text == mark; }

  bool accept(std::string_view mark) {
    if (!at(mark)) return false;
    advance();
    return true;
  }

  void require(std::string_view mark) {
    if (!accept(mark)) expected(fmt::format("'{}'", mark));
  }

  Value required_name() {
    if (token_.kind == Token::Kind::name) return advance().value;
    expected("an attribute's name");
    return "";
  }

  static void absorb(Node& node, const Node& child) {
    node.reads |= child.reads;
    node.depth = std::max<uint16_t>(node.depth, child.depth + 1);
  }

  Tree finish(Node node) {
    for (const Operand& operand : node.operands) absorb(node, *operand.node);
    if (node.depth > kMaxNesting) too_deep();
    return std::make_shared<const Node>(std::move(node));
  }

  Tree nested(Tree (Parser::*rule)()) {
    if (nesting_ >= kMaxNesting) {
      too_deep();
      return finish({});
    }
    ++nesting_;
    Tree tree = (this->*rule)();
    --nesting_;
    return tree;
  }

  Tree expression() { return nested(&Parser::conditional); }

  Tree conditional() {
    Tree test = binary(1);
    if (!accept("?")) return test;
    if (accept(":"))
      return finish({.kind = Node::Kind::fallback, .operands = {{enclosed(test)}, {enclosed(expression())}}});
    Tree chosen = expression();
    require(":");
    return finish({.kind = Node::Kind::conditional, .operands = {{test}, {chosen}, {expression()}}});
  }

  // "a ? : b" binds loosely but is written back as "a ?: b", which binds tightly.
  Tree enclosed(const Tree& tree) { return finish({.kind = Node::Kind::parentheses, .operands = {{tree}}}); }

  int precedence_here() const { return token_.kind == Token::Kind::op ? precedence_of(token_.op) : 0; }

  Tree binary(int lowest) {
    Tree left = unary();
    while (precedence_here() >= lowest) {
      const int level = precedence_here();
      Node chain{.kind = Node::Kind::chain, .operands = {{left}}};
      while (precedence_here() == level) {
        const Operator op = advance().op;
        chain.operands.push_back({binary(level + 1), op});
      }
      left = finish(std::move(chain));
    }
    return left;
  }

  Tree unary() {
    const Operator op = token_.op;
    if (token_.kind != Token::Kind::op || (op != Operator::add && op != Operator::subtract && precedence_of(op) > 0)) {
      return postfix();
    }
    advance();
    if (op == Operator::subtract && token_.text == kLowestMagnitude) return finish({.value = advance().value});
    Tree operand = nested(&Parser::unary);
    const Value::Kind kind = operand->value.kind();
    if (op == Operator::subtract && operand->kind == Node::Kind::literal &&
        (kind == Value::Kind::integer || kind == Value::Kind::real)) {
      return finish({.value = apply_unary(op, operand->value)});
    }
    return finish({.kind = Node::Kind::unary, .op = op, .operands = {{operand}}});
  }

  static std::optional<Scope> scope_named_by(const Node& node) {
    if (node.kind != Node::Kind::attribute || node.scope != Scope::bare) return std::nullopt;
    if (iequals(node.name(), "my")) return Scope::my;
    if (iequals(node.name(), "target")) return Scope::target;
    return std::nullopt;
  }

  Tree attribute(Scope scope, Value name) {
    Node node{.kind = Node::Kind::attribute, .scope = scope, .value = std::move(name)};
    if (iequals(node.name(), "CurrentTime")) node.reads = Node::kTime;
    if (scope == Scope::bare && is_scope_name(node.name())) node.reads = Node::kHiddenNames;
    return finish(std::move(node));
  }

  Tree postfix() {
    Tree tree = primary();
    while (true) {
      const std::optional<Scope> scope = scope_named_by(*tree);
      const bool is_number = tree->kind == Node::Kind::literal && tree->value.as_real();
      if (!is_number && accept(".")) {
        if (scope) {
          tree = attribute(*scope, required_name());
        } else {
          tree = finish({.kind = Node::Kind::select, .value = required_name(), .operands = {{tree}}});
        }
      } else if (accept("[")) {
        Tree index = expression();
        require("]");
        if (scope && index->kind == Node::Kind::literal && index->value.as_string()) {
          tree = attribute(*scope, index->value);
        } else {
          tree = finish({.kind = Node::Kind::subscript, .operands = {{tree}, {index}}});
        }
      } else if (accept("?:")) {
        return finish({.kind = Node::Kind::fallback, .operands = {{tree}, {nested(&Parser::unary)}}});
      } else {
        return tree;
      }
    }
  }

  Tree primary() {
    if (token_.kind == Token::Kind::literal) return literal();
    if (token_.kind == Token::Kind::name) {
      Value name = advance().value;
      return accept("(") ? call(std::move(name)) : attribute(Scope::bare, std::move(name));
    }
    if (accept(".")) return attribute(Scope::my, required_name());
    if (accept("{")) return list();
    if (accept("[")) return record();
    if (!accept("(")) {
      expected("a value");
      return finish({});
    }
    Tree inner = expression();
    require(")");
    return enclosed(inner);
  }

  Tree literal() {
    if (token_.text == kLowestMagnitude) {
      stop(error_at(token_.offset, fmt::format("{} does not fit in a 64-bit integer", kLowestMagnitude)));
    }
    const auto at_string = [&] { return token_.kind == Token::Kind::literal && token_.value.as_string(); };
    if (!at_string()) return finish({.value = advance().value});
    std::string joined;
    while (at_string()) joined += *advance().value.as_string();
    return finish({.value = std::move(joined)});
  }

  std::vector<Operand> items_until(std::string_view closer) {
    std::vector<Operand> items;
    if (accept(closer)) return items;
    do {
      items.push_back({expression()});
    } while (accept(","));
    require(closer);
    return items;
  }

  Tree call(Value name) {
    Node node{.kind = Node::Kind::call, .value = std::move(name), .operands = items_until(")")};
    node.function = find_function(node.name());
    if (node.function) node.reads = node.function->reads(node.operands.size());
    return finish(std::move(node));
  }

  // A list of literals is one literal, so that member(x, {...}) builds nothing when it is evaluated.
  Tree list() {
    Node node{.kind = Node::Kind::list, .operands = items_until("}")};
    std::vector<Value> values;
    for (const Operand& item : node.operands) {
      if (item.node->kind != Node::Kind::literal) return finish(std::move(node));
      values.push_back(item.node->value);
    }
    return finish({.value = std::move(values)});
  }

  Tree record() {
    auto ad = std::make_shared<Ad>();
    Node node{.kind = Node::Kind::record};
    while (!at("]") && token_.kind != Token::Kind::end) {
      if (accept(";")) continue;
      const Value name = required_name();
      require("=");
      Tree definition = expression();
      absorb(node, *definition);
      ad->set(*name.as_string(), Expr(std::move(definition)));
      if (!at("]")) require(";");
    }
    require("]");
    node.value = std::shared_ptr<const Ad>(std::move(ad));
    return finish(std::move(node));
  }

  std::string_view text_;
  Token token_;
  std::optional<Error> failure_;
  size_t tokens_ = 0;
  int nesting_ = 0;
};

}  // namespace

Result<Expr> Expr::parse(std::string_view text) {
  if (text.size() > kMaxExpressionBytes) {
    return error_at(0, fmt::format("an expression may be at most {} MiB long", kMaxExpressionBytes >> 20));
  }
  Meter::charge(Budget::kStep + text.size());
  if (text.size() >= 2 && text[0] == '"' && text.find('"', 1) == text.size() - 1 &&
      text.find('\\') == std::string_view::npos) {
    return Expr(Value(text.substr(1, text.size() - 2)));
  }
  if (text.find_first_not_of("0123456789") == std::string_view::npos) {
    if (const std::optional<int64_t> number = parse_integer(text)) return Expr(Value(*number));
  }
  if (text == "undefined") return Expr(Value());
  if (text == "true" || text == "false") return Expr(Value(text == "true"));
  Meter::charge(text.size() * (text.starts_with('"') ? 2 : Budget::kStep / 4));
  return Parser(text).whole();
}

}  // namespace allot::classad
