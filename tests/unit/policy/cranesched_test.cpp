// Each error name and pending reason of CraneSched's guide, from the real scheduler, and how its two levels combine.
#include "schema/base/text.h"
#include "tests/unit/policy/simulated_pool.h"

namespace allot::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kCraneSite =
    "NodeName=n1 CPUs=64 RealMemory=256G Gres=gpu:8\nPartitionName=P Nodes=n1 Default=YES\n";
constexpr std::string_view kCraneAccounts =
    "add qos q\nadd account Uni QosList=q\nadd account CS,Math Parent=Uni\nadd user alice,carol Account=CS\nadd user "
    "bob Account=Math\n";

struct GuideRow {
  std::string_view target;
  std::string_view limit;
  std::string_view second_user;
  std::string_view name;
};

constexpr std::string_view kOnQos = "qos q";
constexpr std::string_view kOnUser = "user alice Partition=P";
constexpr std::string_view kOnAccount = "account Uni Partition=P";

Site site_with(const GuideRow& row) {
  return Site(kCraneSite, fmt::format("{}modify {} set {}", kCraneAccounts, row.target, row.limit));
}

Job guide_job(std::string_view user) {
  return {.user = std::string(user), .resources = "cpu:4,mem:4G,gres/gpu:2", .time_limit = 1h};
}

}  // namespace

TEST_CASE("each pending reason of the guide is given to the second job, and lifts when the first ends") {
  for (const GuideRow& row : {
           GuideRow{kOnQos, "MaxCpusPerUser=7", "alice", "QosCpuResourceLimit"},
           {kOnQos, "MaxTresPerUser=cpu:7", "alice", "QosCpuResourceLimit"},
           {kOnQos, "MaxTresPerAccount=cpu:7", "bob", "QosCpuResourceLimit"},
           {kOnQos, "MaxTres=cpu:7", "bob", "QosCpuResourceLimit"},
           {kOnQos, "MaxTresPerUser=mem:7G", "alice", "QosMemResourceLimit"},
           {kOnQos, "MaxTresPerAccount=mem:7G", "carol", "QosMemResourceLimit"},
           {kOnQos, "MaxTresPerUser=gres/gpu:3", "alice", "QosGresResourceLimit"},
           {kOnQos, "MaxTresPerAccount=gres/gpu:3", "bob", "QosGresResourceLimit"},
           {kOnQos, "MaxJobsPerUser=1", "alice", "QosJobsResourceLimit"},
           {kOnQos, "MaxJobsPerAccount=1", "bob", "QosJobsResourceLimit"},
           {kOnQos, "MaxJobs=1", "bob", "QosJobsResourceLimit"},
           {kOnQos, "MaxWall=7199", "bob", "QosWallTimeLimit"},
           {kOnUser, "MaxJobs=1", "alice", "UserPartitionJobsLimit"},
           {kOnAccount, "MaxJobs=1", "bob", "AccPartitionJobsLimit"},
           {kOnUser, "MaxWall=7199", "alice", "UserPartitionWallTimeLimit"},
           {kOnAccount, "MaxWall=7199", "bob", "AccPartitionWallTimeLimit"},
           {kOnUser, "MaxTres=cpu:7", "alice", "PartitionCpuResourceLimit"},
           {kOnAccount, "MaxTres=mem:7G", "bob", "PartitionMemResourceLimit"},
           {kOnAccount, "MaxTres=gres/gpu:3", "bob", "PartitionGresResourceLimit"},
       }) {
    CAPTURE(std::string(row.limit));
    SimulatedPool pool(site_with(row));
    const size_t first = pool.submit(guide_job("alice"));
    const size_t second = pool.submit(guide_job(row.second_user));
    CHECK_EQ(pool.running_jobs(second), 0);
    CHECK_EQ(pool.reason(second).reason, std::string(row.name));
    CHECK_EQ(pool.reason(second).limit, std::string(row.limit.substr(0, row.limit.find('='))));
    pool.finish(first);
    CHECK_EQ(pool.running_jobs(second), 1);
  }
}

TEST_CASE("each error name of the guide is given, and tells never from not now") {
  // A row with no second user refuses the first job.
  for (const GuideRow& row : {
           GuideRow{kOnQos, "MaxSubmitJobsPerUser=1", "alice", "ERR_MAX_JOB_COUNT_PER_USER: "},
           {kOnQos, "MaxSubmitJobsPerAccount=1", "bob", "ERR_MAX_JOB_COUNT_PER_ACCOUNT: "},
           {kOnQos, "MaxSubmitJobs=1", "bob", "ERR_QOS_JOB_COUNT_EXCEEDED: "},
           {kOnQos, "MaxCpusPerUser=3", "", "ERR_CPUS_PER_TASK_BEYOND: "},
           {kOnQos, "MaxTresPerUser=cpu:3", "", "ERR_TRES_PER_JOB_BEYOND: "},
           {kOnQos, "MaxTresPerAccount=mem:3G", "", "ERR_TRES_PER_JOB_BEYOND: "},
           {kOnQos, "MaxTres=gres/gpu:1", "", "ERR_TRES_PER_JOB_BEYOND: "},
           {kOnQos, "MaxTimeLimitPerJob=3599", "", "ERR_TIME_TIMIT_BEYOND: "},
           {kOnQos, "MaxJobsPerUser=1 Flags=DenyOnLimit", "alice", "ERR_MAX_JOB_COUNT_PER_USER: "},
           {kOnQos, "MaxTresPerAccount=cpu:7 Flags=DenyOnLimit", "bob", "ERR_TRES_PER_JOB_BEYOND: "},
           {kOnUser, "MaxTresPerJob=cpu:3", "", "ERR_PARTITION_TRES_PER_JOB_BEYOND (107): "},
           {kOnAccount, "MaxTresPerJob=mem:3G", "", "ERR_PARTITION_TRES_PER_JOB_BEYOND (107): "},
           {kOnUser, "MaxWallPerJob=3599", "", "ERR_PARTITION_TIME_BEYOND (108): "},
           {kOnAccount, "MaxWallPerJob=3599", "", "ERR_PARTITION_TIME_BEYOND (108): "},
           {kOnUser, "MaxSubmitJobs=1", "alice", "ERR_PARTITION_MAX_SUBMIT_JOBS_PER_USER (109): "},
           {kOnAccount, "MaxSubmitJobs=1", "bob", "ERR_PARTITION_MAX_SUBMIT_JOBS_PER_ACCOUNT (110): "},
       }) {
    CAPTURE(std::string(row.limit));
    SimulatedPool pool(site_with(row));
    const bool needs_two = !row.second_user.empty();
    if (needs_two) pool.submit(guide_job("alice"));
    const Refusal refusal = pool.offer(guide_job(needs_two ? row.second_user : "alice")).value_or(Refusal{});
    CHECK_EQ(refusal.message.substr(0, row.name.size()), std::string(row.name));
    CHECK_SAYS(refusal.message, std::string(row.limit.substr(0, row.limit.find('='))).c_str());
    CHECK_EQ(refusal.retry_may_help, needs_two);
  }
}

