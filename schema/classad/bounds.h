// The stated limits of the expression language.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace allot::classad {

inline constexpr size_t kMaxExpressionBytes = size_t{16} << 20;
// Operators, operands and brackets in one expression.
inline constexpr size_t kMaxExpressionTokens = 500'000;
// Brackets, calls and conditionals within one another. A run of && or || counts once, however long.
inline constexpr int kMaxNesting = 500;
// The same, through all the attributes that one evaluation follows.
inline constexpr int kMaxEvaluationDepth = 1500;

// What one evaluation may do. A byte that is copied or scanned costs 1.
class Budget {
 public:
  static constexpr int64_t kTotal = 40'000'000;
  static constexpr size_t kStep = 40;  // a node evaluated, or an item of a list

  explicit Budget(int64_t total) : total_(total), left_(total) {}

  // False once it is used up; the whole evaluation then gives `error`.
  bool spend(size_t work) {
    left_ -= static_cast<int64_t>(work);
    return !exhausted();
  }
  void exhaust() { left_ = -1; }
  bool exhausted() const { return left_ < 0; }
  int64_t left() const { return std::max<int64_t>(left_, 0); }
  int64_t spent() const { return total_ - left(); }

 private:
  int64_t total_;
  int64_t left_;
};

}  // namespace allot::classad
