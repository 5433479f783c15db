// Slurm's limits, their precedence and reasons; billing; tokens; and LimitName= records.
#include <set>

#include "config/rules/limit_fields.h"
#include "schema/base/text.h"
#include "schema/resources/amount.h"
#include "tests/unit/policy/site.h"

namespace allot::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kSlurmSite =
    "NodeName=n[1-2] CPUs=64 RealMemory=256G Gres=gpu:8\nPartitionName=main Nodes=ALL Default=YES\n";
constexpr std::string_view kSlurmAccounts =
    "sacctmgr add qos q,house\nsacctmgr add account science QOS=q\nsacctmgr add account lab Parent=science\nsacctmgr "
    "add user alice,bob Account=lab\n";

Site slurm_site(std::string_view more, std::string_view configuration = kSlurmSite) {
  return Site(configuration, fmt::format("{}{}", kSlurmAccounts, more));
}

}  // namespace

TEST_CASE("each of Slurm's limits gives Slurm's reason") {
  struct Case {
    std::string_view limit;
    std::string_view on_qos;
    std::string_view on_account;
  };
  const Job job{.resources = "cpu:4,mem:4G,gres/gpu:2,license/vcs:2", .time_limit = 1h};
  for (const Case& one : {
           Case{"GrpJobs=1", "QOSGrpJobsLimit", "AssocGrpJobsLimit"},
           {"GrpTRES=cpu=7", "QOSGrpCpuLimit", "AssocGrpCpuLimit"},
           {"GrpTRES=mem=7G", "QOSGrpMemLimit", "AssocGrpMemLimit"},
           {"GrpNodes=1", "QOSGrpNodeLimit", "AssocGrpNodeLimit"},
           {"GrpTRES=gres/gpu=3", "QOSGrpGRES", "AssocGrpGRES"},
           {"GrpTRES=license/vcs=3", "QOSGrpLicense", "AssocGrpLicense"},
           {"GrpTRES=billing=7", "QOSGrpBilling", "AssocGrpBilling"},
           {"GrpTRESMins=cpu=479", "QOSGrpCPUMinutesLimit", "AssocGrpCPUMinutesLimit"},
           {"GrpTRESRunMins=gres/gpu=239", "QOSGrpGRESRunMinutes", "AssocGrpGRESRunMinutes"},
           {"GrpWall=119", "QOSGrpWallLimit", "AssocGrpWallLimit"},
           {"MaxJobs=1", "QOSMaxJobsPerUserLimit", "AssocMaxJobsLimit"},
           {"MaxWall=59", "QOSMaxWallDurationPerJobLimit", "AssocMaxWallDurationPerJobLimit"},
           {"MaxTRES=cpu=3", "QOSMaxCpuPerJobLimit", "AssocMaxCpuPerJobLimit"},
           {"MaxTRES=mem=3G", "QOSMaxMemoryPerJob", "AssocMaxMemPerJob"},
           {"MaxTRESPerNode=gres/gpu=1", "QOSMaxGRESPerNode", "AssocMaxGRESPerNode"},
           {"MaxTRESMins=cpu=239", "QOSMaxCpuMinutesPerJobLimit", "AssocMaxCpuMinutesPerJobLimit"},
           {"MaxTRESRunMins=cpu=479", "MaxCpuRunMinsPerUser", "MaxCpuRunMinsPerUser"},
           {"MaxTRESPerUser=mem=7G", "QOSMaxMemoryPerUser"},
           {"MaxTRESPerAccount=gres/gpu=3", "MaxGRESPerAccount"},
           {"MinTRES=cpu=5", "QOSMinCpuNotSatisfied"},
           {"MinTRES=gres/fpga=1", "QOSMinGRES"},
       }) {
    CAPTURE(std::string(one.limit));
    CHECK_EQ(slurm_site(fmt::format("sacctmgr modify qos q set {}", one.limit)).slurm_reason(job, {job}),
             std::string(one.on_qos));
    if (one.on_account.empty()) continue;
    CHECK_EQ(slurm_site(fmt::format("sacctmgr modify account science set {}", one.limit)).slurm_reason(job, {job}),
             std::string(one.on_account));
  }
}

TEST_CASE("every limit that can stop a job has a reason, and no two rows of one home share a spelling") {
  std::set<std::string> seen;
  for (const config::LimitField& field : config::limit_fields()) {
    CAPTURE(std::string(field.name));
    if (field.measure != config::Measure::accruing)
      CHECK_NE(config::as_blocker({.resource = "cpu", .field = &field}, {}).reason, "");
    for (const std::string& name : split_list(field.slurm, "|"))
      CHECK(seen.insert(fmt::format("{}{}", static_cast<int>(field.home), to_lower(name))).second);
  }
}

