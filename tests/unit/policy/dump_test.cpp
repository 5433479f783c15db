// sacctmgr's flat file, its conditions, and the flags of a QoS.
#include "tools/accounts/dump.h"

#include "tests/unit/policy/random_policy.h"
#include "tools/accounts/script.h"
#include "tools/accounts/store_view.h"

namespace allot::testing {
namespace {

constexpr std::string_view kDumpedPool =
    "ClusterName=peer\nNodeName=n[1-4] CPUs=10 Gres=gpu:a100:2\nPartitionName=main Nodes=ALL Default=YES\n"
    "PartitionName=gpu Nodes=n1";

// As Slurm 22.05 wrote it, with a typed GPU added.
constexpr std::string_view kRealDump = R"(# To edit this file start with a cluster line
Cluster - 'peer':Fairshare=3:GrpTRES=cpu=1000:MaxJobs=100:QOS='normal,short'
Parent - 'root'
User - 'root':DefaultAccount='root':AdminLevel='Administrator':Fairshare=1
Account - 'lab':Description='bob`s: lab':Organization='cs':DefaultQOS='long':Fairshare=30:GrpTRES=cpu=4,gres/gpu:a100=2:GrpJobs=3:GrpWall=100:MaxWallDurationPerJob=1440:Priority=3:QOS='+long'
Account - 'other':Description='other':Organization='other':DefaultQOS='long':Fairshare=1:QOS='long'
Parent - 'lab'
User - 'bin':Partition='gpu':DefaultAccount='lab':Fairshare=1:MaxJobs=2:QOS='+short'
User - 'daemon':DefaultAccount='sub':AdminLevel='Operator':Coordinator='other,sub':Fairshare=1
Account - 'sub':Description='sub':Organization='lab':Fairshare=2147483647:QOS='-short'
Parent - 'sub'
User - 'daemon':DefaultAccount='sub':AdminLevel='Operator':Coordinator='other,sub':Fairshare=1
Parent - 'other'
User - 'sys':DefaultAccount='other':DefaultWCKey='a':WCKeys='a,b':Fairshare=1
)";

std::string load_dump(Site& site, std::string_view text, const tools::LoadOptions& options = {}) {
  const auto lines = tools::parse_dump(text, "site.cfg");
  if (!lines) return lines.error().message;
  std::vector<std::string> warnings;
  const auto request = tools::load_edits(*lines, site.policy(), options, warnings);
  if (!request) return request.error().message;
  std::string error = site.apply(*request);
  site.warnings.insert(site.warnings.end(), warnings.begin(), warnings.end());
  return error;
}

std::string dumped(const Site& site) {
  std::vector<std::string> warnings;
  return tools::dump_text(site.policy(), warnings);
}

std::string sacctmgr_shows(const Site& site, std::string_view command) {
  const tools::Statement statement = tools::parse_statement(split_list(command, " "), Dialect::slurm).value();
  const auto listing =
      tools::slurm_store_listing(site.policy(), statement, tools::read_store_filter(statement).value());
  const std::string text = tools::slurm_listing(tools::choose_columns(listing, statement.format).value(),
                                                {.heading = false, .parsable = true});
  return join(split_list(text, "\n"), " ");
}

Site loaded_site() {
  Site site(kDumpedPool, "sacctmgr add qos short,long");
  REQUIRE_EQ(load_dump(site, kRealDump), "");
  return site;
}

}  // namespace

TEST_CASE("a dump of Slurm's loads to the associations that Slurm lists") {
  const Site site = loaded_site();
  CHECK_EQ(sacctmgr_shows(site, "show assoc format=account,user,partition,qos,defaultqos,maxjobs,share"),
           "root|||normal,short||100|3 root|root||normal,short||100|1 lab|||long,normal,short|long|100|30 "
           "lab|bin|gpu|long,normal,short|long|2|1 lab|daemon||long,normal,short|long|100|1 "
           "sub|||long,normal|long|100|parent sub|daemon||long,normal|long|100|1 other|||long|long|100|1 "
           "other|sys||long|long|100|1");
  CHECK_EQ(sacctmgr_shows(site, "show account lab format=descr,grptres,grpjobs,grpwall,maxwall"),
           "bob`s: lab|cpu=4,gres/gpu:a100=2|3|01:40:00|1-00:00:00");
  CHECK_EQ(sacctmgr_shows(site, "show user daemon withcoord"), "daemon|sub|Operator|other,sub");
  CHECK_SAYS(join(site.warnings), "WCKeys has no effect");
}

