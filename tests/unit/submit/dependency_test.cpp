#include "schema/classad/value.h"
#include "submit/core/queue/receipts.h"
#include "tests/unit/submit/queue_rig.h"

namespace allot::submit {
namespace {

AdText depending(std::string_view text, AdText more = {}) {
  more.emplace("Dependency", classad::quote(text));
  return more;
}

TEST_CASE("each kind of dependency gives the same answer before and after its target ends") {
  struct Case {
    const char* text;
    int exit_code;
    const char* reason;
  };
  const std::vector<Case> cases{
      {"afterok:1", 0, "WaitingForScheduling"},
      {"afterok:1", 1, "DependencyNeverSatisfied"},
      {"afterok:1.1", 1, "WaitingForScheduling"},
      {"afternotok:1", 0, "DependencyNeverSatisfied"},
      {"afternotok:1_0", 1, "WaitingForScheduling"},
      {"afterany:1", 1, "WaitingForScheduling"},
      {"1", 1, "WaitingForScheduling"},
      {"afterok:1?afternotok:1", 1, "WaitingForScheduling"},
      {"afterok:1,afternotok:1", 1, "DependencyNeverSatisfied"},
  };
  for (const Case& each : cases) {
    CAPTURE(each.text);
    QueueRig rig;
    rig.submit({}, 2);
    rig.submit(depending(each.text));
    CHECK(rig.wanted(2) == 0);
    rig.end(rig.start(1), {.exit_code = each.exit_code});
    rig.restart();
    rig.end(rig.start(1));
    rig.submit(depending(each.text));
    CHECK(rig.queue({"SlurmReason"}) == fmt::format("2.0 {0}; 3.0 {0}", each.reason));
  }
}

TEST_CASE("after waits for a start, and then for its delay") {
  QueueRig rig;
  rig.submit();
  rig.submit(depending("after:1"));
  rig.submit(depending("after:1+2"));
  rig.start(1);
  CHECK(rig.wanted(2) == 1);
  rig.restart();
  rig.pass(Seconds(119));
  CHECK(rig.wanted(3) == 0);
  rig.pass(Seconds(1));
  CHECK(rig.wanted(3) == 1);
}

TEST_CASE("aftercorr pairs the tasks of two arrays") {
  QueueRig rig;
  rig.submit({}, 3);
  rig.end(rig.start(1));
  rig.submit(depending("aftercorr:1"), 3);
  rig.end(rig.start(1), {.exit_code = 1});
  CHECK(rig.queue({"SlurmReason"}) ==
        "1.2 WaitingForScheduling; 2.0 WaitingForScheduling; 2.1 DependencyNeverSatisfied; 2.2 Dependency");
}

TEST_CASE("singletons of one user and name go in order") {
  QueueRig rig;
  const AdText sync = depending("singleton", {{"JobBatchName", "\"sync\""}});
  for (int i = 0; i < 3; ++i) rig.submit(sync);
  rig.submit(sync, 1, kBob);
  rig.act("2", JobAction::remove);
  const Accept first = rig.start(1);
  CHECK(rig.queue({"SlurmReason"}) == "1.0 undefined; 3.0 Dependency; 4.0 WaitingForScheduling");
  rig.restart();
  rig.end(first);
  CHECK(rig.wanted(3) == 1);
}

TEST_CASE("a failure removes a long chain of jobs that ask for it") {
  QueueRig rig;
  rig.submit();
  for (int i = 1; i < 300; ++i)
    rig.submit(depending(fmt::format("afterok:{}", i), {{"KillOnInvalidDependency", "true"}}));
  rig.act("1", JobAction::remove);
  CHECK(rig.queue({}).empty());
}

TEST_CASE("the terms of a wide dependency outlast a restart, a hold and an edit") {
  constexpr int kTargets = 40;
  QueueRig rig;
  std::string text = "afternotok";
  for (int i = 0; i < kTargets; ++i) text += fmt::format(":{}", rig.submit());
  const int64_t dependent = rig.submit(depending(text));
  const int64_t edited = rig.submit(depending(text));
  for (int target = 1; target <= kTargets; ++target) {
    CHECK(rig.wanted(dependent) == 0);
    rig.end(rig.start(target), {.exit_code = 1});
    if (target == 10) rig.act(std::to_string(dependent), JobAction::hold);
    if (target == 13) rig.act(std::to_string(dependent), JobAction::release);
    if (target == 20) rig.edit(std::to_string(edited), depending(fmt::format("afterok:{}", dependent)));
    if (target % 7 == 0) rig.restart();
  }
  CHECK(rig.wanted(dependent) == 1);
  CHECK(rig.wanted(edited) == 0);
  rig.end(rig.start(dependent));
  CHECK(rig.wanted(edited) == 1);
}

TEST_CASE("a throttle shows the negotiator a few of its jobs, and the rest once those are refused") {
  constexpr int64_t kNodes = 200;
  QueueRig rig;
  const AdText node{{"MaxRunning", "1"}, {"ThrottleGroup", "\"g\""}};
  for (int64_t i = 1; i < kNodes; ++i) rig.submit(node);
  AdText urgent = node;
  urgent.emplace("JobPrio", "5");
  CHECK(rig.wanted(rig.submit(urgent)) == 1);
  CHECK(rig.demands.size() < kNodes / 10);

  for (size_t shown = 0; std::exchange(shown, rig.demands.size()) < rig.demands.size();) {
    for (const auto& entry : std::map(rig.demands)) rig.tell({GroupBlocked{entry.first, {.reason = "Resources"}}});
  }
  CHECK(rig.demands.size() == kNodes);

  for (int64_t cluster = 1; cluster <= kNodes; ++cluster) {
    const Accept running = rig.start(cluster);
    CHECK(rig.demands.empty());
    if (cluster == kNodes / 2) rig.restart();
    rig.end(running);
    CHECK(rig.demands.size() < kNodes / 10);
  }
  CHECK(rig.queued_count() == 0);
}

TEST_CASE("a reserved number outlasts the receipts that come after it") {
  Receipts receipts;
  receipts.add({.cluster = 1, .uid = 7});
  for (int64_t cluster = 2; cluster < 50'000; ++cluster) receipts.add({cluster, 7, std::to_string(cluster), 1});
  CHECK(receipts.find(2) == nullptr);
  CHECK(receipts.find(7, "2") == nullptr);
  CHECK(receipts.find(8, "49999") == nullptr);
  REQUIRE(receipts.find(1) != nullptr);
  receipts.add({1, 7, "last", 1});
  REQUIRE(receipts.find(7, "last") != nullptr);
  CHECK(receipts.find(7, "last")->count == 1);
}

TEST_CASE("a requeue is not an end") {
  QueueRig rig;
  rig.submit();
  rig.submit(depending("afterany:1"));
  rig.end(rig.start(1), {EndCause::preempted});
  CHECK(rig.wanted(2) == 0);
}

TEST_CASE("a dependency can be edited, but not into a loop") {
  QueueRig rig;
  rig.submit();
  rig.submit(depending("afterok:1"));
  rig.submit(depending("afterok:2"));
  CHECK(rig.edit("1", depending("afterok:3")).refusal);
  CHECK(!rig.edit("3", {{"Dependency", "undefined"}}).refusal);
  CHECK(!rig.edit("1", depending("afterok:3")).refusal);
  CHECK(rig.queue({"SlurmReason"}) == "1.0 Dependency; 2.0 Dependency; 3.0 WaitingForScheduling");
}

TEST_CASE("a dependency given to a running job holds for its next attempt") {
  QueueRig rig;
  rig.submit({{"OnExitRemove", "false"}});
  rig.submit();
  const Accept job = rig.start(1);
  rig.edit("1", depending("afterany:2"));
  rig.end(job);
  CHECK(rig.wanted(1) == 0);
  rig.end(rig.start(2));
  CHECK(rig.wanted(1) == 1);
}

}  // namespace
}  // namespace allot::submit
