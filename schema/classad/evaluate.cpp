#include "schema/classad/evaluate.h"

#include <forward_list>

#include "schema/classad/bounds.h"
#include "schema/classad/functions.h"
#include "schema/classad/meter.h"
#include "schema/classad/node.h"

namespace allot::classad {
namespace {

// An ad in which names are looked up: one of the two of the context, or a record nested within one.
struct Frame {
  const Ad* ad = nullptr;
  const Frame* enclosing = nullptr;
};

struct Definition {
  const Node* node = nullptr;  // null if the name has none
  const Frame* frame = nullptr;
};

// The attributes that are being evaluated, innermost first.
struct InProgress {
  Definition definition;
  const InProgress* outer;
};

// What it costs to copy, scan or print a value, whose parts may be shared many times over. Past `limit` it stops
// counting.
size_t weight_of(const Value& value, size_t limit) {
  if (const std::string* text = value.as_string()) return Budget::kStep + text->size();
  size_t weight = Budget::kStep;
  if (const std::vector<Value>* items = value.as_list()) {
    for (size_t i = 0; i < items->size() && weight < limit; ++i) weight += weight_of((*items)[i], limit - weight);
  } else if (const Ad* ad = value.as_ad()) {
    for (auto at = ad->own().begin(); at != ad->own().end() && weight < limit; ++at) {
      weight += at->first.size() + weight_of(at->second.root().value, limit - weight);
    }
  }
  return weight;
}

class Evaluator {
 public:
  explicit Evaluator(const Context& context)
      : my_{context.my}, target_{context.target}, now_(context.now), random_state_(context.seed) {}

  Value whole(const Node& node, std::string_view name) {
    Value value = follow({&node, &my_});
    Meter::close_budget(budget_, name);
    return budget_.exhausted() ? Value::error() : std::move(value);
  }

 private:
  bool pay_for(const Value& value) { return budget_.spend(weight_of(value, budget_.left() + 1)); }

  Value value_of(const Node& node, const Frame& frame) {
    if (depth_ >= kMaxEvaluationDepth) budget_.exhaust();
    if (!pay_for(node.value)) return Value::error();
    if (node.kind == Node::Kind::literal) return node.value;
    ++depth_;
    Value value = compute(node, frame);
    --depth_;
    return value;
  }

  Value compute(const Node& node, const Frame& frame) {
    switch (node.kind) {
      case Node::Kind::literal:
        return node.value;
      case Node::Kind::attribute:
        return attribute(node, frame);
      case Node::Kind::select:
        return member(node.operand(0), node.value, frame);
      case Node::Kind::subscript:
        return member(node.operand(0), value_of(node.operand(1), frame), frame);
      case Node::Kind::unary:
        return apply_unary(node.op, value_of(node.operand(0), frame));
      case Node::Kind::chain:
        return chain(node, frame);
      case Node::Kind::conditional:
        return conditional(node, frame);
      case Node::Kind::fallback:
        return fallback(node, frame);
      case Node::Kind::call:
        return call(node, frame);
      case Node::Kind::list:
        return operand_values(node, frame);
      case Node::Kind::record:
        return snapshot({node.value.as_ad(), &frame});
      case Node::Kind::parentheses:
        return value_of(node.operand(0), frame);
    }
    return Value::error();
  }

  const Frame& outermost(const Frame& frame) {
    const Frame* top = &frame;
    for (; top->enclosing; top = top->enclosing) budget_.spend(1);
    return *top;
  }

  const Frame& other_side(const Frame& frame) { return &outermost(frame) == &my_ ? target_ : my_; }

  static Definition defined_in(const Frame& frame, std::string_view name) {
    const Expr* expr = frame.ad ? frame.ad->find(name) : nullptr;
    return {expr ? &expr->root() : nullptr, &frame};
  }

  Definition look_up(const Node& attribute, const Frame& frame) {
    if (attribute.scope == Scope::my) return defined_in(outermost(frame), attribute.name());
    for (const Frame* scope = &frame; scope && attribute.scope == Scope::bare; scope = scope->enclosing) {
      if (const Definition found = defined_in(*scope, attribute.name()); found.node) return found;
      budget_.spend(Budget::kStep);
    }
    return defined_in(other_side(frame), attribute.name());
  }

