// Running jobs that ask for more tokens.
#include <random>

#include <doctest/doctest.h>

#include "config/rules/held_tokens.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "schema/resources/limit_list.h"
#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {
namespace {

const std::string kRoomyNode = "NodeName=n1 CPUs=64 RealMemory=64G\n";

// Asks as the job's own script does, which gives nothing back meanwhile, unless `pins` is false.
uint64_t ask_for(Site& site, int64_t group, const std::string& tokens, bool pins = true, bool waits = true) {
  static uint64_t last_id = 0;
  const Claim claim = site.claims_of(group).at(0);
  WantTokens request{claim.id, ++last_id, parse_limit_list(tokens).value(), {}, waits};
  if (const Tres held = config::tokens_in(claim.charged); pins && !held.empty()) request.pinned = {{"", held}};
  site.scheduler->want_tokens(request);
  site.cycle();
  return request.id;
}

void hold_only(Site& site, int64_t group, const std::string& tokens) {
  Claim& claim = site.claims.at(site.claims_of(group).at(0).id);
  claim = config::with_tokens(*site.rules, claim, parse_limit_list(tokens).value());
  site.scheduler->hold(claim, site.now);
  site.cycle();
}

std::string verdict_on(const Site& site, uint64_t id) {
  const auto found = site.verdicts.find(id);
  return found == site.verdicts.end() ? "waits" : found->second ? found->second->message : "granted";
}

bool verdict_says(const Site& site, uint64_t id, std::string_view words) {
  return verdict_on(site, id).find(words) != std::string::npos;
}

}  // namespace

TEST_CASE("a running job's request goes before jobs that have not started, and gathers the tokens that come free") {
  Site site(kRoomyNode + "A_LIMIT = 3\nSchedulerType=sched/backfill");
  const auto asker = site.submit({});
  const auto stream = site.submit({.user = "bob", .count = 10, .tokens = "a"});
  const uint64_t request = ask_for(site, asker, "a:2");
  site.end(stream);
  CHECK(verdict_on(site, request) == "waits");
  CHECK(site.running(stream) == 2);
  CHECK(site.why(stream).summary == "limit a: what is free of it is kept for a running job that has asked for more");
  const LimitUse use = site.scheduler->limits({}, site.now).limits.at(0);
  CHECK(use.limit.used == Amount::whole(2));
  CHECK(use.waiting == 8);
  CHECK(use.asking == std::vector<Holder>{{{asker, 0}, "s", "alice", Amount::whole(2)}});
  const auto blockers = site.scheduler->token_blockers(site.claims_of(asker).at(0).id, site.now);
  CHECK(describe(blockers.at(0)) == "limit a: needs 2, with 2 of 3 in use");
  CHECK(blockers.at(0).holders.size() == 2);
  site.end(stream);
  CHECK(verdict_on(site, request) == "granted");
  CHECK(site.claims_of(asker).at(0).limits == "a:2");
  CHECK(site.running(stream) == 1);
  hold_only(site, asker, "a");
  CHECK(site.running(stream) == 2);
}

TEST_CASE("what was kept for a request goes to others once it is withdrawn, or its job ends") {
  for (const bool ends : {false, true}) {
    Site site(kRoomyNode + "A_LIMIT = 2");
    site.submit({.tokens = "a"});
    const auto asker = site.submit({});
    const uint64_t request = ask_for(site, asker, "a:2");
    const auto later = site.submit({.tokens = "a"});
    site.add(Entity::qos, "other");
    site.cycle();
    CHECK(site.running(later) == 0);
    ends ? site.release(site.claims_of(asker).at(0).id)
         : site.scheduler->withdraw_want(site.claims_of(asker).at(0).id, request);
    site.cycle();
    CHECK(site.running(later) == 1);
    CHECK(verdict_on(site, request) == (ends ? "the job is no longer running" : "waits"));
  }
}

