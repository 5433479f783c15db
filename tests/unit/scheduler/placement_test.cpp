#include <doctest/doctest.h>

#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {

namespace {

Machine with_fixed_slots(int count) {
  Machine machine{.name = "m", .ad = {{"Speed", "SlotID * 10"}, {"Start", "TARGET.Project =!= \"banned\""}}};
  for (int id = 1; id <= count; ++id) machine.slots.push_back({id, false, {{"cpu", Amount::whole(2)}}});
  return machine;
}

}  // namespace

TEST_CASE("small jobs are packed, and lighter machines are used first") {
  Site site("NodeName=n[1-2] CPUs=4 RealMemory=8G Weight=5\nNodeName=light CPUs=2 RealMemory=8G Weight=1");
  CHECK(site.where(site.submit({.count = 5})) == "light light n1 n1 n1");
  CHECK(site.where(site.submit({.size = "cpu=4"})) == "n2");
}

TEST_CASE("jobs without GPUs leave a core beside each idle GPU while they can") {
  Site site("NodeName=g[1-2] CPUs=3 RealMemory=8G Gres=gpu:2\nNodeName=c CPUs=1 RealMemory=8G");
  CHECK(site.where(site.submit({.count = 4})) == "c g1 g2 g1");
}

TEST_CASE("jobs get different GPUs, and pay for the type that they get") {
  Site site("NodeName=n1 CPUs=8 RealMemory=8G Gres=gpu:a100:3,gpu:k80:1\nLimitName=dear Per=user Max=gres/gpu:a100:1");
  const auto group = site.submit({.count = 4, .size = "cpu=1,gres/gpu=1"});
  const auto claims = site.claims_of(group);
  REQUIRE(claims.size() == 2);
  CHECK(claims[0].parts[0].devices == std::vector<Device>{{"gres/gpu", "a100", "0"}});
  CHECK(claims[1].parts[0].devices == std::vector<Device>{{"gres/gpu", "k80", "3"}});
  CHECK(amount_of(claims[0].charged, "gres/gpu:a100") == Amount::whole(1));
  CHECK(site.reasons.at(group).limit == "dear");
  site.end(group);
  CHECK(site.running(group) == 2);
}

TEST_CASE("an untyped request is spread over types only when it must be") {
  Site site("NodeName=n1 CPUs=8 RealMemory=8G Gres=gpu:a100:1,gpu:k80:3,gpu:1");
  CHECK(amount_of(site.claims_of(site.submit({.size = "cpu=1,gres/gpu=2"})).at(0).charged, "gres/gpu:k80") ==
        Amount::whole(2));
  CHECK(site.claims_of(site.submit({.size = "cpu=1,gres/gpu=3"})).at(0).parts[0].devices.size() == 3);
}

TEST_CASE("an exclusive job waits for an empty machine and is charged all its CPUs") {
  Site site("NodeName=n1 CPUs=4 RealMemory=8G");
  const auto small = site.submit({});
  const auto alone = site.submit({.more = {.exclusive = true}});
  CHECK(site.running(alone) == 0);
  site.end(small);
  CHECK(amount_of(site.claims_of(alone).at(0).charged, "cpu") == Amount::whole(4));
  CHECK(site.running(site.submit({})) == 0);
}

TEST_CASE("an exclusive job on several machines waits for ones that its cap allows") {
  Site site(
      "NodeName=s[1-2] CPUs=2 RealMemory=8G\nNodeName=big[1-2] CPUs=8 RealMemory=8G\nLimitName=few Per=user Max=cpu:4");
  const auto first = site.submit({.user = "bob", .count = 2, .size = "cpu=2"});
  const auto pair = site.submit({.more = {.machines = 2, .exclusive = true}});
  CHECK_FALSE(site.reasons.at(pair).never);
  CHECK(site.reasons.at(site.submit({.more = {.machines = 3, .exclusive = true}})).never);
  site.end(first);
  site.end(first);
  CHECK(site.where(pair) == "s1 s2");
}

TEST_CASE("requirements, rank and START choose among fixed slots") {
  Site site("");
  site.scheduler->set_machine(with_fixed_slots(4), true);
  const auto ranked = site.submit({.count = 4, .more = {.ad = {{"Requirements", "Speed < 40"}, {"Rank", "Speed"}}}});
  REQUIRE(site.running(ranked) == 3);
  CHECK(site.claims_of(ranked).front().parts[0].slot == 3);
  const auto banned = site.submit({.more = {.ad = {{"Project", "\"banned\""}}}});
  CHECK(site.reasons.at(banned).never);
  CHECK(site.running(site.submit({})) == 1);
}

TEST_CASE("tokens may depend on the slot") {
  Site site("FAST_LIMIT = 1\nSLOW_LIMIT = 2");
  site.scheduler->set_machine(with_fixed_slots(6), true);
  const AdText ad{{"ConcurrencyLimits", R"(TARGET.Speed > 30 ? "fast" : "slow")"}};
  const auto group = site.submit({.count = 6, .more = {.ad = ad, .tokens_depend_on_machine = true}});
  CHECK(site.running(group) == 3);
  CHECK(site.reasons.at(group).kind == BlockKind::token);
  site.end(group);
  CHECK(site.granted.back().limits == "slow");
}