  Value follow(Definition definition) {
    if (!definition.node) return {};
    for (const InProgress* step = in_progress_; step; step = step->outer) {
      const bool loops = step->definition.node == definition.node && step->definition.frame->ad == definition.frame->ad;
      if (loops || !budget_.spend(1)) return Value::error();
    }
    const InProgress step{definition, in_progress_};
    in_progress_ = &step;
    Value value = value_of(*definition.node, *definition.frame);
    in_progress_ = step.outer;
    return value;
  }

  Value attribute(const Node& node, const Frame& frame) {
    if (const Definition definition = look_up(node, frame); definition.node) return follow(definition);
    if (now_ && (node.reads & Node::kTime)) return *now_;
    const Frame* named = named_frame(node, frame);
    return named && named->ad ? snapshot(*named) : Value();
  }

  const Frame* named_frame(const Node& attribute, const Frame& frame) {
    if (!(attribute.reads & Node::kHiddenNames)) return nullptr;
    if (iequals(attribute.name(), "my")) return &outermost(frame);
    if (iequals(attribute.name(), "target")) return &other_side(frame);
    return iequals(attribute.name(), "self") ? &frame : frame.enclosing;
  }

  // The ad that `node` plainly stands for, found without evaluating its attributes. One of them may then be read while
  // another is in progress.
  const Frame* frame_of(const Node& node, const Frame& frame, int hops_left) {
    if (hops_left == 0 || !budget_.spend(Budget::kStep)) return nullptr;
    if (node.kind == Node::Kind::record) return &nested_frames_.emplace_front(Frame{node.value.as_ad(), &frame});
    if (node.kind == Node::Kind::parentheses) return frame_of(node.operand(0), frame, hops_left - 1);
    Definition definition;
    if (node.kind == Node::Kind::attribute) {
      definition = look_up(node, frame);
      if (!definition.node) return named_frame(node, frame);
    } else if (node.kind == Node::Kind::select) {
      if (const Frame* base = frame_of(node.operand(0), frame, hops_left - 1))
        definition = defined_in(*base, node.name());
    }
    return definition.node ? frame_of(*definition.node, *definition.frame, hops_left - 1) : nullptr;
  }

  // A value outlives its frames, so an ad that becomes one has its attributes evaluated.
  Value snapshot(const Frame& frame) {
    auto copy = std::make_shared<Ad>();
    for (const auto& [name, expr] : frame.ad->flattened()) {
      if (budget_.spend(4 * Budget::kStep + name.size())) copy->set(name, follow({&expr.root(), &frame}));
    }
    return std::shared_ptr<const Ad>(std::move(copy));
  }

  Value member(const Node& base, const Value& key, const Frame& frame) {
    constexpr int kMostHops = 16;
    const Frame* record = key.as_string() ? frame_of(base, frame, kMostHops) : nullptr;
    return record ? follow(defined_in(*record, *key.as_string())) : element(value_of(base, frame), key, frame);
  }

  Value element(const Value& whole, const Value& key, const Frame& frame) {
    if (whole.is_error() || key.is_error()) return Value::error();
    if (whole.is_undefined() || key.is_undefined()) return {};
    if (whole.as_ad() && key.as_string()) {
      const Frame inner{whole.as_ad(), &frame};
      return follow(defined_in(inner, *key.as_string()));
    }
    const std::vector<Value>* items = whole.as_list();
    const int64_t index = key.kind() == Value::Kind::integer ? key.as_integer().value_or(-1) : -1;
    return items && index >= 0 && index < std::ssize(*items) ? (*items)[index] : Value::error();
  }

  Value chain(const Node& node, const Frame& frame) {
    Value result = value_of(node.operand(0), frame);
    for (size_t i = 1; i < node.operands.size() && !budget_.exhausted(); ++i) {
      const Operator op = node.operands[i].joined_by;
      if (std::optional<Value> decided = short_circuit(op, result)) return *std::move(decided);
      result = apply_binary(op, result, value_of(node.operand(i), frame));
    }
    return result;
  }

