#include "schema/base/clock.h"

#include <ctime>

namespace allot {
namespace {

Millis read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return Millis{time.tv_sec * 1000 + time.tv_nsec / 1'000'000};
}

}  // namespace

Now read_clocks() {
  return {WallTime{read_clock(CLOCK_REALTIME)}, BootTime{read_clock(CLOCK_BOOTTIME)}};
}

}  // namespace allot
