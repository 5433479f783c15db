#include <doctest/doctest.h>

#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {

TEST_CASE("a job takes all of its tokens or none, and a release hands them on") {
  Site site("NodeName=n1 CPUs=8 RealMemory=8G\nA_LIMIT = 1\nB_LIMIT = 2");
  const auto both = site.submit({.count = 3, .tokens = "a,b"});
  const auto only_b = site.submit({.user = "bob", .count = 2, .tokens = "b"});
  CHECK(site.running(both) == 1);
  CHECK(site.running(only_b) == 1);
  CHECK(site.reasons.at(both).limit == "a");
  CHECK(site.claims_of(both).front().limits == "a,b");
  site.end(only_b);
  CHECK(site.running(only_b) == 1);
  CHECK(site.scheduler->counter_total("license/b", site.now) == Amount::whole(2));
}

TEST_CASE("three tenths fit a limit of 0.3, and a job larger than the limit holds nobody up") {
  Site site("NodeName=n1 CPUs=8 RealMemory=8G\nA_LIMIT = 0.3\nSchedulerType=sched/builtin");
  const auto huge = site.submit({.tokens = "a"});
  CHECK(site.running(site.submit({.count = 4, .tokens = "a:0.1"})) == 3);
  CHECK(site.reasons.at(huge).never);
}

TEST_CASE("a new or lowered limit counts the jobs that run, and stops none") {
  Site site("NodeName=n1 CPUs=8 RealMemory=8G");
  const auto first = site.submit({.count = 3, .tokens = "a"});
  site.policy.settings = settings_of("NodeName=n1 CPUs=8 RealMemory=8G\nA_LIMIT = 2");
  site.reload();
  const auto second = site.submit({.tokens = "a"});
  site.end(first);
  CHECK(site.running(second) == 0);
  site.end(first);
  CHECK(site.running(second) == 1);
}

TEST_CASE("a limit that is raised or lowered takes effect without a rebuild, and is shown where it now stands") {
  const std::string machine = "NodeName=n1 CPUs=8 RealMemory=8G\n";
  Site site(machine + "A_LIMIT = 2");
  const auto small = site.submit({.count = 3, .tokens = "a"});
  const auto large = site.submit({.tokens = "a:3"});
  REQUIRE(site.why(large).never);

  site.policy.settings = settings_of("A_LIMIT = 6\nLOG_LEVEL = debug\n" + machine);
  CHECK_FALSE(site.reload());
  site.cycle();
  CHECK(site.running(small) == 3);
  CHECK(site.running(large) == 1);

  const auto late = site.submit({.tokens = "a"});
  site.policy.settings = settings_of(machine + "\nA_LIMIT = 2");
  CHECK_FALSE(site.reload());
  site.end(large);
  CHECK(site.running(late) == 0);
  CHECK(site.reasons.at(late).maximum == Amount::whole(2));
  CHECK(site.why(late).blockers.at(0).origin == "config:3");

  site.policy.settings = settings_of(machine);
  CHECK(site.reload());
  site.cycle();
  CHECK(site.running(late) == 1);
}

TEST_CASE("jobs whose sizes cost the same are each charged their own under a cap that is added") {
  const std::string machine = "NodeName=n1 CPUs=8 RealMemory=16G\n";
  Site site(machine);
  site.submit({.size = "cpu=1,mem=1G"});
  site.submit({.size = "cpu=1,mem=4G"});
  site.policy.settings = settings_of(machine + "LimitName=memory Per=user Max=mem:6G");
  site.reload();
  CHECK(site.running(site.submit({.count = 3, .size = "cpu=1,mem=1G"})) == 1);
}

TEST_CASE("a claim is charged before its machine is known, and takes its room when it joins") {
  Site site("NodeName=n1 CPUs=1 RealMemory=8G\nA_LIMIT = 1");
  const Tres two{{"cpu", Amount::whole(2)}};
  site.scheduler->hold({.id = ClaimId{90},
                        .facts = {.user = "bob"},
                        .parts = {{"late", 1, two}},
                        .charged = {{"cpu", Amount::whole(2)}, {"license/a", Amount::whole(1)}},
                        .started = site.now},
                       site.now);
  CHECK(site.running(site.submit({.tokens = "a"})) == 0);
  site.scheduler->set_machine({.name = "late", .slots = {{1, true, {{"cpu", Amount::whole(3)}}}}}, true);
  CHECK(site.running(site.submit({.count = 5})) == 2);
}

TEST_CASE("a token that a running job gives back goes to the next") {
  Site site("NodeName=n1 CPUs=8 RealMemory=8G\nA_LIMIT = 1");
  const auto group = site.submit({.count = 2, .tokens = "a"});
  Claim claim = site.claims_of(group).front();
  claim.charged.erase("license/a");
  site.scheduler->hold(claim, site.now);
  site.cycle();
  CHECK(site.running(group) == 2);
}

