// The record of limits, from the events that the negotiator's core is told to the answers that its database gives.
#include <random>

#include <doctest/doctest.h>

#include "negotiator/core/negotiator_core.h"
#include "negotiator/store/limit_reports.h"
#include "negotiator/store/limit_tables.h"
#include "negotiator/store/negotiator_store.h"
#include "schema/wire/answer.h"

namespace allot::negotiator {
namespace {

using std::chrono::days;
using std::chrono::hours;
using std::chrono::minutes;

// A midnight in UTC.
constexpr WallTime kFirstMidnight{days{20'800}};

// It plays one queue and one machine, both of which outlive the negotiator.
class RecordedPool {
 public:
  explicit RecordedPool(std::string config) : config_(std::move(config)) { start(); }

  void start() {
    core_.emplace(NegotiatorCore::create({config::parse_settings(config_).value().settings, ++incarnation_,
                                          load_rows(disk).value(), load_limit_levels(disk).value()},
                                         now)
                      .value());
    SubmitterSnapshot listed;
    for (const auto& [id, held] : claims_) listed.claims.push_back(held.claim);
    core_->on_submitter_opened("s1", now);
    from_queue(std::move(listed));
    for (const UsageRecord& record : usage_) from_queue(record);
    from_queue(PolicyStored{core_->policy().version});
    AgentSnapshot running;
    for (const auto& [id, held] : claims_) running.claims.push_back(held);
    core_->on_agent_opened("n1", now);
    from_agent(std::move(running));
    from_agent(RenewLease{});
    from_agent(Machine{.slots = {{1, true, {{"cpu", Amount::whole(64)}}}}});
  }
  void kill() { core_.reset(); }

  void reconfigure(std::string config) {
    config_ = std::move(config);
    core_->on_settings({}, config::parse_settings(config_).value(), false, now);
    from_queue(PolicyStored{core_->policy().version});
  }

  // Jobs that start are added to `started`.
  GroupId submit(const std::string& user, int64_t count, int64_t seats = 1) {
    const GroupId group{++last_group_};
    from_queue(Demand{
        .group = group,
        .count = count,
        .cluster = static_cast<int64_t>(last_group_),
        .request = {
            {user, "root", "normal"}, {}, {{"cpu", Amount::whole(1)}}, {{"license/db", Amount::whole(seats)}}, 1}});
    return group;
  }

  // By default, as its machine's clock has it now.
  void end(size_t job, const std::optional<Outcome>& outcome = {}) {
    HeldClaim& held = claims_.at(started.at(job));
    held.outcome = outcome.value_or(Outcome{.ended = now.wall});
    if (core_) from_agent(ClaimEnded{held.claim.id, *held.outcome});
  }
  Claim& claim(size_t job) { return claims_.at(started.at(job)).claim; }

  void wait(Millis length) {
    for (const BootTime until = now.boot + length; now.boot < until;) {
      const Millis step = std::clamp((core_ ? core_->next_deadline() : std::nullopt).value_or(until) - now.boot,
                                     Millis{1}, until - now.boot);
      now = {now.wall + step, now.boot + step};
      if (core_) from_agent(RenewLease{});
    }
  }

  Result<LimitHistory> ask(const GetLimitHistory& query) {
    core_->on_local_call(CallId{1}, "", {}, make_call(query), now);
    settle();
    return read_limit_history(disk, query, calls_.back().unwritten.value());
  }
  // Available, used, outside, full and waited, and then the peak.
  std::string figures(const std::string& name, GetLimitHistory query = {}) {
    query.names = {name};
    std::string text;
    const LimitHistory history = ask(query).value();
    for (const LimitPast& past : history.limits) {
      const LimitSums& s = past.total;
      text += fmt::format("{}{}{}{:.0f} {:.0f} {:.0f} {:.0f} {:.0f} ^{}", text.empty() ? "" : "; ", past.id.key,
                          past.id.key.empty() ? "" : ": ", s.available_s, s.used_s, s.outside_s, s.full_s, s.waited_s,
                          s.peak.floor());
    }
    return text;
  }

  template <class Message>
  void from_queue(Message message) {
    core_->on_submitter_message("s1", {std::move(message)}, now);
    settle();
  }
  template <class Message>
  void from_agent(Message message) {
    core_->on_agent_message("n1", {std::move(message)}, now);
    settle();
  }

  Now now{kFirstMidnight, BootTime{Seconds{100}}};
  store::Database disk = open_store(":memory:").value();
  int64_t most_bytes = kMostBytesOfChanges;
  bool disk_full = false;
  std::vector<ClaimId> started;

 private:
  void settle() {
    for (bool busy = true; busy;) {
      Effects effects = core_->turn(now);
      busy = !effects.writes.empty() || !effects.to_submitters.empty();
      for (ServiceCall& call : effects.service_calls) calls_.push_back(std::move(call));
      for (const auto& addressed : effects.to_submitters) play_queue(addressed.message);
      for (const Write& write : effects.writes) {
        if (!disk_full) write_rows(disk, write.rows).value();
        sum_limit_changes(disk, most_bytes).value();
        core_->on_stored(write.serial, disk_full ? Error{"the disk is full"} : Status{}, now);
      }
    }
  }

  void play_queue(const ToSubmitter& message) {
    if (const auto* offer = std::get_if<Offer>(&message.body)) {
      started.push_back(offer->claim.id);
      claims_[offer->claim.id] = {offer->claim};
      core_->on_submitter_message("s1", {Accept{offer->claim.id, offer->claim.job}}, now);
    } else if (const auto* ended = std::get_if<ClaimEnded>(&message.body)) {
      const auto held = claims_.extract(ended->claim);
      if (held && ended->outcome.cause != EndCause::never_started) {
        const Claim& claim = held.mapped().claim;
        usage_.push_back({std::ssize(usage_) + 1, claim.id, claim.facts, claim.charged, claim.started,
                          std::max(claim.started, ended->outcome.ended)});
        core_->on_submitter_message("s1", {usage_.back()}, now);
      }
      core_->on_submitter_message("s1", {ClaimSettled{ended->claim}}, now);
    }
  }

  std::string config_;
  std::optional<NegotiatorCore> core_;
  uint64_t incarnation_ = 0;
  uint64_t last_group_ = 0;
  std::map<ClaimId, HeldClaim> claims_;
  std::vector<UsageRecord> usage_;
  std::vector<ServiceCall> calls_;
};

const std::string kTwoSeats = "CLAIM_LEASE = never\nDB_LIMIT = 2\n";

TEST_CASE("the record has a token's use, its time at the maximum and its waiting, for any period and by user") {
  RecordedPool pool(kTwoSeats);
  pool.wait(Seconds{10});
  pool.submit("alice", 1);
  pool.submit("bob", 3);
  pool.wait(Seconds{10});
  pool.end(0);
  pool.wait(Seconds{5});
  pool.from_queue(DemandCount{GroupId{2}, 0});
  pool.end(1);
  pool.wait(Seconds{5});
  CHECK(pool.figures("db") == "60 35 0 15 25 ^2");
  CHECK(pool.figures("license/DB", {.from = kFirstMidnight + Seconds{22}, .until = kFirstMidnight + Seconds{27}}) ==
        "10 8 0 3 3 ^2");
  const std::vector<PartySums> parties = pool.ask({.with_parties = true}).value().limits.at(0).total.parties;
  CHECK(parties == std::vector<PartySums>{{"alice", "root", 10, 0, Amount::whole(1), Amount::whole(2)},
                                          {"bob", "root", 25, 25, Amount::whole(2), Amount::whole(2)}});
  CHECK(pool.ask({.names = {"dbb"}}).error().message == "the record has no limit named dbb; did you mean db?");
  CHECK(pool.ask({.step = Millis{0}}).has_error());
}

TEST_CASE("a maximum counts as it was at each time, and a limit that is gone keeps its past") {
  RecordedPool pool(kTwoSeats);
  pool.submit("alice", 2);
  pool.wait(Seconds{10});
  pool.reconfigure("DB_LIMIT = 1");
  pool.wait(Seconds{10});
  pool.end(0);
  pool.end(1);
  pool.reconfigure("");
  pool.wait(Seconds{10});
  CHECK(pool.figures("db") == "30 40 0 20 0 ^2");
  pool.kill();
  pool.start();
  pool.wait(Seconds{10});
  CHECK(pool.figures("db") == "30 40 0 20 0 ^2");
}

TEST_CASE("a token that is given back stops counting then, and a job that never started counts for nothing") {
  RecordedPool pool(kTwoSeats);
  pool.submit("alice", 2);
  pool.wait(Seconds{4});
  pool.from_queue(AmendClaim{pool.started[0], {}, {"license/db"}});
  pool.wait(Seconds{6});
  pool.end(0);
  pool.end(1, Outcome{.cause = EndCause::never_started});
  CHECK(pool.figures("db") == "20 4 0 0 0 ^1");
}

TEST_CASE(
    "a cap on each user is recorded from the user's first job, counts running jobs at once, and ends with the cap") {
  RecordedPool pool(kTwoSeats);
  pool.submit("alice", 1);
  pool.wait(Seconds{10});
  pool.reconfigure(kTwoSeats + "LimitName=each Per=user Max=jobs:1");
  pool.submit("alice", 3);
  pool.wait(Seconds{10});
  pool.submit("bob", 1);
  pool.wait(Seconds{5});
  pool.end(1);
  pool.reconfigure(kTwoSeats + "LimitName=each Per=user Max=jobs:1\nLimitName=other Per=pool Max=jobs:9");
  pool.wait(Seconds{5});
  CHECK(pool.figures("each") == "user alice: 20 20 0 20 60 ^1; user bob: 10 5 0 5 0 ^1");
  pool.reconfigure(kTwoSeats);
  pool.wait(Seconds{5});
  CHECK(pool.figures("each") == "user alice: 20 20 0 20 60 ^1; user bob: 10 5 0 5 0 ^1");
}

TEST_CASE("a cap that has dates has its maximum between them") {
  RecordedPool pool(kTwoSeats +
                    "LimitName=rush Per=pool Max=jobs:3 From=2026-12-13T00:00:10Z Until=2026-12-13T00:00:30Z");
  pool.submit("alice", 1);
  pool.wait(Seconds{50});
  CHECK(pool.figures("rush") == "60 50 0 0 0 ^1");
}

TEST_CASE("seat-time is neither lost nor doubled when the negotiator is away for an hour") {
  // With a full disk, nothing of the jobs is stored before the crash.
  for (const bool disk_full : {false, true}) {
    RecordedPool pool("CLAIM_LEASE = never\nDB_LIMIT = 3");
    pool.wait(Seconds{10});
    pool.disk_full = disk_full;
    pool.submit("alice", 3);
    pool.wait(Seconds{10});
    pool.end(0);
    CHECK(pool.figures("db") == "60 30 0 10 0 ^3");
    pool.kill();
    pool.disk_full = false;
    pool.wait(Seconds{600});
    pool.end(1);
    pool.wait(Seconds{3000});
    pool.start();
    CHECK(pool.figures("db") == "10860 4230 0 10 0 ^3");
    pool.kill();
    pool.start();
    pool.wait(Seconds{5});
    pool.end(2);
    CHECK(pool.figures("db") == "10875 4235 0 10 0 ^3");
  }
}

TEST_CASE("tokens that are given back while the negotiator is away count until they were") {
  for (const bool disk_full : {false, true}) {
    RecordedPool pool(kTwoSeats);
    pool.disk_full = disk_full;
    pool.submit("alice", 1, 2);
    pool.wait(Seconds{10});
    pool.kill();
    pool.disk_full = false;
    for (const int64_t left : {1, 0}) {
      pool.wait(Seconds{20});
      Claim& claim = pool.claim(0);
      claim.revision += 2;
      claim.token_changes.push_back({claim.revision, pool.now.wall, claim.charged});
      claim.charged["license/db"] = Amount::whole(left);
    }
    pool.wait(Seconds{950});
    pool.start();
    CHECK(pool.figures("db") == "2000 80 0 30 0 ^2");
  }
}

TEST_CASE("jobs do not wait for a limit while the negotiator is away") {
  RecordedPool pool(kTwoSeats);
  pool.submit("alice", 5);
  pool.wait(Seconds{100});
  pool.kill();
  pool.wait(hours{1});
  pool.start();
  const double waited_s = pool.ask({}).value().limits.at(0).total.waited_s;
  CHECK(waited_s >= 3 * 89);
  CHECK(waited_s <= 3 * 100);
}

TEST_CASE("a step of the clock neither adds seat-time nor takes any away") {
  for (const Millis step : {Millis{hours{5}}, Millis{-hours{5}}, Millis{-Seconds{7}}}) {
    RecordedPool pool(kTwoSeats);
    pool.submit("alice", 1);
    pool.wait(Seconds{10});
    pool.now.wall += step;
    pool.submit("bob", 1);
    pool.wait(Seconds{10});
    // A shepherd dates an end from its job's start.
    pool.end(0, Outcome{.ended = pool.now.wall - step});
    pool.wait(Seconds{10});
    pool.end(1);
    CHECK(pool.figures("db") == "60 40 0 10 0 ^2");
    CHECK(pool.figures("db", {.from = pool.now.wall - Seconds{5}, .until = pool.now.wall}) == "10 5 0 0 0 ^1");
  }
}

TEST_CASE("a start under a clock that is years ahead leaves no years in the record") {
  RecordedPool pool(kTwoSeats);
  pool.submit("alice", 1);
  pool.wait(Seconds{10});
  pool.end(0);
  pool.submit("alice", 1);
  pool.wait(Seconds{1});
  pool.kill();
  pool.now.wall += days{3650};
  pool.start();
  pool.wait(Seconds{9});
  pool.now.wall -= days{3650};
  pool.wait(Seconds{10});
  pool.end(1);
  CHECK(pool.figures("db") == "60 30 0 0 0 ^1");
}

TEST_CASE("an end that is heard of late undoes every change of tokens since") {
  RecordedPool pool("CLAIM_LEASE = never\nDB_LIMIT = 3\nDB_LIMIT_SHARES = root:1");
  pool.submit("alice", 1, 3);
  for (const int64_t left : {2, 1}) {
    pool.wait(Seconds{10});
    Tres charged = pool.claim(0).charged;
    charged["license/db"] = Amount::whole(left);
    pool.from_queue(AmendClaim{.claim = pool.started[0], .revision = 6 - 2 * left, .charged = charged});
  }
  pool.end(0, Outcome{.ended = kFirstMidnight + Seconds{5}});
  CHECK(pool.figures("db") == "60 15 0 5 0 ^3");
  CHECK(pool.ask({}).value().limits.size() == 1);
}

TEST_CASE("a machine whose clock is wrong cannot take a token past its maximum") {
  RecordedPool pool("DB_LIMIT = 1\nCLAIM_LEASE = never");
  pool.submit("alice", 2);
  pool.wait(Seconds{10});
  pool.end(0, Outcome{.ended = pool.now.wall + hours{1}});
  pool.wait(Seconds{10});
  pool.end(1, Outcome{.ended = pool.now.wall - hours{1}});
  pool.wait(Seconds{10});
  CHECK(pool.figures("db") == "30 20 0 20 10 ^1");
}

TEST_CASE("summing old changes into minutes, hours and days changes no total") {
  RecordedPool exact("CLAIM_LEASE = never\nDB_LIMIT = 3");
  RecordedPool summed("CLAIM_LEASE = never\nDB_LIMIT = 3");
  summed.most_bytes = 500;
  for (RecordedPool* pool : {&exact, &summed}) {
    std::mt19937 random(7);
    for (size_t ended = 0; ended < 150; ++ended) {
      while (pool->started.size() < ended + 1 + random() % 3) pool->submit(random() % 2 == 0 ? "alice" : "bob", 1);
      pool->wait(ended % 10 == 9 ? Millis{days{random() % 70}}
                                 : Millis{random() % (ended % 2 == 0 ? 30'000 : 3'000'000)});
      pool->end(ended);
    }
  }
  REQUIRE(exact.now.wall > kFirstMidnight + kKeptByTheHour + days{30});
  CHECK(summed.figures("db") == exact.figures("db"));
  const GetLimitHistory whole_days{.from = kFirstMidnight + days{3}, .until = kFirstMidnight + days{300}};
  CHECK(summed.figures("db", whole_days) == exact.figures("db", whole_days));
  CHECK(summed.ask(whole_days).value().limits.at(0).total.grain == Millis{});
  const auto parties = [](RecordedPool& pool) {
    return pool.ask({.with_parties = true}).value().limits.at(0).total.parties;
  };
  CHECK(parties(summed).at(1).used_s == doctest::Approx(parties(exact).at(1).used_s));
  CHECK(parties(summed).at(1).user_peak == parties(exact).at(1).user_peak);

  const GetLimitHistory first_hour{.until = kFirstMidnight + hours{1}};
  const LimitSums cut = summed.ask(first_hour).value().limits.at(0).total;
  CHECK(cut.grain > hours{1});
  CHECK(cut.available_s == doctest::Approx(3 * 3600));
  CHECK(exact.ask(first_hour).value().limits.at(0).total.grain == Millis{});
}

TEST_CASE("an end that is heard of after its time was summed still corrects the use") {
  RecordedPool pool(kTwoSeats);
  pool.most_bytes = 100;
  pool.submit("alice", 1);
  for (size_t job = 1; job <= 20; ++job) {
    pool.submit("bob", 1);
    pool.wait(Seconds{30});
    pool.end(job);
    pool.wait(Seconds{30});
  }
  pool.end(0, Outcome{.ended = kFirstMidnight + Seconds{100}});
  CHECK(pool.figures("db").starts_with("2400 700 "));
  CHECK(pool.figures("db", {.from = kFirstMidnight + minutes{2}}).ends_with(" ^1"));
  for (size_t job = 21; job <= 30; ++job) {
    pool.submit("bob", 1);
    pool.wait(Seconds{10});
    pool.end(job);
  }
  CHECK(pool.figures("db").starts_with("2600 800 "));
}

// docs/reports.md states these sizes.
TEST_CASE("a licence that ten users hold and wait for at all hours takes under 8 MB, and 0.3 MB for each older year") {
  store::Database disk = open_store(":memory:").value();
  write_rows(disk, {{Table::record_clock, "", wire::encode(StoredRecordClock{{{{}, kFirstMidnight}}})}}).value();
  LimitChanges noted{{"matlab", "", "license/matlab", true},
                     {{.terms = LimitTerms{Amount::whole(40), Amount::whole(3)}}}};
  for (int user = 0; user < 10; ++user)
    noted.changes.push_back({{}, fmt::format("user{:04}", user), "genomics", Amount::whole(2), 5});
  Millis time{};
  int64_t sign = 1;
  const auto bytes_after = [&](Millis length, Millis between_changes) {
    for (const Millis until = time + length; time < until; time += between_changes, sign = -sign)
      noted.changes.push_back({time + Seconds{20}, "user0000", "genomics", Amount::whole(sign)});
    write_rows(disk, {{Table::limit_changes, "", wire::encode(LimitChangeBatch{0, {noted}})},
                      {Table::record_mark, "", wire::encode(RecordMark{.time = time})}})
        .value();
    noted.changes.clear();
    for (int half = 0; half < 16; ++half) sum_limit_changes(disk, 0).value();
    return 4096 * (disk.query_integer("PRAGMA page_count").value().value() -
                   disk.query_integer("PRAGMA freelist_count").value().value());
  };
  bytes_after(kKeptByTheHour - kKeptByTheMinute, hours{1});
  const int64_t recent = bytes_after(kKeptByTheMinute, minutes{1});
  const int64_t aged = bytes_after(kKeptByTheHour + days{1}, kKeptByTheHour + days{1});
  INFO("400 days take ", recent, " bytes, and ", aged, " once they are old");
  CHECK(recent < 8'000'000);
  CHECK(aged * 365 / 400 < 300'000);
}

}  // namespace
}  // namespace allot::negotiator
