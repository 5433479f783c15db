#include <doctest/doctest.h>

#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {
namespace {

class SteppedSite : public Site {
 public:
  SteppedSite() : Site("NodeName=n1 CPUs=1 RealMemory=8G\nPriorityDecayHalfLife=1-0\n") { step(Millis{}); }

  void step(Millis length) {
    now += length;
    scheduler->follow_clock({now, {}});
    cycle();
  }

  UsageTotal charge(const std::string& user, Millis length, Millis ahead = {}) {
    const WallTime end = now + ahead;
    return scheduler->add_usage(
        {0, ClaimId{999}, {user, "root", "normal"}, {{"cpu", Amount::whole(1)}}, end - length, end});
  }

  std::string first_served() {
    enqueue({.user = "alice"});
    enqueue({.user = "bob"});
    cycle();
    return granted.at(0).facts.user;
  }
};

constexpr std::chrono::hours kOneHour{1};
constexpr std::chrono::days kWildStep{400};

}  // namespace

TEST_CASE("use from before, during and after a step of the clock weighs alike") {
  for (const int sign : {1, -1}) {
    for (const bool alice_first : {false, true}) {
      SteppedSite site;
      if (alice_first) site.charge("alice", 3 * kOneHour);
      site.step(sign * kWildStep);
      site.charge("alice", kOneHour);
      site.charge("bob", 2 * kOneHour);
      site.step(-sign * kWildStep);
      site.charge("bob", kOneHour);
      if (!alice_first) site.charge("alice", 3 * kOneHour);
      CHECK(site.first_served() == "bob");
    }
  }
}

TEST_CASE("use that is dated in the future, in a record or in the store, does not cancel later use") {
  SteppedSite site;
  UsageTotal stored = site.charge("bob", kOneHour, kWildStep);
  CHECK(stored.decayed_at == site.now);
  site.charge("alice", 2 * kOneHour);
  CHECK(site.first_served() == "bob");

  SteppedSite restarted;
  stored.decayed_at += kWildStep;
  restarted.scheduler->restore_usage(stored);
  restarted.charge("alice", 2 * kOneHour);
  CHECK(restarted.first_served() == "bob");
}

}  // namespace allot::negotiator::test
