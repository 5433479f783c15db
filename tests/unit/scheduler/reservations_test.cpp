#include <doctest/doctest.h>

#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {

namespace {

void reserve(Site& site, const Reservation& reservation) {
  site.policy.accounts.reservations[reservation.name] = reservation;
  site.reload();
}

}  // namespace

TEST_CASE("a reserved machine takes only jobs that end first, then those that name it, then any") {
  Site site("NodeName=n1 CPUs=4 RealMemory=8G");
  reserve(site, {.name = "r", .start = site.now + 1h, .duration = 1h, .nodes = {"n1"}, .whole_nodes = true});
  const auto brief = site.submit({.time = 1h});
  const auto outsider = site.submit({.time = 61min});
  const auto insider = site.submit({.time = 10min, .reservation = "r"});
  CHECK(site.running(brief) == 1);
  CHECK(site.reasons.at(outsider).kind == BlockKind::reserved);
  CHECK(site.why(outsider).estimated_start == site.now + 2h);
  CHECK(site.reason(insider) == "Reservation");
  site.wait(1h);
  CHECK(site.running(insider) == 1);
  CHECK(site.running(outsider) == 0);
  site.wait(1h);
  CHECK(site.running(outsider) == 1);
  CHECK(site.reasons.at(site.submit({.reservation = "r"})).never);
}

TEST_CASE("the jobs of overlapping reservations share a machine, unless one is for maintenance") {
  for (const std::string flag : {"OVERLAP", "MAINT"}) {
    Site site("NodeName=n1 CPUs=4 RealMemory=8G");
    reserve(site, {.name = "first", .start = site.now, .nodes = {"n1"}, .whole_nodes = true});
    reserve(site, {.name = "second", .start = site.now, .nodes = {"n1"}, .whole_nodes = true, .flags = {flag}});
    CHECK(site.running(site.submit({.reservation = "first"})) == (flag == "MAINT" ? 0 : 1));
    CHECK(site.running(site.submit({.reservation = "second"})) == 1);
  }
}

TEST_CASE("a floating reservation always keeps its machine for short jobs") {
  Site site("NodeName=n1 CPUs=4 RealMemory=8G");
  reserve(site,
          {.name = "r", .start = site.now, .duration = 1h, .floats_ahead = 5h, .nodes = {"n1"}, .whole_nodes = true});
  const auto long_one = site.submit({.time = 6h});
  site.wait(100h);
  CHECK(site.running(long_one) == 0);
  CHECK(site.running(site.submit({.time = 5h})) == 1);
}

TEST_CASE("a reservation of GPUs or tokens is a floor for its jobs and a cap on them") {
  for (const bool tokens : {false, true}) {
    Site site("NodeName=n[1-2] CPUs=8 RealMemory=8G Gres=gpu:2\nA_LIMIT = 4");
    reserve(site,
            {.name = "r", .start = site.now, .resources = {{tokens ? "license/a" : "gres/gpu", Amount::whole(3)}}});
    Job job{.count = 9, .size = tokens ? "cpu=1" : "cpu=1,gres/gpu=1", .tokens = tokens ? "a" : ""};
    const auto outsiders = site.submit(job);
    CHECK(site.running(outsiders) == 1);
    CHECK(site.reasons.at(outsiders).limit == "r");
    job.reservation = "r";
    const auto insiders = site.submit(job);
    site.end(outsiders);
    site.end(insiders);
    CHECK(site.running(insiders) == 3);
    CHECK(site.running(outsiders) == 1);
  }
}

TEST_CASE("a reservation's jobs on a drained machine still count toward it") {
  Site site("NodeName=n[1-2] CPUs=2 RealMemory=8G");
  reserve(site, {.name = "r", .start = site.now, .resources = {{"cpu", Amount::whole(2)}}});
  const auto insiders = site.submit({.count = 4, .reservation = "r"});
  site.set_open("n1", false);
  site.cycle();
  CHECK(site.where(insiders) == "n1 n1");
}

TEST_CASE("a reserve grows with the short jobs that wait, and shrinks when they go") {
  Site site(
      "NodeName=g[1-2] CPUs=16 RealMemory=8G Gres=gpu:4\nReserveName=short JobsUnder=5:00:00 Min=gres/gpu:1 "
      "Max=gres/gpu:3");
  const auto long_ones = site.submit({.count = 20, .size = "cpu=1,gres/gpu=1", .priority = 9});
  CHECK(site.running(long_ones) == 7);
  const auto short_ones = site.submit({.count = 6, .size = "cpu=1,gres/gpu=1", .time = 1h});
  for (int i = 0; i < 3; ++i) site.end(long_ones);
  CHECK(site.running(long_ones) == 5);
  CHECK(site.running(short_ones) == 3);
  site.scheduler->remove_group({"s", site.demands.at(short_ones).group});
  for (int i = 0; i < 3; ++i) site.end(short_ones);
  CHECK(site.running(long_ones) == 7);
}

TEST_CASE("small long jobs do not starve a large one at the edge of a reserve") {
  Site site(
      "PriorityType=priority/basic\nSchedulerType=sched/backfill\nNodeName=g1 CPUs=16 RealMemory=8G Gres=gpu:6\n"
      "ReserveName=short JobsUnder=5:00:00 Min=gres/gpu:3 Max=gres/gpu:3");
  const auto first = site.submit({.count = 3, .size = "cpu=1,gres/gpu=1"});
  const auto large = site.submit({.size = "cpu=1,gres/gpu=3"});
  site.submit({.count = 9, .size = "cpu=1,gres/gpu=1"});
  for (int i = 0; i < 3; ++i) site.end(first);
  CHECK(site.running(large) == 1);
}

}  // namespace allot::negotiator::test
