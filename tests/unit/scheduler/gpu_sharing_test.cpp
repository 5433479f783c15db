#include <doctest/doctest.h>

#include "schema/base/text.h"
#include "schema/resources/blocker_text.h"
#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {
namespace {

// Those of each of its running jobs: "0 1,2".
std::string gpus_held(const Site& site, int64_t group) {
  std::vector<std::string> jobs;
  for (const Claim& claim : site.claims_of(group)) {
    std::vector<std::string> ids;
    for (const Device& device : claim.parts.front().devices) ids.push_back(device.id);
    jobs.push_back(join(ids));
  }
  return join(jobs, " ");
}

Job on_gpus(const std::string& amount, int64_t count = 1) {
  return {.count = count, .size = "cpu=1,gres/" + amount};
}

}  // namespace

TEST_CASE("fractions are packed on one GPU, and what is left of two makes no whole one") {
  Site site("NodeName=g CPUs=16 RealMemory=8G Gres=gpu:3");
  CHECK(gpus_held(site, site.submit(on_gpus("gpu=1"))) == "0");
  const int64_t large = site.submit(on_gpus("gpu=0.6", 3));
  CHECK(gpus_held(site, large) == "1 2");
  CHECK(describe(site.reasons.at(large)) == "no suitable machine has 1 CPU and 0.6 GPUs on one device free for it");
  CHECK(gpus_held(site, site.submit(on_gpus("gpu=0.2", 3))) == "1 1 2");
  site.remove(large);
  site.end(large);
  site.end(large);
  CHECK(site.reason(site.submit(on_gpus("gpu=1"))) == "Resources");
}

TEST_CASE("a scheduler that is only told of a running fraction keeps whole jobs off its GPU") {
  const std::string config = "NodeName=g CPUs=16 RealMemory=8G Gres=gpu:2";
  Site before(config);
  before.submit(on_gpus("gpu=0.6", 2));
  Site site(config);
  site.cycle();
  for (auto [id, claim] : before.claims) {
    claim.parts.front().resources["gres/gpu"] = claim.charged["gres/gpu"] = {Amount::kScale / 4};
    site.scheduler->hold(claim, site.now);
  }
  CHECK(site.reason(site.submit(on_gpus("gpu=1"))) == "Resources");
}

TEST_CASE("fractions count as such in caps and in billing") {
  Site site(
      "NodeName=g CPUs=16 RealMemory=8G Gres=gpu:a:2\nLimitName=gpus Per=user Max=gres/gpu:a:1\n"
      "PartitionName=p Nodes=g TRESBillingWeights=CPU=1,GRES/gpu=40");
  Job job = on_gpus("gpu=0.25", 5);
  job.partition = "p";
  const int64_t group = site.submit(job);
  CHECK(gpus_held(site, group) == "0 0 0 0");
  CHECK(site.reasons.at(group).limit == "gpus");
  CHECK(site.claims_of(group).front().charged.at("billing") == Amount::whole(11));
}

TEST_CASE("an earmark keeps fractions off the GPU that a whole job waits for") {
  Site site("NodeName=g CPUs=16 RealMemory=8G Gres=gpu:2\nSchedulerType=sched/backfill\nPriorityType=priority/basic");
  const auto lasting = [](Job job, Seconds time) {
    job.time = time;
    return job;
  };
  const int64_t brief = site.submit(lasting(on_gpus("gpu=0.6"), 60s));
  site.submit(lasting(on_gpus("gpu=0.6"), 600s));
  const int64_t whole = site.submit(lasting(on_gpus("gpu=1"), 60s));
  const int64_t later = site.submit(lasting(on_gpus("gpu=0.3", 2), 600s));
  CHECK(gpus_held(site, later) == "1");
  CHECK(site.reason(later) == "Priority");
  site.end(brief);
  CHECK(gpus_held(site, whole) == "0");
}

