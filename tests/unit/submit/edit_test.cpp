#include "tests/unit/submit/queue_rig.h"

namespace allot::submit {
namespace {

TEST_CASE("an edit takes one job out of its range") {
  QueueRig rig;
  rig.submit({}, 3);
  rig.edit("1.1", {{"requestcpus", "4"}, {"JobPrio", "5"}});
  CHECK(rig.queue({"RequestCpus", "RequestMemory"}) == "1.0 1 100; 1.1 4 400; 1.2 1 100");
  CHECK(rig.demands.size() == 2);
  CHECK(rig.demands.rbegin()->second.priority == 5);
  rig.edit("1.1", {{"RequestMemory", "7"}});
  CHECK(rig.demands.rbegin()->second.request.per_machine.at("mem") == Amount::whole(7));
}

TEST_CASE("an edit that one job fails changes none") {
  QueueRig rig;
  rig.add_qos("normal", {"MaxCpusPerUser=4"});
  rig.submit({{"Weight", "1"}});
  rig.submit({{"Weight", "3"}});
  CHECK(rig.edit("alice", {{"RequestCpus", "Weight * 2"}}).refusal.value_or(Refusal{}).code ==
        "ERR_CPUS_PER_TASK_BEYOND");
  CHECK(rig.queue({"RequestCpus"}) == "1.0 1; 2.0 1");
}

TEST_CASE("what the daemon sets cannot be edited, nor another user's job") {
  QueueRig rig;
  rig.submit();
  for (const char* name : {"owner", "JobStatus", "ProcId", "AllowedNodes", "HeldByAdmin", "Attached"}) {
    CHECK(rig.edit("1", {{name, "1"}}).refusal);
  }
  CHECK(read_answer<Acted>(rig.edit("1", {{"A", "1"}}, kBob)).value() == Acted{.denied = 1});
}

TEST_CASE("a move to another partition takes that one's defaults") {
  QueueRig rig(
      "NodeName=n1 CPUs=4\nPartitionName=a Nodes=n1 Default=YES DefaultTime=1\n"
      "PartitionName=b Nodes=n1 DefaultTime=2 DefMemPerNode=50\n");
  rig.submit();
  rig.submit({{"TimeLimit", "30"}, {"RequestMemory", "9"}});
  rig.edit("alice", {{"Partition", "\"b\""}});
  CHECK(rig.queue({"Partition", "TimeLimit", "RequestMemory"}) == "1.0 b 120 50; 2.0 b 30 9");
  rig.start(1);
  CHECK(rig.edit("1", {{"Partition", "\"a\""}}).refusal);
}

TEST_CASE("an edit under a pool-wide cap replaces the job's old count") {
  QueueRig rig;
  rig.submit({}, 2);
  rig.add_qos("normal", {"MaxSubmitJobsPerUser=2"});
  const CallId id =
      rig.begin(kAlice, make_call(ActOnJobs{job_named("1"), JobAction::edit, "", {{"RequestCpus", "2"}}}));
  CHECK(rig.sent<Admit>().at(0).replaces.at(0).count == 2);
  rig.tell({Admitted{id}});
  CHECK(rig.queue({"RequestCpus"}) == "1.0 2; 1.1 2");
}

TEST_CASE("a running job's owner may lower its time limit, and an admin may raise it") {
  QueueRig rig;
  rig.submit({{"TimeLimit", "60"}});
  rig.start(1);
  CHECK(rig.edit("1", {{"TimeLimit", "61"}}).refusal);
  CHECK(rig.edit("1", {{"TimeLimit", "undefined"}}).refusal);
  CHECK(!rig.edit("1", {{"TimeLimit", "30"}}).refusal);
  CHECK(!rig.edit("1", {{"TimeLimit", "90"}}, kRoot).refusal);
  CHECK(rig.sent<AmendClaim>().at(1).time_limit == Seconds(90));
}

TEST_CASE("a running job's new limits are for its next attempt") {
  QueueRig rig;
  rig.submit({{"ConcurrencyLimits", "\"a\""}});
  const Accept job = rig.start(1);
  rig.edit("1", {{"ConcurrencyLimits", "\"b\""}});
  CHECK(rig.sent<AmendClaim>().empty());
  rig.end(job, {EndCause::evicted});
  CHECK(rig.sent<Demand>().back().request.tokens.contains("license/b"));
}

}  // namespace
}  // namespace allot::submit
