#include <doctest/doctest.h>

#include "config/settings.h"
#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {
namespace {

const std::string kSharedVcs =
    "NodeName=n1 CPUs=32 RealMemory=16G\nVCS_LIMIT = 10\nVCS_LIMIT_SHARES = apollo:70, gemini:30\n";

Job vcs_jobs(const std::string& account, int64_t count, const std::string& tokens = "vcs") {
  return {.user = account + "_user", .count = count, .tokens = tokens, .account = account};
}

void end_some(Site& site, int64_t group, int jobs) {
  for (int i = 0; i < jobs; ++i) site.end(group);
}

std::string config_error(const std::string& text) {
  const auto loaded = config::parse_settings(text);
  return loaded ? "" : loaded.error().message;
}

}  // namespace

TEST_CASE("an idle share is lent, and each seat that comes free goes to whoever is furthest below") {
  Site site(kSharedVcs + "PriorityType=priority/basic");
  const auto gemini = site.submit(vcs_jobs("gemini", 30));
  CHECK(site.running(gemini) == 10);
  const auto apollo = site.submit(vcs_jobs("apollo", 30));
  CHECK(site.why(apollo).summary.ends_with("account apollo holds 0 of its share of 7"));
  end_some(site, gemini, 10);
  CHECK(site.running(apollo) == 7);
  end_some(site, apollo, 3);
  CHECK(site.running(gemini) == 3);
}

TEST_CASE("a share covers its subtree, holds against a higher tier, and an account without one only borrows") {
  Site site(kSharedVcs + "PartitionName=low Nodes=n1\nPartitionName=high Nodes=n1 PriorityTier=9");
  site.add(Entity::account, "apollo");
  site.add(Entity::account, "lander", "Parent=apollo");
  Job outside = vcs_jobs("other", 30);
  outside.partition = "high";
  const auto other = site.submit(outside);
  Job inside = vcs_jobs("lander", 8);
  inside.partition = "low";
  const auto lander = site.submit(inside);
  end_some(site, other, 9);
  CHECK(site.running(lander) == 8);
  CHECK(site.running(other) == 2);
}

TEST_CASE("seats are not left idle for a share whose jobs cannot use them") {
  Site site(kSharedVcs + "LimitName=few Per=user Max=jobs:2 User=apollo_user");
  const auto apollo = site.submit(vcs_jobs("apollo", 30));
  Job too_large = vcs_jobs("apollo", 1);
  too_large.size = "cpu=32";
  too_large.user = "other";
  site.submit(too_large);
  CHECK(site.running(site.submit(vcs_jobs("gemini", 30))) == 8);
  CHECK(site.running(apollo) == 2);
}

TEST_CASE("a wide job within its share gathers seats at once") {
  Site site(kSharedVcs + "PriorityType=priority/basic");
  const auto gemini = site.submit(vcs_jobs("gemini", 30));
  const auto wide = site.submit(vcs_jobs("apollo", 1, "vcs:4"));
  end_some(site, gemini, 3);
  CHECK(site.running(gemini) == 7);
  CHECK(site.reasons.at(gemini).kind == BlockKind::priority);
  site.end(gemini);
  CHECK(site.running(wide) == 1);
}

TEST_CASE("with NAME_LIMIT_PREEMPTS a share takes back only what it lent, whatever the tiers, and keeps it") {
  Site site(kSharedVcs +
            "VCS_LIMIT_PREEMPTS = true\nPreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\n"
            "PartitionName=low Nodes=n1\nPartitionName=high Nodes=n1 PriorityTier=9");
  Job borrowing = vcs_jobs("gemini", 30);
  borrowing.partition = "high";
  const auto gemini = site.submit(borrowing);
  Job owed = vcs_jobs("apollo", 30);
  owed.partition = "low";
  const auto apollo = site.submit(owed);
  REQUIRE(site.victims.size() == 7);
  CHECK(site.victims.begin()->second.detail.starts_with("preempted to give account apollo its share of limit vcs"));
  site.release_victims();
  CHECK(site.running(apollo) == 7);
  CHECK(site.running(gemini) == 3);
  CHECK(site.victims.empty());
}