TEST_CASE("a request obeys each kind of cap on its token, and keeps nothing from others while its own cap is full") {
  for (const std::string cap : {"qos", "account", "record"}) {
    CAPTURE(cap);
    Site site(kRoomyNode + "A_LIMIT = 2\n" + (cap == "record" ? "LimitName=one Per=user Max=license/a:1" : ""));
    site.add(Entity::qos, "small", cap == "qos" ? "MaxTRESPerUser=license/a=1" : "");
    site.add(Entity::account, "lab", cap == "account" ? "GrpTRES=license/a=1 QOS=small" : "QOS=small");
    const auto holder = site.submit({.tokens = "a", .qos = "small", .account = "lab"});
    const auto asker = site.submit({.qos = "small", .account = "lab"});
    CHECK(verdict_says(site, ask_for(site, asker, "a:2"), "can never have a:2"));
    const uint64_t request = ask_for(site, asker, "a");
    CHECK(site.running(site.submit({.user = "bob", .tokens = "a"})) == 1);
    CHECK(verdict_on(site, request) == "waits");
    site.end(holder);
    CHECK(verdict_on(site, request) == "granted");
  }
}

TEST_CASE("a request is not stopped by a cap that it adds nothing to") {
  Site site(kRoomyNode + "A_LIMIT = 1\nB_LIMIT = 1");
  const auto asker = site.submit({.size = "cpu=4", .tokens = "b"});
  site.policy.settings = settings_of(kRoomyNode + "A_LIMIT = 1\nB_LIMIT = 0\nLimitName=few Max=cpu:1");
  site.reload();
  CHECK(verdict_on(site, ask_for(site, asker, "a")) == "granted");
}

TEST_CASE("a request obeys a budget, and a cap on the billing that its token adds") {
  Site site(kRoomyNode + "A_LIMIT = 9\nB_LIMIT = 9\nPartitionName=p Nodes=n1 TRESBillingWeights=CPU=1,License/b=10");
  site.add(Entity::qos, "metered", "GrpTRESMins=license/a=100 GrpTRES=billing=15");
  const Job job{.time = 1h, .partition = "p", .qos = "metered"};
  const auto first = site.submit(job);
  const auto second = site.submit(job);
  CHECK(verdict_says(site, ask_for(site, first, "a:2"), "needs 120 license/a-minutes, and the maximum is 100"));
  CHECK(verdict_on(site, ask_for(site, first, "a,b")) == "granted");
  CHECK(site.claims_of(first).at(0).charged.at("billing") == Amount::whole(11));
  CHECK(verdict_says(site, ask_for(site, second, "a", true, false), "GrpTRESMins"));
  CHECK(verdict_says(site, ask_for(site, second, "b", true, false), "needs 10 billing units, with 12 of 15 in use"));
  const auto endless = site.submit({.partition = "p", .qos = "metered"});
  CHECK(verdict_says(site, ask_for(site, endless, "a"), "give the job a time limit"));
}

TEST_CASE("a request leaves a reservation its tokens, and gathers only from the rest") {
  Site site(kRoomyNode + "A_LIMIT = 4");
  site.add(Entity::reservation, "r", "StartTime=now Duration=60 Licenses=a:2 Users=alice Flags=LICENSE_ONLY");
  const auto asker = site.submit({.user = "bob"});
  const auto stream = site.submit({.user = "carol", .count = 5, .tokens = "a"});
  const uint64_t request = ask_for(site, asker, "a:2");
  site.end(stream);
  CHECK(site.running(stream) == 1);
  const auto insider = site.submit({.reservation = "r"});
  CHECK(verdict_says(site, ask_for(site, insider, "a:3"), "reservation r has only 2 a"));
  CHECK(verdict_on(site, ask_for(site, insider, "a:2")) == "granted");
  CHECK(verdict_on(site, request) == "waits");
  site.end(stream);
  CHECK(verdict_on(site, request) == "granted");
}

