// How what was spent of a budget comes back.
#include "negotiator/forecast/remedies.h"
#include "tests/unit/policy/simulated_pool.h"

namespace allot::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kBudgetAccounts =
    "sacctmgr add qos q,house\nsacctmgr add account science QOS=q\nsacctmgr add account lab Parent=science\n"
    "sacctmgr add user alice,bob Account=lab\n";

SimulatedPool budget_pool(std::string_view limits, std::string_view more_configuration = "") {
  return SimulatedPool(
      Site(fmt::format("NodeName=n1 CPUs=8 RealMemory=8G\nPartitionName=main Nodes=n1 Default=YES QOS=house\n{}",
                       more_configuration),
           fmt::format("{}{}", kBudgetAccounts, limits)));
}

// Spends 60 CPU minutes, and gives the submission of a like job.
size_t spend_an_hour(SimulatedPool& pool) {
  pool.submit({.time_limit = 1h});
  pool.pass(1h);
  return pool.submit({.time_limit = 1h});
}

void order_reset(SimulatedPool& pool, std::string_view whose) {
  REQUIRE_EQ(pool.site.run(fmt::format("sacctmgr modify {} set RawUsage=0", whose)), "");
  pool.reload();
  pool.settle();
}

Explanation why_of(const SimulatedPool& pool, size_t submission) {
  const ExplainDemand query{pool.submissions.at(submission).demand};
  Explanation why = pool.scheduler.explain("queue", query, pool.site.now);
  negotiator::forecast::complete_explanation(negotiator::forecast::backlog_of(pool.scheduler, pool.site.now), "queue",
                                             query, {}, why);
  return why;
}

Share share_of(const SimulatedPool& pool, std::string_view user) {
  for (const Share& share : pool.scheduler.shares(pool.site.now).tree) {
    if (share.user == user) return share;
  }
  return {};
}

}  // namespace

TEST_CASE("a reset clears the budgets of what it names, and no others") {
  struct Case {
    std::string_view budget;
    std::string_view in_vain;
    std::string_view reset;
  };
  for (const Case& one : std::vector<Case>{{"account lab", "user bob", "user alice"},
                                           {"user alice", "qos q", "account science"},
                                           {"qos q", "account root", "qos q"},
                                           {"qos house", "qos q", "qos house"}}) {
    CAPTURE(std::string(one.budget));
    SimulatedPool pool = budget_pool(fmt::format("sacctmgr modify {} set GrpTRESMins=cpu=100", one.budget));
    const size_t next = spend_an_hour(pool);
    CHECK(why_of(pool, next).never);
    order_reset(pool, one.in_vain);
    CHECK_EQ(pool.running_jobs(next), 0);
    order_reset(pool, one.reset);
    CHECK_EQ(pool.running_jobs(next), 1);
    pool.scheduler.check_invariants();
  }
}

TEST_CASE("a job that runs across a reset is charged from then on, in its budget and in fair share") {
  SimulatedPool pool = budget_pool("", "PriorityDecayHalfLife=0");
  spend_an_hour(pool);
  pool.pass(50min);
  order_reset(pool, "user alice");
  CHECK_EQ(share_of(pool, "alice").raw_usage, 0);
  for (const int minutes : {5, 10, 10}) {
    pool.pass(5min);
    CHECK_EQ(share_of(pool, "alice").raw_usage, doctest::Approx(minutes * 60));
    CHECK_EQ(share_of(pool, "alice").tres_seconds["cpu"], doctest::Approx(minutes * 60));
  }
}

TEST_CASE("only an operator may reset use, and only to 0") {
  Site site = budget_pool("sacctmgr add coordinator Account=lab Names=alice").site;
  CHECK_SAYS(site.run("sacctmgr modify account lab set RawUsage=0", "alice"), "permission denied");
  CHECK_SAYS(site.run("sacctmgr modify account lab set RawUsage=5"), "'5' is not 0");
  CHECK(site.resets.empty());
}

TEST_CASE("a new period renews every budget but that of a QoS with NoDecay") {
  const std::string daily = "PriorityUsageResetPeriod=DAILY";
  SimulatedPool pool = budget_pool("sacctmgr modify qos q set GrpWall=100", daily);
  const size_t next = spend_an_hour(pool);
  const Explanation why = why_of(pool, next);
  CHECK(!why.never);
  const WallTime midnight = why.estimated_start.value_or(pool.site.now);
  REQUIRE(midnight > pool.site.now);
  pool.pass(std::chrono::floor<Seconds>(midnight - pool.site.now) - 1s);
  CHECK_EQ(pool.running_jobs(next), 0);
  pool.pass(1s);
  CHECK_EQ(pool.running_jobs(next), 1);
  CHECK_EQ(pool.scheduler.take_reset_totals().size(), 1);

  SimulatedPool fixed = budget_pool("sacctmgr modify qos q set GrpWall=100 Flags=NoDecay", daily);
  const size_t stuck = spend_an_hour(fixed);
  fixed.pass(48h);
  CHECK(why_of(fixed, stuck).never);
}

TEST_CASE("use from an earlier period does not come back with a restart, and use from this one does") {
  SimulatedPool pool = budget_pool("sacctmgr modify account lab set GrpWall=100", "PriorityUsageResetPeriod=YEARLY");
  spend_an_hour(pool);
  for (const int days : {100, 400}) {
    Site later = pool.site;
    later.now += std::chrono::days(days);
    SimulatedPool restarted(later);
    for (const UsageTotal& total : pool.scheduler.usage_totals()) restarted.scheduler.restore_usage(total);
    restarted.reload();
    CHECK_EQ(restarted.running_jobs(restarted.submit({.time_limit = 1h})), days == 400 ? 1 : 0);
  }
}

TEST_CASE("use still counts after the clock has jumped into a later period and back") {
  SimulatedPool pool = budget_pool("sacctmgr modify account lab set GrpWall=100", "PriorityUsageResetPeriod=YEARLY");
  pool.finish(pool.submit({.time_limit = 1h}));
  for (const int days : {400, -400}) {
    pool.site.now += std::chrono::days(days);
    pool.settle();
  }
  CHECK_EQ(pool.running_jobs(spend_an_hour(pool)), 0);
}

TEST_CASE("budgets decay under the multifactor formula only") {
  const std::string half_life = "PriorityDecayHalfLife=1-0\n";
  const std::string multifactor = half_life + "PriorityType=priority/multifactor";
  SimulatedPool pool = budget_pool("sacctmgr modify account lab set GrpTRESMins=cpu=90", multifactor);
  const size_t next = spend_an_hour(pool);
  CHECK(!why_of(pool, next).never);
  // The 60 minutes were spent half an hour ago on average, and must halve.
  pool.pass(23h + 20min);
  CHECK_EQ(pool.running_jobs(next), 0);
  pool.pass(20min);
  CHECK_EQ(pool.running_jobs(next), 1);

  const auto stays_spent = [](SimulatedPool other) {
    const size_t stuck = spend_an_hour(other);
    other.pass(72h);
    return other.submissions.at(stuck).demand.count == 1;
  };
  CHECK(stays_spent(budget_pool("sacctmgr modify account lab set GrpTRESMins=cpu=90", half_life)));
  CHECK(stays_spent(budget_pool("sacctmgr modify qos q set GrpTRESMins=cpu=90 Flags=NoDecay", multifactor)));
}

}  // namespace allot::testing
