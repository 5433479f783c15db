#include "schema/base/text.h"
#include "tests/unit/policy/site.h"

namespace allot::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kThreePartitions =
    "NodeName=n[1-2] CPUs=8 RealMemory=8G\nPartitionName=a Nodes=ALL Default=YES\n"
    "PartitionName=b Nodes=n1 MaxTime=2:00:00 AllowGroups=staff\nPartitionName=c Nodes=n2 DefaultTime=30 "
    "MaxMemPerCPU=1024\n";

std::string place_of(const Site& site, const Job& job) {
  const config::Admission admission = site.admit(job);
  if (admission.refusal) return admission.refusal->message;
  const JobFacts& facts = admission.request.facts;
  return join({facts.account, facts.qos, facts.partition, facts.resource_pool}, "/");
}

}  // namespace

TEST_CASE("a user with no account runs under root and normal, unless associations are enforced") {
  Site site(kThreePartitions, "add account lab\nadd qos high");
  CHECK_EQ(place_of(site, {}), "root/normal/a/Default");
  CHECK_SAYS(site.refusal({.account = "lab"}), "alice is not in account lab");
  CHECK_SAYS(site.refusal({.qos = "high"}), "may not use QoS high, only normal");
  site.configure("AccountingStorageEnforce=associations");
  CHECK_SAYS(site.refusal({}), "allot add user alice");
  CHECK_EQ(place_of(site, {.user = "root"}), "root/normal//Default");
  CHECK_EQ(place_of(Site(), {.account = "grant42"}), "grant42/normal//Default");
}

TEST_CASE("lists and defaults are inherited, and names are read in any letter case") {
  const Site site(
      kThreePartitions,
      "add qos Low,High\nadd account Uni QosList=Low,High Partition=c,b\nadd account CS Parent=Uni\nadd account Arts\n"
      "add user alice Account=CS,Arts\nadd user bob Account=CS DefaultQos=High");
  CHECK_EQ(place_of(site, {.groups = {"staff"}}), "CS/Low/b/Default");
  CHECK_EQ(place_of(site, {.user = "bob", .partition = "C"}), "CS/High/c/Default");
  CHECK_EQ(place_of(site, {.account = "arts"}), "Arts/normal/a/Default");
  CHECK_SAYS(site.refusal({.partition = "a"}), "may not use partition a");
  CHECK_SAYS(site.refusal({.partition = "b"}), "only for the groups staff");
  CHECK_SAYS(site.refusal({.account = "root"}), "not in account root");
  CHECK_SAYS(site.refusal({.qos = "Hihg"}), "did you mean High");
  CHECK_SAYS(site.refusal({.partition = "z"}), "no partition 'z'");
}

TEST_CASE("an accounting group that names an account is that account") {
  const Site site("", "add account lab,physics,other\nadd user alice Account=lab,physics");
  const auto account_for = [&](const char* group) {
    config::Application application = application_of({});
    application.request.facts.accounting_group = group;
    const config::Admission admission = config::admit(*site.rules, application, site.now);
    return admission.refusal ? "refused" : admission.request.facts.account;
  };
  CHECK_EQ(account_for("physics"), "physics");
  CHECK_EQ(account_for("group_physics.alice"), "physics");
  CHECK_EQ(account_for("other"), "refused");
  CHECK_EQ(account_for("just_a_group"), "lab");
}

TEST_CASE("a job with no time limit gets the partition's default, or the tightest cap") {
  Site site(kThreePartitions);
  const auto limit_in = [&](const char* partition) {
    return site.admit({.partition = partition, .resources = "cpu:4", .groups = {"staff"}}).request.facts.time_limit;
  };
  CHECK_FALSE(limit_in("a"));
  CHECK(limit_in("b") == 2h);
  REQUIRE_EQ(site.run("modify qos normal set MaxTimeLimitPerJob=3600"), "");
  CHECK(limit_in("b") == 1h);
  CHECK(limit_in("c") == 30min);
  REQUIRE_EQ(site.run("sacctmgr modify account root set MaxTRESMins=cpu=40"), "");
  CHECK(limit_in("c") == 10min);
}