TEST_CASE("a guest's request takes the seats of a magnetic reservation, and others when that is full") {
  for (const std::string guests : {"Users=alice", "Groups=root"}) {
    CAPTURE(guests);
    Site site(kRoomyNode + "A_LIMIT = 4");
    site.add(Entity::reservation, "r", "StartTime=now Duration=60 Licenses=a:2 Flags=MAGNETIC " + guests);
    const auto stream = site.submit({.user = "bob", .count = 4, .tokens = "a"});
    const auto guest = site.submit({.more = {.reservation_groups = {"root"}}});
    const auto stranger = site.submit({.user = "carol"});
    CHECK(verdict_says(site, ask_for(site, stranger, "a", true, false), "reservation r keeps 2 a"));
    CHECK(site.scheduler->limits({}, site.now).limits.at(0).waiting == 2);
    CHECK(verdict_on(site, ask_for(site, guest, "a:2")) == "granted");
    // As its submit daemon does on hearing of the grant.
    site.claims.at(site.claims_of(guest).at(0).id).revision = 2;
    hold_only(site, guest, "a:2");
    site.end(stream);
    CHECK(site.running(stream) == 2);
    const uint64_t beyond = ask_for(site, guest, "a");
    CHECK(verdict_on(site, beyond) == "waits");
    site.end(stream);
    CHECK(verdict_on(site, beyond) == "granted");
    hold_only(site, guest, "");
    site.add(Entity::qos, "other");
    site.cycle();
    CHECK(site.running(stream) == 2);
  }
}

TEST_CASE("a magnetic reservation bounds the requests of a job that names it, and not of one that it drew") {
  for (const std::string named : {"", "r"}) {
    Site site(kRoomyNode + "A_LIMIT = 4");
    site.add(Entity::reservation, "r", "StartTime=now Duration=60 Licenses=a:2 Flags=MAGNETIC Users=alice");
    const auto job = site.submit({.tokens = "a:2", .reservation = named});
    CHECK(site.claims_of(job).at(0).facts.reservation == "r");
    CHECK(verdict_says(site, ask_for(site, job, "a"), named.empty() ? "granted" : "reservation r has only 2 a"));
  }
}

TEST_CASE("among running jobs that wait for a divided token, the account that is furthest below goes first") {
  Site site(kRoomyNode + "A_LIMIT = 4\nA_LIMIT_SHARES = apollo:75, gemini:25");
  const auto holders = site.submit({.count = 4, .tokens = "a", .account = "other"});
  std::vector<uint64_t> requests;
  for (const char* account : {"other", "gemini", "gemini", "gemini", "apollo", "apollo", "apollo", "apollo"})
    requests.push_back(ask_for(site, site.submit({.account = account}), "a"));
  for (const Claim& claim : site.claims_of(holders)) site.release(claim.id);
  site.cycle();
  std::string granted;
  for (const uint64_t request : requests) granted += verdict_on(site, request) == "granted" ? '1' : '0';
  CHECK(granted == "01001110");
}

TEST_CASE("a request counts what its job cannot give back, and waits for what its other commands will") {
  Site site(kRoomyNode + "A_LIMIT = 1\nB_LIMIT = 5");
  site.add(Entity::qos, "bounded", "MaxTRESPerJob=license/b=1");
  const auto job = site.submit({.tokens = "a,b", .qos = "bounded"});
  CHECK(verdict_on(site, ask_for(site, job, "a")) ==
        "the job can never have a: limit a: needs 2, and the maximum is 1 (that counts the 1 that the job holds "
        "already)");
  const uint64_t first = ask_for(site, job, "a", false);
  const uint64_t second = ask_for(site, job, "a", false);
  const uint64_t bounded = ask_for(site, job, "b", false);
  CHECK(verdict_on(site, bounded) == "waits");
  hold_only(site, job, "");
  CHECK(verdict_on(site, first) == "granted");
  CHECK(verdict_on(site, second) == "waits");
  CHECK(verdict_on(site, bounded) == "granted");
}

