#include <doctest/doctest.h>

#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {

TEST_CASE("why names every limit with its holders, the machines ruled out, and what would help") {
  Site site("NodeName=n[1-2] CPUs=4 RealMemory=8G\nNodeName=small CPUs=1 RealMemory=8G\nA_LIMIT = 3\nB_LIMIT = 1");
  site.submit({.user = "bob", .size = "cpu=3", .tokens = "a:2,b", .time = 1h});
  site.submit({.user = "bob", .size = "cpu=3", .time = 2h});
  const Explanation why = site.why(site.submit({.count = 2, .size = "cpu=2", .tokens = "a:2,b", .time = 30min}), 1);
  REQUIRE(why.blockers.size() == 3);
  CHECK(describe(why.blockers[0]) == "limit a: needs 2, with 2 of 3 in use");
  CHECK(why.blockers[0].holders == std::vector<Holder>{{{1, 0}, "s", "bob", Amount::whole(2), site.now + 1h}});
  CHECK(why.blockers[1].limit == "b");
  CHECK(why.blockers[2].kind == BlockKind::resources);
  CHECK(why.conditions == std::vector<MachineCondition>{{"2 CPUs", 1, 2}});
  CHECK(why.place_in_line == 2);
  CHECK(why.estimated_start == site.now + 90min);
  // No machine has two CPUs free, so neither limit is worth raising, and no one change of the job's would help.
  CHECK(why.remedies.empty());
}

TEST_CASE("why explains a job that is not waiting, and tells never from not now") {
  Site site("NodeName=n[1-2] CPUs=4 RealMemory=8G");
  site.cycle();
  const Job job{.size = "cpu=1,mem=64G", .more = {.ad = {{"Requirements", R"(Machine == "n2" && Cpus > 1)"}}}};
  const Explanation why = site.scheduler->explain("s", {demand_for(job, 0, site.now)}, site.now);
  CHECK(why.never);
  CHECK(why.summary == "it can never run as it is: no machine has 64 GiB of memory");
  CHECK(why.conditions.at(0) == MachineCondition{R"(Machine == "n2")", 1, 0});
  CHECK(site.why(site.submit(job)).remedies ==
        std::vector<std::string>{"ask for 8 GiB of memory: allot qedit 1.0 RequestMemory=8192 (it starts at once)"});
}

TEST_CASE("where no smaller size would do, why names the conditions to change") {
  Site site("NodeName=n1 CPUs=4 RealMemory=8G Features=fast\nNodeName=n2 CPUs=4 RealMemory=4G Gres=gpu:1");
  CHECK(site.why(site.submit({.size = "mem=18G", .more = {.features = "slow"}})).hints ==
        std::vector<std::string>{"change what no machine has: features slow; 18 GiB of memory"});
  CHECK(site.why(site.submit({.size = "gres/gpu=1", .more = {.features = "fast"}})).hints ==
        std::vector<std::string>{"give up one of these, which too few machines have together: features fast; 1 GPU"});
}

TEST_CASE("why names the earmark in the way, and the time limit that would pass it") {
  Site site("NodeName=n1 CPUs=2 RealMemory=8G\nPriorityType=priority/basic\nSchedulerType=sched/backfill");
  site.submit({.time = 1h});
  const auto big = site.submit({.user = "bob", .size = "cpu=2", .time = 1h});
  const Explanation why = site.why(site.submit({.time = 3h}));
  CHECK(why.summary.find("2.0 of bob") != std::string::npos);
  CHECK(why.remedies == std::vector<std::string>{
                            "give it a time limit of 00:59:00: allot qedit 3.0 TimeLimit=3540 (it starts at once)"});
  CHECK(why.estimated_start == site.now + 2h);
  CHECK(site.why(big).blockers.at(0).kind == BlockKind::resources);
}

TEST_CASE("limits list what is used, who holds it and how many jobs each stops") {
  Site site("NodeName=n1 CPUs=8 RealMemory=8G\nA_LIMIT = 1\nB_LIMIT = 5\nLimitName=few Per=user Max=jobs:2");
  site.submit({.count = 4, .tokens = "a,free"});
  site.submit({.count = 2});
  std::vector<std::string> rows;
  for (const LimitUse& use : site.scheduler->limits({.with_holders = true}, site.now).limits) {
    rows.push_back(use.limit.limit + "/" + use.limit.key + " " + to_string(use.limit.used) + " " +
                   std::to_string(use.waiting) + " " + std::to_string(use.limit.holders.size()));
  }
  CHECK(rows == std::vector<std::string>{"a/ 1 3 1", "b/ 0 0 0", "free/ 1 0 1", "few/user alice 2 4 2"});
}

TEST_CASE("a carved-up slot shows what is left, and one more slot for each job") {
  Site site("NodeName=n1 CPUs=8 RealMemory=8G Gres=gpu:2");
  site.submit(
      {.size = "cpu=2,mem=1G,gres/gpu=1", .tokens = "a:2", .more = {.ad = {{"ConcurrencyLimits", "\"A:2.0\""}}}});
  const auto slots = site.scheduler->slots(site.now).slots;
  REQUIRE(slots.size() == 2);
  CHECK(slots[0].ad.at("Cpus") == "6");
  CHECK(slots[0].ad.at("Memory") == "7168");
  CHECK(slots[1].ad.at("Name") == "\"slot1_1@n1\"");
  CHECK(slots[1].ad.at("GlobalJobId") == "\"s#1.0\"");
  CHECK(slots[1].ad.at("ConcurrencyLimits") == "\"a:2.0\"");
  CHECK(slots[1].ad.at("AssignedGPUs") == "\"0\"");
}

}  // namespace allot::negotiator::test
