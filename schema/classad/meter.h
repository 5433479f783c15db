// Counting and capping the work that expressions cost, wherever they are read. The same input always costs the same.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "schema/classad/bounds.h"

namespace allot::classad {

// What a daemon lets the expressions of one job cost each time it looks at them: 100,000 steps, a few milliseconds.
inline constexpr int64_t kJobAllowance = 100'000 * Budget::kStep;

// While it lives it counts all that its thread parses, prints and evaluates, Ad::get() included, in a Budget's units.
// Meters nest, and must be local variables. As in:
//
//   const Meter meter(kJobAllowance);
//   const bool fits = evaluate_attribute("Requirements", context).is_true();
//   if (meter.overrun()) return fail("{}", meter.complaint());
class Meter {
 public:
  // The evaluations under it share the allowance. Once that is spent, each may still take a few hundred steps.
  explicit Meter(int64_t allowance = INT64_MAX);
  ~Meter();
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;

  int64_t work() const { return work_; }
  // Set once an evaluation has been cut short, and so gave `error`: the first such attribute's name, or "" if it was an
  // expression with none.
  const std::optional<std::string>& overrun() const { return overrun_; }
  // "the expression of Rank needs more work than is allowed (100000 steps)".
  std::string complaint() const;

  // Adds work that is no evaluation to every meter of this thread.
  static void charge(size_t work);
  // For the evaluator, before and after.
  static Budget open_budget();
  static void close_budget(const Budget& budget, std::string_view attribute);

 private:
  Meter* const outer_;
  const int64_t allowance_;
  // A const meter counts too.
  mutable int64_t work_ = 0;
  mutable int64_t evaluated_ = 0;
  mutable std::optional<std::string> overrun_;
};

}  // namespace allot::classad