TEST_CASE("loading again changes only what the file says, unless it is clean") {
  Site site = loaded_site();
  const std::string first = dumped(site);
  REQUIRE_EQ(load_dump(site, kRealDump), "");
  CHECK_EQ(dumped(site), first);
  const std::string_view part =
      "Parent - root\nAccount - LAB:GrpJobs=9\nParent - lab\nUser - bin:Partition=gpu:MaxJobs=7";
  REQUIRE_EQ(load_dump(site, part), "");
  CHECK_EQ(sacctmgr_shows(site, "show assoc account=lab format=user,grpjobs,maxjobs,share"),
           "|9|100|30 bin||7|1 daemon||100|1");
  REQUIRE_EQ(site.run("add pool P Weight=2"), "");
  REQUIRE_EQ(load_dump(site, part, {.clean = true}), "");
  CHECK_EQ(sacctmgr_shows(site, "show assoc format=account,user,grpjobs,maxjobs"), "root||| LAB||9| LAB|bin||7");
  CHECK((site.store().pools.contains("P") && site.store().qos.contains("long")));
}

TEST_CASE("the dump of a random store loads to one with the same dump") {
  for (uint32_t seed = 1; seed <= 8; ++seed) {
    CAPTURE(seed);
    RandomPolicy random(seed);
    Site site = random.site();
    for (int i = 0; i < 60; ++i) site.run(random.command());
    const std::string text = dumped(site);
    REQUIRE_EQ(load_dump(site, text, {.clean = true}), "");
    CHECK_EQ(dumped(site), text);
  }
}

TEST_CASE("a dump reads the same as people save and type it") {
  Site clean(kDumpedPool);
  Site rough(kDumpedPool);
  REQUIRE_EQ(
      load_dump(clean, "Parent - 'root'\nAccount - 'a':Description='Bob's: lab':MaxTRESPerJob=node=2:MaxJobs=3\n"), "");
  REQUIRE_EQ(load_dump(rough,
                       "\xEF\xBB\xBF# x\r\n\r\n  parent\t-\troot\r\nACCOUNT-a : description=\"Bob's: lab\" "
                       ":maxtresperjob=node:2: MaxJobs = 3: # why"),
             "");
  CHECK(rough.store() == clean.store());
}

TEST_CASE("a dump with a fault names the line, and changes nothing") {
  const std::pair<const char*, const char*> cases[] = {
      {"Acount - b", "a line must begin"},    {"Parent - nobody", "account nobody must come before"},
      {"Account - 'b", "not closed"},         {"Account - b:MaxJobs", "Field=value"},
      {"Account - b:MaxJbos=1", "MaxJobs"},   {"User - u:QOS='gone'", "no QoS 'gone'"},
      {"User - u:MaxJobs=x", "whole number"}, {"Cluster - other", "cluster=peer"}};
  for (const auto& [line, part] : cases) {
    Site site(kDumpedPool);
    const std::string error = load_dump(site, std::string("Account - a\n") + line);
    CHECK_SAYS(error, "site.cfg:2: ");
    CHECK_SAYS(error, part);
    CHECK_EQ(site.store().accounts.size(), 1);
  }
}

TEST_CASE("what a dump has and the pool cannot is left out with a warning") {
  Site site(kDumpedPool);
  REQUIRE_EQ(load_dump(site, "Cluster - old\nAccount - a\nUser - u:Partition=retired\nParent - a\nUser - v:QOS=-normal",
                       {.cluster = "peer"}),
             "");
  CHECK_SAYS(join(site.warnings), "site.cfg:3: user u is left out");
  CHECK_SAYS(site.refusal({.user = "v"}), "blocked");
}

