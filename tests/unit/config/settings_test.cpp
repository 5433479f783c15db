#include "schema/resources/amount.h"
#include "tests/unit/config/settings_fixture.h"
#include "tests/unit/containing.h"

namespace allot::config {

TEST_CASE("an empty configuration gives the defaults") {
  CHECK(loaded("# nothing\n").settings == default_settings());
}

TEST_CASE("a token's limit is its own, else its group's, else the pool's") {
  const Settings settings =
      loaded(
          "CONCURRENCY_LIMIT_DEFAULT = 1\nconcurrency_limit_default_large = 3\nLARGE.DB_LIMIT = \"2.5\"\n"
          "SEATS = 50\nCAD_LIMIT = $(SEATS) - 2 * 4  # spare\nLicenses=vcs:4,ansys@db,vcs:1\n"
          "NEGOTIATOR.NFS_LIMIT = 9\nNFS_LIMIT = 2\nSCHEDD.NFS_LIMIT = 7\n")
          .settings;
  for (const auto& [name, maximum] : std::map<std::string, std::string>{{"large.db", "2.5"},
                                                                        {"large.web", "3"},
                                                                        {"other.web", "1"},
                                                                        {"cad", "42"},
                                                                        {"vcs", "5"},
                                                                        {"ansys@db", "1"},
                                                                        {"nfs", "9"}})
    CHECK(to_string(token_limit(settings, name)->maximum) == maximum);
  CHECK(token_limit(settings, "cad")->origin == "config:5");
  CHECK(token_limit(loaded("A_LIMIT = 1\nA_LIMIT =").settings, "a") == nullptr);
}

TEST_CASE("of a licence and a limit with one name the later wins, with a warning") {
  const LoadedSettings result = loaded("VCS_LIMIT = 2\nLicenses=vcs:4\n");
  CHECK(token_limit(result.settings, "vcs")->maximum == Amount::whole(4));
  CHECK(join(result.warnings) == Containing{"config:2: the limit vcs is 4, in place of the 2"});
}

TEST_CASE("a fault names its line, its key and its value") {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"\nMATLAB_LIMIT = 1O", "config:2: MATLAB_LIMIT: '1O' is not a number"},
      {"A_LIMIT = 1\nA_LIMIT_DENIED_CODES = 3, 0", "config:2: A_LIMIT_DENIED_CODES: '0' is not an exit code"},
      {"LIMIT_DENIED_CODES = 9-4", "'9-4' is not an exit code"},
      {"A_LIMIT = -1", "'-1' is not between 0 and"},
      {"A_LIMIT = 1,024", "'1,024' is not a number"},
      {"A_LIMIT = true", "'true' is not a number"},
      {"MATLAB LIMIT = 64", "did you mean MATLAB_LIMIT?"},
      {"A = $(B)\nB = $(A)", "loop: B -> A -> B"},
      {"Licenses=vcs:many", "vcs:many: 'many' is not a number"},
      {"NUM_CPUS = 2.5", "not a whole number"},
      {"NUM_CPUS = 2\nNUM_SLOTS = 3", "config:2: NUM_SLOTS: 3 slots are too many"},
      {"MEMORY = lots", "'lots' is not a size"},
      {"START = Cpus >", "config:1: START: 'Cpus >' is not an expression"},
      {"MACHINE_RESOURCE_fpga = -3", "'-3' is not between"},
      {"CLAIM_LEASE = 0", "too short"},
      {"QOS_COVERS = all", "not one of same-name, cranesched, nothing"},
      {"PriorityFlags=MAXTRES", "'MAXTRES' is not one of"},
      {"PriorityWeightTRES=CPU", "RESOURCE=WEIGHT"},
      {"WEB_LISTEN = example.org:80", "is not an address"},
      {"WEB_LISTEN = 70000", "is not an address"},
      {"NodeNme=n1 CPUs=2", "did you mean NodeName?"},
      {"NodeName=n1 CPU=2", "NodeName=n1: there is no field 'CPU'; did you mean CPUs?"},
      {"NodeName=n1 CPUs=0", "CPUs: '0' is too small"},
      {"NodeName=n1 Gres=gpu:a100:x", "NAME[:TYPE][:COUNT]"},
      {"NodeName=n1 Gres=gpu:-1", "NAME[:TYPE][:COUNT]"},
      {"NodeName=n[1-2]\nNodeName=n2", "config:2: NodeName=n2: n2 is already described at config:1"},
      {"NodeName=../n1", "not a machine's name"},
      {"NodeName=n1\nPartitionName=p Nodes=n2", "no NodeName= line names n2"},
      {"PartitionName=p\nPartitionName=p", "already described"},
      {"PartitionName=p MaxTime=soon", "MaxTime: 'soon' is not a length of time"},
      {"LimitName=x Per=user", "needs a maximum"},
      {"LimitName=x Max=cpu:150%", "between 0% and 100%"},
      {"LimitName=x Max=cpu:1 Until=tomorrow", "not a full date"},
      {"LimitName=x Max=cpu:1 From=2027-03-02 Until=2027-03-01", "later than From"},
      {"AccountingStorageTRES=license/a\nLimitName=x Max=gres/gpu:1", "gres/gpu is not tracked"},
      {"ReserveName=r JobsUnder=5 Min=cpu:3 Max=cpu:2", "above its Max"},
      {"ReserveName=r JobsUnder=5 Min=cpu:1 Partition=p", "there is no partition p"},
      {"NodeName=n[1-2] Gres=gpu:2\nPartitionName=p Nodes=n1\nReserveName=r Partition=p JobsUnder=5 Min=gres/gpu:3",
       "larger than the partition p, which has 2"},
  };
  for (const auto& [text, message] : cases) CHECK(fault_in(text) == Containing{message});
}

