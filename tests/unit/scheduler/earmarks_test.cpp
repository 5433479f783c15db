#include <doctest/doctest.h>

#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {

namespace {

const std::string kBackfill = "PriorityType=priority/basic\nSchedulerType=sched/backfill\n";

}  // namespace

TEST_CASE("a job passes an earmark if it ends first or fits beside it") {
  Site site(kBackfill + "NodeName=n1 CPUs=8 RealMemory=8G");
  const auto current = site.submit({.size = "cpu=4", .time = 1h});
  const auto big = site.submit({.size = "cpu=7", .time = 1h});
  const auto long_ones = site.submit({.count = 2, .time = 2h});
  const auto just_in_time = site.submit({.size = "cpu=2", .time = 1h});
  CHECK(site.running(long_ones) == 1);
  CHECK(site.running(just_in_time) == 1);
  CHECK(site.reason(big) == "Resources");
  CHECK(site.reason(long_ones) == "Priority");
  CHECK(site.why(big).estimated_start == site.now + 1h);
  site.end(current);
  site.end(just_in_time);
  CHECK(site.running(big) == 1);
}

TEST_CASE("what an earmark held back starts when its job is removed") {
  Site site(kBackfill + "NodeName=n1 CPUs=4 RealMemory=8G");
  site.submit({});
  const auto big = site.submit({.size = "cpu=4"});
  const auto small = site.submit({.count = 3});
  CHECK(site.running(small) == 0);
  site.scheduler->remove_group({"s", site.demands.at(big).group});
  site.cycle();
  CHECK(site.running(small) == 3);
}

TEST_CASE("an earmark gathers tokens once its job has waited EARMARK_AFTER") {
  Site site("NodeName=n1 CPUs=8 RealMemory=8G\nA_LIMIT = 3");
  const auto small = site.submit({.count = 99, .tokens = "a"});
  const auto big = site.submit({.user = "bob", .tokens = "a:3"});
  site.end(small);
  CHECK(site.running(small) == 3);
  site.wait(600s);
  for (int i = 0; i < 3; ++i) site.end(small);
  CHECK(site.running(big) == 1);
}

TEST_CASE("a user who has used less does not undo another's earmark") {
  Site site("NodeName=n1 CPUs=2 RealMemory=8G\nSchedulerType=sched/backfill");
  const auto first = site.submit({.time = 1h});
  const auto big = site.submit({.size = "cpu=2", .time = 1h});
  site.wait(10min);
  CHECK(site.running(site.submit({.user = "bob", .time = 1h})) == 0);
  site.end(first);
  CHECK(site.running(big) == 1);
}

TEST_CASE("no earmark is made for a job that a cap blocks, or whose QoS has NoReserve") {
  Site site(kBackfill + "NodeName=n1 CPUs=4 RealMemory=8G\nLimitName=one Per=user User=alice Max=jobs:1");
  site.add(Entity::qos, "meek", "Flags=NoReserve");
  site.submit({});
  site.submit({.size = "cpu=4"});
  site.submit({.user = "bob", .size = "cpu=4", .qos = "meek"});
  CHECK(site.running(site.submit({.user = "carol", .count = 3})) == 3);
}

TEST_CASE("EARMARK_DEPTH protects the second blocked job too") {
  for (const int depth : {1, 2}) {
    Site site(kBackfill + "NodeName=n1 CPUs=4 RealMemory=8G\nEARMARK_DEPTH = " + std::to_string(depth));
    site.submit({.size = "cpu=3", .time = 1h});
    site.submit({.size = "cpu=2", .time = 1h});
    site.submit({.size = "cpu=4", .time = 1h});
    CHECK(site.running(site.submit({.time = 3h})) == 2 - depth);
  }
}

TEST_CASE("an earmark spans the machines of a job on several") {
  Site site(kBackfill + "NodeName=n[1-3] CPUs=2 RealMemory=8G");
  const auto soon = site.submit({.size = "cpu=2", .time = 1h});
  site.submit({.size = "cpu=2", .time = 5h});
  const auto wide = site.submit({.size = "cpu=2", .time = 1h, .more = {.machines = 2}});
  CHECK(site.running(site.submit({.time = 2h})) == 0);
  site.end(soon);
  CHECK(site.where(wide) == "n1 n3");
}

TEST_CASE("under sched/builtin nothing passes a blocked job on its machines") {
  Site site(
      "PriorityType=priority/basic\nSchedulerType=sched/builtin\nNodeName=n[1-2] CPUs=2 RealMemory=8G\n"
      "PartitionName=a Nodes=n1\nPartitionName=b Nodes=n2");
  const auto first = site.submit({.time = 1h, .partition = "a"});
  const auto big = site.submit({.size = "cpu=2", .time = 1h, .partition = "a"});
  const auto brief = site.submit({.time = 1s, .partition = "a"});
  CHECK(site.reason(brief) == "Priority");
  CHECK(site.running(site.submit({.partition = "b"})) == 1);
  site.end(first);
  CHECK(site.running(brief) == 0);
  site.end(big);
  CHECK(site.running(brief) == 1);
}

}  // namespace allot::negotiator::test