TEST_CASE("a partition's own limits warn or refuse, and a list keeps the partitions that take the job") {
  Site site(kThreePartitions);
  const Job lengthy{.partition = "b", .time_limit = 3h, .groups = {"staff"}};
  CHECK_SAYS(join(site.admit(lengthy).warnings), "above the MaxTime of partition b");
  CHECK_SAYS(site.refusal({.partition = "c", .resources = "cpu:1,mem:3G"}), "needs 3 CPUs");
  const config::Admission listed = site.admit({.partition = "b,c,a"});
  CHECK_EQ(listed.request.facts.partition + join(listed.request.other_partitions), "ca");
  CHECK_SAYS(join(listed.warnings), "partition b is left out");
  site.configure(fmt::format("{}EnforcePartLimits=ALL", kThreePartitions));
  CHECK_SAYS(site.refusal(lengthy), "above the MaxTime");
  CHECK_NE(site.refusal({.partition = "b,a"}), "");
}

TEST_CASE("an association for one partition admits jobs only there") {
  const Site site(kThreePartitions, "sacctmgr add account lab\nsacctmgr add user alice Account=lab Partition=c");
  CHECK_EQ(place_of(site, {}), "lab/normal/c/Default");
  CHECK_SAYS(site.refusal({.partition = "a"}), "no association for partition a");
}

TEST_CASE("a token that cannot fit, or looks mistyped, is warned of") {
  const Site site("MATLAB_LIMIT = 2");
  CHECK_SAYS(join(site.admit({.resources = "license/matlab:3"}).warnings), "needs 3, and the maximum is 2");
  CHECK_SAYS(join(site.admit({.resources = "license/matlba:1"}).warnings), "did you mean matlab");
  CHECK(site.admit({.resources = "license/matlab:2,license/other:1"}).warnings.empty());
}

TEST_CASE("a template sets the pool and restrictions, and admitting its result again changes nothing") {
  const Site site(kThreePartitions,
                  "add pool P\nadd template T Pool=P Users=alice MaxPriority=Normal Nodes=n1 Features=fast");
  CHECK_SAYS(site.refusal({.user = "bob", .job_template = "T"}), "may not use template T");
  CHECK_SAYS(site.refusal({.job_template = "T", .priority = "highest"}), "from Lowest to Normal");
  config::Application application = application_of({.job_template = "t"});
  for (const char* features : {"big|small", "(a)|(b)&(fast)"}) {
    application.request.features = features;
    const config::Admission first = config::admit(*site.rules, application, site.now);
    CHECK_EQ(first.request.features, fmt::format("({})&(fast)", features));
    CHECK_EQ(first.request.facts.resource_pool + join(first.request.allowed_nodes), "Pn1");
    CHECK(
        config::admit(*site.rules, {.request = first.request, .job_template = first.job_template}, site.now).request ==
        first.request);
  }
  application = application_of({});
  application.request.facts.resource_pool = "P";
  CHECK(config::admit(*site.rules, application, site.now).refusal);
}

TEST_CASE("a reservation admits those whom it names, until it ends") {
  Site site(kThreePartitions, "add account paper\nadd account sub Parent=paper\nadd user alice,bob Account=sub");
  REQUIRE_EQ(
      site.reserve("ReservationName=r StartTime=now Duration=60 Nodes=n2 PartitionName=c Accounts=paper Users=-bob"),
      "");
  CHECK_EQ(place_of(site, {.reservation = "r"}), "sub/normal/c/Default");
  CHECK_SAYS(site.refusal({.user = "bob", .reservation = "r"}), "is not for user bob");
  CHECK_SAYS(site.refusal({.user = "carol", .reservation = "r"}), "is not for user carol");
  site.now += 1h;
  CHECK_SAYS(site.refusal({.reservation = "r"}), "ended at");
}

}  // namespace allot::testing