TEST_CASE("every fault is reported, in order of line") {
  const std::string faults =
      fault_in("NodeName=n1 CPUs=x\n\n\n\n\n\n\n\nB_LIMIT = y\nKillWait=z\nPartitionName=p Nodes=n1");
  const std::vector<std::string> lines = split_list(faults, "\n");
  REQUIRE(lines.size() == 3);
  CHECK(lines[0].starts_with("config:1:"));
  CHECK(lines[1].starts_with("config:9:"));
  CHECK(lines[2].starts_with("config:10:"));
}

TEST_CASE("what is accepted and does nothing is told") {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"MATLAB_LIMT = 2", "did you mean MATLAB_LIMIT?"},
      {"MATLAB_LIMIT = 1\nMATLB_LIMIT_DENIED_CODES = 3", "which has no limit; did you mean matlab?"},
      {"NUM_CPU = 2", "did you mean NUM_CPUS?"},
      {"A_LIMIT_PREEMPTS = true", "no effect without A_LIMIT"},
      {"A_LIMIT = 1\nA_LIMIT_PREEMPTS = true", "without a PreemptType"},
      {"PriorityWeightAge=5", "without PriorityType=priority/multifactor"},
      {"PreemptType=preempt/qos\nPreemptMode=SUSPEND,GANG", "does not suspend"},
      {"STARTD_ATTRS = Rack", "Rack, which is not set"},
      {"PartitionName=p", "no partition has Default=YES"},
      {"PartitionName=htc Default=YES\nLimitName=x Max=jobs:1 Partition=htcc", "did you mean htc?"},
  };
  for (const auto& [text, message] : cases) CHECK(join(loaded(text).warnings) == Containing{message});
}

TEST_CASE("a machine's shape is read as HTCondor writes it") {
  const LoadedSettings result = loaded(
      "NUM_CPUS = 2 * 4\nSTARTD.MEMORY = 8G\nuse FEATURE : StaticSlots\nuse ROLE : Execute\nMACHINE_RESOURCE_GPUs = "
      "CUDA0, CUDA1\n"
      "MACHINE_RESOURCE_fpga = 3\nSTARTD_ATTRS = Rack\nRack = \"a#1\"\nSLOT2_Rack = \"b\"\nMEMORY_LIMIT = (Memory * "
      "2)\n"
      "START = TARGET.Size < $(MEMORY_LIMIT)\n");
  const MachineShape& shape = result.settings.shape;
  CHECK(shape.slots == 8);
  CHECK(shape.memory_mib == 8192);
  CHECK(shape.resources ==
        std::vector<GresSpec>{{"gpu", "", 2, {"CUDA0", "CUDA1"}, "GPUs"}, {"fpga", "", 3, {}, "fpga"}});
  CHECK(shape.attributes.at("Rack") == "\"a#1\"");
  CHECK(shape.slot_attributes.at("2.Rack") == "\"b\"");
  CHECK(result.settings.tokens.limits.empty());
  CHECK(join(result.unused) == "config:4: use ROLE : Execute");
}

