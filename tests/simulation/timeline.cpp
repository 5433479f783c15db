#include "tests/simulation/timeline.h"

#include <cstdlib>

namespace allot::faults {

Timeline::Timeline(uint64_t seed) : random_(seed), tracing_(std::getenv("ALLOT_FAULT_TRACE") != nullptr) {}

void Timeline::after(Millis delay, std::function<void()> event) {
  events_.emplace(now_ + std::max(delay, Millis{0}), std::move(event));
}

void Timeline::run_for(Millis length) {
  run_until([] { return false; }, length);
}

bool Timeline::run_until(const std::function<bool()>& done, Millis at_most) {
  constexpr int kMostAtOneInstant = 100'000;
  const Millis end = now_ + at_most;
  for (int at_this_instant = 0; !done(); ++at_this_instant) {
    if (events_.empty() || events_.begin()->first > end) {
      now_ = end;
      return done();
    }
    const auto event = events_.extract(events_.begin());
    if (std::exchange(now_, event.key()) != event.key()) at_this_instant = 0;
    if (at_this_instant > kMostAtOneInstant) throw Violation("the daemons are busy for ever, and time does not pass");
    event.mapped()();
  }
  return true;
}

void Timeline::record(const std::string& line) {
  ++happenings_;
  digest_ = digest_ * 1'000'003 + std::hash<std::string>{}(line) + static_cast<uint64_t>(now_.count());
  if (tracing_) fmt::print(stderr, "{:9.3f} {}\n", static_cast<double>(now_.count()) / 1000, line);
}

}  // namespace allot::faults
