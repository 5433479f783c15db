#include "negotiator/core/failure_guard.h"

#include <doctest/doctest.h>

#include "schema/base/text.h"

namespace allot::negotiator {
namespace {

class GuardedPool {
 public:
  explicit GuardedPool(int64_t machines) : machines_(machines) {}

  Claim start(const std::string& user, const std::string& machine) {
    Claim claim{.facts = {.user = user}, .started = now};
    guard.on_started(machine, claim);
    return claim;
  }
  // Runs short jobs one after another, and returns how often their submission was told to keep off the machine.
  int run(const std::string& user, const std::string& machine, const Outcome& outcome, int times = 1) {
    int told = 0;
    for (int i = 0; i < times; ++i) {
      const Claim claim = start(user, machine);
      now += Millis{100};
      told += guard.on_ended(machine, claim, outcome, now) ? 1 : 0;
      judge();
    }
    return told;
  }
  void lack(const std::string& user, const std::string& machine, int times = 1) {
    run(user, machine, {.cause = EndCause::never_started, .suspect = machine, .unknown_user = true}, times);
  }
  void judge() {
    for (const auto& accusation : guard.take_accusations(machines_, now)) accused.push_back(accusation.machine);
  }

  FailureGuard guard;
  WallTime now{Seconds{1'800'000'000}};
  std::vector<std::string> accused;

 private:
  int64_t machines_;
};

const Outcome kExitsWell;
const Outcome kExitsBadly{.exit_code = 1};

TEST_CASE("a machine is accused when it fails several users' jobs that work elsewhere") {
  GuardedPool pool(4);
  pool.run("alice", "n2", kExitsBadly, 5);
  pool.run("bob", "n2", kExitsBadly, 5);
  pool.run("alice", "n1", kExitsWell);
  CHECK(pool.accused.empty());
  std::string expected = "n2";
  SUBCASE("bob's works too") {}
  SUBCASE("a job has worked there since") {
    pool.run("carol", "n2", kExitsWell);
    expected = "";
  }
  SUBCASE("the failures are long past") {
    pool.now += Seconds{7200};
    expected = "";
  }
  pool.run("bob", "n3", kExitsWell);
  CHECK(join(pool.accused) == expected);
}

TEST_CASE("a job that runs on is evidence once it has lasted much longer than the failures") {
  GuardedPool pool(2);
  pool.lack("alice", "n2");
  const Claim claim = pool.start("alice", "n1");
  pool.guard.on_progress("n1", claim, pool.now + Millis{200});
  pool.judge();
  CHECK(pool.accused.empty());
  pool.guard.on_progress("n1", claim, pool.now + Seconds{1});
  pool.judge();
  CHECK(join(pool.accused) == "n2");
}

TEST_CASE("one user's failures accuse no machine, but turn their submission away from it") {
  GuardedPool pool(2);
  CHECK(pool.run("mallory", "n2", kExitsBadly, 20) == 0);
  pool.start("mallory", "n1");
  for (const Outcome& failure : {kExitsBadly, Outcome{.cause = EndCause::never_started, .suspect = "n2"}}) {
    pool.run("mallory", "n1", kExitsWell);
    CHECK(pool.run("mallory", "n2", failure, 100) == 20);
    pool.run("mallory", "n1", kExitsWell);
  }
  pool.run("bob", "n2", kExitsBadly, 4);
  pool.run("bob", "n1", kExitsWell);
  CHECK(pool.accused.empty());
}

TEST_CASE("jobs that fail everywhere accuse nothing and avoid nothing") {
  GuardedPool pool(2);
  for (const char* user : {"alice", "bob"}) {
    pool.start(user, "n1");
    for (int round = 0; round < 20; ++round) {
      CHECK(pool.run(user, "n1", kExitsBadly) + pool.run(user, "n2", kExitsBadly) == 0);
    }
  }
  CHECK(pool.accused.empty());
}

TEST_CASE("a machine that lacks a user is accused only if it is alone in that, and most others know them") {
  GuardedPool pool(4);
  const Claim from_before = pool.start("alice", "n4");
  pool.now += Seconds{1};
  pool.lack("alice", "n2", 30);
  pool.guard.on_ended("n4", from_before, kExitsWell, pool.now);
  pool.run("alice", "n1", kExitsWell);
  CHECK(pool.accused.empty());
  SUBCASE("a second machine knows them") {
    pool.run("alice", "n4", kExitsWell);
    pool.lack("alice", "n3");
    pool.run("alice", "n1", kExitsWell);
    pool.run("alice", "n4", kExitsWell);
    CHECK(join(pool.accused) == "n2");
  }
  SUBCASE("a second machine lacks them") {
    pool.lack("alice", "n3");
    pool.run("alice", "n4", kExitsWell);
    CHECK(pool.accused.empty());
  }
}

}  // namespace
}  // namespace allot::negotiator
