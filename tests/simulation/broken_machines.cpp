// A machine's fault costs no job. The checker watches each case too.
#include <algorithm>

#include <doctest/doctest.h>

#include "tests/simulation/world.h"

namespace allot::faults {
namespace {

using Defect = AgentHost::Defect;

int64_t completed_jobs(World& world) {
  int64_t count = 0;
  for (size_t index = 0; index < world.checker.submissions.size(); ++index)
    count += std::ranges::count_if(world.checker.submissions.jobs(index), &JobRecord::has_completed);
  return count;
}

TEST_CASE("a reboot requeues the jobs of its machine") {
  for (uint64_t seed = 1; seed <= 6; ++seed) {
    World world(seed, {.lease = Seconds{600}});
    const size_t jobs = world.submit({.count = 2, .terms = {.machine = "n1"}, .run_time = Seconds{30}});
    world.await("they start", [&] { return world.checker.live_on("n1") == 2; });
    world.agent("n1").reboot();
    world.await("they run again", [&] { return completed_jobs(world) == 2; });
    world.finish();
    // An agent that has not been told yet may start them once more before it is killed.
    CHECK(world.checker.starts(jobs) >= 4);
  }
}

TEST_CASE("a machine that can launch nothing is drained, and every job runs elsewhere") {
  for (const Defect defect : {Defect::broken_disk, Defect::no_name_service}) {
    World world(1, {});
    world.agent("n1").set_defect(defect);
    const size_t jobs = world.submit({.count = 40, .run_time = Seconds{1}});
    world.await("all complete", [&] { return completed_jobs(world) == 40; });
    CHECK(world.negotiator.drained_machines() == std::set<std::string>{"n1"});
    world.finish();
    CHECK(world.checker.starts(jobs) == 40);
  }
}

TEST_CASE("a machine whose disk was full comes back by itself") {
  World world(2, {});
  world.agent("n1").set_defect(Defect::full_disk);
  world.submit({.terms = {.machine = "n1"}});
  world.timeline.run_for(Seconds{60});
  CHECK(world.checker.endings[EndCause::never_started] == 4);
  world.agent("n1").set_defect(Defect::none);
  world.await("the job completes", [&] { return completed_jobs(world) == 1; });
  world.finish();
}

TEST_CASE("a machine on which every command fails does not eat the queue") {
  World world(3, {});
  world.agent("n1").set_defect(Defect::broken_library);
  for (const char* user : {"alice", "bob"}) world.submit({.user = user, .count = 100, .run_time = Seconds{1}});
  world.timeline.run_for(Seconds{90});
  CHECK(completed_jobs(world) >= 160);
  world.finish();
}

}  // namespace
}  // namespace allot::faults
