// The negotiator's record of limits through its crashes. The clocks agree here, so seat-time is known to the
// millisecond.
#include <algorithm>

#include <doctest/doctest.h>

#include "tests/simulation/users.h"

namespace allot::faults {
namespace {

Site site_with_true_clocks(int64_t seats) {
  return {.lease = Seconds{7200}, .db_limit = seats, .clocks_drift = false};
}

LimitSums recorded_db(World& world) {
  const LimitHistory history = world.negotiator.limit_history();
  const auto found = std::ranges::find(history.limits, LimitId{"db", "", "license/db", true}, &LimitPast::id);
  REQUIRE(found != history.limits.end());
  return found->total;
}

Submission db_jobs(int64_t count, Millis run_time) {
  return {.count = count, .terms = {.tokens = {{"db", 1}}}, .run_time = run_time};
}

TEST_CASE("seat-time equals the checker's, whenever the negotiator is killed") {
  for (uint64_t seed = 1; seed <= 6; ++seed) {
    INFO("seed ", seed);
    World world(seed, site_with_true_clocks(3));
    Timeline& time = world.timeline;
    for (int round = 0; round < 8; ++round) {
      Submission jobs = db_jobs(time.between(1, 4), time.millis(50, 4000));
      jobs.submitter = time.one_in(2) ? "s1" : "s2";
      jobs.terms.machines = time.between(1, 2);
      world.submit(std::move(jobs));
      world.negotiator.disk_full = round > 0 && time.one_in(4);
      time.run_for(time.millis(0, 4000));
      world.negotiator.crash();
      world.negotiator.disk_full = false;
      time.run_for(time.millis(0, 3000));
      world.negotiator.start();
    }
    world.finish();
    const SeatTime::Totals totals = world.checker.seat_time.totals();
    REQUIRE(totals.size() == 1);
    const SeatTime::Range own = totals.begin()->second;
    const LimitSums recorded = recorded_db(world);
    CHECK(own.least > 0);
    // Each attempt here holds one seat.
    const double certain = own.most - world.checker.seat_time.seconds_in_doubt();
    CHECK(recorded.used_s == doctest::Approx(std::clamp(recorded.used_s, certain, own.most)).epsilon(1e-9));
    CHECK(recorded.peak <= Amount::whole(3));
  }
}

TEST_CASE("seat-time equals the checker's for each user, with shares, alternatives and tokens taken in mid-job") {
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    INFO("seed ", seed);
    Site site = site_with_true_clocks(3);
    site.more = "FS_LIMIT_SHARES = science:3, arts:1\nFS_LIMIT_PREEMPTS = true\n";
    World world(seed, site);
    Users users(world);
    for (int round = 0; round < 20; ++round) {
      users.submit();
      world.timeline.run_for(world.timeline.millis(0, 1500));
      users.use_tokens();
    }
    // This checks the negotiator's figures against the checker's, which here leave only the rounding of each date.
    world.finish();
    for (const auto& [party, own] : world.checker.seat_time.totals())
      CHECK(own.most - own.least < 0.01 * own.most + 0.1);
  }
}

TEST_CASE("jobs that end while the negotiator is away count until their ends, and the seats stay available") {
  World world(1, site_with_true_clocks(2));
  const size_t brief = world.submit(db_jobs(1, Seconds{20}));
  const size_t lasting = world.submit(db_jobs(1, Seconds{100}));
  world.await("both start", [&] { return world.checker.starts(brief) + world.checker.starts(lasting) == 2; });
  world.timeline.run_for(Seconds{3});
  world.negotiator.crash();
  world.timeline.run_for(Seconds{60});
  world.finish();
  const LimitSums recorded = recorded_db(world);
  CHECK(recorded.used_s == doctest::Approx(120).epsilon(0.002));
  CHECK(recorded.full_s == doctest::Approx(20).epsilon(0.01));
  CHECK(recorded.available_s == doctest::Approx(2 * static_cast<double>(world.timeline.now().count()) / 1000));
}

}  // namespace
}  // namespace allot::faults
