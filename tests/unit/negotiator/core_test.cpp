// Transcripts of the negotiator's core with one submit daemon and one machine. tests/simulation has the rest.
#include <doctest/doctest.h>

#include "negotiator/core/negotiator_core.h"
#include "schema/base/text.h"
#include "schema/posix/frames.h"
#include "schema/proto/account_calls.h"
#include "schema/proto/pool_calls.h"
#include "schema/proto/report.h"
#include "schema/wire/answer.h"
#include "schema/wire/answer_parts.h"
#include "tests/unit/negotiator/serve_forecast.h"

namespace allot::negotiator {
namespace {

const Caller kRoot{.user = "root", .owner = true};

class SmallPool {
 public:
  explicit SmallPool(std::string_view config)
      : core(NegotiatorCore::create({config::parse_settings(config).value().settings, 1}, now).value()) {
    core.on_submitter_opened("s1", now);
    from_queue(SubmitterSnapshot{});
    from_queue(PolicyStored{core.policy().version});
    for (const char* name : {"n1", "n2"}) {
      core.on_agent_opened(name, now);
      core.on_agent_message(name, {AgentSnapshot{}}, now);
      core.on_agent_message(name, {RenewLease{}}, now);
    }
    from_agent(Machine{.slots = {{1, true, {{"cpu", Amount::whole(8)}}}}});
  }

  // Takes turns until the core is quiet. Every write ends as `disk` says.
  void settle() {
    for (bool wrote = true; wrote;) {
      Effects effects = core.turn(now);
      for (const auto& [peer, message] : effects.to_submitters) queue_inbox.push_back(message);
      for (auto& [peer, message] : effects.to_agents) agent_inbox.push_back(std::move(message));
      for (auto& [id, answer] : effects.local_answers) answers.push_back(std::move(answer));
      probes.insert(probes.end(), effects.probes.begin(), effects.probes.end());
      closed_queue = closed_queue || !effects.close_submitters.empty();
      for (const Write& write : effects.writes) core.on_stored(write.serial, disk, now);
      wrote = !effects.writes.empty();
      wrote = serve_forecast(core, effects, now) || wrote;
    }
    core.check_invariants();
  }

  template <class Message>
  void from_queue(Message message) {
    core.on_submitter_message("s1", {std::move(message)}, now);
    settle();
  }
  template <class Message>
  void from_agent(Message message, const std::string& name = "n1") {
    core.on_agent_message(name, {std::move(message)}, now);
    settle();
  }
  template <class Request>
  void call(const Request& request, const Caller& caller = kRoot) {
    core.on_local_call(CallId{1}, "", caller, make_call(request), now);
    settle();
  }
  void want_db(int64_t count) {
    from_queue(Demand{
        .group = GroupId{1},
        .count = count,
        .cluster = 1,
        .request = {
            {"alice", "root", "normal"}, {}, {{"cpu", Amount::whole(1)}}, {{"license/db", Amount::whole(1)}}, 1}});
  }

  // Takes the messages of one kind out of an inbox.
  template <class Message, class Envelope>
  static std::vector<Message> take(std::vector<Envelope>& inbox) {
    std::vector<Message> taken;
    std::erase_if(inbox, [&](const Envelope& envelope) {
      const auto* message = std::get_if<Message>(&envelope.body);
      if (message != nullptr) taken.push_back(*message);
      return message != nullptr;
    });
    return taken;
  }
  std::vector<Offer> offers() { return take<Offer>(queue_inbox); }
  ClaimId start_one() {
    const ClaimId claim = offers().at(0).claim.id;
    from_queue(Accept{claim, {1, 0}, 1});
    return claim;
  }

