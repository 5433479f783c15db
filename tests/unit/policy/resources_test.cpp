// Energy, the burst buffer, SLOT_WEIGHT, and the resources that no job is charged.
#include "config/settings.h"
#include "schema/base/text.h"
#include "tests/unit/policy/simulated_pool.h"

namespace allot::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kOneMachine = "NodeName=n1 CPUs=8 RealMemory=16G Gres=gpu:2,fpga:2\n";

Site lab_with(std::string_view configuration, std::string_view commands = "") {
  return Site(fmt::format("{}{}", kOneMachine, configuration),
              fmt::format("sacctmgr add account lab\nsacctmgr add user alice,bob Account=lab\n{}", commands));
}

std::string warnings_of_loading(std::string_view configuration) {
  const Result<config::LoadedSettings> loaded = config::parse_settings(fmt::format("{}{}", kOneMachine, configuration));
  return loaded ? join(loaded->warnings) + join(loaded->unused) : loaded.error().message;
}

}  // namespace

TEST_CASE("UsageFactor scales running minutes, and not the minutes of one job") {
  for (const char* limit : {"qos normal set GrpTRESRunMins", "qos normal set MaxTRESRunMinsPerUser",
                            "qos normal set MaxTRESRunMinsPerAccount", "account lab set GrpTRESRunMins"}) {
    for (const auto& [factor, running] : {std::pair{"2", 1}, {"1", 2}, {"0.5", 5}, {"0", 6}}) {
      SimulatedPool pool(lab_with(
          "", fmt::format("sacctmgr modify {}=cpu=25\nsacctmgr modify qos normal set UsageFactor={} MaxTRESMins=cpu=10",
                          limit, factor)));
      CHECK_EQ(pool.running_jobs(pool.submit({.time_limit = 10min, .count = 6})), running);
    }
  }
}

TEST_CASE("a budget of energy stops jobs once it is overspent, until it is reset") {
  SimulatedPool pool(lab_with("ENERGY_HOOK = meter", "sacctmgr modify account lab set GrpTRESMins=energy=1500"));
  CHECK_EQ(join(pool.site.warnings), "");
  const size_t jobs = pool.submit({.resources = "cpu:8", .time_limit = 10min, .count = 5, .watts = 100});
  pool.pass(1h);
  CHECK_EQ(pool.submissions[jobs].demand.count, 3);
  CHECK_EQ(pool.reason(jobs).slurm_reason, "AssocGrpEnergyMinutes");
  CHECK_EQ(pool.reason(jobs).detail, "2000 of 1500 watt-minutes of energy are spent");

  SimulatedPool restarted(pool.site);
  for (const UsageTotal& total : pool.scheduler.usage_totals()) restarted.scheduler.restore_usage(total);
  CHECK_EQ(restarted.running_jobs(restarted.submit({})), 0);
  REQUIRE_EQ(restarted.site.run("sacctmgr modify account lab set RawUsage=0"), "");
  restarted.reload();
  restarted.settle();
  CHECK_EQ(restarted.running_jobs(0), 1);
}

TEST_CASE("energy counts from the end of a claim, once, and only for the time since a reset") {
  SimulatedPool pool(lab_with("", "sacctmgr modify account lab set GrpTRESMins=energy=900"));
  const auto spent = [&] {
    return pool.scheduler.counter_total("GrpTRESMins|account lab|energy", pool.site.now).real();
  };
  pool.submit({.watts = 100});
  pool.pass(30min);
  REQUIRE_EQ(pool.site.run("sacctmgr modify account lab set RawUsage=0"), "");
  pool.reload();
  pool.pass(10min);
  const ClaimId claim = pool.running.begin()->first;
  pool.scheduler.release(claim, pool.site.now, int64_t{100} * 40 * 60);
  CHECK_EQ(spent(), 1000);
  pool.end(claim);
  CHECK_EQ(spent(), 1000);
}

TEST_CASE("a budget with no energy in it starts nothing") {
  CHECK_EQ(lab_with("", "sacctmgr modify qos normal set GrpTRESMins=energy=0").slurm_reason({}), "QOSGrpEnergyMinutes");
}

TEST_CASE("a limit that cannot count its resource is warned of, and stops no job") {
  for (const auto& [limit, says] : {std::pair{"GrpTRES=vmem=1", "limit mem instead"},
                                    {"MinTRES=pages=5", "page faults"},
                                    {"MaxTRES=fs/lustre=0", "file system"},
                                    {"GrpTRESMins=ic/ofed=0", "interconnect"},
                                    {"GrpTRESRunMins=energy=0", "only a budget"},
                                    {"GrpTRESMins=energy=5", "no ENERGY_HOOK"},
                                    {"GrpTRES=bb/cray=1G", "no burst buffer"}}) {
    const Site site = lab_with("", fmt::format("sacctmgr modify qos normal set {}", limit));
    CHECK_SAYS(join(site.warnings), says);
    CHECK_SAYS(join(config::check_settings(site.policy().settings, site.store()).value()), says);
    CHECK_EQ(site.slurm_reason({}), "");
  }
  CHECK_SAYS(join(lab_with("", "modify qos normal set MaxTres=gres/gpus:1").warnings), "no machine has any");
  CHECK_EQ(join(lab_with("", "sacctmgr modify qos normal set GrpTRES=gres/gpu=1,vmem=-1").warnings), "");
  CHECK_SAYS(warnings_of_loading("LimitName=l Max=vmem:1G"), "config:2: a limit on vmem has no effect");
  CHECK_SAYS(warnings_of_loading("PartitionName=p Default=YES TRESBillingWeights=CPU=1,Energy=2"),
             "config:2: a weight on energy has no effect");
}

