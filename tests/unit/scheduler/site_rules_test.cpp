#include <doctest/doctest.h>

#include "config/calendar.h"
#include "schema/resources/blocker_text.h"
#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {
namespace {

const std::string kByQos = "PreemptType=preempt/qos\nPreemptMode=REQUEUE\n";
const std::string kWithReserve =
    "NodeName=g[1-2] CPUs=16 RealMemory=16G Gres=gpu:4\nReserveName=short JobsUnder=1:00:00 Min=gres/gpu:2\n";
const std::string kOneGpu = "cpu=1,gres/gpu=1";

}  // namespace

TEST_CASE("a cap on node counts a machine once, for jobs on one machine or on several") {
  Site site("NodeName=n[1-4] CPUs=2 RealMemory=8G\nLimitName=two Per=user Max=node:2");
  const auto single = site.submit({});
  const auto pair = site.submit({.more = {.machines = 2}});
  const auto rest = site.submit({.count = 2});
  CHECK(site.where(pair) == "n1 n2");
  CHECK(site.where(rest) == "n2");
  CHECK(site.reasons.at(rest).used == Amount::whole(2));
  CHECK(site.running(site.submit({.user = "bob", .count = 4})) == 4);
  site.end(single);
  CHECK(site.where(rest) == "n2 n1");
  site.reload();
  site.cycle();
  CHECK(site.scheduler->counter_total("LimitName=two|user alice|node", site.now) == Amount::whole(2));
}

TEST_CASE("MaxCPUsPerNode leaves the rest of a machine to other partitions, also while a job is earmarked") {
  Site site(
      "NodeName=n1 CPUs=8 RealMemory=8G\nPartitionName=cpu Nodes=n1 MaxCPUsPerNode=4\nPartitionName=gpu "
      "Nodes=n1\nSchedulerType=sched/backfill");
  const auto capped = site.submit({.count = 2, .size = "cpu=3", .time = 1h, .partition = "cpu"});
  CHECK(site.running(capped) == 1);
  CHECK(site.reasons.at(capped).limit == "MaxCPUsPerNode");
  CHECK(site.why(capped).estimated_start == site.now + 1h);
  CHECK(site.running(site.submit({.user = "bob", .size = "cpu=5", .partition = "gpu"})) == 1);
  CHECK(site.reasons.at(site.submit({.size = "cpu=5", .partition = "cpu"})).never);
  site.end(capped);
  CHECK(site.running(capped) == 1);
}

TEST_CASE("ExclusiveUser keeps users apart in both directions, and a preemptor clears the machine") {
  Site site(kByQos +
            "NodeName=n[1-2] CPUs=4 RealMemory=8G\nPartitionName=own Nodes=ALL ExclusiveUser=YES\nPartitionName=any "
            "Nodes=ALL");
  site.add(Entity::qos, "high", "Preempt=normal");
  CHECK(site.where(site.submit({.count = 2, .partition = "own"})) == "n1 n1");
  CHECK(site.where(site.submit({.user = "bob", .partition = "any"})) == "n2");
  CHECK(site.reasons.at(site.submit({.user = "carol", .partition = "own"})).limit == "ExclusiveUser");
  const auto urgent = site.submit({.user = "dave", .partition = "own", .qos = "high"});
  CHECK(site.victim_groups() == "2");
  site.release_victims();
  CHECK(site.where(urgent) == "n2");
}

TEST_CASE("an earmark holds against ExclusiveUser, whichever of the two jobs has it") {
  for (const auto& [waits_in, others_in] : {std::pair("own", "any"), std::pair("any", "own")}) {
    Site site(
        "NodeName=n1 CPUs=4 RealMemory=8G\nPartitionName=any Nodes=ALL\nPartitionName=own Nodes=ALL ExclusiveUser=YES\n"
        "SchedulerType=sched/backfill\nPriorityType=priority/basic");
    const auto first = site.submit({.user = "bob", .time = 1h, .partition = others_in});
    const auto earmarked = site.submit({.time = 1h, .partition = waits_in});
    const auto late = site.submit({.user = "bob", .time = 2h, .partition = others_in});
    const auto brief = site.submit({.user = "bob", .time = 30min, .partition = others_in});
    CHECK(site.reason(late) == "Priority");
    CHECK(site.why(late).estimated_start == site.now + 2h);
    CHECK(site.why(earmarked).blockers.at(0).origin == site.rules->partition("own")->origin);
    REQUIRE(site.running(brief) == 1);
    site.end(brief);
    site.end(first);
    CHECK(site.running(earmarked) == 1);
  }
}

