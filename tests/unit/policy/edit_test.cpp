#include "config/accounts/tree.h"
#include "config/rules/limit_fields.h"
#include "schema/resources/tres_text.h"
#include "tests/unit/policy/site.h"

namespace allot::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kEditedPool =
    "NodeName=n[1-4] CPUs=8 RealMemory=8G Gres=gpu:a100:2\nPartitionName=CPU Nodes=ALL Default=YES\nPartitionName=GPU "
    "Nodes=n[3-4]\n"
    "VCS_LIMIT = 4\nPreemptType=preempt/qos\nPreemptMode=REQUEUE\n";
constexpr std::string_view kEditedStore =
    "add qos low,high\nadd account Uni QosList=low Partition=CPU\nadd account CS Parent=Uni\nadd account Other\n"
    "add user alice Account=Uni Coordinator=yes\nadd user bob Account=CS\nadd user carol Account=Other "
    "AdminLevel=Operator\n"
    "add pool P\nadd template T Pool=P\nmodify qos high set Preempt=low\n";

}  // namespace

TEST_CASE("a bad command says where and why, and none of its script is applied") {
  Site site(kEditedPool, kEditedStore);
  const Accounts before = site.store();
  for (const auto& [command, part] : {
           std::pair{"modify qos low set MaxJobPerUser=5", "did you mean MaxJobsPerUser"},
           {"modify qos low set Priority=9 MaxTres=cpu:lots", "MaxTres: 'lots'"},
           {"modify qos low set MaxJobs=1.5", "'1.5' is not a whole number"},
           {"modify qos low set MaxJobs=4294967296", "4,294,967,295"},
           {"modify qos low set MaxJobs=", "give a value"},
           {"modify qos low set MaxJobs+=1", "not a list"},
           {"modify qos low set MaxTimeLimitPerJob=soon", "'soon'"},
           {"modify qos low set Flags=Deny", "DenyOnLimit"},
           {"modify qos low MaxJobs=1", "after `set`"},
           {"modify qos set MaxJobs=1", "name the QoS"},
           {"modify qos hihg set MaxJobs=1", "did you mean high"},
           {"modify qos low set Preempt=high", "low preempts high preempts low"},
           {"modify qos low set Preempt=low", "cycle"},
           {"add qos HIGH", "high exists already"},
           {"add qos 'a b'", "cannot name a QoS"},
           {"add qos x Description=two words", "in quotes"},
           {"delete qos low", "account Uni, the Preempt list of QoS high"},
           {"delete qos normal", "cannot be deleted"},
           {"block qos low", "only accounts and users"},
           {"modify account Uni set MaxJobs=1", "needs Partition=NAME"},
           {"modify account Uni Partition=GPU set MaxJobs=1", "does not include partition GPU"},
           {"modify account CS set AllowedPartition+=GPU", "account Uni does not include partition GPU"},
           {"modify account Uni set Parent=CS", "loop"},
           {"modify account Uni set Descripton=x", "did you mean Description"},
           {"modify account Uni set DefaultQos=high", "may not use QoS high"},
           {"modify account Uni set QosList-=low", "no QoS"},
           {"delete account Uni", "account CS, user alice"},
           {"add user dave", "Account=NAME"},
           {"add user bob Account=CS", "exists already"},
           {"modify user bob Account=Other set Priority=1", "not in account Other"},
           {"modify user bob set DefaultAccount=Other", "not in account Other"},
           {"add pool Big Weight=1000000", "999,999"},
           {"delete pool P", "template T"},
           {"delete pool Default", "cannot be deleted"},
           {"add template U Pool=Q", "no resource pool 'Q'"},
           {"modify template T set MaxPriority=Normal DefaultPriority=Highest", "outside"},
           {"cluscfg setparams schedulingmode=fair", "neither Queued nor Balanced"},
           {"sacctmgr add account x Cluster=elsewhere", "no cluster 'elsewhere'"},
           {"add qos x Description='open", "not closed"},
           {"add qos x; add qos y", "one command to a line"},
           {"add acount x", "did you mean account"},
       }) {
    const std::string typed = command;
    CAPTURE(typed);
    const std::string error = site.run(fmt::format("add qos fine\n{}", command));
    CHECK_SAYS(error, "script:2: ");
    CHECK_SAYS(error, part);
    CHECK(site.store() == before);
  }
}

