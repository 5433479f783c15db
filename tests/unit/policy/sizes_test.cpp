// The CPUs and memory that a job is given beyond what it asks for, and who may use a partition.
#include "config/rules/terms.h"
#include "config/settings.h"
#include "schema/resources/tres_text.h"
#include "tests/unit/policy/simulated_pool.h"

namespace allot::testing {
namespace {

constexpr std::string_view kGpuDefaults = R"(
DefCpuPerGPU=6
DefMemPerGPU=3000
NodeName=n1 CPUs=32 RealMemory=64000 Gres=gpu:4
PartitionName=gpu Nodes=n1 Default=YES DefCpuPerGPU=4 DefMemPerGPU=8000
PartitionName=plain Nodes=n1
PartitionName=percpu Nodes=n1 DefMemPerCPU=400
PartitionName=capped Nodes=n1 MaxMemPerCPU=1000 DefMemPerGPU=7000 DefCpuPerGPU=2
PartitionName=off Nodes=n1 State=DOWN DefCpuPerGPU=1
PartitionName=DEFAULT DefCpuPerGPU=5
PartitionName=later Nodes=n1
)";

Job sized_by_default(std::string resources, std::string partition = "") {
  return {.partition = std::move(partition),
          .resources = std::move(resources),
          .default_cpus = true,
          .default_memory = true};
}

// The CPUs and memory of the job's claim, in an empty pool.
std::string size_given(std::string_view configuration, const Job& job) {
  SimulatedPool pool{Site(configuration)};
  pool.submit(job);
  pool.scheduler.check_invariants();
  if (pool.running.empty()) return pool.reason(0).slurm_reason;
  const Tres& charged = pool.running.begin()->second.claim.charged;
  return fmt::format("{} {}", charged.at("cpu").real(), charged.at("mem").real());
}

}  // namespace

TEST_CASE("a job with GPUs gets the defaults for each, the partition's before the pool's") {
  const auto given = [](const Job& job) { return size_given(kGpuDefaults, job); };
  CHECK_EQ(given(sized_by_default("cpu:1,gres/gpu:2")), "8 16000");
  CHECK_EQ(given(sized_by_default("cpu:6,gres/gpu:1")), "6 8000");
  CHECK_EQ(given(sized_by_default("cpu:1")), "1 100");
  CHECK_EQ(given(sized_by_default("cpu:1,gres/gpu:1", "plain")), "6 3000");
  CHECK_EQ(given(sized_by_default("cpu:1,gres/gpu:1", "percpu")), "6 3000");
  CHECK_EQ(given(sized_by_default("cpu:1,gres/gpu:1", "later")), "5 3000");
  CHECK_EQ(given(sized_by_default("cpu:1,gres/gpu:1", "capped")), "2 2000");
  CHECK_EQ(given({.resources = "cpu:2,gres/gpu:1", .default_memory = true}), "2 8000");
  CHECK_EQ(given({.resources = "cpu:1,mem:100,gres/gpu:1", .default_cpus = true}), "4 100");
}

TEST_CASE("a job that lists partitions gets the defaults for each GPU of the one that it runs in") {
  CHECK_EQ(size_given(kGpuDefaults, sized_by_default("cpu:1,gres/gpu:2", "off,gpu")), "8 16000");
  Job by_cpu = sized_by_default("cpu:1,gres/gpu:1", "off,gpu");
  by_cpu.memory_per_cpu = 50;
  CHECK_EQ(size_given(kGpuDefaults, by_cpu), "4 200");
}

TEST_CASE("default CPUs count toward the limits on one job") {
  const Site site(kGpuDefaults, "modify qos normal set MaxCpusPerUser=7");
  CHECK_EQ(site.refusal(sized_by_default("cpu:1,gres/gpu:1")), "");
  CHECK_SAYS(site.refusal(sized_by_default("cpu:1,gres/gpu:2")), "needs 8 CPUs");
}

