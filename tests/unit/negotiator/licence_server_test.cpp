// The negotiator's core beside a mock licence server, which refuses a checkout when it has no seat.
#include <random>

#include <doctest/doctest.h>

#include "negotiator/core/negotiator_core.h"
#include "schema/base/text.h"
#include "schema/jobs/job_id.h"
#include "schema/proto/pool_calls.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "schema/wire/answer.h"
#include "tests/unit/negotiator/serve_forecast.h"

namespace allot::negotiator {
namespace {

class MockServer {
 public:
  explicit MockServer(int64_t issued) : issued_(issued) {}

  // Returns the handle, or 0 if it is refused.
  int64_t check_out(const std::string& user, const std::string& host, int64_t seats = 1) {
    if (in_use_ + seats > issued_) return 0;
    in_use_ += seats;
    out_[++last_handle_] = {.user = user, .host = host, .seats = seats};
    return last_handle_;
  }
  void check_in(int64_t handle) {
    if (const auto gone = out_.extract(handle)) in_use_ -= gone.mapped().seats;
  }

  std::string report(ReportFormat format = ReportFormat::flexlm) const {
    const bool rlm = format == ReportFormat::rlm;
    std::string text =
        rlm ? fmt::format("Sim v1.0\n\tcount: {}, # reservations: 0, inuse: {}, exp: permanent\n", issued_, in_use_)
            : fmt::format("Users of Sim:  (Total of {} licenses issued;  Total of {} licenses in use)\n", issued_,
                          in_use_);
    for (const auto& [handle, line] : out_) {
      text += rlm ? fmt::format("Sim v1.0: {}@{} {}/0 at 03/02 09:00 (handle: {})\n", line.user, line.host, line.seats,
                                handle)
                  : fmt::format("  {} {} tty (v1) (lic/27000 {}), start Tue 3/2 9:00, {} licenses\n", line.user,
                                line.host, handle, line.seats);
    }
    return text;
  }

 private:
  int64_t issued_;
  int64_t in_use_ = 0;
  int64_t last_handle_ = 0;
  std::map<int64_t, SeatLine> out_;
};

constexpr std::string_view kChips = "LicenseServer=chips Command=lmstat Interval=30 Features=sim:Sim";

// Machines n1 to n4, whose host names are host1 to host4, and one queue that accepts every offer.
class LicensedPool {
 public:
  explicit LicensedPool(std::string_view config = kChips, int64_t cpus = 32) : config_(config), cpus_(cpus) {
    restart();
  }

  // A new negotiator, which hears of the running jobs and of none that waits.
  void restart() {
    core_.emplace(
        NegotiatorCore::create({config::parse_settings(config_).value().settings, ++incarnation_}, now_).value());
    runs.clear();
    SubmitterSnapshot queue;
    for (const auto& entry : running) queue.claims.push_back(entry.second);
    for (const std::string& name : machines_) {
      AgentSnapshot own;
      for (const Claim& claim : queue.claims) own.claims.push_back({claim});
      core_->on_agent_opened(name, now_);
      core_->on_agent_message(name, {own}, now_);
      core_->on_agent_message(name, {RenewLease{}}, now_);
      const Machine machine{.slots = {{1, true, {{"cpu", Amount::whole(cpus_)}}}},
                            .host_name = "host" + name.substr(1)};
      core_->on_agent_message(name, {machine}, now_);
    }
    core_->on_submitter_opened("s1", now_);
    from_queue(queue);
    from_queue(PolicyStored{core_->policy().version});
  }

  void reload(std::string_view config) {
    core_->on_settings({}, config::parse_settings(config).value(), false, now_);
    from_queue(PolicyStored{core_->policy().version});
  }

  Demand want(const std::string& user, int64_t count, int64_t seats = 1, int32_t machines = 1) {
    Demand demand{.group = GroupId(++last_cluster_),
                  .count = count,
                  .cluster = last_cluster_,
                  .request = {{user, "root", "normal"}, {}, {{"cpu", Amount::whole(1)}}, {}, machines}};
    if (seats > 0) demand.request.tokens["license/sim"] = Amount::whole(seats);
    from_queue(demand);
    return demand;
  }

