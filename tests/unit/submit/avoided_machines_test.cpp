#include "schema/base/text.h"
#include "tests/unit/submit/queue_rig.h"

namespace allot::submit {
namespace {

class RigWithMachines : public QueueRig {
 public:
  explicit RigWithMachines(int count) {
    MachineKinds kinds{
        .machines = {{.name = "n1", .slots = {{1, true, {{"cpu", Amount::whole(8)}, {"mem", Amount::whole(8000)}}}}}}};
    for (int i = 1; i <= count; ++i) kinds.names.push_back(fmt::format("n{}", i));
    tell({kinds});
  }

  void fail_launch_on(const std::string& machine) {
    const Accept accepted = start(1);
    REQUIRE(accepted.launch.may_move);
    end(accepted, {.cause = EndCause::never_started, .detail = "no folder", .suspect = machine});
  }
  void find_no_machine() { tell({GroupBlocked{demands.rbegin()->first, {.kind = BlockKind::no_machine}}}); }
  // "COUNT:MACHINES" for each group.
  std::string avoided() const {
    std::vector<std::string> groups;
    for (const auto& [id, demand] : demands) {
      if (demand.count > 0) groups.push_back(fmt::format("{}:{}", demand.count, join(demand.request.excluded_nodes)));
    }
    return join(groups, " ");
  }
};

TEST_CASE("a job that cannot be launched is moved three times, through a restart, and uses no attempt") {
  RigWithMachines rig(10);
  rig.submit({{"Requeue", "false"}});
  for (const char* machine : {"n2", "n3", "n4"}) rig.fail_launch_on(machine);
  rig.restart();
  CHECK(rig.avoided() == "1:n2,n3,n4");
  CHECK(rig.queue({"NumJobStarts", "LastLaunchFailure"}) == "1.0 0 no folder");
  const Accept last = rig.start(1);
  CHECK(!last.launch.may_move);
  rig.end(last, {.cause = EndCause::launch_failed, .suspect = "n1"});
  rig.act("1", JobAction::release);
  CHECK(rig.avoided() == "1:");
  CHECK(rig.start(1).launch.may_move);
}

TEST_CASE("a job is not moved if it names its machine, or the pool has no other") {
  RigWithMachines alone(1), named(3);
  alone.submit();
  named.submit({{"RequiredNodes", "\"n1\""}});
  CHECK(!alone.start(1).launch.may_move);
  CHECK(!named.start(1).launch.may_move);
}

TEST_CASE("a job that no other machine suits gets a last try, and keeps what its owner excluded") {
  RigWithMachines rig(10);
  rig.submit({{"ExcludedNodes", "\"n9\""}}, 2);
  const Accept second_in_line = rig.start(1);
  rig.fail_launch_on("n2");
  CHECK(rig.avoided() == "1:n9,n2");
  rig.find_no_machine();
  CHECK(rig.avoided() == "1:n9");
  rig.find_no_machine();
  CHECK(!rig.start(1).launch.may_move);
  rig.end(second_in_line, {.cause = EndCause::never_started, .suspect = "n2"});
  CHECK(rig.avoided() == "1:n9,n2");
}

TEST_CASE("a job that was moved waits for a machine that is drained or away, but not for ever") {
  for (const bool unknown_user : {false, true}) {
    RigWithMachines rig(2);
    rig.submit();
    rig.end(rig.start(1), {.cause = EndCause::never_started, .suspect = "n2", .unknown_user = unknown_user});
    rig.tell({GroupBlocked{rig.demands.rbegin()->first, {.kind = BlockKind::no_machine, .reason = "ReqNodeNotAvail"}}});
    rig.pass(unknown_user ? Seconds{86'399} : Seconds{59});
    CHECK(rig.avoided() == "1:n2");
    rig.pass(Seconds{1});
    CHECK(rig.avoided() == "1:");
    CHECK(!rig.start(1).launch.may_move);
  }
}

TEST_CASE("an allocation that fails for want of a machine ends as NODE_FAIL, with the reason") {
  RigWithMachines rig(2);
  rig.submit({{"Attached", "true"}, {"Cmd", "undefined"}});
  const Accept job = rig.start(1);
  rig.call(kAlice, make_call(ActOnJobs{.filter = job_named("1"), .action = JobAction::finish, .exit_code = 1}));
  rig.end(job, {.cause = EndCause::evicted, .detail = "the prolog failed"});
  CHECK(rig.history({"EndState", "EndReason"}) == "1.0 NODE_FAIL the prolog failed");
}

TEST_CASE("a submission keeps off a machine that fails its jobs, for a while, and others do not") {
  RigWithMachines rig(2);
  rig.submit({}, 1);
  rig.submit({}, 100);
  rig.end(rig.start(2), {.exit_code = 1, .avoid = "n2"});
  CHECK(rig.avoided() == "1: 99:n2");
  SUBCASE("time passes") {
    rig.pass(Seconds{601});
  }
  SUBCASE("no other machine suits it") {
    rig.find_no_machine();
  }
  CHECK(rig.avoided() == "1: 99:");
}

}  // namespace
}  // namespace allot::submit
