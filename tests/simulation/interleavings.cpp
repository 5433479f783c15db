// Orders of events that have broken other schedulers. The checker watches each case too.
#include <doctest/doctest.h>

#include "schema/jobs/queue_directory.h"
#include "schema/proto/pool_calls.h"
#include "schema/wire/answer.h"
#include "tests/simulation/world.h"

namespace allot::faults {
namespace {

Submission db_job(std::string submitter, std::string machine, Millis run_time) {
  return {.submitter = std::move(submitter),
          .terms = {.machine = std::move(machine), .tokens = {{"db", 1}}},
          .run_time = run_time};
}

size_t start_job(World& world, Submission submission) {
  const size_t index = world.submit(std::move(submission));
  world.await("the job starts", [&] { return world.checker.starts(index) == world.checker.submissions[index].count; });
  return index;
}

void freeze_with_a_renewal_unread(World& world, AgentHost& machine) {
  world.await("it asks for a lease", [&, before = machine.renewals_asked] { return machine.renewals_asked > before; });
  machine.set_frozen(true);
}

TEST_CASE("the negotiator restarts while a token's agent and its submit daemon are both cut off") {
  World world(1, {.lease = Seconds{60}});
  const size_t holder = start_job(world, db_job("s1", "n1", Seconds{45}));
  world.agent("n1").set_cut_off(true);
  world.submitter("s1").set_cut_off(true);
  world.negotiator.crash();
  world.negotiator.start();
  const size_t rival = world.submit(db_job("s2", "n2", Seconds{1}));
  world.timeline.run_for(Seconds{40});
  CHECK(world.checker.starts(rival) == 0);
  world.check_reasons(world.submitter("s2"));
  world.finish();
  CHECK(world.checker.starts(holder) == 1);
  CHECK(world.checker.starts(rival) == 1);
}

TEST_CASE("a restarted negotiator grants again once a lease has passed, though they stay cut off") {
  World world(1, {});
  start_job(world, db_job("s1", "n1", Seconds{45}));
  world.agent("n1").set_cut_off(true);
  world.submitter("s1").set_cut_off(true);
  world.negotiator.crash();
  world.negotiator.start();
  const size_t rival = start_job(world, db_job("s2", "n2", Seconds{1}));
  CHECK(world.checker.live_on("n1") == 0);
  world.finish();
  CHECK(world.checker.starts(rival) == 1);
}

TEST_CASE("an agent is frozen with a renewal unread, and wakes after the lease") {
  World world(2, {});
  const size_t job = start_job(world, db_job("s1", "", Seconds{60}));
  AgentHost& machine = **std::find_if(world.agents.begin(), world.agents.end(),
                                      [&](const auto& one) { return world.checker.live_on(one->name()) == 1; });
  freeze_with_a_renewal_unread(world, machine);
  world.await("the job runs elsewhere", [&] { return world.checker.starts(job) == 2; });
  machine.set_frozen(false);
  world.timeline.run_for(Seconds{2});
  CHECK(world.checker.live_on(machine.name()) == 0);
  CHECK(world.checker.live_processes() == 1);
  world.finish();
}

TEST_CASE("an agent is frozen with a start unread, and wakes after the lease") {
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    World world(seed, {});
    AgentHost& machine = world.agent("n1");
    freeze_with_a_renewal_unread(world, machine);
    const size_t job = world.submit(db_job("s1", "n1", Seconds{30}));
    world.timeline.run_for(Seconds{12});
    REQUIRE(world.checker.endings[EndCause::machine_lost] == 1);
    start_job(world, db_job("s2", "n2", Seconds{30}));
    machine.set_frozen(false);
    world.timeline.run_for(Seconds{5});
    CHECK(world.checker.starts(job) == 0);
    world.finish();
    CHECK(world.checker.starts(job) == 1);
  }
}

TEST_CASE("an offer is given up and made again, then the slow first reply arrives") {
  World world(3, {.lease = Seconds{600}});
  SubmitHost& queue = world.submitter("s1");
  queue.after_commit = [&](const submit::Effects& effects) {
    for (const FromSubmitter& message : effects.to_negotiator) {
      if (std::holds_alternative<Accept>(message.body)) queue.set_frozen(true);
    }
  };
  const size_t slow = world.submit(db_job("s1", "", Seconds{5}));
  world.await("the reply is stuck", [&] { return queue.is_frozen(); });
  queue.after_commit = nullptr;
  start_job(world, db_job("s2", "", Seconds{5}));
  queue.set_frozen(false);
  world.timeline.run_for(Seconds{2});
  CHECK(world.checker.live_processes() == 1);
  world.finish();
  CHECK(world.checker.starts(slow) == 1);
}

TEST_CASE("a job ends, and an older snapshot still lists it") {
  World world(4, {.lease = Seconds{600}});
  const size_t first = start_job(world, db_job("s1", "", Seconds{2}));
  world.submitter("s1").crash();
  world.timeline.run_for(Seconds{3});
  SubmitHost& stale = world.submitter("s1");
  stale.start();
  // It lists the claim in every session, and cannot commit its end.
  stale.set_disk_full(true);
  world.timeline.run_for(Seconds{3});
  const size_t second = start_job(world, db_job("s2", "", Seconds{2}));
  world.finish();
  CHECK(world.checker.starts(first) == 1);
  CHECK(world.checker.starts(second) == 1);
}

TEST_CASE("two submit daemons each see 9 of MaxSubmitJobs=10") {
  World world(5, {});
  world.submit({.qos = "capped", .count = 9, .run_time = Seconds{20}});
  world.timeline.run_for(Seconds{1});
  const size_t one = world.submit({.submitter = "s1", .qos = "capped", .run_time = Seconds{20}});
  const size_t other = world.submit({.submitter = "s2", .qos = "capped", .run_time = Seconds{20}});
  world.timeline.run_for(Seconds{1});
  CHECK(world.checker.submissions[one].cluster.has_value() != world.checker.submissions[other].cluster.has_value());
  CHECK(world.checker.submissions[one].refused != world.checker.submissions[other].refused);
  world.finish();
}

TEST_CASE("a submit is committed, the reply is lost, and the tool retries") {
  World world(6, {});
  SubmitHost& queue = world.submitter("s1");
  queue.after_commit = [&](const submit::Effects& effects) {
    if (!effects.replies.empty()) queue.crash();
  };
  const size_t job = world.submit({});
  world.await("the daemon dies", [&] { return !queue.is_up(); });
  queue.after_commit = nullptr;
  REQUIRE_FALSE(world.checker.submissions[job].cluster.has_value());
  world.finish();
  CHECK(world.checker.submissions[job].cluster.value() % kIdsInALease == 1);
  CHECK(world.checker.starts(job) == 1);
}

TEST_CASE("a victim is slow to die") {
  World world(7, {.db_limit = 2, .preempts = true, .more = "KillWait=20\n"});
  Submission slow = db_job("s1", "", Seconds{60});
  slow.count = 2;
  slow.dying_time = Seconds{10};
  start_job(world, slow);
  Submission urgent = db_job("s2", "", Seconds{5});
  urgent.terms.partitions = {"urgent"};
  const size_t preemptor = world.submit(urgent);
  world.timeline.run_for(Seconds{9});
  CHECK(world.checker.starts(preemptor) == 0);
  world.await("the preemptor starts", [&] { return world.checker.starts(preemptor) == 1; });
  world.finish();
  CHECK(world.checker.endings[EndCause::preempted] == 1);
}

TEST_CASE("a limit is added while jobs run") {
  World world(8, {.db_limit = std::nullopt});
  Submission many = db_job("s1", "", Seconds{20});
  many.count = 3;
  start_job(world, many);
  world.negotiator.reconfigure(settings_of({.db_limit = 3}));
  const size_t fourth = world.submit(db_job("s2", "", Seconds{1}));
  world.timeline.run_for(Seconds{10});
  CHECK(world.checker.starts(fourth) == 0);
  CHECK(world.checker.live_processes() == 3);
  world.finish();
}

TEST_CASE("an account is moved while jobs run") {
  World world(9, {});
  start_job(world, {.account = "physics", .count = 6, .run_time = Seconds{20}});
  world.edit(Entity::account, "physics", "Parent=arts");
  world.timeline.run_for(Seconds{1});
  const size_t in_arts = world.submit({.account = "arts"});
  const size_t in_science = world.submit({.account = "science", .count = 4});
  world.timeline.run_for(Seconds{1});
  CHECK(world.checker.starts(in_arts) == 0);
  CHECK(world.checker.starts(in_science) == 4);
  world.finish();
}

TEST_CASE("an agent dies just after a spawn, or just before") {
  for (const AgentHost::Death death : {AgentHost::Death::after_spawn, AgentHost::Death::before_spawn}) {
    World world(10, {.lease = Seconds{60}});
    AgentHost& machine = world.agent("n1");
    machine.dies = death;
    const size_t job = world.submit(db_job("s1", "n1", Seconds{10}));
    world.await("the agent dies", [&] { return !machine.is_up(); });
    world.finish();
    CHECK(world.checker.starts(job) == 1);
    CHECK(world.checker.endings[EndCause::never_started] == (death == AgentHost::Death::before_spawn ? 1 : 0));
  }
}

TEST_CASE("a negotiator that is stopped cleanly may stay away for longer than a lease") {
  World world(11, {});
  const size_t job = start_job(world, db_job("s1", "", Seconds{100}));
  world.negotiator.stop_cleanly();
  world.timeline.run_for(Seconds{60});
  CHECK_FALSE(world.negotiator.is_up());
  CHECK(world.checker.live_processes() == 1);
  world.finish();
  CHECK(world.checker.starts(job) == 1);
}

TEST_CASE("a machine that still answers for its jobs is not forgotten, and one that is gone is") {
  World world(12, {.lease = std::nullopt});
  start_job(world, db_job("s1", "n1", Seconds{100}));
  const size_t rival = world.submit(db_job("s2", "n2", Seconds{1}));
  const Call forget = make_call(ActOnMachines{{"n1"}, MachineAction::forget});
  world.negotiator.call(forget);
  world.timeline.run_for(Seconds{5});
  world.agent("n1").set_cut_off(true);
  world.agent("n1").power_off();
  world.timeline.run_for(Seconds{5});
  CHECK(world.checker.starts(rival) == 0);
  world.negotiator.call(forget);
  world.timeline.run_for(Seconds{5});
  CHECK(world.checker.starts(rival) == 1);
  world.finish();
}

}  // namespace
}  // namespace allot::faults
