// A ClassAd: expressions by name, in any letter case.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/text.h"
#include "schema/base/values.h"
#include "schema/classad/expr.h"

namespace allot::classad {

// What an expression reads, directly or through other attributes of its ad. Names are in lower case and sorted.
struct References {
  std::vector<std::string> own;     // MY.x, and bare names that the ad has
  std::vector<std::string> target;  // TARGET.x, and bare names that the ad lacks
  bool reads_time = false;
  bool reads_randomness = false;
  bool incomplete = false;  // see Expr::has_hidden_references()
};

// An ad may lie over a parent, whose attributes show through unless it has its own of that name. Making such an
// overlay, or copying one, costs only its own attributes. A parent's expressions see the overlay's attributes.
class Ad {
 public:
  using Attributes = std::map<std::string, Expr, ILess>;

  Ad() = default;
  explicit Ad(std::shared_ptr<const Ad> parent) : parent_(std::move(parent)) {}

  // An error names the attribute, the column and the cause.
  static Result<Ad> from_text(const AdText& text, std::shared_ptr<const Ad> parent = nullptr);
  // Reads "[a = 1; b = 2]".
  static Result<Ad> parse(std::string_view text);

  // With what shows through from its parents.
  AdText to_text() const;
  Attributes flattened() const;
  std::string unparse() const;
  // Without it.
  AdText own_text() const;
  const Attributes& own() const { return attributes_; }
  const std::shared_ptr<const Ad>& parent() const { return parent_; }

  // Null if absent. The pointer lasts until the ad is changed.
  const Expr* find(std::string_view name) const;
  bool contains(std::string_view name) const { return find(name) != nullptr; }

  // set("Owner", "alice") stores a string; set_text("Rank", "Memory * 2") parses an expression.
  void set(std::string_view name, Value value) { set(name, Expr(std::move(value))); }
  void set(std::string_view name, Expr expr);
  Status set_text(std::string_view name, std::string_view expression);
  // Also hides a parent's attribute, by storing `undefined` over it.
  void erase(std::string_view name);
  // Takes every attribute of `other`, in place of its own of the same name.
  void update(const Ad& other);
  void set_parent(std::shared_ptr<const Ad> parent) { parent_ = std::move(parent); }

  // These evaluate the attribute with no target and no clock (see evaluate.h for those). A literal costs one look-up.
  // The typed ones give nothing where it is absent or of another kind; numbers and booleans convert, as in Value.
  Value get(std::string_view name) const;
  std::optional<std::string> get_string(std::string_view name) const;
  std::optional<int64_t> get_integer(std::string_view name) const { return get(name).as_integer(); }
  std::optional<double> get_real(std::string_view name) const { return get(name).as_real(); }
  std::optional<bool> get_boolean(std::string_view name) const { return get(name).as_boolean(); }

  References references_of(const Expr& expr) const { return references_of(std::vector{&expr}); }
  // Each attribute is followed once, however many of them refer to it.
  References references_of(std::vector<const Expr*> unvisited) const;

 private:
  Attributes attributes_;
  std::shared_ptr<const Ad> parent_;
};

}  // namespace allot::classad
