// True time, and the one source of chance. A seed decides everything that happens.
#pragma once

#include <functional>
#include <map>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "schema/base/result.h"
#include "schema/base/values.h"

namespace allot::faults {

// A broken promise.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Timeline {
 public:
  explicit Timeline(uint64_t seed);

  Millis now() const { return now_; }
  void after(Millis delay, std::function<void()> event);
  void run_for(Millis length);
  // Stops as soon as `done` holds, and returns whether it does.
  bool run_until(const std::function<bool()>& done, Millis at_most);

  // These use the generator's raw numbers, which are the same in every standard library.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % static_cast<uint64_t>(high - low + 1));
  }
  Millis millis(int64_t low, int64_t high) { return Millis{between(low, high)}; }
  bool one_in(int64_t times) { return between(1, times) == 1; }
  template <class List>
  auto& pick(List& list) {
    return list[between(0, static_cast<int64_t>(list.size()) - 1)];
  }

  // Printed if ALLOT_FAULT_TRACE is set. Two runs that note the same have the same digest.
  template <class... Args>
  void note(fmt::format_string<Args...> format, Args&&... args) {
    record(fmt::format(format, std::forward<Args>(args)...));
  }
  uint64_t digest() const { return digest_; }
  // Counts something that is not worth a note. A pool is quiet while the count of both stands still.
  void count_happening() { ++happenings_; }
  uint64_t happenings() const { return happenings_; }

 private:
  void record(const std::string& line);

  std::mt19937_64 random_;
  Millis now_{};
  std::multimap<Millis, std::function<void()>> events_;
  uint64_t digest_ = 0;
  uint64_t happenings_ = 0;
  bool tracing_;
};

}  // namespace allot::faults
