#include "schema/jobs/job_shape.h"
#include "tests/unit/submit/queue_rig.h"

namespace allot::submit {
namespace {

Answer sbatch_in(QueueRig& rig, AdText ad, const SlurmOptions& options = {}) {
  classad::Ad sizes;
  if (is_sound(options.shape))
    write_share(sizes, options.shape, share_among(options.shape, fewest_machines(options.shape)).value());
  ad.merge(sizes.own_text());
  ad.insert({{"Dialect", "\"slurm\""}, {"StrictLimits", "true"}});
  Submit request = QueueRig::submission(std::move(ad));
  request.slurm = options;
  return rig.call(kAlice, make_call(request));
}

RefusalCause cause_in(const Answer& answer) {
  REQUIRE(answer.refusal);
  return answer.refusal.value_or(Refusal{}).cause;
}

TEST_CASE("tasks are accepted if the machines hold them together") {
  QueueRig rig(
      "NodeName=n1 CPUs=4 RealMemory=16384\nNodeName=n2 CPUs=8 RealMemory=65536\nNodeName=n3 CPUs=4 "
      "RealMemory=16384\n");
  CHECK(read_answer<Submitted>(sbatch_in(rig, {}, {{.min_nodes = 1, .max_nodes = 1, .tasks = 8}}))
            .value()
            .chosen.empty());
  CHECK_EQ(read_answer<Submitted>(sbatch_in(rig, {}, {{.tasks = 16}})).value().chosen.at("MaxNodes"), "0");
  CHECK_FALSE(sbatch_in(rig, {}, {{.tasks = 6, .memory_per_cpu = 8000}}).refusal);
  CHECK_EQ(rig.queue({"NumNodes", "RequestCpus"}), "1.0 1 8; 2.0 1 1; 3.0 1 1");
  CHECK(cause_in(sbatch_in(rig, {}, {{.tasks = 17}})) == RefusalCause::no_suitable_machine);
  CHECK(cause_in(sbatch_in(rig, {}, {{.tasks = 2, .memory_per_cpu = 40000}})) == RefusalCause::no_suitable_machine);
  CHECK(cause_in(sbatch_in(rig, {}, {{.min_nodes = 1, .max_nodes = 1, .tasks = 10}})) ==
        RefusalCause::no_suitable_machine);
  CHECK(cause_in(sbatch_in(rig, {}, {{.tasks = 10}, true})) == RefusalCause::features_must_match);
  CHECK(cause_in(sbatch_in(rig, {{"RequestCpus", "10"}}, {{.tasks = 10, .tasks_per_node = 0}})) ==
        RefusalCause::no_suitable_machine);
}

TEST_CASE("a job spreads by how many machines of each kind have joined") {
  QueueRig rig;
  const auto kind = [](const char* name, int64_t cpus) {
    return Machine{.name = name,
                   .slots = {{.capacity = {{"cpu", Amount::whole(cpus)}, {"mem", Amount::whole(1 << 20)}}}}};
  };
  rig.tell({MachineKinds{{kind("a", 16), kind("b", 4)}, {"a", "b", "c", "d", "e"}, {0, 1, 1, 1, 1}}});
  CHECK_FALSE(sbatch_in(rig, {}, {{.tasks = 20}}).refusal);
  CHECK(cause_in(sbatch_in(rig, {}, {{.tasks = 33}})) == RefusalCause::no_suitable_machine);
}

TEST_CASE("GPUs that follow no tasks stay on one machine if one has them all") {
  QueueRig rig("NodeName=g[1-3] CPUs=4 RealMemory=8G Gres=gpu:4\n");
  for (const int64_t gpus : {4, 7}) CHECK_FALSE(sbatch_in(rig, {}, {{.gpus = {{"gpu", gpus}}}}).refusal);
  // These do not divide, so each machine has the same share.
  CHECK_FALSE(sbatch_in(rig, {}, {{.tasks = 3, .gpus = {{"gpu", 7}}}}).refusal);
  CHECK_EQ(rig.queue({"NumNodes", "MaxNodes", "Gres"}), "1.0 1 undefined gpu:4; 2.0 2 0 gpu:1; 3.0 2 undefined gpu:4");
}

TEST_CASE("an uneven job whose attributes contradict each other is refused") {
  QueueRig rig;
  CHECK(rig.refusal_of({{"NumNodes", "3"}, {"MaxNodes", "2"}}).starts_with("MaxNodes = 2 must be from NumNodes = 3"));
  CHECK(rig.refusal_of({{"MaxNodes", "0"}}).starts_with("MaxNodes = 0 must be from"));
  CHECK(rig.refusal_of({{"MaxNodes", "0"}, {"NumTasks", "0"}}).starts_with("NumTasks must be from 1"));
  CHECK(rig.refusal_of({{"NumNodes", "3"}, {"MaxNodes", "0"}, {"NumTasks", "2"}}).starts_with("the job has too few"));
}

TEST_CASE("an unlimited time is the longest that the partition allows") {
  QueueRig rig(
      "NodeName=n1 CPUs=4\nPartitionName=a Nodes=n1 Default=YES DefaultTime=10 MaxTime=60\nPartitionName=b Nodes=n1\n");
  CHECK_FALSE(sbatch_in(rig, {{"TimeLimit", "\"unlimited\""}}).refusal);
  CHECK_FALSE(sbatch_in(rig, {{"TimeLimit", "\"unlimited\""}, {"Partition", "\"b\""}}).refusal);
  CHECK_EQ(rig.queue({"TimeLimit"}), "1.0 3600; 2.0 undefined");
}

TEST_CASE("a Slurm job may name the partition and a QoS of a pool that has neither") {
  QueueRig rig;
  const AdText names{{"Partition", "\"main\""}, {"QOS", "\"fast\""}};
  CHECK(read_answer<Submitted>(sbatch_in(rig, names)).value().chosen ==
        AdText{{"Partition", "undefined"}, {"QOS", "undefined"}});
  CHECK(rig.refusal_of(names).starts_with("there is no partition"));
}

TEST_CASE("a refusal carries its cause") {
  QueueRig rig(
      "NodeName=n1 CPUs=4 Features=fast\nPartitionName=a Nodes=n1 Default=YES MaxTime=60\n"
      "PartitionName=staff Nodes=n1 AllowGroups=staff\nEnforcePartLimits=ALL\nMaxArraySize=10\n");
  rig.add_qos("high", {});
  using enum RefusalCause;
  for (const auto& [name, value, cause] : std::vector<std::tuple<std::string, std::string, RefusalCause>>{
           {"Partition", "\"z\"", unknown_partition},
           {"Partition", "\"staff\"", group_not_allowed},
           {"TimeLimit", "7200", above_partition_time},
           {"QOS", "\"z\"", invalid_qos},
           {"QOS", "\"high\"", invalid_qos},
           {"Reservation", "\"z\"", unknown_reservation},
           {"Nice", "-1", negative_nice},
           {"Dependency", "\"afterok:99\"", invalid_dependency},
           {"ConcurrencyLimits", "\"z\"", invalid_licence},
           {"RequiredNodes", "\"z\"", unknown_machine},
           {"ExcludedNodes", "\"z\"", unknown_machine},
           {"Features", "\"z\"", unknown_feature},
           {"MinCpusPerNode", "5", no_suitable_machine},
           {"Cmd", "3", unspecified}}) {
    const std::string shown = name + " = " + value;
    CAPTURE(shown);
    CHECK(cause_in(sbatch_in(rig, {{name, value}})) == cause);
  }
}

}  // namespace
}  // namespace allot::submit
