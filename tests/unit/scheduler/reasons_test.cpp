// A reason is sent only when it changes, so each way in which it can cease to be true must send another.
#include <doctest/doctest.h>

#include "schema/resources/blocker_text.h"
#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {
namespace {

const std::string kInOrder = "PriorityType=priority/basic\nSchedulerType=sched/backfill\n";

std::string words(const Site& site, int64_t group) {
  return describe(site.reasons.at(group));
}

Site with_low_and_high(const std::string& config, const std::string& high_fields = "") {
  Site site(config + "\nPreemptType=preempt/qos\nPreemptMode=REQUEUE");
  site.add(Entity::qos, "low");
  site.add(Entity::qos, "high", "Preempt=low " + high_fields);
  return site;
}

}  // namespace

TEST_CASE("once a preemptor has started, the rest of its group are told of the cap that it filled") {
  Site site = with_low_and_high("NodeName=n1 CPUs=2 RealMemory=8G", "MaxJobsPerUser=1");
  site.submit({.count = 2, .qos = "low"});
  const auto high = site.submit({.user = "bob", .count = 2, .qos = "high"});
  const auto later = site.submit({.user = "bob", .qos = "high"});
  CHECK(words(site, high) == "it starts when the jobs that are being stopped for it have gone");
  CHECK(site.reasons.at(later).used == Amount::whole(1));
  site.release_victims();
  CHECK(site.running(high) == 1);
  CHECK(site.reason(high) == "QOSMaxJobsPerUserLimit");
}

TEST_CASE("once a pool has taken back its guarantee, the rest of its group wait for room") {
  Site site("NodeName=n1 CPUs=4 RealMemory=8G");
  site.add(Entity::pool, "A", "Weight=1");
  site.add(Entity::pool, "B", "Weight=1");
  site.policy.accounts.parameters = {.pools_enabled = true, .immediate_preemption = true};
  site.reload();
  site.submit({.count = 4, .pool = "A"});
  const auto owed = site.submit({.user = "bob", .count = 3, .pool = "B"});
  site.release_victims();
  CHECK(site.running(owed) == 2);
  CHECK(words(site, owed) == "no suitable machine has 1 CPU free for it");
}

TEST_CASE("a job whose promised machine is drained no longer waits for its victim") {
  Site site = with_low_and_high("NodeName=n[1-2] CPUs=1 RealMemory=8G");
  site.submit({.qos = "low"});
  site.submit({});
  const auto high = site.submit({.qos = "high"});
  site.set_open("n1", false);
  site.cycle();
  CHECK(words(site, high) == "no suitable machine has 1 CPU free for it");
}

TEST_CASE("a job is told when the room or the token that it lacked comes free for one ahead of it") {
  for (const bool tokens : {false, true}) {
    Site site(kInOrder +
              (tokens ? "NodeName=n1 CPUs=8 RealMemory=8G\nA_LIMIT = 2" : "NodeName=n1 CPUs=2 RealMemory=8G"));
    const Job one{.tokens = "a"};
    const auto first = site.submit(one);
    site.submit(one);
    site.submit({.size = "cpu=2", .tokens = "a:2"});
    const auto small = site.submit(one);
    site.end(first);
    const std::string kept = tokens ? "what is free of limit a" : "the room that it would fit in";
    CHECK(words(site, small) == kept + " is kept for a job ahead of it");
  }
}

TEST_CASE("jobs are told of the reservation that keeps them off a machine which has come free, however many wait") {
  Site site("NodeName=n1 CPUs=1 RealMemory=8G");
  site.policy.accounts.reservations["r"] = {
      .name = "r", .start = site.now + 1h, .duration = 1h, .nodes = {"n1"}, .whole_nodes = true};
  site.reload();
  const auto running = site.submit({.time = 10min});
  for (int i = 0; i < 300; ++i) site.enqueue({.time = 2h});
  site.cycle();
  CHECK(site.reason(running + 300) == "Resources");
  site.end(running);
  for (int64_t group = running + 1; group <= running + 300; ++group) REQUIRE(site.reasons.at(group).limit == "r");
}

