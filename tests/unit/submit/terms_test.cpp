#include "tests/unit/submit/queue_rig.h"

namespace allot::submit {
namespace {

constexpr std::string_view kUnlikePartitions =
    "NodeName=n1 CPUs=4\nPartitionName=a Nodes=n1 Default=YES DefaultTime=1 OverSubscribe=EXCLUSIVE\n"
    "PartitionName=b Nodes=n1 MaxTime=2 DefMemPerNode=50\n";

Accept start_in(QueueRig& rig, const std::string& partition, Seconds limit) {
  Demand demand = rig.demands.rbegin()->second;
  demand.request.facts.partition = partition;
  demand.request.facts.time_limit = limit;
  return rig.offer(demand).value();
}

TEST_CASE("a job that lists partitions shows the terms of the one that it runs in, and of the first while it waits") {
  QueueRig rig(kUnlikePartitions);
  rig.submit({{"Partition", "\"a,b\""}});
  const auto terms = [&] { return rig.queue({"Partition", "TimeLimit", "RequestMemory", "Exclusive"}); };
  CHECK(terms() == "1.0 a,b 60 100 true");
  const Accept accepted = start_in(rig, "b", Seconds(120));
  rig.restart();
  CHECK(terms() == "1.0 b 120 50 false");
  rig.connect();
  rig.end(accepted, {.cause = EndCause::machine_lost});
  CHECK(terms() == "1.0 a,b 60 100 true");
}

constexpr std::string_view kGpuPartitions =
    "NodeName=n1 CPUs=16 RealMemory=64G Gres=gpu:4\n"
    "PartitionName=a Nodes=n1 Default=YES DefCpuPerGPU=4 DefMemPerGPU=1000\nPartitionName=b Nodes=n1 DefCpuPerGPU=2\n";

TEST_CASE("the defaults for each GPU follow a job's edits, until it names its own CPUs") {
  QueueRig rig(kGpuPartitions);
  rig.submit({{"RequestGpus", "1"}});
  const auto after = [&](AdText edits) {
    REQUIRE(!rig.edit("1", std::move(edits)).refusal);
    return rig.queue({"RequestCpus", "RequestMemory"});
  };
  CHECK(after({{"Comment", "\"x\""}}) == "1.0 4 1000");
  CHECK(after({{"RequestGpus", "3"}}) == "1.0 12 3000");
  CHECK(after({{"Partition", "\"b\""}}) == "1.0 6 600");
  CHECK(after({{"RequestGpus", "0"}}) == "1.0 1 100");
  CHECK(after({{"RequestGpus", "1"}, {"MinCpusPerNode", "3"}}) == "1.0 3 300");
  CHECK(after({{"RequestCpus", "1"}}) == "1.0 1 100");
  CHECK(after({{"Partition", "\"a\""}}) == "1.0 1 1000");
  CHECK(after({{"RequestCpus", "undefined"}}) == "1.0 4 1000");
}

TEST_CASE("the defaults for each GPU are those of the partition that a job runs in, and of the first after a requeue") {
  QueueRig rig(kGpuPartitions);
  rig.submit({{"RequestGpus", "2"}, {"MemoryPerCpu", "10"}, {"Partition", "\"a,b\""}});
  const Accept accepted = start_in(rig, "b", Seconds(60));
  CHECK(rig.queue({"RequestCpus", "RequestMemory"}) == "1.0 4 40");
  rig.end(accepted, {.cause = EndCause::machine_lost, .measured = {.usage_in = {{"energy", 7}}}});
  CHECK(rig.queue({"RequestCpus", "RequestMemory"}) == "1.0 8 80");
  CHECK(rig.sent<UsageRecord>().at(0).joules == 7);
}

TEST_CASE("jobs show their resource pool's new name, and the negotiator still knows it by the old") {
  QueueRig rig;
  const auto call_it = [&](const std::string& name) {
    rig.policy.accounts.pools["P"] = {.name = "P", .shown_as = name};
    rig.policy.accounts.templates["T"] = {.name = "T", .pool = "P"};
    ++rig.policy.version;
    rig.tell({rig.policy});
  };
  call_it("");
  rig.submit({{"JobTemplate", "\"T\""}}, 3);
  rig.start(1);
  rig.act("1.2", JobAction::hold);
  call_it("Q");
  rig.submit({{"JobTemplate", "\"t\""}, {"ResourcePool", "\"q\""}});
  CHECK(!rig.edit("1.1", {{"RequestCpus", "2"}}).refusal);
  CHECK(!rig.edit("2", {{"QOS", "\"normal\""}}).refusal);
  CHECK(rig.edit("1.0", {{"ResourcePool", "\"Default\""}}).refusal);
  CHECK(rig.edit("1.1", {{"ResourcePool", "\"Default\""}}).refusal);
  rig.restart();
  rig.connect();
  CHECK(rig.queue({"ResourcePool"}) == "1.0 Q; 1.1 Q; 1.2 Q; 2.0 Q");
  for (const auto& [facts, count] : rig.queued) CHECK(facts.resource_pool + facts.job_template == "PT");
  call_it("");
  CHECK(rig.queue({"ResourcePool"}) == "1.0 P; 1.1 P; 1.2 P; 2.0 P");
}

TEST_CASE("a running job's list of partitions cannot be edited, since a requeue puts it back") {
  QueueRig rig(kUnlikePartitions);
  rig.submit({{"Partition", "\"a,b\""}});
  start_in(rig, "b", Seconds(120));
  for (const char* list : {"\"b\"", "\"b,a\""}) CHECK(rig.edit("1", {{"Partition", list}}).refusal);
  CHECK(rig.queue({"Partition"}) == "1.0 b");
}

TEST_CASE("a job that lists partitions is counted in each") {
  QueueRig rig(kUnlikePartitions);
  rig.submit({{"Partition", "\"a,b\""}});
  CHECK(rig.queued.begin()->first.also_queued_in == std::vector<std::string>{"b"});
}

TEST_CASE("a time limit is kept as a value, so nothing raises it later") {
  QueueRig rig;
  rig.submit({{"TimeLimit", "60 + 9999 * NumJobStarts"}});
  rig.start(1);
  CHECK(!rig.edit("1", {{"TimeLimit", "Note =?= undefined ? 30 : 9999"}}).refusal);
  CHECK(!rig.edit("1", {{"Note", "1"}}).refusal);
  CHECK(rig.queue({"TimeLimit"}) == "1.0 30");
  CHECK(rig.sent<AmendClaim>().size() == 1);
}

TEST_CASE("an edit that gives each job its own value is checked for each") {
  QueueRig rig;
  rig.add_qos("normal", {"MaxTimeLimitPerJob=100"});
  rig.submit({}, 3);
  CHECK(rig.edit("1", {{"TimeLimit", "40 * (ProcId + 1)"}}).refusal);
  CHECK(!rig.edit("1", {{"TimeLimit", "30 * (ProcId + 1)"}}).refusal);
  CHECK(rig.queue({"TimeLimit"}) == "1.0 30; 1.1 60; 1.2 90");
}

TEST_CASE("memory of 0 is the default but to Slurm, and a default is cut to the cap") {
  QueueRig rig("MaxMemPerNode=250\n");
  rig.submit({{"RequestMemory", "0"}});
  rig.submit({{"RequestCpus", "4"}});
  CHECK(rig.queue({"RequestMemory"}) == "1.0 100; 2.0 250");
  CHECK(rig.refusal_of({{"RequestMemory", "NumHolds"}}).find("more than 0") != std::string::npos);
}

TEST_CASE("a job that may not be requeued cannot be made to run again") {
  QueueRig rig("JobRequeue=0\n");
  rig.submit({{"Requeue", "false"}});
  rig.submit({{"Dialect", "\"slurm\""}});
  for (const int64_t cluster : {1, 2}) {
    rig.start(cluster);
    const JobFilter job = job_named(std::to_string(cluster));
    for (const JobAction action : {JobAction::requeue, JobAction::requeue_held, JobAction::hold})
      rig.call(kAlice, make_call(ActOnJobs{job, action}));
  }
  CHECK(rig.sent<StopClaim>().empty());
  CHECK(rig.queue({"JobStatus"}) == "1.0 2; 2.0 2");
}

}  // namespace
}  // namespace allot::submit
