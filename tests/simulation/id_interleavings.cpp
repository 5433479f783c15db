// Job ids, and dependencies between queues, around a negotiator that is away. The checker refuses an id given twice.
#include <doctest/doctest.h>

#include "schema/jobs/queue_directory.h"
#include "tests/simulation/world.h"

namespace allot::faults {
namespace {

// Absent if it is refused.
std::optional<int64_t> id_given(World& world, Submission submission) {
  const size_t index = world.submit(std::move(submission));
  const Submission& asked = world.checker.submissions[index];
  world.await("the submission is answered", [&] { return asked.cluster || asked.refused; });
  return asked.cluster;
}

TEST_CASE("each queue numbers on through its own restart while the negotiator is away") {
  World world(1, {});
  const int64_t one = id_given(world, {.submitter = "s1"}).value();
  const int64_t other = id_given(world, {.submitter = "s2"}).value();
  CHECK(std::min(one, other) == 1);
  world.negotiator.crash();
  for (const auto& queue : world.submitters) {
    queue->crash();
    queue->start();
  }
  CHECK(id_given(world, {.submitter = "s1"}) == one + 1);
  CHECK(id_given(world, {.submitter = "s2"}) == other + 1);
  world.heal();
  world.timeline.run_for(Seconds{5});
  CHECK(id_given(world, {.submitter = "s1"}) == one + 2);
  world.finish();
}

TEST_CASE("a lease that the negotiator could not store is given to no one") {
  World world(1, {});
  world.negotiator.disk_full = true;
  world.negotiator.reconfigure(settings_of({.first_job_id = 10 * kIdsInALease}));
  world.timeline.run_for(Seconds{3});
  CHECK_FALSE(id_given(world, {.submitter = "s2"}));
  world.submitter("s2").set_cut_off(true);
  world.negotiator.crash();
  world.negotiator.disk_full = false;
  world.negotiator.start();
  world.timeline.run_for(Seconds{5});
  CHECK(id_given(world, {.submitter = "s1"}) == 10 * kIdsInALease);
  world.heal();
  world.timeline.run_for(Seconds{10});
  CHECK(id_given(world, {.submitter = "s2"}) == 11 * kIdsInALease);
  world.finish();
}

TEST_CASE("a job waits for one of another queue, though that ends while its own queue is down") {
  World world(1, {});
  const int64_t target = id_given(world, {.submitter = "s1", .run_time = Seconds{5}}).value();
  REQUIRE(id_given(world, {.submitter = "s2", .terms = {.dependency = Dependency{"afterok", 0, target}}}));
  world.timeline.run_for(Seconds{2});
  CHECK(world.checker.starts(1) == 0);
  world.submitter("s2").crash();
  world.timeline.run_for(Seconds{10});
  world.submitter("s1").crash();
  world.submitter("s2").start();
  world.timeline.run_for(Seconds{5});
  CHECK(world.checker.starts(1) == 0);
  CHECK_FALSE(id_given(world, {.submitter = "s2", .terms = {.dependency = Dependency{"afterok", 0, target}}}));
  world.finish();
  CHECK(world.checker.starts(1) == 1);
}

}  // namespace
}  // namespace allot::faults
