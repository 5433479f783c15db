#include <doctest/doctest.h>

#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {

namespace {

std::string users_granted(const Site& site, size_t from = 0) {
  std::string users;
  for (size_t i = from; i < site.granted.size(); ++i) users += site.granted[i].facts.user.front();
  return users;
}

GroupPriority priority_of(const Site& site, int64_t group) {
  for (const GroupPriority& priority : site.scheduler->priorities(site.now).groups) {
    if (priority.cluster == group) return priority;
  }
  return {};
}

double fair_share_of(const Site& site, const std::string& user) {
  for (const Share& share : site.scheduler->shares(site.now).tree) {
    if (share.user == user) return share.fair_share;
  }
  return -1;
}

void spend(Site& site, const std::string& user, const std::string& account, Seconds length) {
  site.scheduler->add_usage(
      {0, ClaimId{999}, {user, account, "normal"}, {{"cpu", Amount::whole(1)}}, site.now - length, site.now});
}

}  // namespace

TEST_CASE("a grant counts at once, so users share one cycle") {
  Site site("NodeName=n1 CPUs=6 RealMemory=8G");
  site.enqueue({.count = 9});
  site.enqueue({.user = "bob", .count = 9});
  site.cycle();
  CHECK(users_granted(site) == "ababab");
}

TEST_CASE("QoS priority goes first, then least use, then a user's own priority") {
  Site site("NodeName=n1 CPUs=1 RealMemory=8G");
  site.add(Entity::qos, "high", "Priority=5");
  const auto first = site.submit({});
  const auto low = site.submit({.priority = -5});
  const auto high = site.submit({.priority = 5});
  const auto bobs = site.submit({.user = "bob"});
  const auto urgent = site.submit({.qos = "high"});
  for (const auto group : {first, urgent, bobs, high, low}) {
    site.wait(10s);
    site.end(group);
  }
  CHECK(site.claims.empty());
}

TEST_CASE("an accounting group shares in place of its users") {
  Site site("NodeName=n1 CPUs=4 RealMemory=8G");
  for (const char* user : {"alice", "bob"})
    site.enqueue({.user = user, .count = 9, .account = "lab", .more = {.facts = {.accounting_group = "lab"}}});
  site.enqueue({.user = "carol", .count = 9});
  site.cycle();
  CHECK(users_granted(site) == "acac");
}

TEST_CASE("use halves in a half-life, and is the same after a restart") {
  const std::string config = "NodeName=n1 CPUs=1 RealMemory=8G\nPriorityDecayHalfLife=1-00:00:00";
  Site site(config);
  const auto group = site.submit({});
  site.wait(100s);
  CHECK(site.scheduler->shares(site.now).users.at(0).raw_usage == doctest::Approx(100).epsilon(0.001));
  site.end(group);
  Site restarted(config);
  restarted.wait(100s);
  for (const UsageTotal& total : site.scheduler->usage_totals()) restarted.scheduler->restore_usage(total);
  for (const Site* either : {&site, &restarted}) {
    CHECK(either->scheduler->shares(site.now + 24h).users.at(0).raw_usage == doctest::Approx(50).epsilon(0.001));
  }
}

TEST_CASE("first come is first served, and only the first in line waits for Resources") {
  Site site("NodeName=n1 CPUs=2 RealMemory=8G\nPriorityType=priority/basic");
  const auto first = site.submit({.count = 3});
  const auto second = site.submit({.user = "bob"});
  CHECK(site.reason(first) == "Resources");
  CHECK(site.reason(second) == "Priority");
  site.end(first);
  CHECK(users_granted(site) == "aaa");
  CHECK(site.reason(second) == "Resources");
}

