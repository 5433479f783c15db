// Random policies and streams of jobs through the real scheduler. The checkers keep their own list of what runs.
#include <algorithm>
#include <set>

#include "config/accounts/tree.h"
#include "schema/resources/amount.h"
#include "tests/unit/policy/random_policy.h"
#include "tests/unit/policy/simulated_pool.h"

namespace allot::testing {
namespace {

constexpr uint32_t kRuleSeeds = 12;
constexpr int kStepsOfASeed = 90;

std::map<std::string, Amount> recount(const SimulatedPool& pool) {
  std::map<std::string, Amount> totals;
  std::map<std::string, std::set<std::string>> machines;
  for (const auto& [id, job] : pool.running) {
    std::set<std::string> charged{""};
    for (const config::Rule& rule : pool.site.rules->rules_for(job.claim.facts, job.claim.charged, pool.site.now)) {
      if (rule.stage != config::Stage::running || !charged.insert(rule.counter).second) continue;
      totals[rule.counter] += rule.wanted.value_or(Amount{});
      if (rule.resource != "node" || rule.counter.find("Mins|") != std::string::npos) continue;
      for (const ClaimPart& part : job.claim.parts) machines[rule.counter].insert(part.machine);
      totals[rule.counter] = Amount::whole(std::ssize(machines[rule.counter]));
    }
  }
  for (auto entry : pool.usage) {
    const auto spent_under = [&](const std::string& qos) { return entry.second.spending[qos].tres_seconds; };
    for (const config::Rule& rule : pool.site.rules->spent_by(entry.first, spent_under))
      totals[rule.counter] += rule.wanted.value_or(Amount{});
  }
  return totals;
}

// `known` gathers every counter that was ever in use, so that one which should have gone back to zero is tested too.
void check_counters(const SimulatedPool& pool, std::set<std::string>& known) {
  pool.scheduler.check_invariants();
  std::map<std::string, Amount> totals = recount(pool);
  for (const auto& [counter, total] : totals) known.insert(counter);
  for (const std::string& counter : known) {
    CAPTURE(counter);
    REQUIRE_EQ(pool.scheduler.counter_total(counter, pool.site.now).ticks, totals[counter].ticks);
  }
}

// Reads the stored limits straight, with none of the rulebook, and knows those that nothing can override.
class GrantJudge {
 public:
  GrantJudge(const SimulatedPool& pool, const Claim& claim)
      : pool_(pool), store_(pool.site.store()), claim_(claim), job_(claim.facts) {}

  void judge() const {
    const Settings& settings = pool_.site.policy().settings;
    require_within("license/vcs", settings.tokens.limits.at("vcs").maximum, [](const JobFacts&) { return true; });
    for (const auto& [resource, maximum] : settings.limits.at(0).maximum) {
      if (job_.qos == "a")
        require_within(resource, maximum, [&](const JobFacts& other) { return other.user == job_.user; });
    }
    require_within("bb/generic", settings.accounting.burst_buffer_size->maximum, [](const JobFacts&) { return true; });
    if (settings.whole_cores && claim_.parts.front().machine == "n2")
      REQUIRE_EQ(amount_of(claim_.charged, "cpu").floor() % 2, 0);
    judge_qos(job_.qos);
    if (job_.partition == "p2") judge_qos("house");
    for (std::string name = job_.account; !name.empty(); name = store_.accounts.at(name).parent) judge_account(name);
  }

 private:
  template <class Counts>
  void require_within(const std::string& resource, Amount maximum, const Counts& counts) const {
    const auto size_of = [&](const Claim& claim) {
      if (resource == "seconds") return Amount::whole(claim.facts.time_limit.value_or(Seconds{0}).count());
      return resource == "jobs" ? Amount::whole(1) : amount_of(claim.charged, resource);
    };
    Amount total = size_of(claim_);
    if (total == Amount{}) return;
    std::set<std::string> machines;
    for (const ClaimPart& part : claim_.parts) machines.insert(part.machine);
    for (const auto& [id, other] : pool_.running) {
      if (!counts(other.claim.facts)) continue;
      total += size_of(other.claim);
      for (const ClaimPart& part : other.claim.parts) machines.insert(part.machine);
    }
    if (resource == "node") total = Amount::whole(std::ssize(machines));
    CAPTURE(resource);
    REQUIRE_LE(total.ticks, maximum.ticks);
  }

  void judge_qos(const std::string& qos) const {
    const auto in_qos = [&](const JobFacts& other) {
      return qos == "house" ? other.partition == "p2" : other.qos == qos;
    };
    for (const StoredLimit& limit : store_.qos.at(qos).limits) {
      if (limit.dialect != Dialect::crane || limit.name.find("Submit") != std::string::npos) continue;
      CAPTURE(limit.name);
      if (limit.name.ends_with("PerAccount")) {
        for (std::string name = job_.account; name != "root"; name = store_.accounts.at(name).parent)
          require_within(limit.resource, limit.maximum, [&](const JobFacts& other) {
            return in_qos(other) && config::is_within(store_, other.account, name);
          });
        continue;
      }
      require_within(limit.resource, limit.maximum, [&](const JobFacts& other) {
        return in_qos(other) && !limit.name.ends_with("PerJob") &&
               (!limit.name.ends_with("PerUser") || other.user == job_.user);
      });
    }
  }

