// Totals past 64 bits, made of amounts that a submission may have.
#include <doctest/doctest.h>

#include "schema/resources/amount.h"
#include "schema/resources/gres.h"
#include "schema/resources/request_check.h"
#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {
namespace {

// So many of the largest amount just pass 2^63 ticks.
constexpr int64_t kJobsToOverflow = INT64_MAX / kLargestAmount.ticks + 2;

const std::string kAllOfX = "x:" + to_string(kLargestAmount);

}  // namespace

TEST_CASE("a limit that is put on a token holds however much of it is in use, and opens again") {
  Site site("NodeName=n1 CPUs=2 RealMemory=8G");
  Claim claim = site.claims_of(site.submit({.tokens = kAllOfX})).at(0);
  claim.parts.front().machine = "elsewhere";
  for (int64_t i = 1; i < kJobsToOverflow; ++i) {
    claim.id = static_cast<ClaimId>(100 + i);
    site.scheduler->hold(claim, site.now);
  }
  site.policy.settings.tokens = settings_of("X_LIMIT = 1").tokens;
  site.reload();
  const auto waiting = site.submit({.user = "bob", .tokens = "x"});
  CHECK(site.running(waiting) == 0);
  CHECK(site.reasons.at(waiting).used > kLargestAmount);
  for (int64_t i = 1; i < kJobsToOverflow; ++i) site.scheduler->release(static_cast<ClaimId>(100 + i), site.now);
  CHECK(site.scheduler->counter_total("license/x", site.now) == kLargestAmount);
  site.end(1);
  CHECK(site.running(waiting) == 1);
}

TEST_CASE("a reserve stays at its largest however much the short jobs wait for") {
  Site site("NodeName=n1 CPUs=2 RealMemory=8G\nX_LIMIT = " + to_string(kLargestAmount));
  site.policy.settings.reserves.push_back(
      {.name = "short", .jobs_under = 1h, .maximum = {{"license/x", kLargestAmount}}});
  site.reload();
  const auto brief = site.submit({.count = kJobsToOverflow, .size = "cpu=4", .tokens = kAllOfX, .time = 1min});
  const auto endless = site.submit({.user = "bob", .tokens = "x"});
  CHECK(site.running(endless) == 0);
  site.remove(brief);
  site.cycle();
  CHECK(site.running(endless) == 1);
}

TEST_CASE("an amount on each of very many machines does not wrap round to a small one") {
  Site site("NodeName=n1 CPUs=2 RealMemory=8G Gres=gpu:2\nLimitName=few Per=user Max=gres/gpu:8");
  site.policy.settings.reserves.push_back(
      {.name = "short", .jobs_under = 1h, .maximum = {{"gres/gpu", Amount::whole(2)}}});
  site.reload();
  // 2^35 GPUs on each of 2^25 machines is a multiple of 2^64 ticks.
  const auto huge = site.submit({.size = "cpu=1,gres/gpu=34359738368", .time = 1min, .more = {.machines = 1 << 25}});
  CHECK(site.reasons.at(huge).limit == "few");
  CHECK(site.reasons.at(huge).never);
  CHECK(site.running(site.submit({.user = "bob", .size = "cpu=1,gres/gpu=2"})) == 1);
}

TEST_CASE("a very large cap on a resource that is counted in bytes stops the job that would pass it") {
  Site site("NodeName=n[1-10] CPUs=1 RealMemory=8G Gres=scratch:64T\nLimitName=all Per=pool Max=gres/scratch:600T");
  const auto jobs = site.submit({.count = 10, .size = "cpu=1,gres/scratch=64T"});
  CHECK(site.running(jobs) == 9);
  CHECK(site.reasons.at(jobs).used == kLargestGres * 9);
  CHECK(site.why(jobs).blockers.at(0).limit == "all");
}

TEST_CASE("what a job on many whole machines is charged can be sent back to the negotiator") {
  Site site("NodeName=n[1-120] CPUs=1 RealMemory=8G Gres=scratch:800G");
  const auto wide = site.submit({.more = {.machines = 120, .exclusive = true}});
  const Amount charged = site.claims_of(wide).at(0).charged.at("gres/scratch");
  CHECK(charged == Amount::whole(int64_t{800} << 30) * 120);
  CHECK(is_countable(charged));
}

TEST_CASE("a huge count of any type is split among the types without trying every split") {
  Site site("NodeName=n1 CPUs=1 RealMemory=8G Gres=scratch:hdd:60T,scratch:ssd:2");
  CHECK(site.running(site.submit({.size = "cpu=1,gres/scratch=50T"})) == 1);
}

TEST_CASE("a sum of resources stops just past the largest cap") {
  Tres total;
  for (int64_t i = 0; i < kJobsToOverflow; ++i) add_to(total, {{"disk", kLargestAmount}});
  CHECK(total.at("disk") == kLargestGresTotal + Amount::whole(1));
}

}  // namespace allot::negotiator::test