TEST_CASE("a slurm.conf loads, and the keys with no effect are listed") {
  const LoadedSettings result = loaded(R"(ClusterName=hill
SlurmctldHost=head(10.0.0.1)
SlurmUser=slurm KillWait=45   # two on a line
AccountingStoragePass=hunter2
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageEnforce=limits,qos
AccountingStorageTRES=CPU,gres/gpu,gres/gpu:a100
EARMARK_AFTER = 5
SchedulerType=sched/backfill
PriorityType=priority/multifactor
PriorityFlags=NO_NORMAL_ALL,CALCULATE_RUNNING
PriorityDecayHalfLife=14-0
DefMemPerCPU=2000 # MiB
HealthCheckProgram=/usr/sbin/nhc
HealthCheckInterval=0
NodeName=DEFAULT Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=64000 State=UNKNOWN
NodeName=c[01-03] NodeAddr=10.0.0.[11-13] Port=7001
nodename=g1 CPUs=16 Feature=gpu,fast \
    Gres=gpu:A100:2(S:0,1),gpu:1080ti,gpu:3090:4,bandwidth:no_consume:4K
DownNodes=c03 State=DRAIN Reason="bad fan"
NodeSet=fast Feature=fast
PartitionName=DEFAULT MaxTime=2-0 State=UP
PartitionName=cpu Nodes=c[01-03] Default=YES DefaultTime=30 AllowGroups=ALL LLN=YES
PartitionName=gpu Nodes=fast,c01 MaxTime=INFINITE DefMemPerNode=8000 TRESBillingWeights="CPU=1.0,Mem=0.25G,GRES/gpu=2"
)");
  const Settings& settings = result.settings;
  CHECK(join(result.warnings).empty());
  CHECK(
      join(result.unused, "; ") ==
      "config:2: SlurmctldHost; config:3: SlurmUser; config:4: AccountingStoragePass; config:5: AccountingStorageType; "
      "config:11: PriorityFlags=CALCULATE_RUNNING; config:17: Port (on a NodeName line); config:23: LLN (on a "
      "PartitionName line)");
  CHECK(!settings.values.contains("AccountingStoragePass"));
  CHECK(settings.values.at("DefMemPerCPU") == "2000");
  CHECK(settings.kill_wait == Seconds{45});
  CHECK(settings.earmark.after == Seconds{5});
  CHECK(settings.priority.no_normal_qos);
  CHECK(settings.priority.half_life == std::chrono::days{14});
  CHECK(settings.accounting.enforce_qos);
  CHECK(join(settings.accounting.tracked_tres) == "gres/gpu,gres/gpu:a100");
  CHECK(settings.hooks.health_check.empty());

  CHECK(find_node(settings, "c02")->cpus == 32);
  CHECK(find_node(settings, "c02")->address == "10.0.0.12");
  CHECK(find_node(settings, "c03")->drain_reason == "bad fan");
  const Tres gpu_node = capacity_of(*find_node(settings, "g1"));
  CHECK(gpu_node.at("gres/gpu") == Amount::whole(7));
  CHECK(gpu_node.at("gres/gpu:a100") == Amount::whole(2));
  CHECK(gpu_node.at("gres/bandwidth") == Amount::whole(4096));

  const PartitionSpec& cpu = *default_partition(settings);
  CHECK(cpu.max_time == Seconds{172800});
  CHECK(cpu.default_time == Seconds{1800});
  CHECK(cpu.default_mem_per_cpu == 2000);
  CHECK(cpu.allow_groups.empty());
  const PartitionSpec& gpu = *find_partition(settings, "gpu");
  CHECK(join(gpu.nodes) == "g1,c01");
  CHECK(!gpu.max_time);
  CHECK(!gpu.default_mem_per_cpu);
  CHECK(gpu.billing_weights.at("mem") == 0.25 / 1024);
}

TEST_CASE("a space may follow a comma in a list of weights") {
  const Settings settings =
      loaded("PriorityWeightTRES=CPU=1, Mem=2\nPartitionName=p TRESBillingWeights=CPU=1, Mem=2").settings;
  CHECK(settings.priority.weight_tres.at("mem") == 2);
  CHECK(settings.partitions.at(0).billing_weights.at("mem") == 2);
}

TEST_CASE("LimitName and ReserveName records") {
  const Settings settings = loaded(
                                "LimitName=half Per=user Max=gres/gpu:a100:50%,jobs:4,mem=8G Qos=a,b AlsoCounts=c\n"
                                "ReserveName=short JobsUnder=5:00:00 Min=gres/gpu:2,cpu:4 Max=gres/gpu:8\n")
                                .settings;
  const NamedLimit& limit = settings.limits.at(0);
  CHECK(limit.per == LimitScope::user);
  CHECK(limit.percent.at("gres/gpu:a100") == 50);
  CHECK(limit.maximum == Tres{{"jobs", Amount::whole(4)}, {"mem", Amount::whole(8192)}});
  CHECK(settings.reserves.at(0).jobs_under == std::chrono::hours{5});
  CHECK(settings.reserves.at(0).maximum == Tres{{"cpu", Amount::whole(4)}, {"gres/gpu", Amount::whole(8)}});
}

TEST_CASE("the web server's address") {
  const auto address = [](const std::string& text) {
    const std::optional<ListenAddress> web = loaded("WEB_LISTEN = " + text).settings.network.web;
    return web ? fmt::format("{} {}", web->host, web->port) : "off";
  };
  CHECK(address("8080") == "127.0.0.1 8080");
  CHECK(address("0.0.0.0:80") == "0.0.0.0 80");
  CHECK(address("[::1]:80") == "::1 80");
  CHECK(address("localhost") == "127.0.0.1 0");
  CHECK(address("OFF") == "off");
}

}  // namespace allot::config
