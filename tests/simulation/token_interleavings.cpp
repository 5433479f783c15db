// Orders of events around tokens that are taken in mid-job. The checker watches each case too.
#include <doctest/doctest.h>

#include "tests/simulation/world.h"

namespace allot::faults {
namespace {

using Stage = TokenUsers::Stage;

const Site kPatientSite{.lease = Seconds{600}};

// A long job of s1, on n1 and on as many more machines as it takes.
ClaimId start_asker(World& world, Submission asked = {.terms = {.machine = "n1"}}) {
  asked.run_time = Seconds{100};
  const size_t index = world.submit(std::move(asked));
  world.await("the job starts", [&] { return world.checker.starts(index) == 1; });
  world.timeline.run_for(Seconds{1});
  return world.checker.live_attempts().back()->claim.id;
}

size_t submit_rival(World& world, Millis run_time = Seconds{1}) {
  return world.submit({.submitter = "s2", .terms = {.machine = "n3", .tokens = {{"db", 1}}}, .run_time = run_time});
}

void await_stage(World& world, const TokenUsers::Use& use, Stage stage) {
  world.await("the use of a token moves on", [&] { return use.stage == stage; });
}

void restart(Host& host) {
  host.crash();
  host.start();
}

bool announces_a_grant(const submit::Effects& effects) {
  return std::ranges::any_of(effects.to_negotiator, [](const FromSubmitter& message) {
    const auto* change = std::get_if<AmendClaim>(&message.body);
    return change != nullptr && !change->granted.empty();
  });
}

TEST_CASE("a job has just been told of a token, and a restarted negotiator hears from one side only") {
  for (const bool from_machines : {true, false}) {
    World world(21, kPatientSite);
    await_stage(world, world.tokens.take(start_asker(world), {}), Stage::holding);
    from_machines ? world.submitter("s1").set_cut_off(true) : world.agent("n1").set_cut_off(true);
    restart(world.agent("n1"));
    restart(world.submitter("s1"));
    restart(world.negotiator);
    const size_t rival = submit_rival(world);
    const size_t bystander = world.submit({.submitter = "s2", .terms = {.machine = "n3"}});
    world.timeline.run_for(Seconds{30});
    CHECK(world.checker.starts(bystander) == 1);
    CHECK(world.checker.starts(rival) == 0);
    world.finish();
  }
}

TEST_CASE("a queue has heard of a grant, the negotiator dies, and the next gives the token to another job") {
  World world(22, kPatientSite);
  SubmitHost& queue = world.submitter("s1");
  queue.after_commit = [&](const submit::Effects& effects) {
    if (!announces_a_grant(effects)) return;
    queue.set_cut_off(true);
    restart(world.negotiator);
  };
  const TokenUsers::Use& use = world.tokens.take(start_asker(world), {});
  world.await("the grant is stuck", [&] { return queue.is_cut_off(); });
  queue.after_commit = nullptr;
  const size_t rival = submit_rival(world, Seconds{20});
  world.await("the rival starts", [&] { return world.checker.starts(rival) == 1; });
  world.heal();
  world.timeline.run_for(Seconds{15});
  CHECK(use.stage == Stage::asking);
  await_stage(world, use, Stage::holding);
  world.finish();
}

TEST_CASE("one of a job's two machines is frozen with a grant unread") {
  World world(23, kPatientSite);
  const ClaimId claim = start_asker(world, {.terms = {.machines = 2}});
  AgentHost& second = world.agent(world.checker.attempt(claim).claim.parts.back().machine);
  second.set_frozen(true);
  const TokenUsers::Use& use = world.tokens.take(claim, {});
  world.timeline.run_for(Seconds{5});
  CHECK(use.stage == Stage::asking);
  second.set_frozen(false);
  restart(second);
  await_stage(world, use, Stage::holding);
  world.finish();
}

TEST_CASE("a process gives up on a grant that its frozen machine has not recorded") {
  World world(24, kPatientSite);
  const ClaimId claim = start_asker(world);
  world.agent("n1").set_frozen(true);
  const TokenUsers::Use& use = world.tokens.take(claim, {.patience = Seconds{2}});
  await_stage(world, use, Stage::over);
  const size_t rival = submit_rival(world);
  world.timeline.run_for(Seconds{3});
  CHECK_FALSE(use.was_granted);
  CHECK(world.checker.starts(rival) == 1);
  world.check_quiet_moment();
  world.finish();
}

TEST_CASE("tokens are taken and given back, each answer is lost, and the tool asks again") {
  World world(25, {.lease = Seconds{600}, .db_limit = 4});
  const ClaimId claim = start_asker(world, {.terms = {.tokens = {{"db", 2}}}});
  SubmitHost& queue = world.submitter("s1");
  const auto lose_an_answer = [&](const TokenUsers::Use& use, Stage stage) {
    queue.after_commit = [&](const submit::Effects& effects) {
      if (!effects.replies.empty()) queue.crash();
    };
    world.await("the daemon dies", [&] { return !queue.is_up(); });
    queue.after_commit = nullptr;
    queue.start();
    await_stage(world, use, stage);
    world.check_quiet_moment();
  };
  lose_an_answer(world.tokens.take(claim, {.lent = false}), Stage::holding);
  CHECK(world.checker.attempt(claim).share.tokens.at("db") == 3);
  lose_an_answer(world.tokens.release(claim, "db", 1), Stage::over);
  CHECK(world.checker.attempt(claim).share.tokens.at("db") == 2);
  world.finish();
}

TEST_CASE("a token is given back and taken again, and the machine that reports first has heard of neither") {
  World world(26, kPatientSite);
  const ClaimId claim = start_asker(world, {.terms = {.machine = "n1", .tokens = {{"db", 1}}}});
  world.agent("n1").set_cut_off(true);
  await_stage(world, world.tokens.release(claim, "db", 1), Stage::over);
  const TokenUsers::Use& use = world.tokens.take(claim, {});
  world.timeline.run_for(Seconds{2});
  world.submitter("s1").set_cut_off(true);
  restart(world.negotiator);
  restart(world.agent("n1"));
  world.agent("n1").set_cut_off(false);
  const size_t rival = submit_rival(world);
  world.timeline.run_for(Seconds{5});
  world.heal();
  await_stage(world, use, Stage::holding);
  world.check_quiet_moment();
  world.finish();
  CHECK(world.checker.starts(rival) == 1);
}

TEST_CASE("jobs of two queues each ask for what the other holds while the negotiator is away") {
  World world(27, {.lease = Seconds{600}, .fs_limit = 1});
  const ClaimId with_db = start_asker(world, {.terms = {.tokens = {{"db", 1}}}});
  const ClaimId with_fs = start_asker(world, {.submitter = "s2", .terms = {.tokens = {{"fs", 1}}}});
  world.negotiator.crash();
  const TokenUsers::Use& first = world.tokens.take(with_db, {.token = "fs"});
  const TokenUsers::Use& second = world.tokens.take(with_fs, {.token = "db"});
  world.negotiator.start();
  world.timeline.run_for(Seconds{5});
  CHECK((first.refusal + second.refusal).find("would close a circle") != std::string::npos);
  CHECK((first.stage == Stage::asking) != (second.stage == Stage::asking));
  world.finish();
}

TEST_CASE("a job that has taken one token and given back another is requeued") {
  World world(28, kPatientSite);
  const ClaimId claim = start_asker(world, {.terms = {.tokens = {{"fs", 2}}}});
  await_stage(world, world.tokens.release(claim, "fs", 2), Stage::over);
  await_stage(world, world.tokens.take(claim, {}), Stage::holding);
  world.act(0, {.action = JobAction::requeue});
  world.await("it runs again", [&] { return world.checker.starts(0) == 2; });
  CHECK(world.checker.live_attempts().at(0)->share.tokens == std::map<std::string, int64_t>{{"fs", 2}});
  world.finish();
}

}  // namespace
}  // namespace allot::faults
