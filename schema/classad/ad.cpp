#include "schema/classad/ad.h"

#include <set>

#include "schema/classad/evaluate.h"
#include "schema/classad/node.h"

namespace allot::classad {

Result<Ad> Ad::from_text(const AdText& text, std::shared_ptr<const Ad> parent) {
  Ad ad(std::move(parent));
  for (const auto& [name, expression] : text) ALLOT_TRY(ad.set_text(name, expression));
  return ad;
}

Result<Ad> Ad::parse(std::string_view text) {
  ALLOT_ASSIGN(const Expr expr, Expr::parse(text));
  if (expr.root().kind != Node::Kind::record) return fail("column 1: expected an ad, such as [a = 1; b = 2]");
  return *expr.root().value.as_ad();
}

Ad::Attributes Ad::flattened() const {
  Attributes all = attributes_;
  for (const Ad* ad = parent_.get(); ad; ad = ad->parent_.get())
    all.insert(ad->attributes_.begin(), ad->attributes_.end());
  return all;
}

AdText Ad::to_text() const {
  if (!parent_) return own_text();
  AdText text;
  for (const auto& [name, expr] : flattened()) text.emplace(name, expr.unparse());
  return text;
}

AdText Ad::own_text() const {
  AdText text;
  for (const auto& [name, expr] : attributes_) text.emplace(name, expr.unparse());
  return text;
}

std::string Ad::unparse() const {
  std::string text = "[";
  for (const auto& [name, expr] : flattened()) {
    text += text.size() > 1 ? "; " : " ";
    append_name(text, name);
    text += " = " + expr.unparse();
  }
  return text + " ]";
}

const Expr* Ad::find(std::string_view name) const {
  for (const Ad* ad = this; ad; ad = ad->parent_.get()) {
    if (const auto found = ad->attributes_.find(name); found != ad->attributes_.end()) return &found->second;
  }
  return nullptr;
}

void Ad::set(std::string_view name, Expr expr) {
  const auto place = attributes_.lower_bound(name);
  if (place != attributes_.end() && iequals(place->first, name)) {
    place->second = std::move(expr);
  } else {
    attributes_.emplace_hint(place, name, std::move(expr));
  }
}

Status Ad::set_text(std::string_view name, std::string_view expression) {
  Result<Expr> expr = Expr::parse(expression);
  if (!expr) return located(printable(name), expr.error());
  set(name, *std::move(expr));
  return {};
}

void Ad::erase(std::string_view name) {
  if (parent_ && parent_->contains(name)) {
    set(name, Expr());
  } else if (const auto found = attributes_.find(name); found != attributes_.end()) {
    attributes_.erase(found);
  }
}

void Ad::update(const Ad& other) {
  if (other.parent_) update(*other.parent_);
  for (const auto& [name, expr] : other.attributes_) set(name, expr);
}

Value Ad::get(std::string_view name) const {
  return evaluate_attribute(name, {.my = this});
}

std::optional<std::string> Ad::get_string(std::string_view name) const {
  const Expr* expr = find(name);
  if (!expr) return std::nullopt;
  Value computed;
  const Value* value = expr->literal() ? expr->literal() : &(computed = get(name));
  if (!value->as_string()) return std::nullopt;
  return *value->as_string();
}

References Ad::references_of(std::vector<const Expr*> unvisited) const {
  References result;
  std::set<std::string> own;
  std::set<std::string> target;
  while (!unvisited.empty()) {
    const Expr& next = *unvisited.back();
    unvisited.pop_back();
    result.reads_time |= next.reads_time();
    result.reads_randomness |= next.reads_randomness();
    result.incomplete |= next.has_hidden_references();
    for (const Reference& reference : next.references()) {
      const Expr* definition = reference.scope == Scope::target ? nullptr : find(reference.name);
      if (!definition && reference.scope != Scope::my) {
        target.insert(to_lower(reference.name));
      } else if (own.insert(to_lower(reference.name)).second && definition) {
        unvisited.push_back(definition);
      }
    }
  }
  result.own.assign(own.begin(), own.end());
  result.target.assign(target.begin(), target.end());
  return result;
}

}  // namespace allot::classad