TEST_CASE("the burst buffer is named by AccountingStorageTRES, or else by its type") {
  const auto name_under = [](std::string_view keys) {
    return lab_with(keys).policy().settings.accounting.burst_buffer;
  };
  CHECK_EQ(name_under("BurstBufferType=burst_buffer/none"), "");
  CHECK_EQ(name_under("BURST_BUFFER_SIZE = 1T"), "bb/generic");
  CHECK_EQ(name_under("BurstBufferType=burst_buffer/lua"), "bb/lua");
  CHECK_EQ(name_under("BurstBufferType=burst_buffer/datawarp\nAccountingStorageTRES=bb/cray"), "bb/cray");
  CHECK_SAYS(lab_with("").refusal({.burst_buffer = 1}), "no burst buffer");
}

TEST_CASE("the burst buffer is held once for a job, under its size and under limits, and is billed") {
  SimulatedPool pool(
      lab_with("NodeName=n2 CPUs=8 RealMemory=8G\nAccountingStorageTRES=bb/cray\nBURST_BUFFER_SIZE = 10G\n"
               "PartitionName=p Nodes=ALL Default=YES TRESBillingWeights=CPU=1,BB/cray=1G",
               "sacctmgr modify user alice set GrpTRES=bb/cray=7G"));
  CHECK_SAYS(pool.site.refusal({.burst_buffer = 11 << 10}), "needs 11 GiB of burst buffer, and the maximum is 10 GiB");
  const size_t wide = pool.submit({.machines = 2, .count = 3, .burst_buffer = 3 << 10});
  CHECK_EQ(pool.reason(wide).slurm_reason, "AssocGrpBB");
  CHECK_EQ(pool.held("billing", [](const JobFacts&) { return true; }), 2 * (2 + 3));
  const size_t other = pool.submit({.user = "bob", .count = 2, .burst_buffer = 4 << 10});
  CHECK_EQ(pool.running_jobs(other), 1);
  CHECK_EQ(pool.reason(other).slurm_reason, "BurstBufferResources");
  pool.finish(other);
  CHECK_EQ(pool.running_jobs(other), 1);
}

TEST_CASE("SLOT_WEIGHT is the billing on each machine, unless the partition has weights") {
  const Site site = lab_with(
      "SLOT_WEIGHT = max({Cpus, Memory / 2048}) + 10 * GPUs + FPGA\nPartitionName=p Default=YES\n"
      "PartitionName=w TRESBillingWeights=CPU=3");
  CHECK_EQ(site.rules->billing("p", tres_of("cpu:1,mem:7G")), 3);
  CHECK_EQ(site.rules->billing("p", tres_of("cpu:0.5,gres/gpu:1,gres/fpga:1")), 11.5);
  CHECK_EQ(site.rules->billing("p", tres_of("cpu:2,mem:14G,node:2")), 6);
  CHECK_EQ(site.rules->billing("w", tres_of("cpu:1,mem:7G")), 3);
  CHECK_EQ(lab_with("SLOT_WEIGHT = 8 / (Cpus - 2) + 8").rules->billing("", tres_of("cpu:2")), 2);
  CHECK_SAYS(warnings_of_loading("SLOT_WEIGHT = Cpus * KFlops"),
             "config:2: SLOT_WEIGHT has no effect: it reads KFlops");
  CHECK_SAYS(warnings_of_loading("SLOT_WEIGHT = random(4)"), "the same weight each time");
  CHECK_SAYS(warnings_of_loading("SLOT_WEIGHT = -Cpus"), "a number from 0 up");
  CHECK_SAYS(warnings_of_loading("SLOT_WEIGHT = Cpus +"), "is not an expression");
}

TEST_CASE("MAX_JOBS_PER_OWNER counts each user's waiting and running jobs") {
  SimulatedPool pool(lab_with("MAX_JOBS_PER_OWNER = 3"));
  CHECK_FALSE(pool.offer({.count = 4}).value().retry_may_help);
  const size_t first = pool.submit({.resources = "cpu:8", .count = 3});
  const Refusal full = pool.offer({}).value();
  CHECK(full.retry_may_help);
  CHECK_SAYS(full.message, "MAX_JOBS_PER_OWNER for user alice: needs 1 job, with 3 of 3 in use");
  CHECK_FALSE(pool.offer({.user = "bob", .resources = "cpu:8"}));
  pool.finish(first);
  CHECK_FALSE(pool.offer({}));
  CHECK_NE(lab_with("SCHEDD.MAX_JOBS_PER_OWNER = 0").refusal({}), "");
}

}  // namespace allot::testing
