#include <doctest/doctest.h>

#include "schema/resources/amount.h"
#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {

TEST_CASE("a job gets the time limit, memory and exclusiveness of the partition that it runs in") {
  Site site(
      "NodeName=n1 CPUs=4 RealMemory=8000\nPartitionName=off Nodes=n1 State=DOWN\n"
      "PartitionName=whole Nodes=n1 MaxTime=10 OverSubscribe=EXCLUSIVE DefMemPerCPU=700");
  const Request more{.other_partitions = {"whole"}, .default_time = true, .default_memory = true};
  const Claim claim =
      site.claims_of(site.submit({.size = "cpu=2,mem=200", .time = 1h, .partition = "off", .more = more})).at(0);
  CHECK(claim.facts.time_limit == 10min);
  CHECK(amount_of(claim.charged, "cpu") == Amount::whole(4));
  CHECK(amount_of(claim.charged, "mem") == Amount::whole(1400));
}

TEST_CASE("all of a machine's memory is as much as the caps allow, and a job above them waits") {
  Site site(
      "NodeName=n1 CPUs=4 RealMemory=8000\nPartitionName=node Nodes=n1 MaxMemPerNode=1000\n"
      "PartitionName=cpu Nodes=n1 MaxMemPerCPU=300");
  const auto memory_in = [&](const char* partition) {
    const auto group = site.submit({.size = "cpu=2", .partition = partition, .more = {.all_memory = true}});
    return amount_of(site.claims_of(group).at(0).charged, "mem").floor();
  };
  CHECK(memory_in("node") == 1000);
  CHECK(memory_in("cpu") == 600);
  CHECK(site.reason(site.submit({.size = "cpu=1,mem=1001", .partition = "node"})) == "MaxMemPerLimit");
}

TEST_CASE("a waiting job does not start in a partition that has since been closed to it") {
  Site site(
      "NodeName=n1 CPUs=4 RealMemory=8000\nPartitionName=a Nodes=n1 DenyAccounts=root\n"
      "PartitionName=q Nodes=n1 AllowQos=high");
  CHECK(site.reason(site.submit({.partition = "a"})) == "AccountNotAllowed");
  CHECK(site.reason(site.submit({.partition = "q"})) == "QOSNotAllowed");
}

TEST_CASE("no name that a user makes up gains a place in line") {
  for (const char* order : {"", "PriorityType=priority/multifactor\nPriorityWeightFairshare=1000"}) {
    Site site(std::string("NodeName=n1 CPUs=1 RealMemory=8G\n") + order);
    for (const auto& [user, length] : {std::pair{"alice", 100s}, std::pair{"bob", 900s}}) {
      const auto group = site.submit({.user = user, .account = "first"});
      site.wait(length);
      site.end(group);
    }
    site.enqueue({.user = "bob", .account = "fresh"});
    site.enqueue({.user = "bob", .more = {.facts = {.accounting_group = "fresh"}}});
    site.enqueue({.user = "bob", .more = {.facts = {.accounting_group = "alice"}}});
    CHECK(site.running(site.submit({.user = "alice"})) == 1);
  }
}

}  // namespace allot::negotiator::test
