#include <doctest/doctest.h>

#include "schema/base/text.h"
#include "schema/resources/amount.h"
#include "schema/resources/slot_match.h"
#include "tests/unit/scheduler/random_site.h"
#include "tests/unit/scheduler/true_reasons.h"

namespace allot::negotiator::test {
namespace {

constexpr int kPropertySteps = 50;

// Ends the jobs whose time limits are up, and now and then one more.
void end_jobs_in_time(Dice& dice, Site& site) {
  std::vector<ClaimId> due;
  for (const auto& [id, claim] : site.claims) {
    if (claim.facts.time_limit && claim.started + *claim.facts.time_limit <= site.now) due.push_back(id);
  }
  for (const ClaimId id : due) site.release(id);
  if (!site.claims.empty() && dice.one_in(2)) site.release(random_claim(dice, site));
}

// Worked out from the claims alone.
bool is_within_rules(const Site& site, const JobFacts& facts, const Tres& charged, ClaimId left_out = {}) {
  std::map<std::string, Amount> held = counter_totals(site, left_out);
  const auto rules = site.rules->rules_for(facts, charged, site.now);
  return std::none_of(rules.begin(), rules.end(),
                      [&](const config::Rule& rule) { return config::check(rule, held[rule.counter]); });
}

bool has_machines_for(const Site& site, const Request& request) {
  const PartitionSpec& partition = *site.rules->partition(request.facts.partition);
  int32_t found = 0;
  for (Machine machine : machines_of(site.policy.settings)) {
    const Tres left = left_on(site, machine);
    if (!contains(partition.nodes, machine.name) || (request.exclusive && left != machine.slots.front().capacity))
      continue;
    machine.slots.front().capacity = left;
    found += hardware_mismatch(request, machine) ? 0 : 1;
  }
  return found >= request.machines;
}

// Whether the job starts beside the same claims once these blockers are out of its way.
bool starts_without(const Site& site, Demand demand, const std::vector<Blocker>& blockers) {
  Policy policy = site.policy;
  std::vector<Machine> machines = machines_of(policy.settings);
  for (const Blocker& blocker : blockers) {
    const Amount enough = blocker.used + blocker.wanted;
    if (blocker.kind == BlockKind::token) policy.settings.tokens.limits.at(blocker.limit).maximum = enough;
    for (NamedLimit& limit : policy.settings.limits) {
      if (limit.name == blocker.limit) limit.maximum.at(blocker.resource) = enough;
    }
    if (blocker.kind != BlockKind::resources && blocker.kind != BlockKind::no_machine) continue;
    machines.push_back({.name = "new", .features = {"big"}, .slots = {{1, true, demand.request.per_machine}}});
    for (PartitionSpec& partition : policy.settings.partitions) partition.nodes.emplace_back("new");
  }
  Scheduler scheduler(std::make_shared<config::Rulebook>(policy), ClaimId{1'000'000}, site.now);
  for (const Machine& machine : machines) scheduler.set_machine(machine, true);
  for (const auto& entry : site.claims) scheduler.hold(entry.second, site.now);
  demand.count = 1;
  scheduler.set_demand("s", demand);
  return !scheduler.cycle(site.now).grants.empty();
}

}  // namespace

TEST_CASE("an earmarked job never starts later than first projected, while jobs keep to their time limits") {
  const Features features{.wide_jobs = true};
  int projections = 0;
  // In these two, a job is woken for its reason after a job behind it has been given an earmark.
  std::set<uint64_t> seeds{79, 132};
  for (uint64_t seed = first_seed(); seed <= last_seed(10); ++seed) seeds.insert(seed);
  for (const uint64_t seed : seeds) {
    Dice dice(seed);
    Site site =
        random_site(dice, features, "SchedulerType=sched/backfill\n" + dice.pick({"", "PriorityType=priority/basic"}));
    site.recounts = false;
    // One tier and no priorities, so that nobody outranks a job that holds an earmark.
    for (PartitionSpec& partition : site.policy.settings.partitions) partition.priority_tier = 1;
    site.reload();
    int64_t first = 0;
    int64_t count = 0;
    WallTime projected;
    for (int step = 0; step < kPropertySteps; ++step, site.now += 10s) {
      end_jobs_in_time(dice, site);
      Job job = random_job(dice, features);
      job.qos = "normal";
      job.priority = 0;
      site.submit(job);
      REQUIRE_MESSAGE(false_reasons(site) == "", "seed ", seed, ", step ", step);
      if (first != 0 && site.demands.at(first).count == count) {
        REQUIRE_MESSAGE(site.now < projected, "seed ", seed, ", step ", step);
        continue;
      }
      first = 0;
      for (const GroupPriority& next : site.scheduler->priorities(site.now).groups) {
        const Explanation why = site.why(next.cluster);
        if (why.never) continue;
        REQUIRE(why.estimated_start.has_value());
        first = next.cluster;
        count = site.demands.at(first).count;
        projected = why.estimated_start.value_or(site.now);
        ++projections;
        break;
      }
    }
  }
  CHECK(projections > 30);
}

TEST_CASE("no job is preempted unless its preemptor then starts") {
  const Features features{.caps = true,
                          .endless_jobs = true,
                          .wide_jobs = true,
                          .typed_gpus = true,
                          .preemption = true,
                          .uneven_jobs = true,
                          .fractions = true};
  int preemptions = 0;
  for (uint64_t seed = first_seed(); seed <= last_seed(12); ++seed) {
    Dice dice(seed);
    Site site = random_site(dice, features, dice.pick({"", "SchedulerType=sched/backfill"}));
    site.recounts = false;
    for (int step = 0; step < kPropertySteps; ++step, site.now += 10s) {
      if (site.victims.empty()) end_jobs_in_time(dice, site);
      std::map<int64_t, size_t> preemptors;  // each with the number of grants when it preempted
      for (int round = 0; round == 0 || !site.victims.empty(); ++round) {
        REQUIRE_MESSAGE(round < 100, "preemption goes round in a loop, seed ", seed);
        const std::map<ClaimId, StopClaim> known = site.victims;
        if (round > 0) site.release(site.victims.begin()->first);
        if (round < 2) site.enqueue(random_job(dice, features));
        site.cycle();
        REQUIRE_MESSAGE(false_reasons(site) == "", "seed ", seed, ", step ", step);
        for (const auto& [id, victim] : site.victims) {
          if (!known.contains(id))
            preemptors[std::stoll(victim.detail.substr(victim.detail.find("job ") + 4))] = site.granted.size();
        }
      }
      for (const auto& preemptor : preemptors) {
        const auto is_its = [&](const Claim& claim) { return claim.job.cluster == preemptor.first; };
        REQUIRE_MESSAGE(std::any_of(site.granted.begin() + preemptor.second, site.granted.end(), is_its), "seed ", seed,
                        ", step ", step);
        ++preemptions;
      }
    }
    site.scheduler->check_invariants();
  }
  CHECK(preemptions > 20);
}

TEST_CASE("no grant breaks a rule or overfills a machine, and nothing idles unless an earmark keeps it") {
  const Features features{.caps = true, .endless_jobs = true, .wide_jobs = true};
  for (uint64_t seed = first_seed(); seed <= last_seed(6); ++seed) {
    Dice dice(seed);
    Site site = random_site(dice, features, dice.pick({"EARMARK_AFTER = 100000", "SchedulerType=sched/backfill"}));
    const bool has_earmarks = site.policy.settings.earmark.after == 0s;
    for (int step = 0; step < kPropertySteps / 2; ++step, site.now += 10s) {
      INFO("seed ", seed, ", step ", step);
      end_jobs_in_time(dice, site);
      const size_t before = site.granted.size();
      site.submit(random_job(dice, features));
      REQUIRE(false_reasons(site) == "");
      for (size_t i = before; i < site.granted.size(); ++i) {
        REQUIRE(is_within_rules(site, site.granted[i].facts, site.granted[i].charged, site.granted[i].id));
      }
      for (const Machine& machine : machines_of(site.policy.settings)) {
        for (const auto& entry : left_on(site, machine)) REQUIRE(entry.second >= Amount{});
      }
      for (const auto& entry : site.demands) {
        const Request& request = entry.second.request;
        if (entry.second.count == 0) continue;
        REQUIRE(site.reasons.contains(entry.first));
        // An exclusive job is charged more than it asks for.
        if (request.exclusive || !has_machines_for(site, request)) continue;
        if (!is_within_rules(site, request.facts, site.rules->least_charge(request, request.facts.partition))) continue;
        REQUIRE(has_earmarks);
        REQUIRE(site.why(entry.first).blockers.at(0).kind == BlockKind::priority);
      }
    }
  }
}

TEST_CASE("with every feature on, the last reason sent for each waiting group is true") {
  std::set<BlockKind> kinds;
  for (uint64_t seed = first_seed(); seed <= last_seed(12); ++seed) {
    Dice dice(seed);
    Features features = kEveryFeature;
    features.resource_pools = dice.one_in(2);
    Site site = random_site(dice, features, dice.one_in(6) ? "" : random_order(dice));
    site.recounts = false;
    for (int step = 0; step < kPropertySteps; ++step) {
      site.wait(Seconds(dice.between(0, 15)));
      REQUIRE_MESSAGE(false_reasons(site) == "", "seed ", seed, ", before step ", step, "\n", site.state());
      if (!dice.one_in(3)) site.enqueue(random_job(dice, features));
      for (int64_t ends = dice.between(0, 2); ends > 0 && !site.claims.empty(); --ends)
        site.release(random_end(dice, site));
      disturb(dice, site);
      site.cycle();
      REQUIRE_MESSAGE(false_reasons(site) == "", "seed ", seed, ", step ", step, "\n", site.state());
      for (const auto& entry : site.reasons) kinds.insert(entry.second.kind);
      for (const Machine& machine : machines_of(site.policy.settings)) {
        for (const auto& entry : gpus_left_on(site, machine)) REQUIRE(entry.second >= Amount{});
      }
    }
  }
  kinds.erase(BlockKind::partition);
  CHECK(kinds.size() == 6);
}

TEST_CASE("why is true: the job starts without exactly the blockers that it names, and not with one of them left") {
  const Features features{.caps = true, .endless_jobs = true};
  size_t with_several = 0;
  for (uint64_t seed = first_seed(); seed <= last_seed(4); ++seed) {
    Dice dice(seed);
    Site site = random_site(dice, features, "EARMARK_AFTER = 100000");
    for (int step = 0; step < 20; ++step) site.enqueue(random_job(dice, features));
    site.cycle();
    for (const auto& entry : site.demands) {
      if (entry.second.count == 0) continue;
      INFO("seed ", seed, ", group ", entry.first);
      std::vector<Blocker> blockers = site.why(entry.first).blockers;
      REQUIRE_FALSE(blockers.empty());
      // A job that breaks a limit alone is told so whatever is in use, and needs that taken into account.
      for (Blocker& blocker : blockers) blocker.used += blocker.never ? Amount::whole(100) : Amount{};
      with_several += blockers.size() > 1 ? 1 : 0;
      CHECK(starts_without(site, entry.second, blockers));
      blockers.erase(blockers.begin() + dice.between(0, std::ssize(blockers) - 1));
      CHECK_FALSE(starts_without(site, entry.second, blockers));
    }
  }
  CHECK(with_several > 10);
}

}  // namespace allot::negotiator::test