  Value conditional(const Node& node, const Frame& frame) {
    const Value test = value_of(node.operand(0), frame);
    if (const std::optional<bool> truth = test.as_boolean()) return value_of(node.operand(*truth ? 1 : 2), frame);
    return test.is_undefined() ? Value() : Value::error();
  }

  Value fallback(const Node& node, const Frame& frame) {
    Value first = value_of(node.operand(0), frame);
    return first.is_undefined() ? value_of(node.operand(1), frame) : std::move(first);
  }

  std::vector<Value> operand_values(const Node& node, const Frame& frame) {
    std::vector<Value> values;
    values.reserve(node.operands.size());
    for (const Operand& operand : node.operands) values.push_back(value_of(*operand.node, frame));
    return values;
  }

  Value call(const Node& node, const Frame& frame) {
    const Function* function = node.function;
    if (!function || node.operands.size() < function->fewest || node.operands.size() > function->most)
      return Value::error();
    switch (function->form) {
      case Form::plain:
        break;
      case Form::if_then_else:
        return conditional(node, frame);
      case Form::eval:
        return evaluate_text(value_of(node.operand(0), frame), frame);
      case Form::unparse:
      case Form::unresolved:
        return describe(function->form, node.operand(0), frame);
      case Form::eval_in_each:
      case Form::count_matches:
        return in_each_context(function->form, node, frame);
    }
    const std::vector<Value> arguments = operand_values(node, frame);
    if (budget_.exhausted()) return Value::error();
    Value result = call_function(*function, {arguments, budget_, now_, random_state_});
    pay_for(result);
    return result;
  }

  Value evaluate_text(const Value& source, const Frame& frame) {
    if (source.is_undefined() || source.is_error()) return Value::error();
    const std::string text = string_of(source);
    if (!budget_.spend(text.size() * Budget::kStep)) return Value::error();
    const Result<Expr> expr = Expr::parse(text);
    return expr ? value_of(expr->root(), frame) : Value::error();
  }

  // The text of an attribute's expression, or the names in it that its ad lacks.
  Value describe(Form form, const Node& attribute, const Frame& frame) {
    if (attribute.kind != Node::Kind::attribute) return Value::error();
    const Definition definition = look_up(attribute, frame);
    if (!definition.node) return "";
    const Expr& expr = *definition.frame->ad->find(attribute.name());
    const Meter meter;
    std::string text = form == Form::unparse ? expr.unparse() : join(definition.frame->ad->references_of(expr).target);
    budget_.spend(meter.work());
    return text;
  }

  Value in_each_context(Form form, const Node& node, const Frame& frame) {
    const Value contexts = value_of(node.operand(1), frame);
    if (contexts.is_undefined()) return form == Form::count_matches ? Value(0) : Value();
    if (!contexts.as_list()) return Value::error();
    // An attribute given by name stands for its expression, not for its value here.
    const Node* expression = &node.operand(0);
    if (expression->kind == Node::Kind::attribute) {
      if (const Definition definition = look_up(*expression, frame); definition.node) expression = definition.node;
    }
    std::vector<Value> results;
    int64_t matches = 0;
    for (const Value& context : *contexts.as_list()) {
      results.push_back(context.as_ad() ? value_of(*expression, {context.as_ad(), &frame}) : Value::error());
      matches += results.back().is_true() ? 1 : 0;
    }
    return form == Form::count_matches ? Value(matches) : Value(std::move(results));
  }

  const Frame my_;
  const Frame target_;
  std::optional<int64_t> now_;
  uint64_t random_state_;
  Budget budget_ = Meter::open_budget();
  int depth_ = 0;
  const InProgress* in_progress_ = nullptr;
  std::forward_list<Frame> nested_frames_;
};

}  // namespace

Value evaluate(const Expr& expr, const Context& context) {
  if (const Value* literal = expr.literal()) return *literal;
  return Evaluator(context).whole(expr.root(), "");
}

Value evaluate_attribute(std::string_view name, const Context& context) {
  const Expr* expr = context.my ? context.my->find(name) : nullptr;
  if (expr == nullptr) return {};
  return expr->literal() ? *expr->literal() : Evaluator(context).whole(expr->root(), name);
}

}  // namespace allot::classad
