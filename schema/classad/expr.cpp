#include "schema/classad/expr.h"

#include <algorithm>
#include <set>

#include "schema/classad/ad.h"
#include "schema/classad/meter.h"
#include "schema/classad/node.h"

namespace allot::classad {
namespace {

void append_node(std::string& out, const Node& node);

// Writes the operands with `marks[i]` before the i-th, and the last mark after them all.
void append_between(std::string& out, const Node& node, std::initializer_list<std::string_view> marks) {
  for (size_t i = 0; i < node.operands.size(); ++i) {
    out += marks.begin()[i];
    append_node(out, node.operand(i));
  }
  out += marks.begin()[node.operands.size()];
}

void append_items(std::string& out, const Node& node) {
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (i > 0) out += ',';
    append_node(out, node.operand(i));
  }
}

void append_node(std::string& out, const Node& node) {
  switch (node.kind) {
    case Node::Kind::literal:
    case Node::Kind::record:
      out += node.value.unparse();
      return;
    case Node::Kind::attribute:
      out += node.scope == Scope::my ? "MY." : node.scope == Scope::target ? "TARGET." : "";
      return append_name(out, node.name());
    case Node::Kind::select:
      append_between(out, node, {"", "."});
      return append_name(out, node.name());
    case Node::Kind::subscript:
      return append_between(out, node, {"", "[", "]"});
    case Node::Kind::unary:
      return append_between(out, node, {spelling_of(node.op), ""});
    case Node::Kind::conditional:
      return append_between(out, node, {"", " ? ", " : ", ""});
    case Node::Kind::fallback:
      return append_between(out, node, {"", " ?: ", ""});
    case Node::Kind::parentheses:
      return append_between(out, node, {"(", ")"});
    case Node::Kind::chain:
      for (size_t i = 0; i < node.operands.size(); ++i) {
        if (i > 0) out += fmt::format(" {} ", spelling_of(node.operands[i].joined_by));
        append_node(out, node.operand(i));
      }
      return;
    case Node::Kind::call:
      append_name(out, node.name());
      out += '(';
      append_items(out, node);
      out += ')';
      return;
    case Node::Kind::list:
      out += "{ ";
      append_items(out, node);
      out += " }";
      return;
  }
}

class ReferenceFinder {
 public:
  std::vector<Reference> found;

  void visit(const Node& node) {
    Meter::charge(Budget::kStep * (1 + records_.size()));
    if (node.kind == Node::Kind::attribute && !is_local(node) &&
        seen_.emplace(node.scope, to_lower(node.name())).second) {
      found.push_back({node.scope, node.name()});
    }
    if (node.kind == Node::Kind::record) {
      records_.push_back(node.value.as_ad());
      for (const auto& [name, definition] : node.value.as_ad()->own()) visit(definition.root());
      records_.pop_back();
    }
    for (const Operand& operand : node.operands) visit(*operand.node);
  }

 private:
  bool is_local(const Node& node) const {
    const auto defines = [&](const Ad* record) { return record->contains(node.name()); };
    return node.scope == Scope::bare && (is_scope_name(node.name()) || std::ranges::any_of(records_, defines));
  }

  std::vector<const Ad*> records_;
  std::set<std::pair<Scope, std::string>> seen_;
};

void collect_clauses(const std::shared_ptr<const Node>& node, std::vector<Expr>& clauses) {
  const bool is_conjunction = node->kind == Node::Kind::chain && node->operands[1].joined_by == Operator::logical_and;
  if (!is_conjunction && node->kind != Node::Kind::parentheses) {
    clauses.emplace_back(node);
    return;
  }
  for (const Operand& operand : node->operands) collect_clauses(operand.node, clauses);
}

}  // namespace

bool is_scope_name(std::string_view name) {
  return iequals(name, "my") || iequals(name, "target") || iequals(name, "self") || iequals(name, "parent");
}

void append_name(std::string& out, std::string_view name) {
  if (is_attribute_name(name)) {
    out += name;
  } else {
    append_quoted(out, name, '\'');
  }
}

Expr::Expr(Value literal) : root_(std::make_shared<const Node>(Node{.value = std::move(literal)})) {}

const Node& Expr::root() const {
  static const Node undefined;
  return root_ ? *root_ : undefined;
}

std::string Expr::unparse() const {
  std::string text;
  append_node(text, root());
  Meter::charge(Budget::kStep + 4 * text.size());
  return text;
}

const Value* Expr::literal() const {
  return root().kind == Node::Kind::literal ? &root().value : nullptr;
}

std::vector<Reference> Expr::references() const {
  ReferenceFinder finder;
  finder.visit(root());
  return std::move(finder.found);
}

bool Expr::reads_time() const {
  return (root().reads & Node::kTime) != 0;
}

bool Expr::reads_randomness() const {
  return (root().reads & Node::kRandomness) != 0;
}

bool Expr::has_hidden_references() const {
  return (root().reads & Node::kHiddenNames) != 0;
}

std::vector<Expr> Expr::clauses() const {
  if (!root_) return {*this};
  std::vector<Expr> clauses;
  collect_clauses(root_, clauses);
  return clauses;
}

}  // namespace allot::classad