  Now now{WallTime{Seconds{1'800'000'000}}, BootTime{Seconds{100}}};
  NegotiatorCore core;
  Status disk;
  std::vector<ToSubmitter> queue_inbox;
  std::vector<ToAgent> agent_inbox;
  std::vector<Answer> answers;
  std::vector<RunProbe> probes;
  bool closed_queue = false;
};

TEST_CASE("a job starts only once its queue has committed, and its token is free only once its agent says so") {
  SmallPool pool("DB_LIMIT = 1");
  pool.want_db(2);
  CHECK(SmallPool::take<StartClaim>(pool.agent_inbox).empty());
  const ClaimId claim = pool.start_one();
  CHECK(SmallPool::take<StartClaim>(pool.agent_inbox).size() == 1);
  CHECK(SmallPool::take<GroupBlocked>(pool.queue_inbox).back().blocker.limit == "db");

  pool.from_queue(StopClaim{claim, EndCause::stopped});
  pool.from_agent(ClaimEnded{claim}, "n2");
  CHECK(pool.offers().empty());
  pool.from_agent(ClaimEnded{claim});
  CHECK(pool.offers().size() == 1);
  CHECK(SmallPool::take<ClaimSettled>(pool.agent_inbox).empty());
  pool.from_queue(ClaimSettled{claim});
  CHECK(SmallPool::take<ClaimSettled>(pool.agent_inbox).size() == 1);
}

TEST_CASE("a machine is told whose job is coming with the offer, and not again for the same user's next") {
  SmallPool pool("DB_LIMIT = 1");
  pool.want_db(2);
  CHECK(SmallPool::take<ExpectUser>(pool.agent_inbox) == std::vector<ExpectUser>{{"alice"}});
  pool.from_agent(ClaimEnded{pool.start_one()});
  CHECK(pool.offers().size() == 1);
  CHECK(SmallPool::take<ExpectUser>(pool.agent_inbox).empty());
}

TEST_CASE("a reload reaches every agent of a large pool, a few at a time, before it is answered") {
  SmallPool pool("");
  for (int i = 3; i <= 50; ++i) pool.core.on_agent_opened(fmt::format("n{}", i), pool.now);
  pool.settle();
  pool.agent_inbox.clear();
  pool.core.on_settings({.id = CallId{1}}, config::parse_settings("DB_LIMIT = 1").value(), false, pool.now);
  pool.from_queue(PolicyStored{pool.core.policy().version});
  CHECK(pool.agent_inbox.size() < 50);
  for (int turn = 0; turn < 50 && pool.answers.empty(); ++turn) {
    pool.now.boot = pool.core.next_deadline().value();
    pool.settle();
  }
  CHECK(pool.answers.size() == 1);
  CHECK(SmallPool::take<Settings>(pool.agent_inbox).size() == 50);
}

TEST_CASE("as hundreds of machines join, the queue is told of them in a few lists, and the last has them all") {
  SmallPool pool("");
  for (int i = 3; i <= 300; ++i) {
    const std::string name = fmt::format("n{}", i);
    pool.core.on_agent_opened(name, pool.now);
    pool.from_agent(AgentSnapshot{}, name);
    pool.from_agent(Machine{.slots = {{1, true, {{"cpu", Amount::whole(1)}}}}}, name);
  }
  CHECK(SmallPool::take<MachineKinds>(pool.queue_inbox).size() < 110);
  pool.now.boot = pool.core.next_deadline().value();
  pool.settle();
  CHECK(SmallPool::take<MachineKinds>(pool.queue_inbox).at(0).names.size() == 299);
}

TEST_CASE("an impossible message ends its own session, and nothing else") {
  SmallPool pool("");
  pool.want_db(-1);
  CHECK(pool.closed_queue);
  pool.call(GetHealth{});
  const PoolHealth health = read_answer<PoolHealth>(pool.answers.at(0)).value();
  CHECK(health.submitters.empty());
  CHECK(join(health.machines) == "n1");
}

TEST_CASE("a request that cannot be counted is passed over with a reason, and its session goes on") {
  SmallPool pool("");
  const Demand overflowed{
      .group = GroupId{7}, .count = 1, .request = {{"bob", "root", "normal"}, {}, {{"gres/gpu", Amount{-5}}}, {}, 1}};
  pool.from_queue(overflowed);
  const Blocker reason = SmallPool::take<GroupBlocked>(pool.queue_inbox).at(0).blocker;
  CHECK(reason.never);
  CHECK(reason.detail.starts_with("the job asks for more gres/gpu than can be counted"));
  pool.from_queue(DemandCount{GroupId{7}, 2});
  pool.from_queue(Admit{CallId{1}, {overflowed}});
  CHECK(SmallPool::take<Admitted>(pool.queue_inbox).at(0).refusal.value_or(Refusal{}).message == reason.detail);
  pool.want_db(1);
  CHECK(pool.offers().size() == 1);
  CHECK_FALSE(pool.closed_queue);
}

TEST_CASE("a submit daemon that does not wait for its link gets only the offers whose answers fit it") {
  for (const size_t script_bytes : {size_t{100}, size_t{8} << 20}) {
    SmallPool pool("");
    pool.from_agent(Machine{.slots = {{1, true, {{"cpu", Amount::whole(60)}}}}}, "n2");
    pool.want_db(60);
    std::vector<Offer> offers = pool.offers();
    CHECK(offers.size() == 12);
    for (size_t answered = 0; answered < 12; ++answered) {
      pool.now.boot += Seconds{2};
      pool.from_queue(Accept{offers.at(answered).claim.id,
                             {1, static_cast<int64_t>(answered)},
                             1,
                             {.script = std::string(script_bytes, '#')}});
      pool.agent_inbox.clear();
      for (const Offer& more : pool.offers()) offers.push_back(more);
    }
    CHECK(offers.size() == (script_bytes == 100 ? 60 : 12 + 23));
    CHECK_FALSE(pool.closed_queue);
  }
}

TEST_CASE("an answer that no frame can hold reaches its tool in parts") {
  SmallPool pool("");
  const std::string note = '"' + std::string(1 << 20, 'x') + '"';
  Machine machine;
  for (int32_t id = 1; id <= 70; ++id)
    machine.slots.push_back({id, false, {{"cpu", Amount::whole(1)}}, {}, {{"Note", note}}});
  pool.from_agent(machine, "n2");
  pool.from_queue(ForwardedCall{CallId{1}, kRoot, make_call(ListMachines{})});
  std::vector<ForwardedAnswer> parts = SmallPool::take<ForwardedAnswer>(pool.queue_inbox);
  size_t next = 0;
  const Answer whole = read_whole_answer([&]() -> Result<Answer> {
                         CHECK(parts.at(next).answer.body.size() < posix::kMaxFrameBytes);
                         return std::move(parts.at(next++).answer);
                       }).value();
  CHECK(next == parts.size());
  CHECK(whole.warnings.empty());
  CHECK(read_answer<MachineList>(whole).value().machines.at(1).record.machine.slots.size() == 70);
}

TEST_CASE("an edit is answered once the queue has it, and one that the disk refuses changes nothing") {
  SmallPool pool("");
  pool.call(EditAccounts{{{EditVerb::add, Entity::qos, Dialect::crane, {"fast"}}}});
  CHECK(pool.answers.empty());
  pool.from_queue(PolicyStored{pool.core.policy().version});
  CHECK_FALSE(pool.answers.at(0).refusal.has_value());

  pool.disk = Error{"the disk is full", true};
  pool.call(EditAccounts{{{EditVerb::add, Entity::qos, Dialect::crane, {"slow"}}}});
  CHECK(pool.answers.at(1).refusal.has_value());
  CHECK_FALSE(pool.core.policy().accounts.qos.contains("slow"));
}

TEST_CASE("a user may not drain, reload or change a partition, and a drain with one bad name drains nothing") {
  SmallPool pool("");
  const Caller alice{.user = "alice", .uid = 1000};
  pool.call(ActOnMachines{{"n1"}}, alice);
  pool.call(Reconfigure{}, alice);
  pool.call(EditPartition{}, alice);
  pool.call(ActOnMachines{{"n1", "n9"}});
  REQUIRE(pool.answers.size() == 4);
  for (const Answer& answer : pool.answers) CHECK(answer.refusal.has_value());
  pool.want_db(1);
  CHECK(pool.offers().size() == 1);
}

TEST_CASE("a machine is told to reboot once, when it is idle, and takes jobs again only after it has booted") {
  SmallPool pool("RebootProgram=/bin/true");
  const auto is_told = [&](Seconds up_for, std::optional<MachineLoad> load = MachineLoad{}) {
    pool.now.wall += Seconds{2};
    pool.from_agent(RenewLease{.sent = BootTime{up_for}, .load = std::move(load)});
    return SmallPool::take<Lease>(pool.agent_inbox).back().reboot;
  };
  pool.want_db(1);
  const ClaimId claim = pool.start_one();
  bool stays_drained = false;
  SUBCASE("it returns") {}
  SUBCASE("nextstate=DOWN") {
    stays_drained = true;
  }
  pool.call(ActOnMachines{.names = {"n1"}, .action = MachineAction::reboot, .drained_after_reboot = stays_drained});
  CHECK_FALSE(is_told(Seconds{900}));
  pool.from_agent(ClaimEnded{claim});
  pool.want_db(1);
  CHECK_FALSE(is_told(Seconds{902}, std::nullopt));  // as an agent of release 0.1.0 asks
  CHECK(is_told(Seconds{904}));
  CHECK_FALSE(is_told(Seconds{906}));
  CHECK(pool.offers().empty());
  CHECK_FALSE(is_told(Seconds{1}));
  CHECK(pool.offers().size() == (stays_drained ? 0 : 1));
}

TEST_CASE("a machine with a shortage is tried again after a pause that doubles, unless it has a fault meanwhile") {
  SmallPool pool("");
  const auto offers_after = [&](Seconds time) {
    pool.now.boot += time;
    pool.from_agent(RenewLease{});
    return pool.offers().size();
  };
  pool.from_agent(DrainSelf{"the disk is full", true, true});
  pool.want_db(1);
  CHECK(offers_after(Seconds{4}) == 0);
  pool.now.boot += Seconds{1};
  pool.settle();
  const ClaimId claim = pool.start_one();
  pool.from_agent(DrainSelf{"the disk is full", true, true});
  pool.from_agent(ClaimEnded{claim, {EndCause::never_started}});
  pool.want_db(1);
  CHECK(offers_after(Seconds{9}) == 0);
  SUBCASE("it passes") {
    CHECK(offers_after(Seconds{1}) == 1);
  }
  SUBCASE("a fault") {
    pool.from_agent(DrainSelf{"the prolog failed", true});
    CHECK(offers_after(Seconds{20}) == 0);
  }
}

TEST_CASE("a job on two machines ends as its second part did, if that is why its script failed") {
  SmallPool pool("");
  pool.from_agent(Machine{.slots = {{1, true, {{"cpu", Amount::whole(8)}}}}}, "n2");
  const auto cause_of = [&](const Outcome& first, const Outcome& second) {
    pool.from_queue(Demand{.group = GroupId{1},
                           .count = 1,
                           .cluster = 1,
                           .request = {{"alice", "root", "normal"}, {}, {{"cpu", Amount::whole(1)}}, {}, 2}});
    const Claim claim = pool.offers().at(0).claim;
    pool.from_queue(Accept{claim.id, {1, 0}, 1});
    pool.from_agent(ClaimEnded{claim.id, first}, claim.parts.at(0).machine);
    pool.from_agent(ClaimEnded{claim.id, second}, claim.parts.at(1).machine);
    const Outcome outcome = SmallPool::take<ClaimEnded>(pool.queue_inbox).at(0).outcome;
    CHECK((outcome.suspect == claim.parts.at(1).machine) == !second.suspect.empty());
    pool.from_queue(ClaimSettled{claim.id});
    return outcome.cause;
  };
  CHECK(cause_of({.exit_code = 1}, {EndCause::stopped}) == EndCause::exited);
  CHECK(cause_of({}, {EndCause::never_started}) == EndCause::exited);
  CHECK(cause_of({.exit_code = 1}, {.cause = EndCause::never_started, .suspect = "it"}) == EndCause::evicted);
  CHECK(cause_of({EndCause::never_started}, {EndCause::never_started}) == EndCause::never_started);
  CHECK(cause_of({EndCause::evicted}, {EndCause::launch_failed}) == EndCause::launch_failed);
  CHECK(cause_of({EndCause::stopped}, {EndCause::never_started}) == EndCause::evicted);
}

TEST_CASE("a claim that a snapshot lacks never started only if the agent's records go back to it") {
  for (const auto& [whole_for, cause] :
       {std::pair(Seconds{11}, EndCause::never_started), std::pair(Seconds{9}, EndCause::machine_lost)}) {
    SmallPool pool("");
    pool.want_db(1);
    pool.start_one();
    pool.now.wall += Seconds{10};
    pool.core.on_agent_opened("n1", pool.now);
    pool.from_agent(AgentSnapshot{.whole_for = whole_for});
    CHECK(SmallPool::take<ClaimEnded>(pool.queue_inbox).at(0).outcome.cause == cause);
  }
}

TEST_CASE("a machine that fails jobs is drained, unless it is the last that is open") {
  SmallPool pool("DB_LIMIT = 1");
  pool.from_agent(Machine{.slots = {{1, true, {{"cpu", Amount::whole(8)}}}}}, "n2");
  const auto start_on = [&](const std::string& machine) {
    pool.from_queue(Demand{.group = GroupId{1},
                           .count = 1,
                           .cluster = 1,
                           .request = {.facts = {"alice", "root", "normal"},
                                       .per_machine = {{"cpu", Amount::whole(1)}},
                                       .machines = 1,
                                       .required_nodes = {machine}}});
    return pool.start_one();
  };
  pool.from_agent(ClaimEnded{start_on("n2"), {.cause = EndCause::never_started, .suspect = "n2", .unknown_user = true}},
                  "n2");
  const ClaimId works = start_on("n1");
  bool is_last = false;
  SUBCASE("another is open") {}
  SUBCASE("the other is drained") {
    pool.from_agent(DrainSelf{"the health check failed", true});
    is_last = true;
  }
  pool.from_agent(ClaimEnded{works});
  pool.from_queue(Demand{.group = GroupId{1},
                         .count = 16,
                         .cluster = 1,
                         .request = {{"alice", "root", "normal"}, {}, {{"cpu", Amount::whole(1)}}, {}, 1}});
  const std::vector<Offer> offers = pool.offers();
  REQUIRE(offers.size() == 8);
  CHECK(offers.at(0).claim.parts.at(0).machine == (is_last ? "n2" : "n1"));
}

TEST_CASE("a probed token is granted only after the probe's first answer, which stands when it fails") {
  SmallPool pool("DB_LIMIT = 4\nDB_LIMIT_PROBE = seats");
  pool.want_db(5);
  CHECK(pool.offers().empty());
  pool.core.on_probe(pool.probes.at(0), {{"db", Amount::whole(3)}}, pool.now);
  pool.settle();
  CHECK(pool.offers().size() == 1);
  pool.core.on_probe(pool.probes.at(0), {{"db", fail("failed: it timed out")}}, pool.now);
  pool.call(ListLimits{});
  CHECK(pool.offers().empty());
  CHECK(pool.answers.at(0).warnings.at(0).find("timed out") != std::string::npos);
}

TEST_CASE("a dry run says what a reload would do, and does none of it") {
  SmallPool pool("DB_LIMIT = 1");
  pool.want_db(4);
  pool.start_one();
  pool.core.on_settings({}, config::parse_settings("DB_LIMIT = 3").value(), true, pool.now);
  pool.settle();
  CHECK(join(read_answer<ReloadEffects>(pool.answers.at(0)).value().lines, "\n") ==
        "limit db: 1 -> 3, with 1 in use\n2 waiting jobs of alice in cluster 1 would start\n"
        "submit daemon s1 has not listed its jobs, so those that wait for a dependency or a time are left out");
  CHECK(pool.offers().empty());
}

}  // namespace
}  // namespace allot::negotiator