TEST_CASE("a reserve is no longer named once it would let the job in") {
  Site site(
      "NodeName=g1 CPUs=3 RealMemory=8G Gres=gpu:3\nReserveName=short JobsUnder=5:00:00 Min=gres/gpu:1 Max=gres/gpu:1");
  const auto first = site.submit({.size = "cpu=1,gres/gpu=2"});
  const auto second = site.submit({.size = "cpu=2,gres/gpu=1"});
  CHECK(site.reasons.at(second).limit == "short");
  site.submit({.size = "cpu=2"});
  site.end(first);
  CHECK(site.reason(second) == "Resources");
}

TEST_CASE("under strict order, a job behind a blocked one is told when its token has come free") {
  Site site("PriorityType=priority/basic\nSchedulerType=sched/builtin\nNodeName=n1 CPUs=2 RealMemory=8G\nA_LIMIT = 1");
  const auto holder = site.submit({.tokens = "a"});
  site.submit({});
  site.submit({.size = "cpu=2"});
  const auto behind = site.submit({.tokens = "a"});
  CHECK(site.reasons.at(behind).kind == BlockKind::token);
  site.end(holder);
  CHECK(site.reason(behind) == "Priority");
}

TEST_CASE("a job with two partitions is not behind itself, and names the one that it could run in") {
  Site site(kInOrder +
            "NodeName=n1 CPUs=1 RealMemory=8G\nPartitionName=a Nodes=ALL\nPartitionName=b Nodes=ALL PriorityTier=2\n"
            "PartitionName=brief Nodes=ALL MaxTime=1\nPartitionName=down Nodes=ALL State=DOWN");
  site.submit({.partition = "a"});
  CHECK(site.reason(site.submit({.partition = "a", .more = {.other_partitions = {"b"}}})) == "Resources");
  CHECK(site.reason(site.submit({.time = 1h, .partition = "brief", .more = {.other_partitions = {"down"}}})) ==
        "PartitionDown");
}

TEST_CASE("a job's earmark in one partition does not keep it from its token in another") {
  Site site(kInOrder +
            "NodeName=n[1-2] CPUs=1 RealMemory=8G\nPartitionName=a Nodes=n1\nPartitionName=b Nodes=n2\nX_LIMIT = 1");
  site.submit({.time = 1h, .partition = "a"});
  const auto in_the_way = site.submit({.partition = "b"});
  const auto either = site.submit({.tokens = "x", .partition = "a", .more = {.other_partitions = {"b"}}});
  site.end(in_the_way);
  CHECK(site.where(either) == "n2");
}

TEST_CASE("a job on several machines sees those that opened while none of its group waited") {
  Site site("NodeName=n[1-3] CPUs=1 RealMemory=8G");
  site.set_open("n2", false);
  site.set_open("n3", false);
  const auto wide = site.submit({.more = {.machines = 2}});
  CHECK(site.reason(wide) == "ReqNodeNotAvail");
  site.remove(wide);
  site.set_open("n2", true);
  site.scheduler->set_count({"s", site.demands.at(wide).group}, site.demands.at(wide).count = 1);
  site.cycle();
  CHECK(site.running(wide) == 1);
}

TEST_CASE("a job that would break a rule on the machines that have room is told the rule") {
  Site site("NodeName=g[1-2] CPUs=4 RealMemory=8G Gres=gpu:a:1\nLimitName=dear Per=user Max=gres/gpu:a:1");
  CHECK(site.reasons.at(site.submit({.size = "cpu=1,gres/gpu=1", .more = {.machines = 2}})).limit == "dear");
}

TEST_CASE("more jobs than a turn holds, which every pass must try, do not starve those behind them") {
  Site site = with_low_and_high(kInOrder + "NodeName=n1 CPUs=4 RealMemory=8G\nLimitName=one Per=user Max=cpu:1");
  site.submit({.qos = "low"});
  for (int i = 0; i < 600; ++i) site.enqueue({.qos = "high"});
  CHECK(site.running(site.submit({.user = "bob"})) == 1);
}

TEST_CASE("nobody is preempted for a token that a reservation would then keep from the preemptor") {
  Site site = with_low_and_high("NodeName=n1 CPUs=8 RealMemory=8G\nA_LIMIT = 2\nA_LIMIT_PREEMPTS = true");
  site.submit({.tokens = "a"});
  site.submit({.tokens = "a", .qos = "low"});
  site.policy.accounts.reservations["r"] = {
      .name = "r", .start = site.now, .resources = {{"license/a", Amount::whole(1)}}};
  site.reload();
  site.submit({.tokens = "a", .qos = "high"});
  CHECK(site.victims.empty());
}

}  // namespace allot::negotiator::test
