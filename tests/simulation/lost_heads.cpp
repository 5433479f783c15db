// A head that is replaced by its standby, and machines that the pool powers off.
#include <doctest/doctest.h>

#include "tests/simulation/world.h"

namespace allot::faults {
namespace {

constexpr const char* kPowersOff = "POWER_OFF_COMMAND = off\nPOWER_OFF_AFTER = 2\n";

size_t run_with_a_token(World& world, std::string submitter, std::string machine, Millis run_time) {
  const size_t index = world.submit({.submitter = std::move(submitter),
                                     .terms = {.machine = std::move(machine), .tokens = {{"db", 1}}},
                                     .run_time = run_time});
  world.await("the job starts", [&] { return world.checker.starts(index) == 1; });
  return index;
}

TEST_CASE("the head changes at any moment of a submission and its start") {
  for (uint64_t seed = 1; seed <= 30; ++seed) {
    World world(seed, {.lease = Seconds{60}});
    world.checker.gentle = true;
    const size_t job = world.submit({.submitter = "s1", .terms = {.tokens = {{"db", 1}}}, .run_time = Seconds{20}});
    const size_t rival = world.submit({.submitter = "s2", .terms = {.tokens = {{"db", 1}}}, .run_time = Seconds{20}});
    world.timeline.run_for(Millis{2 * seed});
    world.change_head(Seconds{6});
    world.timeline.run_for(Seconds{10});
    CHECK(world.checker.starts(job) + world.checker.starts(rival) == 1);
    world.finish();
    CHECK(world.checker.starts(job) == 1);
    CHECK(world.checker.starts(rival) == 1);
  }
}

TEST_CASE("a new head waits out the long lease that the old one gave a machine that is cut off") {
  World world(1, {.lease = Seconds{60}});
  run_with_a_token(world, "s1", "n1", Seconds{50});
  world.agent("n1").set_cut_off(true);
  world.negotiator.reconfigure(settings_of({.lease = Seconds{8}}));
  world.change_head(Seconds{6});
  const size_t rival = world.submit({.submitter = "s2", .terms = {.machine = "n2", .tokens = {{"db", 1}}}});
  world.timeline.run_for(Seconds{45});
  CHECK(world.checker.starts(rival) == 0);
  world.finish();
  CHECK(world.checker.starts(rival) == 1);
}

TEST_CASE("a silent machine's job is requeued once it has been powered off, and not while the command fails") {
  World world(1, {.lease = std::nullopt, .more = kPowersOff});
  world.power_switch_works = false;
  const size_t job = run_with_a_token(world, "s1", "", Seconds{200});
  for (const auto& machine : world.agents) machine->set_cut_off(world.checker.live_on(machine->name()) == 1);
  world.timeline.run_for(Seconds{60});
  CHECK(world.checker.starts(job) == 1);
  world.power_switch_works = true;
  world.await("the job runs elsewhere", [&] { return world.checker.starts(job) == 2; });
  CHECK(world.machines_powered_off == 1);
  world.finish();
}

TEST_CASE("no machine is powered off that runs nothing, or while most are silent") {
  World world(1, {.lease = Seconds{600}, .more = kPowersOff});
  const size_t job = run_with_a_token(world, "s1", "n1", Seconds{200});
  world.agent("n2").set_cut_off(true);
  world.timeline.run_for(Seconds{60});
  world.agent("n1").set_cut_off(true);
  world.timeline.run_for(Seconds{60});
  CHECK(world.machines_powered_off == 0);
  world.agent("n1").set_cut_off(false);
  world.timeline.run_for(Seconds{15});
  world.finish();
  CHECK(world.checker.starts(job) == 1);
}

}  // namespace
}  // namespace allot::faults