TEST_CASE("a whole job preempts the fewest fractions that clear one GPU") {
  Site site("NodeName=g CPUs=16 RealMemory=8G Gres=gpu:2\nPreemptType=preempt/qos\nPreemptMode=REQUEUE");
  site.add(Entity::qos, "high", "Preempt=normal");
  site.submit(on_gpus("gpu=0.2", 3));
  site.submit(on_gpus("gpu=0.9"));
  Job job = on_gpus("gpu=1");
  job.qos = "high";
  const int64_t whole = site.submit(job);
  CHECK(site.victim_groups() == "2");
  site.release_victims();
  CHECK(gpus_held(site, whole) == "1");
}

TEST_CASE("a job's shards are of one GPU, which is then no whole one") {
  Site site("NodeName=g CPUs=16 RealMemory=8G Gres=gpu:2,shard:6");
  CHECK(gpus_held(site, site.submit(on_gpus("shard=2"))) == "0");
  const int64_t whole = site.submit(on_gpus("gpu=1", 2));
  CHECK(gpus_held(site, whole) == "1");
  CHECK(gpus_held(site, site.submit(on_gpus("shard=1", 2))) == "0");
  CHECK(describe(site.reasons.at(site.submit(on_gpus("shard=4")))) == "no machine has 4 shards of one GPU");
}

TEST_CASE("shards of a type are of the GPUs of that type") {
  Site site("NodeName=g CPUs=16 RealMemory=8G Gres=gpu:a:1,gpu:k:1,shard:a:2,shard:k:8");
  CHECK(gpus_held(site, site.submit(on_gpus("shard=4"))) == "1");
  CHECK(gpus_held(site, site.submit(on_gpus("shard:a=1", 3))) == "0 0");
}

TEST_CASE("a no_consume resource must be there, and is not used up") {
  Site site(
      "NodeName=plain CPUs=4 RealMemory=8G\nNodeName=n CPUs=4 RealMemory=8G "
      "Gres=bandwidth:no_consume:4,gpu:a:no_consume:2");
  const int64_t group = site.submit(on_gpus("bandwidth=3", 2));
  CHECK(site.where(group) == "n n");
  CHECK_FALSE(site.claims_of(group).front().charged.contains("gres/bandwidth"));
  CHECK(site.reasons.at(site.submit(on_gpus("bandwidth=5"))).never);
  CHECK(gpus_held(site, site.submit(on_gpus("gpu=2", 2))) == "0,1 0,1");
}

TEST_CASE("RequireGPUs chooses among the GPUs of one machine, and a job waits for those") {
  Site site("NodeName=g CPUs=16 RealMemory=8G Gres=gpu:3");
  Machine machine = machines_of(site.policy.settings).front();
  machine.slots.front().gpu_ads = {{"0", {{"GlobalMemoryMb", "16000"}}}, {"1", {{"GlobalMemoryMb", "80000"}}}};
  machine.slots.front().ad["GPUs_Capability"] = "8.0";
  site.scheduler->set_machine(machine, true);
  const auto requiring = [&](const std::string& expression, Job job) {
    job.more.ad["RequireGPUs"] = expression;
    return site.submit(job);
  };
  const int64_t large = requiring("GlobalMemoryMb >= 40000 && Capability >= 7", on_gpus("gpu=1", 2));
  CHECK(gpus_held(site, large) == "1");
  CHECK(site.reason(large) == "Resources");
  CHECK(gpus_held(site, site.submit(on_gpus("gpu=2"))) == "0,2");
  CHECK(describe(site.reasons.at(requiring("GlobalMemoryMb >= 40000", on_gpus("gpu=2")))) ==
        "no machine that will take it has enough GPUs with GlobalMemoryMb >= 40000");
  CHECK(site.reasons.at(requiring("Capability >= 9", on_gpus("gpu=1"))).never);
}

TEST_CASE("a GPU job goes where it leaves a CPU for each idle GPU") {
  Site site("NodeName=small CPUs=16 RealMemory=8G Gres=gpu:8\nNodeName=large CPUs=32 RealMemory=8G Gres=gpu:8");
  CHECK(site.where(site.submit({.size = "cpu=12,gres/gpu=1"})) == "large");
  CHECK(site.running(site.submit(on_gpus("gpu=1", 15))) == 15);
}

}  // namespace allot::negotiator::test
