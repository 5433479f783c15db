// Evaluation. It reads no clock and no source of randomness, and its depth, work and memory are bounded: a loop of
// references gives `undefined` or `error`, and an expression that needs too much gives `error`. A Meter (meter.h)
// tells the work that was done, and can allow less.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "schema/classad/ad.h"
#include "schema/classad/expr.h"
#include "schema/classad/value.h"

namespace allot::classad {

// As in evaluate(expr, {.my = &job, .target = &slot, .now = unix_seconds(now.wall)}).
struct Context {
  const Ad* my = nullptr;
  const Ad* target = nullptr;
  std::optional<int64_t> now;  // Unix seconds; without it, time() and CurrentTime are undefined
  uint64_t seed = 0;           // random() gives the same numbers for the same seed
};

Value evaluate(const Expr& expr, const Context& context = {});
// The attribute of context.my, or `undefined`.
Value evaluate_attribute(std::string_view name, const Context& context);

}  // namespace allot::classad