TEST_CASE("a probed token is not granted until its probe answers, and leaves out the seats used elsewhere") {
  Site site("NodeName=n1 CPUs=8 RealMemory=8G\nA_LIMIT = 4\nA_LIMIT_PROBE = true");
  const auto group = site.submit({.count = 5, .tokens = "a"});
  CHECK(site.running(group) == 0);
  CHECK(describe(site.reasons.at(group)).find("probe") != std::string::npos);
  site.scheduler->set_supply("a", {.outside = Amount::whole(4)});
  site.cycle();
  CHECK(describe(site.reasons.at(group)) == "limit a: needs 1, with 4 of 4 in use");
  site.scheduler->set_supply("a", {.outside = Amount::whole(1)});
  site.cycle();
  CHECK(site.running(group) == 3);
  CHECK(site.scheduler->counter_total("license/a", site.now) == Amount::whole(3));
}

TEST_CASE("a probed token's maximum is the lower of what its server issues and its limit") {
  Site site("NodeName=n1 CPUs=16 RealMemory=16G\nA_LIMIT = 6\nA_LIMIT_PROBE = true");
  const auto group = site.submit({.count = 9, .tokens = "a"});
  const auto supply = [&](int64_t issued, bool closed = false) {
    site.scheduler->set_supply("a", {Amount::whole(1), Amount::whole(issued), closed, closed ? "it is down" : ""});
    site.cycle();
    return site.scheduler->limits({}, site.now).limits.at(0).limit.maximum;
  };
  CHECK(supply(3) == Amount::whole(3));
  CHECK(site.running(group) == 2);
  CHECK(describe(site.reasons.at(group)) == "limit a: needs 1, with 3 of 3 in use");
  supply(50, true);
  site.end(group);
  CHECK(site.running(group) == 1);
  CHECK(describe(site.reasons.at(group)) == "limit a: it is down");
  CHECK(supply(50) == Amount::whole(6));
  CHECK(site.running(group) == 5);
}

TEST_CASE("a reserve keeps its seats out of those that the server issues") {
  Site site(
      "NodeName=n1 CPUs=16 RealMemory=16G\nA_LIMIT = 100\nA_LIMIT_PROBE = true\n"
      "ReserveName=short JobsUnder=1:00:00 Min=license/a:2");
  const auto group = site.submit({.count = 9, .tokens = "a"});
  for (const int64_t issued : {5, 7}) {
    site.scheduler->set_supply("a", {.issued = Amount::whole(issued)});
    site.cycle();
    CHECK(site.running(group) == issued - 2);
  }
}

TEST_CASE("a budget holds a running job's whole limit, and keeps only what was used") {
  Site site("NodeName=n1 CPUs=8 RealMemory=8G");
  site.add(Entity::account, "lab", "GrpTRESMins=cpu=100");
  site.add(Entity::user, "alice", "Account=lab");
  const auto group = site.submit({.count = 3, .time = 60min, .account = "lab"});
  CHECK(site.running(group) == 1);
  site.wait(30min);
  site.end(group);
  CHECK(site.running(group) == 1);
  site.wait(30min);
  const ClaimId second = site.claims_of(group).front().id;
  site.scheduler->release(second, site.now);
  CHECK_MESSAGE(site.scheduler->cycle(site.now).grants.empty(), "its use counts before the record arrives");
  site.scheduler->drop_usage(second);
  CHECK(site.scheduler->cycle(site.now).grants.size() == 1);
}

TEST_CASE("a limit by the calendar lifts with nothing else happening") {
  Site site("NodeName=n1 CPUs=8 RealMemory=8G\nLimitName=brief Per=user Max=jobs:2");
  site.policy.settings.limits.front().until = site.now + 1h;
  site.reload();
  const auto group = site.submit({.count = 4});
  CHECK(site.running(group) == 2);
  CHECK(site.scheduler->next_deadline() == site.now + 1h);
  site.wait(1h);
  CHECK(site.running(group) == 4);
}

TEST_CASE("a reason is sent when it changes and after a full demand, and not otherwise") {
  Site site("NodeName=n1 CPUs=8 RealMemory=8G\nA_LIMIT = 2");
  const auto group = site.submit({.count = 9, .tokens = "a"});
  site.reasons.clear();
  site.end(group);
  site.add(Entity::qos, "other");
  site.cycle();
  CHECK(site.reasons.empty());
  site.scheduler->set_demand("s", site.demands.at(group));
  site.cycle();
  CHECK(site.reason(group) == "Licenses");
}

TEST_CASE("a turn is bounded, and the next goes on where it stopped") {
  Site site("NodeName=n1 CPUs=2000 RealMemory=8G");
  site.enqueue({.count = 600});
  const Decisions first = site.scheduler->cycle(site.now);
  CHECK(first.unfinished);
  CHECK(first.grants.size() + site.scheduler->cycle(site.now).grants.size() == 600);
}

}  // namespace allot::negotiator::test
