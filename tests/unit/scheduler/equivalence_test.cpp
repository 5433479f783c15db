// Parking, indexes and caches must change what a cycle costs and nothing else.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include "schema/base/text.h"
#include "schema/resources/amount.h"
#include "tests/naive_matcher/naive_matcher.h"
#include "tests/unit/scheduler/random_site.h"

namespace allot::negotiator::test {
namespace {

constexpr int kEquivalenceSteps = 60;

std::string start_in_words(int64_t group, const std::string& machines, const Tres& charged) {
  std::string text = fmt::format("{}@{}", group, machines);
  for (const auto& [resource, amount] : charged) {
    if (resource.starts_with("gres/gpu:")) text += fmt::format(",{}={}", resource, amount.real());
  }
  return text + " ";
}

// The grants since `from` and the victims that have not ended, as text that a failure can show.
std::string decided(const Site& site, size_t from) {
  std::string text;
  for (size_t i = from; i < site.granted.size(); ++i) {
    const Claim& claim = site.granted[i];
    std::vector<std::string> machines;
    machines.reserve(claim.parts.size());
    for (const ClaimPart& part : claim.parts) machines.push_back(part.machine);
    text += start_in_words(claim.job.cluster, join(machines, "+"), claim.charged);
  }
  for (const auto& entry : site.victims) text += fmt::format("-{} ", static_cast<uint64_t>(entry.first));
  return text;
}

std::string decided_by(naive::Matcher& naive, WallTime now) {
  std::string text;
  for (const naive::Start& start : naive.cycle(now))
    text += start_in_words(static_cast<int64_t>(start.group), start.machine, start.charged);
  for (const ClaimId victim : naive.victims()) text += fmt::format("-{} ", static_cast<uint64_t>(victim));
  return text;
}

// Long enough for the order to take in the use of running jobs, as the other side does in every cycle.
Seconds random_pause(Dice& dice) {
  return Seconds(5 * dice.between(1, 3));
}

struct Tally {
  size_t grants = 0;
  size_t in_reservations = 0;
  size_t with_typed_gpus = 0;
  size_t with_fractions = 0;
  std::set<std::pair<uint64_t, ClaimId>> victims;
};

void compare_with_naive_matcher(uint64_t seed, Tally& tally, bool fractions = false) {
  Dice dice(seed);
  const Features features{.caps = true,
                          .endless_jobs = true,
                          .typed_gpus = !dice.one_in(3),
                          .reservations = !dice.one_in(3),
                          .preemption = !dice.one_in(3),
                          .fractions = fractions};
  Site site = random_site(dice, features,
                          dice.pick({"", "EARMARK_AFTER = 30", "SchedulerType=sched/backfill",
                                     "SchedulerType=sched/backfill\nPriorityType=priority/basic"}));
  site.recounts = false;
  const std::vector<Machine> machines = machines_of(site.policy.settings);
  naive::Matcher naive(site.rules, machines);
  if (fractions) naive.add(site.demands.at(site.enqueue({.size = "cpu=1,mem=1G,gres/gpu=0.5", .partition = "all"})));
  for (int step = 0; step < kEquivalenceSteps; ++step) {
    site.now += random_pause(dice);
    for (int64_t jobs = dice.between(0, 2); jobs > 0; --jobs)
      naive.add(site.demands.at(site.enqueue(random_job(dice, features))));
    for (int64_t ends = dice.between(0, 3); ends > 0 && !site.claims.empty(); --ends) {
      const ClaimId claim = random_end(dice, site);
      site.release(claim);
      naive.end(claim, site.now);
    }
    if (dice.one_in(8)) {
      const auto machine = static_cast<size_t>(dice.between(0, std::ssize(machines) - 1));
      const bool open = !dice.one_in(3);
      site.set_open(machines[machine].name, open);
      naive.set_open(machine, open);
    }
    const size_t before = site.granted.size();
    site.cycle();
    const std::string expected = decided_by(naive, site.now);
    if (decided(site, before) != expected) {
      FAIL_CHECK("seed ", seed, ", step ", step, ": ", decided(site, before), "against ", expected, "\n", site.state());
      return;
    }
    for (const auto& entry : site.victims) tally.victims.emplace(seed, entry.first);
  }
  site.scheduler->check_invariants();
  tally.grants += site.granted.size();
  for (const Claim& claim : site.granted) {
    tally.in_reservations += claim.facts.reservation.empty() ? 0 : 1;
    tally.with_fractions += amount_of(claim.charged, "gres/gpu").ticks % Amount::kScale == 0 ? 0 : 1;
    tally.with_typed_gpus += claim.charged.count("gres/gpu:a");
  }
}

// Of a user who has jobs, will have, or never has.
void change_a_member(Dice& dice, Site& site) {
  const std::string name = dice.pick({"alice", "carol", "dave", "erin", "frank"});
  Association association{.account = "root", .user = name};
  if (dice.one_in(2)) association.shares = dice.between(1, 4);
  if (dice.one_in(3)) association.limits = {{"MaxJobs", "jobs", Amount::whole(dice.between(1, 3))}};
  if (dice.one_in(3)) association.limits.push_back({"GrpTRESMins", "cpu", Amount::whole(dice.between(5, 30))});
  site.policy.accounts.users[name] = {.name = name, .default_account = "root", .associations = {association}};
  if (dice.one_in(5)) site.policy.accounts.users.erase(name);
  site.reload();
}

// Each seed is run in all three ways. The last has every feature on, and also drains machines and removes jobs.
enum class Variant { some_features, changing_limits, everything };

void compare_with_fresh_scheduler(uint64_t seed, Variant variant, const Features& everything = kEveryFeature) {
  Dice dice(seed);
  Features features{dice.one_in(2), dice.one_in(2), dice.one_in(2), dice.one_in(2),
                    dice.one_in(3), dice.one_in(3), dice.one_in(4)};
  if (variant == Variant::everything) features = everything;
  const std::string order = random_order(dice);
  Dice same = dice;
  Dice admin(~seed);
  Dice clerk(seed + 1);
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
      const ClaimId claim = random_end(dice, site);
      site.release(claim);
      forgetful.release(claim);
    }
    if (variant == Variant::everything || (variant == Variant::changing_limits && admin.one_in(6))) {
      const auto change = variant == Variant::everything ? disturb : change_a_token_limit;
      Dice again = admin;
      change(admin, site);
      change(again, forgetful);
    }
    if (variant != Variant::some_features && clerk.one_in(step < 10 ? 2 : 20)) {
      change_a_member(clerk, site);
      forgetful.policy.accounts = site.policy.accounts;
    }
    forgetful.policy.settings.cluster_name += "+";
    REQUIRE(forgetful.reload());
    const size_t before = site.granted.size();
    site.cycle();
    forgetful.cycle();
    if (decided(site, before) == decided(forgetful, before)) continue;
    FAIL_CHECK("seed ", seed, ", variant ", static_cast<int>(variant), ", step ", step, ": ", decided(site, before),
               "against ", decided(forgetful, before), "\n", order, "\n", site.state(), "and afresh ",
               forgetful.state());
    return;
  }
}

}  // namespace

