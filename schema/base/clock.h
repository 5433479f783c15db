// The real clocks. Services and tools read them; cores are told the time.
#pragma once

#include "schema/base/values.h"

namespace allot {

Now read_clocks();

inline int64_t unix_seconds(WallTime time) {
  return std::chrono::floor<Seconds>(time).time_since_epoch().count();
}
inline WallTime from_unix_seconds(int64_t seconds) {
  return WallTime{Seconds{seconds}};
}

}  // namespace allot