TEST_CASE("the request that would close a circle is refused, and no other") {
  Site site(kRoomyNode + "A_LIMIT = 1\nB_LIMIT = 1\nC_LIMIT = 2");
  const auto with_a = site.submit({.tokens = "a"});
  const auto with_b = site.submit({.tokens = "b"});
  const auto with_c = site.submit({.tokens = "c"});
  const auto also_c = site.submit({.tokens = "c"});
  const uint64_t a_for_b = ask_for(site, with_a, "b");
  const uint64_t c_for_a = ask_for(site, with_c, "a");
  const uint64_t b_for_c = ask_for(site, with_b, "c");
  CHECK(site.verdicts.empty());
  CHECK(
      verdict_says(site, ask_for(site, also_c, "a"),
                   "would close a circle of jobs that wait for each other: what it needs is held by job 1.0 of alice, "
                   "which waits for b"));
  site.end(also_c);
  CHECK(verdict_on(site, b_for_c) == "granted");
  site.end(with_b);
  CHECK(verdict_on(site, a_for_b) == "granted");
  site.end(with_a);
  CHECK(verdict_on(site, c_for_a) == "granted");
}

TEST_CASE("a job that others wait for does not stand behind them, and a lowered limit ends what it makes hopeless") {
  Site site(kRoomyNode + "A_LIMIT = 3");
  const auto holder = site.submit({.tokens = "a"});
  const uint64_t wide = ask_for(site, site.submit({}), "a:3");
  const uint64_t narrow = ask_for(site, site.submit({}), "a");
  CHECK(verdict_on(site, ask_for(site, holder, "a")) == "granted");
  CHECK(verdict_on(site, narrow) == "waits");
  site.policy.settings = settings_of(kRoomyNode + "A_LIMIT = 2");
  CHECK_FALSE(site.reload());
  site.cycle();
  CHECK(verdict_says(site, wide, "needs 3, and the maximum is 2"));
  site.end(holder);
  CHECK(verdict_on(site, narrow) == "granted");
}

TEST_CASE("running jobs that ask for tokens at random overrun no limit, and never all wait") {
  for (uint64_t seed = 1; seed <= 30; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    Site site(kRoomyNode + "A_LIMIT = 3\nB_LIMIT = 2\nLimitName=each Per=user Max=license/a:2\nEARMARK_AFTER = 0");
    const auto some_tokens = [&] { return fmt::format("{}:{}", random() % 2 == 0 ? "a" : "b", 1 + random() % 2); };
    std::map<int64_t, uint64_t> last_request;
    for (int step = 0; step < 60 || !site.claims.empty(); ++step) {
      if (step < 60 && (site.claims.empty() || random() % 3 == 0))
        site.submit({.user = random() % 2 == 0 ? "alice" : "bob", .tokens = random() % 2 == 0 ? "" : some_tokens()});
      std::vector<int64_t> free_to_act;
      std::map<std::string, Tres> held;
      for (const auto& [id, claim] : site.claims) {
        const auto last = last_request.find(claim.job.cluster);
        if (last == last_request.end() || site.verdicts.contains(last->second))
          free_to_act.push_back(claim.job.cluster);
        for (const std::string& whose : {std::string(), claim.facts.user}) add_to(held[whose], claim.charged);
      }
      REQUIRE(held[""]["license/a"] <= Amount::whole(3));
      REQUIRE(held[""]["license/b"] <= Amount::whole(2));
      REQUIRE(std::max(held["alice"]["license/a"], held["bob"]["license/a"]) <= Amount::whole(2));
      REQUIRE_MESSAGE(!free_to_act.empty(), site.state());
      const int64_t job = free_to_act[random() % free_to_act.size()];
      if (step >= 60 || random() % 5 == 0) {
        site.end(job);
      } else if (random() % 4 == 0) {
        hold_only(site, job, "");
      } else {
        last_request[job] = ask_for(site, job, some_tokens());
      }
    }
    for (const auto& [group, demand] : site.demands) CHECK(demand.count == 0);
  }
}

}  // namespace allot::negotiator::test