TEST_CASE("a START that reads the clock is looked at again") {
  Site site("");
  Machine machine = with_fixed_slots(1);
  machine.ad["Start"] = "time() >= 1800000005";
  site.scheduler->set_machine(machine, true);
  const auto group = site.submit({});
  CHECK(site.running(group) == 0);
  CHECK_FALSE(site.why(group).never);
  site.wait(7s);
  CHECK(site.running(group) == 1);
}

TEST_CASE("a job that only the clock keeps off a machine is not told that it can never run") {
  Site site("NodeName=n1 CPUs=2 RealMemory=8G");
  const auto submit = [&](const std::string& size, const std::string& requirements) {
    return site.submit({.size = size, .more = {.ad = {{"Requirements", requirements}, {"Rank", "time()"}}}});
  };
  const auto early = submit("cpu=1", "time() >= 1800000005");
  CHECK_FALSE(site.reasons.at(early).never);
  const Explanation why = site.why(early);
  CHECK_FALSE(why.never);
  CHECK(std::ranges::count(why.conditions, 0, &MachineCondition::never) == std::ssize(why.conditions));
  CHECK(std::ranges::count(why.conditions, 1, &MachineCondition::not_now) == 1);
  CHECK(site.why(submit("cpu=3", "time() >= 1800000005")).never);
  CHECK(site.why(submit("cpu=1", R"(time() >= 1800000005 && TARGET.Machine == "n2")")).never);
  CHECK(site.why(submit("cpu=1", R"(TARGET.Machine == "n2")")).never);
  site.wait(7s);
  CHECK(site.running(early) == 1);
}

TEST_CASE("a requirement that reads the clock moves its job, and its earmark, from one machine to another") {
  Site site("NodeName=n[1-2] CPUs=2 RealMemory=8G\nSchedulerType=sched/backfill");
  const auto first = site.submit({.size = "cpu=1", .time = 900s, .more = {.required_nodes = {"n1"}}});
  const auto second = site.submit({.size = "cpu=1", .time = 900s, .more = {.required_nodes = {"n2"}}});
  const AdText moving{{"Requirements", R"(TARGET.Machine == (time() < 1800000005 ? "n1" : "n2"))"}};
  const auto wide = site.submit({.size = "cpu=2", .time = 900s, .more = {.ad = moving}});
  const auto behind = site.submit({.size = "cpu=1", .time = 2000s, .more = {.required_nodes = {"n1"}}});
  CHECK(site.running(behind) == 0);
  site.wait(7s);
  CHECK(site.running(behind) == 1);
  site.end(first);
  site.end(behind);
  CHECK(site.running(wide) == 0);
  site.end(second);
  CHECK(site.where(wide) == "n2");
}

TEST_CASE("a job on several machines starts whole or not at all, and holds its token once") {
  Site site("NodeName=n[1-3] CPUs=2 RealMemory=8G\nA_LIMIT = 1");
  const auto first = site.submit({.size = "cpu=2", .more = {.required_nodes = {"n3"}}});
  const auto wide = site.submit({.size = "cpu=2", .tokens = "a", .more = {.machines = 2, .required_nodes = {"n3"}}});
  CHECK(site.running(wide) == 0);
  site.end(first);
  CHECK(site.where(wide) == "n3 n1");
  CHECK(amount_of(site.claims_of(wide).at(0).charged, "node") == Amount::whole(2));
  CHECK(site.scheduler->counter_total("license/a", site.now) == Amount::whole(1));
  CHECK(site.reasons.at(site.submit({.more = {.machines = 4}})).never);
}

TEST_CASE("a drained machine takes no job until it is open again") {
  Site site("NodeName=n[1-3] CPUs=1 RealMemory=8G");
  site.cycle();
  site.scheduler->set_machine_open("n2", false);
  const auto wide = site.submit({.more = {.machines = 3}});
  CHECK(site.reason(wide) == "ReqNodeNotAvail");
  CHECK_FALSE(site.reasons.at(wide).never);
  site.scheduler->set_machine_open("n2", true);
  site.cycle();
  CHECK(site.running(wide) == 1);
}

TEST_CASE("a job runs in the first of its partitions that has room") {
  Site site(
      "NodeName=n[1-3] CPUs=1 RealMemory=8G\nPartitionName=a Nodes=n2\nPartitionName=b Nodes=n1 MaxTime=60\n"
      "PartitionName=off Nodes=n3 State=DOWN");
  const auto group = site.submit({.count = 3, .partition = "off", .more = {.other_partitions = {"a", "b"}}});
  CHECK(site.where(group) == "n2 n1");
  CHECK(site.claims_of(group).back().facts.partition == "b");
  CHECK(site.reason(group) == "Resources");
  CHECK(site.reason(site.submit({.partition = "off"})) == "PartitionDown");
  CHECK(site.reason(site.submit({.time = 2h, .partition = "b"})) == "PartitionTimeLimit");
}

TEST_CASE("a pilot takes only jobs whose time limit ends before it does") {
  Site site("");
  site.scheduler->set_machine(
      {.name = "pilot", .slots = {{1, true, {{"cpu", Amount::whole(4)}}}}, .retires = site.now + 1h}, true);
  CHECK(site.running(site.submit({.time = 61min})) == 0);
  CHECK(site.running(site.submit({.time = 59min})) == 1);
  site.wait(2min);
  CHECK(site.running(site.submit({.time = 59min})) == 0);
}

}  // namespace allot::negotiator::test
