#include <doctest/doctest.h>

#include "negotiator/forecast/dry_run.h"
#include "negotiator/forecast/estimates.h"
#include "schema/base/text.h"
#include "schema/resources/blocker_text.h"
#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {
namespace {

Forecast forecast_of(const Site& site, const forecast::WorkClock& clock = {}) {
  return forecast::make_forecast(forecast::backlog_of(*site.scheduler, site.now), clock);
}

std::string blockers_in_words(const Explanation& why) {
  std::string text;
  for (const Blocker& blocker : why.blockers) text += describe(blocker) + "\n";
  return text;
}

}  // namespace

TEST_CASE("the likely start follows the holder's like jobs, of which only those count that ran longer than it has") {
  Site site("NodeName=n1 CPUs=2 RealMemory=8G");
  for (const auto& [cpus, length] : {std::pair("cpu=2", 10min), {"cpu=2", 30min}, {"cpu=2", 50min}, {"cpu=1", 1min}}) {
    const auto past = site.submit({.size = cpus, .time = 4h});
    site.wait(length);
    site.end(past);
  }
  const WallTime started = site.now;
  site.submit({.size = "cpu=2", .time = 4h});
  const auto next = site.submit({.user = "bob", .time = 1h});
  CHECK(site.why(next).estimated_start == started + 4h);
  CHECK(site.why(next).likely_start == started + 30min);
  site.wait(35min);
  CHECK(site.why(next).likely_start == started + 50min);
  CHECK(forecast_of(site).jobs.at(0).likely == started + 50min);
  site.wait(1h);
  CHECK(site.why(next).likely_start == started + 4h);
}

TEST_CASE("a job under a cap on machines has an estimate") {
  Site site("NodeName=n[1-2] CPUs=2 RealMemory=8G\nLimitName=one Per=user Max=node:1");
  site.submit({.size = "cpu=2", .time = 1h});
  CHECK(site.why(site.submit({.size = "cpu=2", .time = 1h})).estimated_start == site.now + 1h);
}

TEST_CASE("where there is no estimate, the forecast says why") {
  Site site("NodeName=n1 CPUs=4 RealMemory=8G\nA_LIMIT = 1\nB_LIMIT = 2\nB_LIMIT_PROBE = true");
  site.scheduler->set_supply("b", {.outside = Amount::whole(2)});
  site.submit({.tokens = "a"});
  CHECK(site.why(site.submit({.tokens = "a"})).no_estimate == "it waits behind jobs that have no time limit");
  CHECK(
      site.why(site.submit({.tokens = "b"})).no_estimate.starts_with("nothing that is foreseen clears this: limit b"));
  CHECK(site.why(site.submit({.size = "cpu=9"})).no_estimate == "it can never run as it is");
}

TEST_CASE("a forecast ends though a weekly cap never does, and says so when its effort runs out") {
  Site site("NodeName=n1 CPUs=1 RealMemory=8G\nLimitName=days Per=pool Max=jobs:5 During=Mon-Fri,08:00-18:00");
  site.submit({.count = 1000, .time = 1h});
  site.submit({.size = "cpu=2"});
  CHECK(forecast_of(site).jobs.at(998).latest == site.now + 999h);

  Millis spent{};
  const Forecast short_one = forecast_of(site, [&] { return spent += 20ms; });
  CHECK(short_one.jobs.front().latest == site.now + 1h);
  const auto rest = std::ranges::find_if(short_one.jobs, [](const JobsForecast& row) { return !row.latest; });
  REQUIRE(rest != short_one.jobs.end());
  CHECK(rest->no_estimate.starts_with("the queue is too long"));
}

TEST_CASE("a large scheduler is copied in turns, whole, though its tables grow meanwhile") {
  Site site("NodeName=n1 CPUs=400 RealMemory=8G");
  site.recounts = false;
  for (int job = 0; job < 1000; ++job) site.enqueue({});
  site.cycle();
  ToldState copy;
  int turns = 0;
  for (CopyCursor cursor; !site.scheduler->copy_some(copy, cursor, site.now); ++turns) {
    for (int job = 0; job < 1000 && turns == 1; ++job) site.enqueue({});
  }
  CHECK(turns > 4);
  CHECK(copy.groups.size() == 2000);
  CHECK(copy.claims.size() == 400);
}

TEST_CASE("a limit is worth raising only by enough for the jobs ahead, and only if a machine has room") {
  Site site("NodeName=n1 CPUs=5 RealMemory=8G\nA_LIMIT = 2");
  const auto jobs = site.submit({.count = 6, .tokens = "a", .time = 30s});
  CHECK(site.why(jobs, 2).remedies.back() == "have an admin raise limit a to 5 (config:2) (it starts at once)");
  for (const Remedy& remedy : site.why(jobs, 3).tried) CHECK_FALSE(remedy.by_admin);
}

TEST_CASE("why lists every alternative of a job that a cap also stops") {
  Site site("NodeName=n1 CPUs=8 RealMemory=8G\nA_LIMIT = 1\nB_LIMIT = 1\nLimitName=few Per=user Max=jobs:2");
  const Explanation why = site.why(site.submit({.count = 3, .tokens = "a|b"}));
  CHECK(blockers_in_words(why).find("limit a:") != std::string::npos);
  CHECK(blockers_in_words(why).find("limit b:") != std::string::npos);
  CHECK(why.tried.size() == 2);
}

TEST_CASE("why names what keeps a job from preempting") {
  const std::string common =
      "NodeName=n1 CPUs=4 RealMemory=8G\nPreemptType=preempt/partition_prio\n"
      "PreemptMode=REQUEUE\nPartitionName=low Nodes=n1\n";
  SUBCASE("MaxCPUsPerNode") {
    Site site(common + "PartitionName=high Nodes=n1 PriorityTier=2 MaxCPUsPerNode=2");
    site.submit({.size = "cpu=2", .partition = "high"});
    site.submit({.size = "cpu=2", .partition = "low"});
    CHECK(blockers_in_words(site.why(site.submit({.partition = "high"}))).find("MaxCPUsPerNode") != std::string::npos);
    CHECK(site.victims.empty());
  }
  SUBCASE("a reserve") {
    Site site(common + "PartitionName=high Nodes=n1 PriorityTier=2\nReserveName=quick JobsUnder=0:10:00 Min=cpu:2");
    site.submit({.size = "cpu=2", .partition = "high"});
    site.submit({.size = "cpu=2", .time = 5min, .partition = "low"});
    CHECK(blockers_in_words(site.why(site.submit({.partition = "high"}))).find("quick") != std::string::npos);
    CHECK(site.victims.empty());
  }
}

TEST_CASE("a dry run of an unchanged policy, whose lines have moved, lists no change") {
  const std::string config = "NodeName=n1 CPUs=1 RealMemory=8G\nLimitName=few Per=user Max=jobs:2\nA_LIMIT = 1";
  Site site(config);
  site.submit({.count = 3, .time = 1h});
  const Policy moved{.settings = settings_of("\n\n" + config), .accounts = site.policy.accounts};
  CHECK(join(forecast::effects_of(forecast::backlog_of(*site.scheduler, site.now), moved, {})) ==
        "no job would start, stop or wait for another reason");
}

}  // namespace allot::negotiator::test
