// Expressions that cost much to evaluate.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include "schema/classad/meter.h"
#include "schema/resources/blocker_text.h"
#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {
namespace {

// False on every machine, after work that doubles with each letter. It puts each machine in a class of its own.
std::string slow_test(size_t letters, int variety = 0) {
  return fmt::format(R"(regexp("^(a+)+$", strcat("{}b{}", Machine)))", std::string(letters, 'a'), variety);
}

Job slow_job(int variety) {
  return {.user = "mallory", .more = {.ad = {{"Requirements", "!" + slow_test(12, variety)}}}};
}

}  // namespace

TEST_CASE("a job whose expression passes its budget is tested on no other machine, and is told why") {
  for (const std::string name : {"Requirements", "Rank", "ConcurrencyLimits"}) {
    Site site("NodeName=n[1-50] CPUs=1 RealMemory=8G");
    const classad::Meter meter;
    const auto costly =
        site.submit({.more = {.ad = {{name, slow_test(40)}}, .tokens_depend_on_machine = name == "ConcurrencyLimits"}});
    CHECK(meter.work() < 5 * classad::kJobAllowance);
    CHECK(site.reasons.at(costly).never);
    CHECK(describe(site.reasons.at(costly)).starts_with("the expression of " + name + " needs more work"));
    CHECK(site.scheduler->explain("s", {site.demands.at(costly)}, site.now).never);
    CHECK(meter.work() < 25 * classad::kJobAllowance);
    CHECK(site.running(site.submit({})) == 1);
  }
}

TEST_CASE("one user's costly expressions take a bounded share of each turn, and delay nobody else") {
  Site site("NodeName=n[1-20] CPUs=4 RealMemory=8G");
  constexpr int kSlowJobs = 30;
  for (int i = 0; i < kSlowJobs; ++i) site.enqueue(slow_job(i));
  // The last of them is one that another user has too.
  Job same = slow_job(kSlowJobs - 1);
  same.user = "carol";
  site.enqueue(same);
  site.enqueue({.user = "bob"});

  std::map<std::string, int> started_in;  // each user's last turn with a grant
  std::set<std::string> reasons;
  int grants = 0;
  for (int turn = 1; site.scheduler->next_deadline().value_or(WallTime::max()) <= site.now; ++turn) {
    REQUIRE(turn < 1000);
    const classad::Meter meter;
    const Decisions decisions = site.scheduler->cycle(site.now);
    CHECK(meter.work() < 16 * classad::kJobAllowance);
    for (const Grant& grant : decisions.grants) started_in[grant.claim.facts.user] = turn;
    for (const ChangedReason& changed : decisions.reasons) reasons.insert(changed.blocker.reason);
    grants += static_cast<int>(decisions.grants.size());
    site.scheduler->check_invariants();
  }
  CHECK(grants == kSlowJobs + 2);
  CHECK(started_in["bob"] == 1);
  CHECK(started_in["carol"] <= 3);
  CHECK(started_in["mallory"] > 5);
  CHECK(reasons == std::set<std::string>{"WaitingForScheduling"});
}

TEST_CASE("no work is done for costly jobs that have been removed") {
  Site site("NodeName=n[1-20] CPUs=4 RealMemory=8G");
  for (int i = 0; i < 30; ++i) site.enqueue(slow_job(i));
  site.scheduler->cycle(site.now);
  site.scheduler->remove_groups_of("s");
  const classad::Meter meter;
  site.cycle();
  CHECK(meter.work() == 0);
  CHECK(site.running(site.submit(slow_job(29))) == 1);
}

}  // namespace allot::negotiator::test