TEST_CASE("a limit for each account covers every ancestor but root, and in Slurm's words only the job's own") {
  Site site(
      kCraneSite,
      fmt::format("{}add account Other QosList=q\nadd user dave Account=Other\nmodify qos q set MaxJobsPerAccount=1",
                  kCraneAccounts));
  CHECK_EQ(site.blocker({.user = "bob"}, {{}}).value_or(Blocker{}).key, "account Uni in QoS q");
  CHECK_EQ(site.reason({.user = "dave"}, {{}}), "");
  REQUIRE_EQ(site.run("sacctmgr modify qos q set MaxJobsPerAccount=1"), "");
  CHECK_EQ(site.reason({.user = "bob"}, {{}}), "");
  CHECK_EQ(site.slurm_reason({.user = "carol"}, {{}}), "MaxJobsPerAccount");
}

TEST_CASE("QOS_COVERS chooses which QoS field takes the place of a partition's, and the admin is warned") {
  struct Case {
    std::string_view mode;
    std::string_view qos_limit;
    bool covered = false;
  };
  for (const Case& one : {Case{"same-name", "MaxJobs=9", true},
                          {"same-name", "MaxJobsPerUser=9", false},
                          {"cranesched", "MaxJobsPerUser=9", true},
                          {"cranesched", "MaxJobsPerAccount=9", false},
                          {"cranesched", "MaxJobs=9", false},
                          {"nothing", "MaxJobs=9", false}}) {
    CAPTURE(fmt::format("{} {}", one.mode, one.qos_limit));
    Site site(fmt::format("{}QOS_COVERS = {}", kCraneSite, one.mode),
              fmt::format("{}modify {} set MaxJobs=1", kCraneAccounts, kOnUser));
    REQUIRE_EQ(site.run(fmt::format("modify qos q set {}", one.qos_limit)), "");
    CHECK_EQ(join(site.warnings).find("QoS q") != std::string::npos, one.covered);
    CHECK_EQ(site.reason({}, {{}}), one.covered ? "" : "UserPartitionJobsLimit");
  }
}

TEST_CASE("a job with no time limit cannot pass a limit on time, and MaxWall=0 is none") {
  Site site(kCraneSite, fmt::format("{}modify qos q set MaxWall=3600", kCraneAccounts));
  CHECK_SAYS(site.blocker({}).value_or(Blocker{}).detail, "give the job a time limit");
  CHECK_SAYS(join(site.admit({}).warnings), "give the job a time limit");
  REQUIRE_EQ(site.run("modify qos q set MaxWall=0"), "");
  CHECK_EQ(site.reason({}), "");
}

TEST_CASE("a waiting job does not start in a QoS or a partition that has been taken away") {
  for (const GuideRow& row : {GuideRow{.limit = "QosList=normal", .name = "InvalidQOS"},
                              {.limit = "AllowedPartition-=P", .name = "AccountNotAllowed"}}) {
    SimulatedPool pool(Site(kCraneSite, kCraneAccounts));
    const size_t wide = pool.submit({.resources = "cpu:64", .count = 2});
    REQUIRE_EQ(pool.site.run(fmt::format("modify account Uni set {}", row.limit)), "");
    pool.reload();
    pool.finish(wide);
    CHECK_EQ(pool.running_jobs(wide), 0);
    CHECK_EQ(pool.reason(wide).reason, std::string(row.name));
  }
}

TEST_CASE("a block above a user refuses new jobs and keeps waiting ones from starting") {
  SimulatedPool pool(Site(kCraneSite, kCraneAccounts));
  const size_t wide = pool.submit({.resources = "cpu:64", .count = 2});
  REQUIRE_EQ(pool.site.run("block account Uni"), "");
  pool.reload();
  CHECK_SAYS(pool.site.refusal({}), "account Uni: it is blocked");
  pool.finish(wide);
  CHECK_EQ(pool.running_jobs(wide), 0);
  REQUIRE_EQ(pool.site.run("unblock account Uni"), "");
  pool.reload();
  pool.settle();
  CHECK_EQ(pool.running_jobs(wide), 1);
}

}  // namespace allot::testing