TEST_CASE("an earmark holds against MaxCPUsPerNode, and lets go of the jobs behind it when it is lifted") {
  Site site(
      "NodeName=n1 CPUs=16 RealMemory=8G\nPartitionName=cpu Nodes=n1 MaxCPUsPerNode=5\n"
      "SchedulerType=sched/backfill\nPriorityType=priority/basic");
  site.submit({.size = "cpu=2", .time = 1h, .partition = "cpu"});
  const auto wide = site.submit({.size = "cpu=4", .time = 1h, .partition = "cpu"});
  const auto narrow = site.submit({.count = 3, .time = 2h, .partition = "cpu"});
  CHECK(site.running(narrow) == 1);
  site.remove(wide);
  site.cycle();
  CHECK(site.running(narrow) == 3);
}

TEST_CASE(
    "a job that whole cores take above MaxCPUsPerNode can never run, and a limit that a job breaks is named once") {
  Site site(
      "NodeName=n[1-2] CoresPerSocket=4 ThreadsPerCore=2 RealMemory=8G\nSelectTypeParameters=CR_Core\n"
      "PartitionName=cpu Nodes=ALL MaxCPUsPerNode=5\nLimitName=one Per=user Max=node:1");
  for (const Job& job : {Job{.size = "cpu=5", .partition = "cpu"}, Job{.size = "cpu=6", .partition = "cpu"},
                         Job{.partition = "cpu", .more = {.machines = 2}}}) {
    const Explanation why = site.why(site.submit(job));
    CHECK(why.never);
    CHECK(why.blockers.size() == 1);
  }
}

TEST_CASE("a reservation and a reserve add up, whether it keeps amounts or machines") {
  for (const std::string kept : {"TRES=gres/gpu=4", "Nodes=g2"}) {
    Site site(kWithReserve);
    site.add(Entity::reservation, "paper", "StartTime=now Duration=7-0 Users=carol " + kept);
    const auto others = site.submit({.count = 8, .size = kOneGpu});
    CHECK(site.running(others) == 2);
    CHECK(describe(site.reasons.at(others)).find("beside what") != std::string::npos);
    CHECK(site.running(site.submit({.user = "bob", .count = 8, .size = kOneGpu, .time = 1h})) == 2);
    CHECK(site.running(site.submit({.user = "carol", .count = 8, .size = kOneGpu, .reservation = "paper"})) == 4);
  }
}

TEST_CASE("two reservations add up while both hold, and not when they take turns") {
  for (const bool together : {true, false}) {
    Site site("NodeName=n1 CPUs=8 RealMemory=8G\nA_LIMIT = 5");
    site.add(Entity::reservation, "one", "StartTime=now Duration=60 Users=bob Licenses=a:2");
    site.add(Entity::reservation, "two",
             fmt::format("StartTime=now+{}minutes Duration=60 Users=bob Licenses=a:2", together ? 30 : 90));
    CHECK(site.running(site.submit({.count = 5, .tokens = "a"})) == (together ? 1 : 3));
  }
}

TEST_CASE("a preemptable job may use an idle reserve, and any short job takes it back") {
  Site site(kByQos + kWithReserve);
  site.add(Entity::qos, "spare");
  site.add(Entity::qos, "high", "Preempt=spare");
  CHECK(site.running(site.submit({.count = 8, .size = kOneGpu})) == 6);
  const auto spare = site.submit({.user = "bob", .count = 8, .size = kOneGpu, .qos = "spare"});
  CHECK(site.running(spare) == 2);
  const auto brief = site.submit({.user = "carol", .size = kOneGpu, .time = 1h});
  CHECK(site.victim_groups() == "2");
  site.release_victims();
  CHECK(site.running(brief) == 1);
  CHECK(site.running(spare) == 1);
}

TEST_CASE("a short job does not take the reserve from a peer that would preempt it in turn") {
  Site site(kByQos + kWithReserve);
  site.add(Entity::qos, "day", "PreemptMode=within,requeue");
  site.add(Entity::qos, "high", "Preempt=day");
  CHECK(site.running(site.submit({.user = "bob", .count = 8, .size = kOneGpu, .qos = "day"})) == 8);
  site.submit({.size = kOneGpu, .time = 1h, .qos = "day", .priority = -5});
  CHECK(site.victims.empty());
}

