// A parsed ClassAd expression.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/classad/value.h"

namespace allot::classad {

struct Node;

// Where a name is looked up. A bare name is looked for in the expression's own ad, then in the other.
enum class Scope { bare, my, target };

struct Reference {
  Scope scope = Scope::bare;
  std::string name;  // as first written

  bool operator==(const Reference&) const = default;
};

// Immutable, so copies share one tree and may be used from any thread. Its depth is bounded. A default Expr is
// `undefined`.
class Expr {
 public:
  Expr() = default;
  explicit Expr(Value literal);
  explicit Expr(std::shared_ptr<const Node> root) : root_(std::move(root)) {}

  // An error reads "column N: cause". A lone literal takes a short cut past the parser.
  static Result<Expr> parse(std::string_view text);

  // Text that parses back to the same expression. Equal expressions give equal text, but for the case of names.
  std::string unparse() const;

  // Its value if it is a plain literal, such as 4, -1.5, "text" or true. Otherwise null.
  const Value* literal() const;
  // The attributes that it names, each once. Ad::references_of() follows them further.
  std::vector<Reference> references() const;
  // It calls time() or the like, or names CurrentTime.
  bool reads_time() const;
  // It calls random().
  bool reads_randomness() const;
  // It calls eval(), or subscripts MY or TARGET by a computed name, so references() may be incomplete.
  bool has_hidden_references() const;
  // The operands of its top-level && operators, through parentheses; or itself alone.
  std::vector<Expr> clauses() const;

  const Node& root() const;

 private:
  std::shared_ptr<const Node> root_;
};

// Whether `name` can be an attribute's name without quotes.
bool is_attribute_name(std::string_view name);

}  // namespace allot::classad