  void end(ClaimId id) {
    const Claim claim = running.extract(id).mapped();
    for (const ClaimPart& part : claim.parts) core_->on_agent_message(part.machine, {ClaimEnded{id}}, now_);
    from_queue(ClaimSettled{id});
  }

  void pass(Seconds time) {
    now_ = {now_.wall + time, now_.boot + time};
    for (const std::string& name : machines_) core_->on_agent_message(name, {RenewLease{}}, now_);
    settle();
  }

  // Ends the oldest run of a command, after waiting for one to start.
  void finish(const posix::Finished& finished) {
    await_run();
    const RunProbe run = runs.front();
    runs.erase(runs.begin());
    core_->on_probe(run, read_probe(run.server, finished), now_);
    settle();
    core_->check_invariants();
  }
  void answer(const std::string& output) { finish({.output = output}); }
  void await_run() {
    for (int waits = 0; runs.empty() && waits < 10; ++waits) pass(Seconds{10});
    REQUIRE(!runs.empty());
  }

  template <class Reply, class Request>
  Reply ask(const Request& request) {
    core_->on_local_call(CallId{1}, "", {.user = "root", .owner = true}, make_call(request), now_);
    settle();
    return read_answer<Reply>(last_answer_).value();
  }
  LimitUse sim() { return ask<LimitList>(ListLimits{.with_holders = true}).limits.at(0); }
  int64_t outside() { return sim().outside.value().floor(); }
  std::string problems() { return join(ask<PoolHealth>(GetHealth{}).problems, "\n"); }
  std::string why(const Demand& demand) { return ask<Explanation>(ExplainDemand{demand}).summary; }
  const Claim& oldest() const { return running.begin()->second; }

  template <class Message>
  void from_queue(Message message) {
    core_->on_submitter_message("s1", {std::move(message)}, now_);
    settle();
  }

  std::map<ClaimId, Claim> running;
  std::vector<RunProbe> runs;
  std::vector<std::string> log;
  Blocker last_reason;

 private:
  void settle() {
    for (bool busy = true; busy;) {
      Effects effects = core_->turn(now_);
      busy = serve_forecast(*core_, effects, now_) || !effects.writes.empty();
      for (const Write& write : effects.writes) core_->on_stored(write.serial, {}, now_);
      for (const auto& [peer, message] : effects.to_submitters) {
        if (const auto* blocked = std::get_if<GroupBlocked>(&message.body)) last_reason = blocked->blocker;
        const auto* offer = std::get_if<Offer>(&message.body);
        if (offer == nullptr) continue;
        Claim& claim = running[offer->claim.id] = offer->claim;
        claim.job.proc = procs_[claim.job.cluster]++;
        claim.attempt = 1;
        core_->on_submitter_message("s1", {Accept{claim.id, claim.job, 1}}, now_);
        busy = true;
      }
      for (auto& [id, answer] : effects.local_answers) last_answer_ = std::move(answer);
      runs.insert(runs.end(), effects.probes.begin(), effects.probes.end());
      log.insert(log.end(), effects.log.begin(), effects.log.end());
    }
  }

