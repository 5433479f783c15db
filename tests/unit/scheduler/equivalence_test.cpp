// Parking, indexes and caches must change what a cycle costs and nothing else.
#include <doctest/doctest.h>
#include <fmt/core.h>

#include "tests/naive_matcher/naive_matcher.h"
#include "tests/unit/scheduler/random_site.h"

namespace allot::negotiator::test {
namespace {

constexpr int kEquivalenceSteps = 60;

// What was decided since `from`, as text that a failure can show.
std::string decided(const Site& site, size_t from) {
  std::string text;
  for (size_t i = from; i < site.granted.size(); ++i) {
    text += std::to_string(site.granted[i].job.cluster);
    for (const ClaimPart& part : site.granted[i].parts) text += "@" + part.machine;
    text += " ";
  }
  for (const auto& entry : site.victims) text += fmt::format("-{} ", static_cast<uint64_t>(entry.first));
  return text;
}

// Long enough for the order to take in the use of running jobs, as the other side does in every cycle.
Seconds random_pause(Dice& dice) {
  return Seconds(5 * dice.between(1, 3));
}

}  // namespace

TEST_CASE("the scheduler and the naive matcher make the same grants") {
  const Features features{.caps = true, .endless_jobs = true};
  size_t grants = 0;
  for (uint64_t seed = first_seed(); seed <= last_seed(24); ++seed) {
    Dice dice(seed);
    Site site = random_site(dice, features,
                            dice.pick({"", "EARMARK_AFTER = 30", "SchedulerType=sched/backfill",
                                       "SchedulerType=sched/backfill\nPriorityType=priority/basic"}));
    site.recounts = false;
    const std::vector<Machine> machines = machines_of(site.policy.settings);
    naive::Matcher naive(site.rules, machines);
    for (int step = 0; step < kEquivalenceSteps; ++step) {
      site.now += random_pause(dice);
      for (int64_t jobs = dice.between(0, 2); jobs > 0; --jobs)
        naive.add(site.demands.at(site.enqueue(random_job(dice, features))));
      for (int64_t ends = dice.between(0, 3); ends > 0 && !site.claims.empty(); --ends) {
        const ClaimId claim = random_claim(dice, site);
        site.release(claim);
        naive.end(claim, site.now);
      }
      if (dice.one_in(8)) {
        const auto machine = static_cast<size_t>(dice.between(0, std::ssize(machines) - 1));
        const bool open = !dice.one_in(3);
        site.scheduler->set_machine_open(machines[machine].name, open);
        naive.set_open(machine, open);
      }
      const size_t before = site.granted.size();
      site.cycle();
      std::string expected;
      for (const naive::Start& start : naive.cycle(site.now))
        expected += fmt::format("{}@{} ", static_cast<uint64_t>(start.group), start.machine);
      REQUIRE_MESSAGE(decided(site, before) == expected, "seed ", seed, ", step ", step);
    }
    site.scheduler->check_invariants();
    grants += site.granted.size();
  }
  CHECK(grants > 500);
}

TEST_CASE("with every feature on, a scheduler that starts afresh in each cycle decides the same") {
  // Each of these once showed a fault.
  std::vector<uint64_t> seeds{43, 89, 90, 144, 160};
  for (uint64_t seed = first_seed(); seed <= last_seed(5); ++seed) seeds.push_back(seed);
  for (size_t run = 0; run < 2 * seeds.size(); ++run) {
    const uint64_t seed = seeds[run / 2];
    const bool changes_limits = run % 2 == 1;
    Dice dice(seed);
    const Features features{dice.one_in(2), dice.one_in(2), dice.one_in(2), dice.one_in(2),
                            dice.one_in(3), dice.one_in(3), dice.one_in(4)};
    const char* const multifactor =
        "SchedulerType=sched/backfill\nPriorityType=priority/multifactor\n"
        "PriorityWeightFairshare=100\nPriorityWeightJobSize=50";
    const std::string order =
        dice.pick({"EARMARK_AFTER = 30", "SchedulerType=sched/backfill",
                   "SchedulerType=sched/builtin\nPriorityType=priority/basic",
                   "SchedulerType=sched/backfill\nPriorityType=priority/basic\nEARMARK_DEPTH = 3", multifactor});
    Dice same = dice;
    Dice admin(~seed);
    Site site = random_site(dice, features, order);
    Site forgetful = random_site(same, features, order);
    forgetful.recounts = false;
    for (int step = 0; step < kEquivalenceSteps; ++step) {
      site.recounts = step % 8 == 0;
      forgetful.now = site.now += random_pause(dice);
      for (int64_t jobs = dice.between(0, 3) / 2; jobs > 0; --jobs) {
        const Job job = random_job(dice, features);
        site.enqueue(job);
        forgetful.enqueue(job);
      }
      for (int64_t ends = dice.between(0, 2); ends > 0 && !site.claims.empty(); --ends) {
        const ClaimId claim =
            !site.victims.empty() && dice.one_in(2) ? site.victims.begin()->first : random_claim(dice, site);
        site.release(claim);
        forgetful.release(claim);
      }
      if (changes_limits && admin.one_in(6)) {
        const std::string token = admin.pick({"x", "y"});
        const Amount maximum = Amount::whole(admin.between(1, 5));
        for (Site* each : {&site, &forgetful}) each->policy.settings.tokens.limits.at(token).maximum = maximum;
        site.reload();
      }
      forgetful.policy.settings.cluster_name += "+";
      REQUIRE(forgetful.reload());
      const size_t before = site.granted.size();
      site.cycle();
      forgetful.cycle();
      REQUIRE_MESSAGE(decided(site, before) == decided(forgetful, before), "seed ", seed, ", step ", step, ", ", order,
                      std::string(changes_limits ? ", with limits changed" : ""));
    }
  }
}

}  // namespace allot::negotiator::test