TEST_CASE("with PreemptMode=within a job preempts one of a lower priority, once that one's exempt time is over") {
  Site site(kByQos + "NodeName=n1 CPUs=1 RealMemory=8G");
  site.add(Entity::qos, "day", "PreemptMode=within,requeue PreemptExemptTime=1-00:00:00");
  const auto low = site.submit({.qos = "day", .priority = -5});
  const auto equal = site.submit({.user = "carol", .qos = "day", .priority = -5});
  site.wait(25h);
  CHECK(site.victims.empty());
  site.remove(equal);
  const auto high = site.submit({.user = "bob", .qos = "day"});
  site.release_victims();
  CHECK(site.running(high) == 1);
  site.wait(25h);
  CHECK(site.running(low) == 0);
  CHECK(site.victims.empty());
}

TEST_CASE("with PreemptMode=within no job preempts for its age, nor one of its own submission") {
  Site site(kByQos +
            "NodeName=n1 CPUs=2 RealMemory=8G\nPriorityType=priority/multifactor\nPriorityWeightAge=100000\n"
            "PriorityWeightFairshare=1000");
  site.add(Entity::qos, "day", "PreemptMode=within,requeue");
  site.add(Entity::account, "lab");
  for (const char* user : {"alice", "bob"}) site.add(Entity::user, user, "Account=lab");
  const auto hog = site.submit({.user = "bob", .size = "cpu=2", .account = "lab"});
  site.wait(1h);
  site.end(hog);
  const auto array = site.submit({.count = 3, .qos = "day", .account = "lab"});
  site.submit({.qos = "day", .account = "lab"});
  site.wait(10min);
  site.cycle();
  CHECK(site.running(array) == 2);
  CHECK(site.victims.empty());
}

TEST_CASE("with PreemptMode=within a rise in fair share does not set an array against itself") {
  Site site(kByQos +
            "NodeName=n1 CPUs=4 RealMemory=8G\nPriorityType=priority/multifactor\nPriorityWeightFairshare=1000");
  site.add(Entity::qos, "day", "PreemptMode=within,requeue");
  site.add(Entity::account, "lab");
  for (const char* user : {"alice", "bob"}) site.add(Entity::user, user, "Account=lab");
  const auto earlier = site.submit({.account = "lab"});
  site.wait(1h);
  site.end(earlier);
  site.submit({.user = "bob", .size = "cpu=3", .account = "lab"});
  const auto array = site.submit({.count = 2, .qos = "day", .account = "lab"});
  site.wait(2h);
  site.cycle();
  CHECK(site.running(array) == 1);
  CHECK(site.victims.empty());
  site.remove(array);
  site.submit({.qos = "day", .account = "lab"});
  CHECK(site.victim_groups() == std::to_string(array));
}

TEST_CASE("a daily reservation comes back, and a job too long for the gap is told so") {
  Site site("NodeName=n1 CPUs=4 RealMemory=8G");
  site.add(Entity::reservation, "class", "StartTime=now+1hour Duration=120 Nodes=n1 Users=alice Flags=DAILY");
  const WallTime first = site.now + 1h;
  const auto endless = site.submit({.user = "carol"});
  site.wait(4h + 72h);
  const auto student = site.submit({.time = 1h, .reservation = "class"});
  const auto too_long = site.submit({.user = "bob", .time = 21h + 30min});
  CHECK(site.running(site.submit({.user = "dave", .time = 21h})) == 1);
  CHECK(site.running(student) + site.running(too_long) + site.running(endless) == 0);
  CHECK(site.why(too_long).estimated_start == first + 96h + 2h);
  CHECK(describe(site.reasons.at(endless)).ends_with("(DAILY)"));
  site.wait(21h);
  CHECK(site.running(student) == 1);
  site.wait(2h);
  CHECK(site.running(too_long) == 1);
}

TEST_CASE("a reservation for weekdays skips the weekend") {
  const Reservation reservation{.start = kStart, .duration = 1h, .flags = {"WEEKDAY"}};
  int periods = 0;
  for (WallTime at = kStart + 1h; (at = config::period_of(reservation, at).end) <= kStart + 1h + 14 * 24h;) ++periods;
  CHECK(periods == 10);
}

TEST_CASE("the default order follows the accounts' shares where any are set") {
  Site site("NodeName=n1 CPUs=10 RealMemory=8G");
  site.add(Entity::account, "apollo", "Fairshare=80");
  site.add(Entity::account, "gemini", "Fairshare=20");
  const auto alice = site.enqueue({.count = 99, .account = "apollo"});
  site.submit({.user = "bob", .count = 99, .account = "gemini"});
  CHECK(site.running(alice) == 8);
}

}  // namespace allot::negotiator::test