  const std::string config_;
  const int64_t cpus_;
  const std::vector<std::string> machines_ = {"n1", "n2", "n3", "n4"};
  Now now_{WallTime{Seconds{1'800'000'000}}, BootTime{Seconds{100}}};
  std::optional<NegotiatorCore> core_;
  uint64_t incarnation_ = 0;
  int64_t last_cluster_ = 0;
  std::map<int64_t, int64_t> procs_;
  Answer last_answer_;
};

const std::string& machine_of(const Claim& claim) {
  return claim.parts.back().machine;
}

// Jobs that check out at once, late or never, and may check in before they end.
class LicensedJobs {
 public:
  LicensedJobs(LicensedPool& pool, MockServer& server, uint64_t seed) : pool_(pool), server_(server), random_(seed) {}

  int64_t below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }

  void act(int64_t second) {
    for (auto at = plans_.begin(); at != plans_.end();) {
      if (at->second.checks_in == second) server_.check_in(at->second.handle);
      if (at->second.ends > second) {
        ++at;
        continue;
      }
      pool_.end(at->first);
      at = plans_.erase(at);
      ++ended;
    }
    for (const auto& [id, claim] : pool_.running) {
      if (!plans_.contains(id)) plans_[id] = plan_from(second);
      Plan& plan = plans_.at(id);
      if (plan.checks_out != second) continue;
      const std::string& machine = machine_of(claim);
      const std::vector<std::string> hosts = {machine, to_upper(machine) + ".example.org", "host" + machine.substr(1)};
      plan.handle = server_.check_out(claim.facts.user, hosts.at(below(3)), claim.charged.at("license/sim").floor());
      ++(plan.handle == 0 ? refused : checkouts);
    }
  }

  int64_t ended = 0;
  int64_t checkouts = 0;
  int64_t refused = 0;

 private:
  struct Plan {
    int64_t checks_out = -1;
    int64_t checks_in = -1;
    int64_t ends = 0;
    int64_t handle = 0;
  };

  Plan plan_from(int64_t start) {
    const int64_t length = 1 + below(below(2) == 0 ? 4 : 60);
    Plan plan{.ends = start + length};
    if (below(4) == 0) return plan;
    plan.checks_out = start + (below(2) == 0 ? 0 : below(length));
    plan.checks_in = below(3) > 0 ? plan.ends : plan.checks_out + 1 + below(plan.ends - plan.checks_out);
    return plan;
  }

  LicensedPool& pool_;
  MockServer& server_;
  std::mt19937_64 random_;
  std::map<ClaimId, Plan> plans_;
};

TEST_CASE("no checkout of 2,000 jobs is refused, and 95% of the seats that desks leave are granted") {
  constexpr int64_t kIssued = 40;
  constexpr int64_t kJobs = 2000;
  for (const ReportFormat format : {ReportFormat::flexlm, ReportFormat::rlm}) {
    const bool rlm = format == ReportFormat::rlm;
    LicensedPool pool(std::string(kChips) + (rlm ? " Format=rlm" : ""), 12);
    MockServer server(kIssued);
    // The jobs' owners have desks too, and one who has no job works on one of the pool's machines.
    std::vector<int64_t> desks = {server.check_out("erin", "n1")};
    while (desks.size() < 16) desks.push_back(server.check_out("alice", fmt::format("desk{}", desks.size())));
    pool.answer(server.report(format));
    pool.want("alice", 900);
    pool.want("bob", 700);
    pool.want("alice", 250, 2);
    pool.want("carol", 150, 2, 2);

    LicensedJobs jobs(pool, server, rlm ? 1 : 2);
    int64_t left = 0;
    int64_t granted = 0;
    std::optional<std::string> snapshot;
    for (int64_t second = 0; jobs.ended < kJobs; ++second) {
      REQUIRE(second < 10'000);
      jobs.act(second);
      if (second % 200 == 199 && desks.size() > 10) {
        server.check_in(desks.back());
        desks.pop_back();
      }
      // The command takes some seconds to reach the server, and some more to finish. Now and then it fails.
      if (!pool.runs.empty() && !snapshot && jobs.below(4) == 0) snapshot = server.report(format);
      if (snapshot && jobs.below(4) == 0)
        pool.finish({.exit_code = jobs.below(10) == 0 ? 1 : 0, .output = *std::exchange(snapshot, {})});
      int64_t held = 0;
      for (const auto& [id, claim] : pool.running) held += claim.charged.at("license/sim").floor();
      REQUIRE(held + std::ssize(desks) <= kIssued);
      if (jobs.ended + std::ssize(pool.running) < kJobs) {
        left += kIssued - std::ssize(desks);
        granted += held;
      }
      pool.pass(Seconds{1});
    }
    CHECK(jobs.refused == 0);
    CHECK(jobs.checkouts > kJobs / 2);
    CHECK(granted * 100 >= left * 95);
  }
}

TEST_CASE("a seat that a job gave back while the command ran is granted again at once") {
  LicensedPool pool;
  MockServer server(2);
  server.check_out("erin", "desk1");
  pool.answer(server.report());
  pool.want("alice", 1);
  pool.await_run();
  server.check_out("alice", machine_of(pool.oldest()));
  const std::string snapshot = server.report();
  pool.pass(Seconds{1});
  SUBCASE("by ending") {
    pool.end(pool.oldest().id);
  }
  SUBCASE("in mid-job") {
    pool.from_queue(AmendClaim{.claim = pool.oldest().id, .released_tokens = {"license/sim"}});
  }
  pool.answer(snapshot);
  CHECK(pool.outside() == 1);
  // A checkout that is still there in the next report is no longer the job's.
  pool.answer(snapshot);
  CHECK(pool.outside() == 2);
}

TEST_CASE("a job and the one that took its place do not together hide a seat of their owner's") {
  LicensedPool pool(std::string(kChips) + "\nSIM_LIMIT = 1");
  MockServer server(5);
  pool.answer(server.report());
  pool.want("alice", 2);
  const std::string machine = machine_of(pool.oldest());
  server.check_out("alice", machine, 2);
  pool.await_run();
  pool.end(pool.oldest().id);
  REQUIRE(machine_of(pool.oldest()) == machine);
  pool.pass(Seconds{1});
  pool.answer(server.report());
  CHECK(pool.outside() == 1);
}

TEST_CASE("a job on several machines covers checkouts on any of them, up to its amount") {
  LicensedPool pool;
  MockServer server(10);
  pool.answer(server.report());
  pool.want("alice", 1, 3, 4);
  pool.want("alice", 1);
  const std::string shared = machine_of(pool.running.rbegin()->second);
  for (const char* machine : {"n1", "n2", "n3", "n4"}) server.check_out("alice", machine);
  pool.answer(server.report());
  CHECK(pool.outside() == 0);
  server.check_out("alice", shared, 2);
  pool.answer(server.report());
  CHECK(pool.outside() == 2);
}

TEST_CASE("the listing names outside holders, jobs that have not checked out, and jobs that did not ask") {
  LicensedPool pool;
  MockServer server(10);
  pool.answer(server.report());
  pool.want("alice", 1, 2);
  pool.want("bob", 1, 0);
  server.check_out("alice", machine_of(pool.oldest()));
  server.check_out("bob", machine_of(pool.running.rbegin()->second));
  server.check_out("erin", "n1.example.org", 3);
  pool.answer(server.report());
  const LicenceReport report = pool.sim().report.value();
  REQUIRE(report.outside.size() == 2);
  CHECK(report.outside[0].jobs == std::vector<JobId>{{2, 0}});
  CHECK(report.outside[1] == OutsideSeats{.user = "erin", .host = "n1.example.org", .seats = Amount::whole(3)});
  CHECK(report.unused == std::vector<Holder>{{{1, 0}, "s1", "alice", Amount::whole(1)}});
  pool.end(pool.oldest().id);
  CHECK(pool.sim().report->unused.empty());
}

TEST_CASE("a seat that a queued desk will be given is not granted when a job ends") {
  LicensedPool pool;
  MockServer server(2);
  pool.answer(server.report());
  const Demand waiting = pool.want("alice", 4);
  for (const auto& [id, claim] : pool.running) server.check_out("alice", machine_of(claim));
  pool.answer(server.report() + "erin desk1 tty (v1) (lic/27000 9) queued for 1 license\n");
  CHECK(pool.outside() == 0);
  pool.end(pool.oldest().id);
  CHECK(pool.running.size() == 1);
  CHECK(mentions(pool.why(waiting), "queued at its licence server"));
  pool.end(pool.oldest().id);
  CHECK(pool.running.size() == 1);
}

TEST_CASE("a failure leaves the last answer, and a server that is down grants nothing until it is back") {
  LicensedPool pool;
  MockServer server(3);
  server.check_out("erin", "desk1");
  const Demand waiting = pool.want("alice", 9);
  CHECK(pool.sim().limit.maximum == Amount{});
  const posix::Finished missing{.exit_code = 127, .errors = "lmstat: not found"};
  pool.finish(missing);
  CHECK(describe(pool.last_reason) == "limit sim: licence server chips failed: it exited with 127: lmstat: not found");
  pool.answer(server.report());
  CHECK(pool.log.back() == "licence server chips works again");
  pool.finish(missing);
  pool.end(pool.oldest().id);
  CHECK(pool.running.size() == 2);
  CHECK(pool.problems().ends_with("not found; its last answer for sim stands"));
  CHECK(mentions(pool.why(waiting), "3 of 3 in use, 1 of them outside the pool; these figures are old"));

  pool.finish({.exit_code = 1, .output = "lmgrd is not running\n"});
  pool.end(pool.oldest().id);
  CHECK(pool.why(waiting) == "limit sim: licence server chips reports the server down: lmgrd is not running");
  pool.answer("garbage");
  CHECK(pool.running.size() == 1);
  pool.answer(server.report());
  CHECK(pool.running.size() == 2);
  CHECK(pool.problems().empty());
}

TEST_CASE("a reload keeps the answer for the same feature, and drops a run of the old command") {
  LicensedPool pool;
  pool.answer(MockServer(2).report());
  pool.want("alice", 9);
  pool.await_run();
  pool.reload("LicenseServer=chips Command=other Features=sim:Sim");
  REQUIRE(pool.runs.size() == 2);
  pool.answer(MockServer(9).report());
  pool.end(pool.oldest().id);
  CHECK(pool.running.size() == 2);
  pool.answer(MockServer(3).report());
  CHECK(pool.running.size() == 3);

  pool.reload("LicenseServer=chips Command=other Features=sim:Sim2");
  pool.end(pool.oldest().id);
  CHECK(pool.running.size() == 2);
  pool.reload("SIM_LIMIT = 4");
  CHECK(pool.running.size() == 4);
  CHECK(pool.problems().empty());
}

TEST_CASE("a new negotiator grants nothing before its own first answer, and knows the running jobs' checkouts") {
  LicensedPool pool;
  MockServer server(3);
  pool.answer(server.report());
  pool.want("alice", 2);
  for (const auto& [id, claim] : pool.running) server.check_out("alice", "host" + machine_of(claim).substr(1));
  pool.restart();
  pool.want("bob", 5);
  CHECK(pool.running.size() == 2);
  pool.answer(server.report());
  CHECK(pool.outside() == 0);
  CHECK(pool.running.size() == 3);
}

TEST_CASE("a reload asks the server again at once, and starts no second run beside one") {
  LicensedPool pool;
  pool.answer(MockServer(2).report());
  REQUIRE(pool.runs.empty());
  pool.reload(kChips);
  CHECK(pool.runs.size() == 1);
  pool.reload(kChips);
  CHECK(pool.runs.size() == 1);
}

TEST_CASE("a cap that is a share of a licence follows what the server issues") {
  LicensedPool pool(std::string(kChips) + "\nLimitName=half Per=user Max=license/sim:50%");
  pool.want("alice", 20);
  pool.answer(MockServer(6).report());
  CHECK(pool.running.size() == 3);
  pool.answer(MockServer(10).report());
  CHECK(pool.running.size() == 5);
}

TEST_CASE("a probe needs a limit only if it prints a number") {
  LicensedPool pool("SIM_LIMIT_PROBE = lmstat");
  pool.answer(MockServer(2).report());
  pool.want("alice", 3);
  CHECK(pool.running.size() == 2);
  pool.answer("1");
  CHECK(pool.problems() == "SIM_LIMIT_PROBE prints only a number, which has no effect without SIM_LIMIT");
}

}  // namespace
}  // namespace allot::negotiator