TEST_CASE("a job that a share took a seat from does not preempt back through another of its choices") {
  Site site(
      "NodeName=n1 CPUs=32 RealMemory=16G\nVCS_LIMIT = 1\nVCS_LIMIT_SHARES = apollo:1\nVCS_LIMIT_PREEMPTS = true\n"
      "DB_LIMIT = 1\nDB_LIMIT_PREEMPTS = true\nPreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\n"
      "PartitionName=low Nodes=n1\nPartitionName=high Nodes=n1 PriorityTier=9");
  Job borrowing = vcs_jobs("gemini", 2, "vcs|db");
  borrowing.partition = "high";
  Job owed = vcs_jobs("apollo", 1, "vcs,db");
  owed.partition = "low";
  const auto apollo = site.submit(owed);
  const auto gemini = site.submit(borrowing);
  CHECK(site.victims.empty());
  CHECK(site.running(apollo) == 1);
  CHECK(site.running(gemini) == 0);
}

TEST_CASE("shares divide the seats that are not in use outside the pool") {
  Site site(
      "NodeName=n1 CPUs=32 RealMemory=16G\nVCS_LIMIT = 10\nVCS_LIMIT_PROBE = true\nVCS_LIMIT_PREEMPTS = "
      "true\nVCS_LIMIT_SHARES = apollo:1 gemini:1");
  site.scheduler->set_supply("vcs", {.outside = Amount::whole(6)});
  site.submit(vcs_jobs("gemini", 30));
  site.submit(vcs_jobs("apollo", 30));
  CHECK(site.victims.size() == 2);
}

TEST_CASE("shares that cannot be read are refused with the place") {
  CHECK(config_error("A_LIMIT = 2\nA_LIMIT_SHARES = x:1, y").find(":2: A_LIMIT_SHARES: 'y' needs a weight") !=
        std::string::npos);
  CHECK(config_error("A_LIMIT = 2\nA_LIMIT_SHARES = x:1, X:2").find("two shares") != std::string::npos);
  CHECK(config_error("A_LIMIT = 2\nA_LIMIT_SHARES = x : 70%, y=30% # agreed").empty());
  CHECK(config_error("GROUP_NAMES = lab.x").find("its parent lab is not") != std::string::npos);
}

TEST_CASE("a job takes the first of its alternatives that fits, and preempts for none while another is free") {
  Site site(
      "NodeName=n1 CPUs=8 RealMemory=16G\nA_LIMIT = 1\nB_LIMIT = 2\nA_LIMIT_PREEMPTS = "
      "true\nPreemptType=preempt/qos\nPreemptMode=REQUEUE");
  site.add(Entity::qos, "high", "Preempt=normal");
  const auto low = site.submit({.tokens = "a"});
  const auto first = site.submit({.tokens = "a | b:2, db", .qos = "high"});
  CHECK(site.victims.empty());
  CHECK(site.claims_of(first).at(0).limits == "b:2,db");
  const auto second = site.submit({.tokens = "b|a"});
  CHECK(site.why(second).summary.find("; with a, limit a: needs 1") != std::string::npos);
  site.end(low);
  CHECK(site.claims_of(second).at(0).limits == "a");
}

TEST_CASE("under strict order a job's first alternative does not keep it from its second") {
  Site site("NodeName=n1 CPUs=8 RealMemory=16G\nA_LIMIT = 1\nB_LIMIT = 1\nSchedulerType=sched/builtin");
  CHECK(site.running(site.submit({.count = 3, .tokens = "a|b"})) == 2);
}

TEST_CASE("a magnetic reservation serves its guests' jobs, also those that waited before it began") {
  Site site("NodeName=n1 CPUs=8 RealMemory=16G\nVCS_LIMIT = 3");
  site.add(Entity::reservation, "r", "StartTime=now+1hour Duration=60 Licenses=vcs:2 Users=alice Flags=MAGNETIC");
  const auto bob = site.submit({.user = "bob", .count = 2, .tokens = "vcs"});
  const auto alice = site.submit({.count = 3, .tokens = "vcs"});
  CHECK(site.running(alice) == 0);
  site.wait(1h);
  CHECK(site.running(alice) == 2);
  CHECK(site.claims_of(alice).at(0).facts.reservation == "r");
  CHECK(site.running(bob) == 1);
  CHECK(site.claims_of(site.submit({})).at(0).facts.reservation.empty());
}

