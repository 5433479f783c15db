#include "tests/naive_matcher/uneven.h"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "schema/base/text.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "tests/unit/scheduler/random_site.h"
#include "tests/unit/scheduler/true_reasons.h"

namespace allot::negotiator::test {
namespace {

Job with_tasks(int64_t tasks, Job job = {}, int32_t fewest = 1, int32_t most = 0) {
  job.more.machines = fewest;
  job.more.spread = {.min_machines = fewest, .max_machines = most, .units = tasks, .tasks_in_unit = tasks > 0 ? 1 : 0};
  if (tasks > 0) job.more.spread->per_unit = {{"cpu", Amount::whole(1)}};
  if (job.size.find("gres/gpu=") != std::string::npos) job.more.spread->per_unit["gres/gpu"] = Amount::whole(1);
  return job;
}

// The CPUs of its first running job: "a:16 b:4".
std::string cpus_by_machine(const Site& site, int64_t group) {
  std::vector<std::string> words;
  for (const Claim& claim : site.claims_of(group)) {
    for (const ClaimPart& part : claim.parts)
      words.push_back(fmt::format("{}:{}", part.machine, part.resources.at("cpu").floor()));
  }
  return join(words, " ");
}

// With the room that the claims which `stays` picks leave on each.
template <class Stays>
std::vector<Machine> machines_beside(Site& site, const Stays& stays) {
  std::vector<Machine> machines = machines_of(site.policy.settings);
  const std::map<ClaimId, Claim> all = site.claims;
  std::erase_if(site.claims, [&](const auto& entry) { return !stays(entry.second); });
  for (Machine& machine : machines) machine.slots.front().capacity = left_on(site, machine);
  site.claims = all;
  return machines;
}

Job random_filler(Dice& dice) {
  Job job{.user = "bob", .count = dice.between(1, 3), .time = Seconds(10 * dice.between(1, 12)), .partition = "all"};
  job.size =
      fmt::format("cpu={},mem={}G{}", dice.between(1, 3), dice.between(1, 3), dice.one_in(5) ? ",gres/gpu=1" : "");
  job.qos = dice.pick({"low", "normal"});
  return job;
}

Job random_uneven_job(Dice& dice) {
  Job job{.time = 60s, .partition = "all"};
  make_uneven(dice, job);
  return job;
}

Site filled_site(Dice& dice, const std::string& order, bool preemption = false) {
  Site site = random_site(dice, {.uneven_jobs = true},
                          order + (preemption ? "\nPreemptType=preempt/qos\nPreemptMode=REQUEUE" : ""));
  site.policy.accounts.qos["low"].preempt_exempt_time = 0s;
  site.reload();
  for (int64_t jobs = dice.between(2, 12); jobs > 0; --jobs) site.remove(site.submit(random_filler(dice)));
  return site;
}

void check_shares(const Site& site, const Request& request, const Claim& claim) {
  const std::vector<Machine> machines = machines_of(site.policy.settings);
  std::set<size_t> chosen;
  int64_t tasks = 0;
  for (const ClaimPart& part : claim.parts) {
    chosen.insert(std::ranges::find(machines, part.machine, &Machine::name) - machines.begin());
    tasks += part.tasks;
    CHECK(part.resources == naive::uneven_share(request, part.tasks));
  }
  CHECK(chosen.size() == claim.parts.size());
  CHECK(tasks == request.spread.value_or(Spread{}).units);
  CHECK(naive::may_go_together(request, machines, chosen));
  CHECK(claim.charged.at("node") == Amount::whole(std::ssize(chosen)));
  for (const Machine& machine : machines) {
    for (const auto& entry : left_on(site, machine)) CHECK(entry.second >= Amount{});
  }
}

}  // namespace

TEST_CASE("an uneven job starts just when some set of machines holds it, on the fewest or on the most that it asks") {
  int spread_out = 0;
  for (uint64_t seed = first_seed(); seed <= last_seed(150); ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Site site = filled_site(dice, "");
    const std::vector<Machine> machines = machines_beside(site, [](const Claim&) { return true; });
    const int64_t group = site.submit(random_uneven_job(dice));
    const Request& request = site.demands.at(group).request;
    const std::set<size_t> numbers = naive::numbers_of_machines(request, machines);
    REQUIRE(site.running(group) == (numbers.empty() ? 0 : 1));
    CHECK(false_reasons(site) == "");
    if (numbers.empty()) continue;
    const Claim claim = site.claims_of(group).front();
    check_shares(site, request, claim);
    const Spread spread = request.spread.value_or(Spread{});
    // Of [a|b] it takes the first that fits.
    if (spread.max_machines > 0 || request.features.empty())
      CHECK(claim.parts.size() == (spread.max_machines > 0 ? *numbers.rbegin() : *numbers.begin()));
    spread_out += claim.parts.size() > 1 ? 1 : 0;
  }
  CHECK(spread_out > 30);
}

TEST_CASE("later jobs do not delay an uneven job past the first moment at which time limits leave it room") {
  int waited = 0;
  for (uint64_t seed = first_seed(); seed <= last_seed(60); ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Site site = filled_site(dice, "SchedulerType=sched/backfill\nPriorityType=priority/basic");
    const int64_t group = site.submit(random_uneven_job(dice));
    const auto ends = [](const Claim& claim) { return claim.started + claim.facts.time_limit.value_or(0s); };
    if (site.running(group) > 0 || site.reasons.at(group).never) continue;
    WallTime due = site.now;
    const auto is_still_there = [&](const Claim& claim) { return ends(claim) > due; };
    while (naive::numbers_of_machines(site.demands.at(group).request, machines_beside(site, is_still_there)).empty())
      due += 10s;
    while (site.now < due) {
      site.submit(random_filler(dice));
      site.now += 10s;
      for (const auto& [id, claim] : std::map(site.claims)) {
        if (ends(claim) <= site.now) site.release(id);
      }
      site.cycle();
    }
    REQUIRE(site.running(group) == 1);
    ++waited;
  }
  CHECK(waited > 10);
}

TEST_CASE("an uneven job preempts just when that makes room, and then starts") {
  int preempted = 0;
  for (uint64_t seed = first_seed(); seed <= last_seed(80); ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Site site = filled_site(dice, "", true);
    const std::vector<Machine> now = machines_beside(site, [](const Claim&) { return true; });
    const std::vector<Machine> later =
        machines_beside(site, [](const Claim& claim) { return claim.facts.qos != "low"; });
    Job job = random_uneven_job(dice);
    job.qos = "high";
    const int64_t group = site.submit(job);
    const Request& request = site.demands.at(group).request;
    const bool has_cause =
        naive::numbers_of_machines(request, now).empty() && !naive::numbers_of_machines(request, later).empty();
    REQUIRE(site.victims.empty() != has_cause);
    if (!has_cause) continue;
    site.release_victims();
    REQUIRE(site.running(group) == 1);
    check_shares(site, request, site.claims_of(group).front());
    ++preempted;
  }
  CHECK(preempted > 10);
}

TEST_CASE("tasks fill the fewest machines, or are dealt evenly among as many as the job names") {
  Site site("NodeName=a CPUs=16 RealMemory=8G\nNodeName=b CPUs=8 RealMemory=8G\nNodeName=c CPUs=4 RealMemory=8G");
  const auto dealt = [&](const Job& job) {
    const int64_t group = site.submit(job);
    std::string cpus = cpus_by_machine(site, group);
    site.end(group);
    return cpus;
  };
  CHECK(dealt(with_tasks(6)) == "b:6");
  CHECK(dealt(with_tasks(20)) == "a:16 c:4");
  CHECK(dealt(with_tasks(21)) == "a:16 b:5");
  CHECK(dealt(with_tasks(5, {}, 2, 2)) == "b:3 c:2");
  CHECK(dealt(with_tasks(21, {}, 2, 4)) == "a:9 b:8 c:4");
  CHECK(dealt(with_tasks(20, {.more = {.exclusive = true}})) == "a:16 c:4");
  const int64_t too_many = site.submit(with_tasks(29));
  CHECK(describe(site.reasons.at(too_many)) == "it has 29 tasks, and the machines that it may take have room for 28");
}

TEST_CASE("a range of machines shrinks to what a cap allows") {
  Site site("NodeName=n[1-6] CPUs=4 RealMemory=8G\nLimitName=cpus Per=user Max=cpu:14");
  CHECK(cpus_by_machine(site, site.submit(with_tasks(0, {.size = "cpu=4"}, 2, 6))) == "n1:4 n2:4 n3:4");
  CHECK(site.reasons.at(site.submit(with_tasks(3))).limit == "cpus");
}

TEST_CASE("a partition's bounds and a cap on each machine decide how a job spreads") {
  Site site(
      "NodeName=n[1-4] CPUs=8 RealMemory=8G\nPartitionName=thin Nodes=ALL MaxCPUsPerNode=5\n"
      "PartitionName=few Nodes=ALL MaxNodes=2\nPartitionName=wide Nodes=ALL MinNodes=3");
  site.add(Entity::qos, "narrow", "MaxTRESPerNode=cpu=3");
  const auto dealt = [&](const Job& job) {
    const int64_t group = site.submit(job);
    if (site.running(group) == 0) return site.reason(group);
    std::string cpus = cpus_by_machine(site, group);
    site.end(group);
    return cpus;
  };
  CHECK(dealt(with_tasks(8, {.partition = "thin"})) == "n1:5 n2:3");
  CHECK(dealt(with_tasks(21, {.partition = "thin"})) == "PartitionConfig");
  CHECK(dealt(with_tasks(0, {.partition = "few"}, 1, 4)) == "n1:1 n2:1");
  CHECK(dealt(with_tasks(17, {.partition = "few"})) == "PartitionNodeLimit");
  CHECK(dealt(with_tasks(4, {.partition = "wide"})) == "n1:2 n2:1 n3:1");
  CHECK(dealt(with_tasks(5, {.partition = "few", .qos = "narrow"})) == "n1:3 n2:2");
}

TEST_CASE("an uneven job takes the GPUs that a cap on one type leaves it") {
  Site site("NodeName=g[1-2] CPUs=8 RealMemory=8G Gres=gpu:a:2,gpu:k:2\nLimitName=dear Per=user Max=gres/gpu:a:1");
  const int64_t group = site.submit(with_tasks(4, {.size = "cpu=1,gres/gpu=1"}));
  REQUIRE(site.running(group) == 1);
  CHECK(site.claims_of(group).front().charged.at("gres/gpu:k") >= Amount::whole(3));
  site.end(group);
  CHECK(site.running(site.submit(with_tasks(5, {.size = "cpu=1,gres/gpu=1"}))) == 1);
  CHECK(site.reasons.at(site.submit(with_tasks(6, {.user = "bob", .size = "cpu=1,gres/gpu=1"}))).never);
}

TEST_CASE("free CPUs on more machines than a job may have do not cost it its earmark") {
  Site site("NodeName=n[1-4] CPUs=4 RealMemory=8G\nSchedulerType=sched/backfill\nPriorityType=priority/basic");
  site.add(Entity::qos, "pair", "MaxTRESPerJob=node=2");
  const int64_t early = site.submit({.count = 4, .size = "cpu=2,mem=8G", .time = 60s});
  const int64_t wide = site.submit(with_tasks(8, {.time = 60s, .qos = "pair"}));
  CHECK(site.running(wide) == 0);
  site.submit({.count = 8, .time = 600s});
  while (site.running(early) > 0) site.end(early);
  CHECK(cpus_by_machine(site, wide) == "n1:4 n2:4");
}

TEST_CASE("an uneven job that waits for jobs with no time limit is not starved") {
  Site site("NodeName=n[1-3] CPUs=4 RealMemory=8G\nSchedulerType=sched/backfill\nPriorityType=priority/basic");
  const int64_t early = site.submit({.count = 12});
  const int64_t wide = site.submit(with_tasks(6, {.user = "bob"}));
  CHECK(describe(site.reasons.at(wide)).starts_with("no suitable machines have room between them for its 6 tasks"));
  site.submit({.user = "carol", .count = 100});
  while (site.running(early) > 0) site.end(early);
  CHECK(site.running(wide) == 1);
}

}  // namespace allot::negotiator::test