TEST_CASE("the scheduler and the naive matcher make the same grants and choose the same victims") {
  Tally tally;
  for (uint64_t seed = first_seed(); seed <= last_seed(24); ++seed) compare_with_naive_matcher(seed, tally);
  CHECK(tally.grants > 500);
  CHECK(tally.in_reservations > 10);
  CHECK(tally.with_typed_gpus > 10);
  CHECK(tally.victims.size() > 10);
}

TEST_CASE("the scheduler and the naive matcher agree where jobs share GPUs") {
  Tally tally;
  for (uint64_t seed = first_seed(); seed <= last_seed(12); ++seed) compare_with_naive_matcher(seed, tally, true);
  CHECK(tally.with_fractions > 100);
  CHECK(tally.victims.size() > 5);
}

TEST_CASE("with every feature on, a scheduler that starts afresh in each cycle decides the same") {
  for (uint64_t seed = first_seed(); seed <= last_seed(5); ++seed) {
    for (const Variant variant : {Variant::some_features, Variant::changing_limits, Variant::everything})
      compare_with_fresh_scheduler(seed, variant);
  }
}

TEST_CASE("a scheduler that starts afresh decides the same on the seeds that once showed a fault") {
  for (const uint64_t seed : {43, 85, 89, 90, 104, 109, 124, 144, 160, 181, 1684}) {
    for (const Variant variant : {Variant::some_features, Variant::changing_limits})
      compare_with_fresh_scheduler(seed, variant);
  }
  compare_with_fresh_scheduler(26, Variant::everything, kEveryEvenFeature);
  compare_with_fresh_scheduler(296, Variant::everything, {true, true, true, true, true, true, true, true});
}

}  // namespace allot::negotiator::test