  bool set_by_qos(const std::string& qos, std::string_view name) const {
    return std::ranges::any_of(store_.qos.at(qos).limits, [&](const StoredLimit& limit) { return limit.name == name; });
  }

  double usage_factor(const JobFacts& facts) const { return store_.qos.at(facts.qos).usage_factor.value_or(1); }

  void judge_minutes(const std::string& account, const StoredLimit& limit) const {
    const auto is_beneath = [&](const JobFacts& facts) { return config::is_within(store_, facts.account, account); };
    const auto cpu_minutes = [&](const Claim& claim) {
      const auto seconds = static_cast<double>(claim.facts.time_limit.value_or(Seconds{0}).count());
      return amount_of(claim.charged, "cpu").real() * seconds / 60 * usage_factor(claim.facts);
    };
    double minutes = 0;
    if (limit.name == "GrpTRESRunMins") {
      minutes = cpu_minutes(claim_);
      for (const auto& [id, other] : pool_.running)
        minutes += is_beneath(other.claim.facts) ? cpu_minutes(other.claim) : 0;
    } else if (limit.resource == "energy") {
      for (const auto& [facts, joules] : pool_.joules)
        minutes += is_beneath(facts) ? static_cast<double>(joules) / 60 * usage_factor(facts) : 0;
    }
    REQUIRE_LE(minutes, limit.maximum.real() + 0.01);
  }

  void judge_account(const std::string& account) const {
    const std::map<std::string, std::string> covers{
        {"PartitionMaxJobs", "GrpJobs"}, {"PartitionMaxTres", "GrpTRES"}, {"PartitionMaxWall", "GrpRunWall"}};
    const bool covering = pool_.site.policy().settings.accounting.qos_covers == QosCovers::same_name;
    for (const StoredLimit& limit : store_.accounts.at(account).association.limits) {
      CAPTURE(limit.name);
      if (!set_by_qos(job_.qos, limit.name) && !set_by_qos("house", limit.name)) judge_minutes(account, limit);
      const bool is_group = (limit.name == "GrpJobs" || limit.name == "GrpTRES") && !set_by_qos(job_.qos, limit.name) &&
                            !set_by_qos("house", limit.name);
      const bool is_partition = limit.partition == job_.partition && covers.contains(limit.name) &&
                                !(covering && set_by_qos(job_.qos, covers.at(limit.name)));
      if (!is_group && !is_partition) continue;
      require_within(limit.resource, limit.maximum, [&](const JobFacts& other) {
        return config::is_within(store_, other.account, account) && (is_group || other.partition == job_.partition);
      });
    }
  }

  const SimulatedPool& pool_;
  const Accounts& store_;
  const Claim& claim_;
  const JobFacts& job_;
};

void judge_grant(const SimulatedPool& pool, const Claim& claim) {
  GrantJudge(pool, claim).judge();
  std::map<std::string, Amount> totals = recount(pool);
  for (const config::Rule& rule : pool.site.rules->rules_for(claim.facts, claim.charged, pool.site.now)) {
    CAPTURE(rule.limit);
    if (rule.stage == config::Stage::running) REQUIRE_FALSE(config::check(rule, totals[rule.counter]));
  }
}

void take_random_step(SimulatedPool& pool, RandomPolicy& random) {
  const int choice = random.between(0, 21);
  if (choice < 7) {
    pool.offer(random.job());
  } else if (choice < 13 && !pool.running.empty()) {
    pool.end(std::next(pool.running.begin(), random.between(0, static_cast<int>(pool.running.size()) - 1))->first,
             choice < 9);
  } else if (choice < 17) {
    pool.site.run(random.command());
    pool.reload();
  } else if (choice < 18) {
    pool.site.configure(random.configuration());
    pool.reload();
  } else if (choice < 20 && !pool.submissions.empty()) {
    const int submission = random.between(0, static_cast<int>(pool.submissions.size()) - 1);
    pool.edit(submission, random.job());
  } else {
    pool.pass(Seconds{60 * random.between(1, 20)});
  }
}

}  // namespace

TEST_CASE("under random policies the counters equal a recount, and no grant breaks a rule that gates it") {
  int grants = 0;
  std::set<std::string> limits_met;
  for (uint32_t seed = 1; seed <= kRuleSeeds; ++seed) {
    CAPTURE(seed);
    RandomPolicy random(seed);
    Site site = random.site();
    for (int i = random.between(0, 12); i > 0; --i) site.run(random.command());
    SimulatedPool pool(site);
    pool.on_grant = [&](const Claim& claim) {
      ++grants;
      judge_grant(pool, claim);
    };
    std::set<std::string> counters;
    for (int step = 0; step < kStepsOfASeed; ++step) {
      CAPTURE(step);
      take_random_step(pool, random);
      check_counters(pool, counters);
      pool.settle();
      check_counters(pool, counters);
      for (const auto& submission : pool.submissions) {
        if (submission.reason.kind == BlockKind::rule) limits_met.insert(submission.reason.limit);
      }
    }
  }
  // The streams must really press on the rules.
  CHECK_GT(grants, 20 * kRuleSeeds);
  CHECK_GT(limits_met.size(), 12);
}

}  // namespace allot::testing
