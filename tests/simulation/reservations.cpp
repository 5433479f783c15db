// Reservations against the clock and against partitions. The checker watches each case too.
#include <doctest/doctest.h>

#include "tests/simulation/world.h"

namespace allot::faults {
namespace {

void reserve_n1(World& world, const std::string& start) {
  world.edit(EditVerb::add, Entity::reservation, "class",
             {"StartTime=" + start, "Duration=10", "Nodes=n1", "Users=alice"});
  world.timeline.run_for(Seconds{1});
}

// Long enough for the scheduler to have run by the wrong time.
void step_clock_and_put_it_right(World& world, Seconds step) {
  world.negotiator.step_wall_clock(step);
  world.timeline.run_for(Seconds{5});
  world.negotiator.step_wall_clock(-step);
}

TEST_CASE("a reservation holds again when a clock that ran past its end is put right") {
  World world(1, {});
  reserve_n1(world, "now");
  step_clock_and_put_it_right(world, Seconds{3600});
  const size_t outsider = world.submit({.user = "bob", .run_time = Seconds{20}});
  const size_t insider = world.submit({.terms = {.reservation = "class"}});
  world.timeline.run_for(Seconds{10});
  CHECK(world.checker.starts(outsider) == 1);
  CHECK(world.checker.live_on("n1") == 0);
  CHECK(world.checker.starts(insider) == 1);
  world.finish();
}

TEST_CASE("a job is not told for good that its reservation has ended, by a clock that is then put right") {
  World world(2, {});
  reserve_n1(world, "now+60seconds");
  const size_t insider = world.submit({.terms = {.reservation = "class"}});
  step_clock_and_put_it_right(world, Seconds{3600});
  world.check_quiet_moment();
  world.await("it starts", [&] { return world.checker.starts(insider) == 1; });
  world.finish();
}

TEST_CASE("a job whose reservation has no machine in its partition is told so") {
  World world(3, {});
  reserve_n1(world, "now");
  world.submit({.terms = {.partitions = {"whole"}, .reservation = "class"}});
  const std::vector<ListedJob> queued = world.check_quiet_moment();
  REQUIRE(queued.size() == 1);
  CHECK(queued.front().sentence == "its reservation class has no machine in partition whole");
  world.finish();
}

}  // namespace
}  // namespace allot::faults
