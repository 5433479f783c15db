#include "schema/classad/meter.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

namespace allot::classad {
namespace {

// So that a job's plain attributes can still be read after a costly one.
constexpr int64_t kLeastBudget = 250 * Budget::kStep;

thread_local Meter* innermost_meter = nullptr;

}  // namespace

Meter::Meter(int64_t allowance) : outer_(std::exchange(innermost_meter, this)), allowance_(allowance) {}

Meter::~Meter() {
  innermost_meter = outer_;
}

std::string Meter::complaint() const {
  const std::string name = overrun_.value_or("");
  return fmt::format("the expression{}{} needs more work than is allowed ({} steps)", name.empty() ? "" : " of ", name,
                     std::min(allowance_, Budget::kTotal) / Budget::kStep);
}

void Meter::charge(size_t work) {
  for (const Meter* meter = innermost_meter; meter != nullptr; meter = meter->outer_) {
    meter->work_ += static_cast<int64_t>(work);
  }
}

Budget Meter::open_budget() {
  int64_t left = Budget::kTotal;
  for (const Meter* meter = innermost_meter; meter != nullptr; meter = meter->outer_) {
    left = std::min(left, meter->allowance_ - meter->evaluated_);
  }
  return Budget(std::max(left, kLeastBudget));
}

void Meter::close_budget(const Budget& budget, std::string_view attribute) {
  for (const Meter* meter = innermost_meter; meter != nullptr; meter = meter->outer_) {
    meter->work_ += budget.spent();
    meter->evaluated_ += budget.spent();
    if (budget.exhausted() && !meter->overrun_) meter->overrun_ = attribute;
  }
}

}  // namespace allot::classad