TEST_CASE("a job that is too large for its reservation of licences is not told that it is about to start") {
  Site site("NodeName=n1 CPUs=8 RealMemory=16G\nVCS_LIMIT = 4");
  site.add(Entity::reservation, "r", "StartTime=now Duration=60 Licenses=vcs:2 Users=alice Flags=MAGNETIC");
  const Explanation guest = site.why(site.submit({.tokens = "vcs:3"}));
  CHECK(guest.summary.starts_with("reservation r keeps 2 vcs"));
  CHECK(guest.estimated_start == site.now + 1h);
  CHECK(site.why(site.submit({.tokens = "vcs:3", .reservation = "r"})).never);
  const Explanation behind = site.why(site.submit({.count = 2, .tokens = "vcs:2", .reservation = "r"}));
  CHECK_FALSE(behind.never);
  CHECK_FALSE(behind.estimated_start);
}

TEST_CASE("each alternative that a job lacks is in its way, and is said once for all its partitions") {
  Site site(
      "NodeName=n1 CPUs=8 RealMemory=16G\nA_LIMIT = 1\nB_LIMIT = 1\nPartitionName=p Nodes=n1\nPartitionName=q "
      "Nodes=n1");
  const Explanation why =
      site.why(site.submit({.count = 3, .tokens = "a|b", .partition = "p", .more = {.other_partitions = {"q"}}}));
  CHECK(why.summary == "limit a: needs 1, with 1 of 1 in use; with b, limit b: needs 1, with 1 of 1 in use");
  REQUIRE(why.blockers.size() == 2);
  CHECK(why.blockers.back().holders.size() == 1);
  CHECK(why.remedies.size() == 2);
}

TEST_CASE("a job that waits for one token leaves no wide job to starve, on another token or on machines") {
  Site site(
      "NodeName=n1 CPUs=32 RealMemory=16G\nNodeName=m1 CPUs=4 RealMemory=16G Features=m\nA_LIMIT = 1\nB_LIMIT = 4\n"
      "SchedulerType=sched/backfill\nPriorityType=priority/basic");
  const Request on_m{.features = "m"};
  const Request on_n{.required_nodes = {"n1"}};
  site.submit({.count = 2, .tokens = "a", .time = 100h, .more = on_n});
  const auto seats = site.submit({.count = 4, .tokens = "b", .time = 1h, .more = on_n});
  const auto cores = site.submit({.count = 4, .time = 1h, .more = on_m});
  const auto wide_in_cores = site.submit({.size = "cpu=4", .time = 1h, .more = on_m});
  const auto wide_in_seats = site.submit({.tokens = "b:4", .time = 1h, .more = on_n});
  site.submit({.count = 99, .tokens = "b", .time = 2h, .more = on_n});
  site.submit({.count = 99, .time = 2h, .more = on_m});
  end_some(site, seats, 4);
  end_some(site, cores, 4);
  CHECK(site.running(wide_in_seats) == 1);
  CHECK(site.running(wide_in_cores) == 1);
}

TEST_CASE("groups share the CPUs by their quotas, and only those that accept surplus pass them") {
  Site site(
      "NodeName=n1 CPUs=12 RealMemory=16G\nPriorityType=priority/basic\nGROUP_NAMES = a, b, c\nGROUP_QUOTA_a = 2\n"
      "GROUP_QUOTA_b = 4\nGROUP_QUOTA_DYNAMIC_c = 0.5\nGROUP_ACCEPT_SURPLUS = true\nGROUP_ACCEPT_SURPLUS_c = false");
  const auto jobs_of = [&](const std::string& group) {
    return site.submit({.count = 99, .more = {.facts = {.accounting_group = group}}});
  };
  const auto c = jobs_of("c");
  CHECK(site.running(c) == 6);
  CHECK(site.reasons.at(c).key == "group c");
  const auto a = jobs_of("a");
  const auto b = jobs_of("b");
  end_some(site, a, 6);
  CHECK(site.running(b) == 4);
  site.remove(c);
  end_some(site, c, 6);
  CHECK(site.running(a) == 4);
  CHECK(site.running(b) == 8);
}

}  // namespace allot::negotiator::test