TEST_CASE("for each resource the first to set a limit wins: partition QoS, job QoS, user, accounts upward") {
  Site site = slurm_site("sacctmgr modify account science set MaxTRES=cpu=1,mem=1G",
                         "NodeName=n1 CPUs=64\nPartitionName=main Nodes=n1 Default=YES QOS=house");
  int cpus = 1;
  for (const char* level : {"account lab", "user alice", "qos q", "qos house"}) {
    REQUIRE_EQ(site.run(fmt::format("sacctmgr modify {} set MaxTRES=cpu={}", level, ++cpus)), "");
    CHECK_EQ(site.reason({.resources = fmt::format("cpu:{}", cpus)}), "");
    CHECK_NE(site.reason({.resources = fmt::format("cpu:{}", cpus + 1)}), "");
    CHECK_EQ(site.reason({.resources = "mem:2G"}), "AssocMaxMemPerJob");
  }
  REQUIRE_EQ(site.run("sacctmgr modify qos q set Flags=OverPartQOS"), "");
  CHECK_EQ(site.reason({.resources = "cpu:5"}), "QOSMaxCpuPerJobLimit");
}

TEST_CASE("a group limit holds at every level, and a QoS that overrides it is still counted") {
  const Site site = slurm_site(
      "sacctmgr modify account science set GrpTRES=cpu=4 QOS+=house\nsacctmgr modify account lab set GrpTRES=cpu=10\n"
      "sacctmgr modify qos house set GrpTRES=cpu=8");
  CHECK_EQ(site.blocker({.resources = "cpu:5"}).value_or(Blocker{}).key, "account science");
  const Job overriding{.qos = "house", .resources = "cpu:6"};
  CHECK_EQ(site.reason(overriding), "");
  CHECK_EQ(site.reason({.user = "bob"}, {overriding}), "AssocGrpCpuLimit");
  CHECK_EQ(site.reason({.user = "bob", .resources = "mem:1G"}, {overriding}), "");
}

TEST_CASE("a job that alone breaks a limit of Slurm's waits, unless its QoS has DenyOnLimit") {
  Site site = slurm_site("sacctmgr modify user alice set MaxTRES=cpu=2\nsacctmgr modify qos q set MaxJobs=1");
  CHECK(site.blocker({.resources = "cpu:3"}).value_or(Blocker{}).never);
  REQUIRE_EQ(site.run("sacctmgr modify qos q set Flags=DenyOnLimit"), "");
  CHECK_SAYS(site.refusal({.resources = "cpu:3"}),
             "MaxTRES for user alice of account lab: needs 3 CPUs, and the maximum is 2");
  CHECK_FALSE(site.admit({}).needs_pool_counts);
}

TEST_CASE("a limit for each machine is tested against one machine's part") {
  const Site site = slurm_site("sacctmgr modify qos q set MaxTRESPerNode=cpu=4 MaxTRES=cpu=8");
  CHECK_EQ(site.reason({.resources = "cpu:4", .machines = 2}), "");
  CHECK_EQ(site.reason({.resources = "cpu:5"}), "QOSMaxCpuPerNode");
  CHECK_EQ(site.reason({.resources = "cpu:3", .machines = 3}), "QOSMaxCpuPerJobLimit");
}

TEST_CASE("past use is spent from budgets, times the usage factor") {
  const Site site = slurm_site(
      "sacctmgr modify account lab set GrpTRESMins=cpu=100 GrpWall=60 GrpTRES=cpu=4\nsacctmgr modify qos q set "
      "UsageFactor=0.5");
  const JobFacts facts = site.admit({.time_limit = 10min}).request.facts;
  const auto spent = site.rules->spent_by(facts, [](const std::string&) {
    return config::TresSeconds{{"cpu", 1200}, {"wall", 600}};
  });
  REQUIRE_EQ(spent.size(), 2);
  std::map<std::string, Amount> wanted;
  for (const config::Rule& rule : site.rules->rules_for(facts, tres_of("cpu:2"), site.now))
    wanted[rule.counter] = rule.wanted.value_or(Amount{});
  for (const config::Rule& rule : spent) {
    CHECK(rule.wanted == Amount::whole(rule.resource == "cpu" ? 10 : 300));
    CHECK(rule.wanted == wanted[rule.counter]);
  }
}

