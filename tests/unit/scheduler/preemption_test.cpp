#include <doctest/doctest.h>

#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {

namespace {

std::string tiers_on(const std::string& nodes) {
  return nodes +
         "\nPreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\nPartitionName=low Nodes=ALL PriorityTier=1 "
         "GraceTime=7\n"
         "PartitionName=mid Nodes=ALL PriorityTier=2 PreemptMode=CANCEL\nPartitionName=top Nodes=ALL PriorityTier=3\n";
}

Site with_preempting_qos(const std::string& config, const std::string& low_fields = "") {
  Site site(config + "\nPreemptType=preempt/qos\nPreemptMode=REQUEUE");
  site.add(Entity::qos, "low", low_fields);
  site.add(Entity::qos, "high", "Preempt=low");
  return site;
}

}  // namespace

TEST_CASE("victims are of the lowest tier, then the fewest, then the most recently started") {
  Site site(tiers_on("NodeName=n1 CPUs=10 RealMemory=8G"));
  for (const Job& job : {Job{.size = "cpu=2", .partition = "low"}, Job{.size = "cpu=2", .partition = "low"},
                         Job{.count = 2, .partition = "low"}, Job{.size = "cpu=4", .partition = "mid"}}) {
    site.submit(job);
    site.wait(1s);
  }
  site.submit({.size = "cpu=2", .partition = "top"});
  CHECK(site.victim_groups() == "2");
  CHECK(site.victims.begin()->second.grace == 7s);
  site.release_victims();
  site.submit({.size = "cpu=4", .partition = "top"});
  CHECK(site.victim_groups() == "1 3 3");
  site.release_victims();
  site.submit({.partition = "top"});
  REQUIRE(site.victim_groups() == "4");
  CHECK(site.victims.begin()->second.cause == EndCause::preempted_for_good);
}

TEST_CASE("nobody is preempted for a job that would not then start") {
  Site site(tiers_on("NodeName=n1 CPUs=4 RealMemory=8G\nA_LIMIT = 1"));
  const auto fixed = site.submit({.partition = "top"});
  site.submit({.tokens = "a", .partition = "top"});
  site.submit({.count = 2, .partition = "low"});
  const auto big = site.submit({.size = "cpu=3", .partition = "top"});
  site.submit({.tokens = "a", .partition = "top"});
  CHECK(site.victims.empty());
  site.end(fixed);
  CHECK(site.victim_groups() == "3 3");
  site.release_victims();
  CHECK(site.running(big) == 1);
}

TEST_CASE("a victim that is slow to die brings no more victims, and what it frees is kept even from a better job") {
  Site site(tiers_on("NodeName=n1 CPUs=3 RealMemory=8G"));
  site.submit({.count = 2, .partition = "low"});
  site.submit({.partition = "top"});
  const auto wide = site.submit({.size = "cpu=2", .partition = "mid"});
  site.release(site.victims.begin()->first);
  site.wait(1min);
  CHECK(site.victims.size() == 1);
  const auto better = site.submit({.partition = "top"});
  CHECK(site.running(better) == 0);
  site.release(site.victims.begin()->first);
  const Decisions decisions = site.scheduler->cycle(site.now);
  CHECK(decisions.grants.at(0).claim.job.cluster == wide);
}

TEST_CASE("what was freed for a job that is removed goes to others") {
  Site site(tiers_on("NodeName=n1 CPUs=2 RealMemory=8G"));
  const auto low = site.submit({.count = 2, .partition = "low"});
  const auto top = site.submit({.size = "cpu=2", .partition = "top"});
  site.release(site.victims.begin()->first);
  site.cycle();
  site.scheduler->remove_group({"s", site.demands.at(top).group});
  site.cycle();
  CHECK(site.running(low) == 2);
}

TEST_CASE("a claim that is stopping anyway spares another") {
  Site site(tiers_on("NodeName=n1 CPUs=2 RealMemory=8G"));
  site.submit({.partition = "low"});
  site.scheduler->mark_stopping(site.claims_of(site.submit({.partition = "top"})).at(0).id);
  site.submit({.partition = "top"});
  CHECK(site.victims.empty());
}

