// A bound on the processor time of one piece of a forecast.
#pragma once

#include <functional>

#include "schema/base/values.h"

namespace allot::negotiator::forecast {

// The processor time that the calling thread has had. With none, nothing is cut short.
using WorkClock = std::function<Millis()>;

class Effort {
 public:
  static constexpr Seconds kAllowed{2};

  explicit Effort(const WorkClock& clock) : clock_(clock), until_(clock ? clock() + kAllowed : Millis{}) {}
  bool is_spent() const { return clock_ && clock_() >= until_; }

 private:
  WorkClock clock_;
  Millis until_;
};

}  // namespace allot::negotiator::forecast