TEST_CASE("limits on accruing priority stop no job") {
  const Site site = slurm_site("sacctmgr modify user alice set MaxJobsAccrue=0");
  CHECK_EQ(site.reason({}), "");
  CHECK_EQ(site.rules->accrual_rules_for(site.admit({}).request.facts).size(), 1);
}

TEST_CASE("billing is the weighted sum, or with MAX_TRES the largest term of the machine plus the pool's") {
  const std::string weights =
      "NodeName=n1 CPUs=16 RealMemory=64G\nPartitionName=p Nodes=n1 "
      "TRESBillingWeights=\"CPU=1.0,Mem=0.25G,License/vcs=5\"\n";
  const Site sum(weights);
  CHECK_EQ(sum.rules->billing("p", tres_of("cpu:1,mem:60G")), 16);
  CHECK_EQ(sum.rules->billing("p", tres_of("cpu:16,mem:1G")), 16.25);
  CHECK_EQ(sum.rules->billing("p", tres_of("cpu:16,mem:60G")), 31);
  CHECK(sum.rules->least_charge({.per_machine = tres_of("cpu:16,mem:1G")}, "p").at("billing") == Amount::whole(16));
  const Site largest(weights + "PriorityFlags=MAX_TRES");
  CHECK_EQ(largest.rules->billing("p", tres_of("cpu:1,mem:60G")), 15);
  CHECK_EQ(largest.rules->billing("p", tres_of("cpu:16,mem:1G")), 16);
  CHECK_EQ(largest.rules->billing("p", tres_of("cpu:16,mem:64G")), 16);
  CHECK_EQ(largest.rules->billing("p", tres_of("cpu:2,mem:16G,license/vcs:2")), 14);
  CHECK_EQ(Site().rules->billing("", tres_of("cpu:3,mem:64G")), 3);
}

TEST_CASE("three tenths of a token fit a limit of 0.3, and a token with no limit is only counted") {
  const Site site("DB_LIMIT = 0.3");
  const Job tenth{.resources = "license/db:0.1,license/free:9"};
  CHECK_EQ(site.reason(tenth, {tenth, tenth}), "");
  const Blocker blocker = site.blocker(tenth, {tenth, tenth, tenth}).value_or(Blocker{});
  CHECK(blocker.kind == BlockKind::token);
  CHECK_EQ(blocker.limit + " " + blocker.slurm_reason, "db Licenses");
}

TEST_CASE("a share of a partition follows the machines that join it") {
  const Site site("NodeName=n1 CPUs=4\nPartitionName=p Nodes=ALL\nLimitName=half Per=user Partition=p Max=cpu:50%");
  CHECK(config::depends_on_machines(site.rules->policy()));
  const config::Rulebook grown(site.policy(), {{.name = "new", .slots = {{1, true, tres_of("cpu:7")}}}});
  CHECK(site.rules->standing_rules("alice", site.now).at(0).maximum == Amount::whole(2));
  CHECK(grown.standing_rules("alice", site.now).at(0).maximum == Amount::whole(5));
}

TEST_CASE("a named limit on an account takes in the accounts beneath it") {
  const Site site = slurm_site("add user carol Account=science\nadd account arts\nadd user dave Account=arts",
                               "LimitName=one Per=account Account=science,arts Max=jobs:1");
  CHECK_EQ(site.blocker({.user = "carol"}, {{}}).value_or(Blocker{}).key, "account science");
  CHECK_EQ(site.reason({.user = "dave"}, {{}}), "");
}

TEST_CASE("the standing rules are one user's, or those that are nobody's own") {
  const Site site = slurm_site(
      "modify qos q set MaxJobsPerUser=1 MaxJobs=2 MaxTimeLimitPerJob=60\nmodify qos house set MaxJobs=3\n"
      "modify account lab Partition=main set MaxTres=cpu:4\nsacctmgr modify user bob set GrpWall=5");
  const auto listed = [&](std::string_view user) {
    std::vector<std::string> names;
    for (const config::Rule& rule : site.rules->standing_rules(user, site.now))
      names.push_back(rule.limit + " of " + rule.key);
    return join(names, "; ");
  };
  CHECK_EQ(listed("alice"),
           "MaxJobsPerUser of user alice in QoS q; MaxJobs of QoS q; MaxTres of account lab in partition main");
  CHECK_EQ(listed(""), "MaxJobs of QoS q; MaxTres of account lab in partition main; MaxJobs of QoS house");
}

}  // namespace allot::testing