TEST_CASE("show, modify and delete choose by the same conditions") {
  const std::pair<const char*, const char*> cases[] = {{"user where DefaultAccount=sub", "lab|daemon sub|daemon"},
                                                       {"user where adminlevel=operator account=sub", "sub|daemon"},
                                                       {"user where qos=short account=lab partition=gpu", "lab|bin"},
                                                       {"user where account=lab partition=", "lab|daemon"},
                                                       {"account where parent=lab", "sub|"},
                                                       {"account where org=cs,other", "lab| other|"},
                                                       {"account where descr='other'", "other|"}};
  for (const auto& [where, expected] : cases) {
    Site site = loaded_site();
    REQUIRE_EQ(site.run(fmt::format("sacctmgr modify {} set GrpSubmit=77", where)), "");
    std::vector<std::string> changed;
    for (const std::string& row : split_list(sacctmgr_shows(site, "show assoc format=account,user,grpsubmit"), " ")) {
      if (row.ends_with("|77")) changed.push_back(row.substr(0, row.size() - 3));
    }
    CHECK_EQ(where + (": " + join(changed, " ")), fmt::format("{}: {}", where, expected));
  }
  Site site = loaded_site();
  CHECK_EQ(sacctmgr_shows(site, "show assoc account=lab user=daemon withsub format=account"), "lab sub");
  CHECK_EQ(sacctmgr_shows(site, "show assoc user=daemon onlydefaults woplimits format=account,maxjobs"), "sub|");
  CHECK_SAYS(site.run("sacctmgr delete qos where description=none"), "no QoS matches");
  CHECK_SAYS(site.run("sacctmgr delete user where cluster=peer"), "name the user");
  REQUIRE_EQ(site.run("sacctmgr delete user where defaultaccount=other"), "");
  CHECK_FALSE(site.store().users.contains("sys"));
}

TEST_CASE("a set-up script for Slurm imports as it is") {
  Site site(kDumpedPool,
            "#!/bin/bash\nset -e\nsacctmgr -i add cluster peer\necho limits\n"
            "sacctmgr -i modify cluster peer set MaxJobs=5\nsacctmgr -nP show assoc\n");
  CHECK_EQ(sacctmgr_shows(site, "show cluster format=cluster,maxjobs"), "peer|5");
  REQUIRE_EQ(site.apply(tools::parse_script("add qos q MaxWall=60\nlist qos\nquit", "", Dialect::slurm).value()), "");
  CHECK_EQ(sacctmgr_shows(site, "show qos q format=maxwall"), "01:00:00");
  CHECK_SAYS(site.run("sacctmgr add cluster other"), "one cluster");
  CHECK_SAYS(site.run("sacctmgr modify cluster peer set MaxJobs=9", "alice"), "permission denied");
}

TEST_CASE("a QoS's flags lift a partition's bounds on machines, and make its caps percentages") {
  Site site(
      "EnforcePartLimits=ALL\nNodeName=n[1-4] CPUs=10\nPartitionName=p Nodes=ALL MinNodes=2 MaxNodes=2 Default=YES");
  CHECK_SAYS(site.refusal({.machines = 3}), "MaxNodes");
  REQUIRE_EQ(site.run("sacctmgr modify qos normal set Flags=PartitionMaxNodes"), "");
  CHECK_EQ(site.refusal({.machines = 3}), "");
  CHECK_SAYS(site.refusal({}), "2 machines or more");
  REQUIRE_EQ(site.run("sacctmgr modify qos normal set Flags+=PartitionMinNodes,Relative GrpTRES=cpu=25"), "");
  CHECK(config::depends_on_machines(site.policy()));
  CHECK_EQ(site.slurm_reason({.resources = "cpu:5"}, {{.resources = "cpu:5"}}), "");
  CHECK_EQ(site.slurm_reason({.resources = "cpu:6"}, {{.resources = "cpu:5"}}), "QOSGrpCpuLimit");
}

}  // namespace allot::testing