TEST_CASE("the same word sets a different limit in each dialect, and a bare time has a different unit") {
  const Site site(
      "",
      "cacctmgr add qos c MaxJobs=1 MaxTres=cpu:2 MaxWall=60\nsacctmgr add qos s MaxJobs=1 MaxTRES=cpu=2 MaxWall=60");
  const auto stored = [&](const char* name) {
    std::vector<std::string> limits;
    for (const StoredLimit& limit : site.store().qos.at(name).limits)
      limits.push_back(fmt::format("{}={}", limit.name, limit.maximum.floor()));
    return join(limits);
  };
  CHECK_EQ(stored("c"), "GrpJobs=1,GrpTRES=2,GrpRunWall=60");
  CHECK_EQ(stored("s"), "MaxJobsPerUser=1,MaxTRESPerJob=2,MaxWallDurationPerJob=3600");
}

TEST_CASE("Slurm changes the resources that it names, and CraneSched the whole list") {
  Site site("AccountingStorageTRES=gres/gpu", "add qos q");
  for (const auto& [command, result] : {std::pair{"modify qos q set MaxTres=cpu:1,mem:1G", "cpu=1,mem=1G"},
                                        {"sacctmgr modify qos q set GrpTRES=gres/gpu=2,cpu=-1", "mem=1G,gres/gpu=2"},
                                        {"modify qos q set MaxTres+=cpu:3", "cpu=3,mem=1G,gres/gpu=2"},
                                        {"modify qos q set MaxTres-=mem", "cpu=3,gres/gpu=2"},
                                        {"modify qos q set MaxTres=cpu:unlimited", "gres/gpu=2"},
                                        {"modify qos q set MaxTres=node:1", "node=1"},
                                        {"modify qos q set MaxTres=unlimited", ""}}) {
    REQUIRE_EQ(site.run(command), "");
    CHECK_EQ(format_tres(config::maxima_of(site.store().qos.at("q").limits, "GrpTRES")), std::string(result));
  }
  CHECK_SAYS(site.run("modify qos q set MaxTres=license/vcs:1"), "AccountingStorageTRES");
}

TEST_CASE("sacctmgr takes the start of a field's name, and adds those of a list that are new") {
  Site site("", "sacctmgr add qos q maxw=10 prio=4");
  CHECK(site.store() == Site("", "sacctmgr add qos q MaxWall=10 Priority=4").store());
  CHECK_SAYS(site.run("sacctmgr modify qos q set grp=1"), "no field 'grp'");
  CHECK_SAYS(site.run("cacctmgr add qos q,r"), "q exists already");
  CHECK_EQ(site.run("sacctmgr add qos q,r"), "");
  CHECK(site.store().qos.contains("r"));
}

TEST_CASE("normal may be added once") {
  Site site;
  CHECK_EQ(site.run("add qos normal Priority=5"), "");
  CHECK_SAYS(site.run("add qos normal"), "exists already");
}

TEST_CASE("taking a partition from an account takes it, and its limits, from all beneath") {
  Site site(kEditedPool, kEditedStore);
  REQUIRE_EQ(site.run("modify account Uni set AllowedPartition+=GPU\nmodify user bob Partition=GPU set "
                      "MaxJobs=1\nmodify user bob Partition=CPU set MaxJobs=2\n"
                      "modify account Uni set AllowedPartition-=GPU"),
             "");
  const auto& limits = site.store().users.at("bob").associations.at(0).limits;
  REQUIRE_EQ(limits.size(), 1);
  CHECK_EQ(limits[0].partition, "CPU");
  CHECK_NE(site.refusal({.user = "bob", .partition = "GPU"}), "");
}

TEST_CASE("each role may change what is its own, and no more") {
  struct Case {
    const char* user;
    const char* command;
    bool allowed = false;
  };
  const Site start(kEditedPool, fmt::format("{}add user bob Account=Uni", kEditedStore));
  for (const Case& one : {
           Case{"carol", "add qos new", true},
           {"carol", "delete user bob", true},
           {"carol", "modify user carol set AdminLevel=Admin"},
           {"carol", "# allot: whole store"},
           {"alice", "add user dave Account=CS", true},
           {"alice", "add account AI Parent=CS", true},
           {"alice", "modify user bob Partition=CPU set MaxJobs=1", true},
           {"alice", "block account CS", true},
           {"alice", "add account Top"},
           {"alice", "add user dave Account=Other"},
           {"alice", "modify account CS set Parent=Other"},
           {"alice", "modify account Other set Parent=Uni"},
           {"alice", "modify user alice set QosList+=high"},
           {"alice", "modify account Uni set AllowedPartition="},
           {"alice", "add user dave Account=CS AdminLevel=Operator"},
           {"alice", "modify qos low set MaxJobs=1"},
           {"alice", "cluscfg setparams EnablePools=true"},
           {"bob", "modify user bob set DefaultAccount=Uni", true},
           {"bob", "modify user bob set Priority=9"},
           {"bob", "modify user bob set Coordinator=yes"},
           {"bob", "add coordinator bob Account=CS"},
           {"bob", "delete user alice"},
       }) {
    CAPTURE(fmt::format("{}: {}", one.user, one.command));
    const std::string error = Site(start).run(one.command, one.user);
    CHECK_EQ(error.empty(), one.allowed);
    if (!one.allowed) CHECK_SAYS(error, "permission denied");
  }
  for (const char* user : {"alice", "carol"}) {
    const EditAccounts request{{{EditVerb::block, Entity::account, Dialect::crane, {"CS"}}}};
    CHECK(config::apply_edits(start.policy(), {.user = user, .relayed = true}, request, kNoon, {}).has_error());
  }
}

