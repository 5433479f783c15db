#include "schema/base/clock.h"

#include "tests/unit/submit/queue_rig.h"

namespace allot::submit {
namespace {

constexpr Seconds kDayLong{86'400};

void step_clock(QueueRig& rig, Seconds length) {
  rig.now.wall += length;
  rig.core->on_time(rig.now);
  rig.run();
}

}  // namespace

TEST_CASE("periodic expressions are judged on after the clock has been ahead and is put right") {
  QueueRig rig;
  const int64_t due = unix_seconds(rig.now.wall) + 5;
  rig.submit({{"PeriodicRemove", fmt::format("time() >= {} && time() < {}", due, due + 100)}});
  step_clock(rig, kDayLong);
  step_clock(rig, -kDayLong);
  CHECK(rig.queue({}) == "1.0");
  rig.pass(Seconds{5});
  CHECK(rig.queue({}).empty());
}

TEST_CASE("a job waits for its begin time again once a clock that had passed it is put right") {
  QueueRig rig;
  rig.submit({{"DeferralTime", std::to_string(unix_seconds(rig.now.wall) + 3600)}});
  step_clock(rig, kDayLong);
  CHECK(rig.wanted(1) == 1);
  step_clock(rig, -kDayLong);
  CHECK(rig.wanted(1) == 0);
  rig.pass(Seconds{3600});
  CHECK(rig.wanted(1) == 1);
}

TEST_CASE("jobs that end while the clock is behind hide no other from a window, and are in that of their own dates") {
  QueueRig rig;
  const WallTime start = rig.now.wall;
  rig.end(rig.start(rig.submit()));
  const Accept running = rig.start(rig.submit());
  step_clock(rig, -kDayLong);
  rig.end(running);
  rig.end(rig.start(rig.submit()));
  step_clock(rig, kDayLong);
  rig.end(rig.start(rig.submit()));
  CHECK(rig.list({.ended = true, .ended_since = start}) == "4.0; 2.0; 1.0");
  CHECK(rig.list({.ended = true, .ended_since = start - kDayLong}) == "4.0; 3.0; 2.0; 1.0");
}

}  // namespace allot::submit