TEST_CASE("under CR_Core a job is given whole cores, and the memory that goes with them") {
  const auto given = [](std::string_view node, const Job& job, std::string_view more = "") {
    return size_given(
        fmt::format("SelectTypeParameters=CR_Core_Memory\nNodeName=n1 RealMemory=8000 {}\n{}", node, more), job);
  };
  constexpr std::string_view kThreaded = "CoresPerSocket=4 ThreadsPerCore=2";
  CHECK_EQ(given(kThreaded, {.default_memory = true}), "2 200");
  CHECK_EQ(given(kThreaded, {.resources = "cpu:3,mem:500"}), "4 500");
  CHECK_EQ(given(kThreaded, {.resources = "cpu:3", .memory_per_cpu = 500}), "4 2000");
  CHECK_EQ(given(kThreaded, {.resources = "cpu:3", .memory_per_cpu = 2500}), "4 8000");
  CHECK_EQ(given(kThreaded, {.resources = "cpu:3", .memory_per_cpu = 500}, "MaxMemPerNode=1600"), "4 1600");
  CHECK_EQ(given(kThreaded, {.resources = "cpu:4,mem:500"}), "4 500");
  CHECK_EQ(given("CPUs=4 CoresPerSocket=4 ThreadsPerCore=2", {.default_memory = true}), "1 100");
  CHECK_EQ(given("CPUs=4", {.resources = "cpu:0.5,mem:10"}), "1 10");
  CHECK_EQ(given(kThreaded, {.default_memory = true}, "PartitionName=p Nodes=n1 Default=YES"), "2 200");
  CHECK_EQ(
      given(kThreaded, {.default_memory = true}, "PartitionName=p Nodes=n1 Default=YES SelectTypeParameters=CR_CPU"),
      "1 100");
}

TEST_CASE("limits count the whole cores of each machine") {
  const std::string machines =
      "SelectTypeParameters=CR_Core\nNodeName=n1 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=8G\n"
      "NodeName=n2 CoresPerSocket=2 ThreadsPerCore=4 RealMemory=8G\n";
  SimulatedPool wide{Site(machines)};
  wide.submit({.machines = 2});
  CHECK_EQ(wide.held("cpu", [](const JobFacts&) { return true; }), 6);

  SimulatedPool capped{Site(machines + "LimitName=few Per=user Max=cpu:5")};
  const size_t jobs = capped.submit({.count = 5});
  CHECK_EQ(capped.running_jobs(jobs), 2);
  CHECK_EQ(capped.reason(jobs).limit, "few");
}

TEST_CASE("RootOnly takes only admins' jobs, and ReqResv only those in a reservation") {
  Site site(
      "NodeName=n1 CPUs=4 RealMemory=8G\nPartitionName=all Nodes=n1\nPartitionName=own Nodes=n1 RootOnly=YES\n"
      "PartitionName=kept Nodes=n1 ReqResv=YES");
  CHECK_SAYS(site.refusal({.partition = "own"}), "only for admins");
  CHECK_EQ(site.refusal({.user = "root", .partition = "own"}), "");
  CHECK_SAYS(site.refusal({.user = "root", .partition = "kept"}), "only for jobs in a reservation");
  CHECK_EQ(site.admit({.partition = "own,kept,all"}).request.facts.partition, "all");
  REQUIRE_EQ(site.reserve("ReservationName=r StartTime=now Duration=60 Nodes=n1 Users=alice"), "");
  CHECK_EQ(site.refusal({.partition = "kept", .reservation = "r"}), "");
}

TEST_CASE("a partition's defaults for each GPU can change while the pool runs") {
  const Settings settings = Site(kGpuDefaults).policy().settings;
  PartitionSpec partition = settings.partitions.front();
  const auto change = [&](const std::string& field) {
    const Status changed = config::change_partition(partition, {field}, settings.jobs);
    return changed ? fmt::format("{} {}", *partition.default_cpus_per_gpu, *partition.default_mem_per_gpu)
                   : changed.error().message;
  };
  CHECK_EQ(change("defmempergpu=1G"), "4 1024");
  CHECK_EQ(change("JobDefaults=DefCpuPerGPU=5"), "5 3000");
  CHECK_EQ(change("JobDefaults="), "6 3000");
  CHECK_SAYS(change("DefCpuPerGPU=many"), "DefCpuPerGPU: 'many' is not a number");
  CHECK_SAYS(change("JobDefaults=DefCpuPerGPU"), "neither DefCpuPerGPU=N");
  CHECK_SAYS(change("Nodes=n2"), "Nodes cannot be updated here");
}

}  // namespace allot::testing