TEST_CASE("what jobs or the configuration use cannot be deleted, even by an import") {
  Site site(fmt::format("{}PartitionName=own Nodes=n1 QOS=house", kEditedPool),
            fmt::format("{}add qos house,spare", kEditedStore));
  site.in_use.jobs = std::vector<JobFacts>{{"bob", "CS", "spare", "CPU"}};
  CHECK_SAYS(site.run("delete qos spare"), "in use by jobs of bob");
  CHECK_SAYS(site.run("delete user bob"), "user bob of account CS cannot be deleted");
  CHECK_SAYS(site.run("delete qos house"), "partition own");
  CHECK_SAYS(site.run("# allot: whole store\nadd qos house"), "in use by jobs of bob");
  site.in_use = {};
  CHECK_EQ(site.run("delete qos spare\ndelete user bob\ndelete account CS"), "");
}

TEST_CASE("a change is recorded with who made it") {
  Site site(kEditedPool, kEditedStore);
  REQUIRE_EQ(site.run("modify qos where Name=low set MaxJobs=1 Description=\"it's low\"", "carol"), "");
  CHECK(site.changes ==
        std::vector<Change>{
            {kNoon, "carol", R"(cacctmgr modify qos where Name=low set MaxJobs=1 Description='it'\''s low')"}});
  CHECK_SAYS(site.blocker({}, {{}}).value_or(Blocker{}).origin, "carol at 2027-01-0");
}

TEST_CASE("reservations may not overlap, or keep more than there is") {
  Site site(kEditedPool);
  const auto reserve = [&](std::string_view words) {
    return site.reserve(fmt::format("Users=alice Duration=60 {}", words));
  };
  REQUIRE_EQ(reserve("Name=a StartTime=now Nodes=n[1-2]"), "");
  CHECK_SAYS(reserve("StartTime=now+59minutes Nodes=n[2-3]"), "overlap reservation a on n2");
  CHECK_EQ(reserve("StartTime=now+60minutes Nodes=n2"), "");
  CHECK_EQ(reserve("StartTime=now Nodes=n1 Flags=MAINT"), "");
  CHECK_SAYS(reserve("StartTime=now TRES=gres/gpu=5"), "overlap a, which leaves 4 GPUs");
  REQUIRE_EQ(reserve("Name=gpus StartTime=now TRES=gres/gpu:a100=2 Licenses=vcs:3"), "");
  CHECK_EQ(format_tres(site.store().reservations.at("gpus").resources), "gres/gpu=2,gres/gpu:a100=2,license/vcs=3");
  CHECK_SAYS(reserve("StartTime=now Licenses=vcs:2"), "overlap gpus");
  CHECK_SAYS(reserve("StartTime=now NodeCnt=2"), "reservation gpus needs");
  REQUIRE_EQ(reserve("Name=one StartTime=now NodeCnt=1"), "");
  CHECK_EQ(join(site.store().reservations.at("one").nodes), "n3");
  CHECK_SAYS(site.reserve("Name=a Duration+=1", EditVerb::modify), "overlap reservation alice_1");
  CHECK_SAYS(reserve("StartTime=now Nodes=n9"), "no machine 'n9'");
  CHECK_SAYS(reserve("StartTime=now Nodes=n4 Flags=FLEX"), "'FLEX' is not a flag");
  CHECK_SAYS(reserve("StartTime=now"), "say what to reserve");
  REQUIRE_EQ(reserve("Name=float StartTime=now+5hours Nodes=n4 Flags=TIME_FLOAT"), "");
  CHECK(site.store().reservations.at("float").floats_ahead == 5h);
}

TEST_CASE("a configuration is warned of names that do not exist yet") {
  const Site site("LimitName=cap Per=user Max=cpu:1 Qos=regulr", "add qos regular");
  CHECK_SAYS(join(config::check_settings(site.policy().settings, site.store()).value()),
             "config:1: limit cap names QoS 'regulr'");
}

}  // namespace allot::testing