TEST_CASE("the multifactor formula adds each weight times its factor") {
  Site site(
      "NodeName=n[1-2] CPUs=40 RealMemory=8G Gres=gpu:2\nPartitionName=a Nodes=n[1-2] PriorityJobFactor=1 State=DOWN\n"
      "PartitionName=b Nodes=n1 PriorityJobFactor=4\nPriorityType=priority/multifactor\nPriorityWeightAge=700\n"
      "PriorityWeightPartition=400\nPriorityWeightQOS=100\nPriorityWeightJobSize=80\nPriorityWeightAssoc=10\n"
      "PriorityWeightTRES=CPU=1000,GRES/gpu=3000");
  site.add(Entity::qos, "half", "Priority=5");
  site.add(Entity::qos, "top", "Priority=10");
  site.add(Entity::account, "lab", "Priority=3");
  const auto group = site.submit({.size = "cpu=10,gres/gpu=1", .partition = "a", .qos = "half", .account = "lab"});
  site.wait(24h);
  const GroupPriority priority = priority_of(site, group);
  const std::map<std::string, double> expected{{"age", 100},          {"partition", 100}, {"qos", 50},
                                               {"assoc", 10},         {"jobsize", 25},    {"tres/cpu", 125},
                                               {"tres/gres/gpu", 750}};
  for (const auto& entry : expected) CHECK(priority.weighted.at(entry.first) == doctest::Approx(entry.second));
  CHECK(priority.priority == 1160);

  PrioritySettings& flags = site.policy.settings.priority;
  flags.no_normal_assoc = flags.no_normal_partition = flags.no_normal_qos = flags.no_normal_tres = true;
  site.reload();
  CHECK(priority_of(site, group).priority == 100 + 400 + 500 + 30 + 25 + 10'000 + 3000);
}

TEST_CASE("age overtakes a QoS, but only up to PriorityMaxAge") {
  Site site(
      "NodeName=n1 CPUs=1 RealMemory=8G\nPriorityType=priority/multifactor\nPriorityWeightAge=100\n"
      "PriorityWeightQOS=50\nPriorityMaxAge=1:00:00\nEARMARK_AFTER = 100000");
  site.add(Entity::qos, "high", "Priority=1");
  site.submit({});
  const auto old = site.submit({});
  site.wait(2h);
  const auto young = site.submit({.qos = "high"});
  CHECK(site.why(old).place_in_line == 1);
  site.wait(40min);
  CHECK(site.why(young).place_in_line == 1);
}

TEST_CASE("jobs past MaxJobsAccrue do not age until there is room") {
  Site site(
      "NodeName=n1 CPUs=1 "
      "RealMemory=8G\nPriorityType=priority/multifactor\nPriorityWeightAge=100\nPriorityMaxAge=1:40:00");
  site.add(Entity::qos, "slow", "MaxJobsAccruePerUser=1");
  const auto running = site.submit({});
  const auto first = site.submit({.qos = "slow"});
  const auto second = site.submit({.qos = "slow"});
  site.wait(10min);
  CHECK(priority_of(site, first).priority == 10);
  CHECK(priority_of(site, second).weighted.at("age") == 0);
  site.end(running);
  site.wait(10s);
  site.wait(20min);
  CHECK(priority_of(site, second).priority == 20);
}

TEST_CASE("Fair Tree ranks every user of a busier account below every user of its sibling") {
  Site site("NodeName=n1 CPUs=1 RealMemory=8G\nPriorityType=priority/multifactor\nPriorityWeightFairshare=1000");
  site.add(Entity::account, "busy");
  site.add(Entity::account, "quiet");
  for (const char* user : {"alice", "bob"}) site.add(Entity::user, user, "Account=busy");
  site.add(Entity::user, "carol", "Account=quiet");
  site.add(Entity::user, "dave", "Account=quiet Fairshare=10");
  spend(site, "alice", "busy", 1000s);
  spend(site, "carol", "quiet", 100s);
  spend(site, "dave", "quiet", 500s);
  CHECK(fair_share_of(site, "dave") == 1);
  CHECK(fair_share_of(site, "carol") == 0.75);
  CHECK(fair_share_of(site, "bob") == 0.5);
  CHECK(fair_share_of(site, "alice") == 0.25);
  site.enqueue({.user = "bob", .account = "busy"});
  site.submit({.user = "carol", .account = "quiet"});
  CHECK(users_granted(site) == "c");
}

TEST_CASE("Balanced mode shares cores among submissions by their priority") {
  Site site("NodeName=n1 CPUs=16 RealMemory=8G");
  site.policy.accounts.parameters.balanced = true;
  site.reload();
  const auto normal = site.enqueue({.count = 20});
  const auto highest = site.submit({.count = 20, .more = {.priority_level = 2}});
  CHECK(site.running(normal) == 6);
  CHECK(site.running(highest) == 10);
}

}  // namespace allot::negotiator::test