TEST_CASE("a job is exempt for its PreemptExemptTime, which the estimate allows for") {
  Site site = with_preempting_qos("NodeName=n1 CPUs=1 RealMemory=8G", "PreemptExemptTime=1-00:00:00");
  site.submit({.qos = "low"});
  const auto high = site.submit({.qos = "high"});
  CHECK(site.why(high).estimated_start == site.now + 24h);
  site.wait(24h - 1s);
  CHECK(site.victims.empty());
  site.wait(1s);
  CHECK(site.victims.size() == 1);
}

TEST_CASE("a preemptor goes before a job that it could preempt at once, but not before one that starts exempt") {
  for (const bool exempt : {false, true}) {
    Site site = with_preempting_qos("NodeName=n1 CPUs=1 RealMemory=8G", exempt ? "PreemptExemptTime=10" : "");
    const auto low = site.enqueue({.qos = "low"});
    site.submit({.qos = "high"});
    CHECK(site.running(low) == (exempt ? 1 : 0));
    CHECK(site.victims.empty());
  }
}

TEST_CASE("a job preempts for a token only where the admin allows it") {
  for (const bool allowed : {false, true}) {
    Site site =
        with_preempting_qos(std::string("NodeName=n[1-2] CPUs=2 RealMemory=8G\nA_LIMIT = 3\nA_LIMIT_PREEMPTS = ") +
                            (allowed ? "true" : "false"));
    site.submit({.count = 3, .tokens = "a", .qos = "low"});
    const auto high = site.submit({.tokens = "a:2", .qos = "high"});
    CHECK(site.victims.size() == (allowed ? 2 : 0));
    site.release_victims();
    CHECK(site.running(high) == (allowed ? 1 : 0));
  }
}

TEST_CASE("caps are tested as if the victims had ended, but are no reason to preempt") {
  Site site = with_preempting_qos("NodeName=n1 CPUs=3 RealMemory=8G\nLimitName=two Per=user Max=cpu:2");
  site.submit({.count = 2, .qos = "low"});
  site.wait(1s);
  const auto high = site.submit({.qos = "high"});
  CHECK(site.victims.empty());
  site.submit({.user = "bob", .qos = "low"});
  site.wait(1s);
  site.submit({.user = "carol", .count = 0});
  CHECK(site.victim_groups() == "1");
  site.release_victims();
  CHECK(site.running(high) == 1);
}

TEST_CASE("a job on several machines preempts on each, and one on several is a single victim") {
  Site site(tiers_on("NodeName=n[1-3] CPUs=1 RealMemory=8G"));
  site.submit({.partition = "low", .more = {.machines = 2}});
  site.submit({.partition = "low"});
  const auto wide = site.submit({.partition = "top", .more = {.machines = 3}});
  CHECK(site.victim_groups() == "1 2");
  site.release_victims();
  CHECK(site.where(wide) == "n1 n2 n3");
}

TEST_CASE("resource pools lend idle cores, and take them back gracefully or at once") {
  Site site("NodeName=n1 CPUs=11 RealMemory=8G");
  site.add(Entity::pool, "A", "Weight=60");
  site.add(Entity::pool, "B", "Weight=40");
  site.policy.accounts.parameters.pools_enabled = true;
  site.reload();
  const auto a = site.submit({.count = 20, .pool = "A"});
  const auto b = site.submit({.user = "carol", .count = 20, .size = "cpu=2", .pool = "B"});
  CHECK(site.running(a) == 11);
  site.end(a);
  site.end(a);
  CHECK(site.running(b) == 1);
  site.policy.accounts.parameters.immediate_preemption = true;
  site.reload();
  site.cycle();
  site.release_victims();
  CHECK(site.victims.empty());
  CHECK(site.scheduler->resource_pools().pools == std::vector<ResourcePoolUse>{{"A", 60, 6, Amount::whole(7)},
                                                                               {"B", 40, 4, Amount::whole(4)},
                                                                               {"Default", 0, 1, {}}});
}

}  // namespace allot::negotiator::test
