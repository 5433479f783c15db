// The tree behind an Expr. Only this folder looks inside it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "schema/classad/expr.h"
#include "schema/classad/operators.h"
#include "schema/classad/value.h"

namespace allot::classad {

struct Function;

struct Operand {
  std::shared_ptr<const Node> node;
  Operator joined_by = Operator::add;  // in a chain, to the operands before it
};

struct Node {
  enum class Kind : uint8_t {
    literal,      // value
    attribute,    // name, scope
    select,       // operands[0].name
    subscript,    // operands[0][operands[1]]
    unary,        // op operands[0]
    chain,        // operands, joined from the left by operators of one precedence; its length adds no depth
    conditional,  // operands[0] ? operands[1] : operands[2]
    fallback,     // operands[0] ?: operands[1]
    call,         // name(operands); function is null if there is none of that name
    list,         // {operands}
    record,       // value, an ad whose attributes are not yet evaluated
    parentheses,  // (operands[0])
  };

  // Bits of `reads`, which covers the whole tree beneath.
  static constexpr uint8_t kTime = 1, kRandomness = 2, kHiddenNames = 4;

  Kind kind = Kind::literal;
  Operator op = Operator::add;
  uint8_t reads = 0;
  uint16_t depth = 1;
  Scope scope = Scope::bare;
  Value value;
  std::vector<Operand> operands;
  const Function* function = nullptr;

  const std::string& name() const { return *value.as_string(); }
  const Node& operand(size_t index) const { return *operands[index].node; }
};

// Whether a bare `name` stands for a whole ad: MY, TARGET, self or parent.
bool is_scope_name(std::string_view name);

// Appends the name, within single quotes if it needs them.
void append_name(std::string& out, std::string_view name);
void append_quoted(std::string& out, std::string_view text, char mark);

}  // namespace allot::classad
