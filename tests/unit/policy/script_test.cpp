// Export and import, and what `show` prints.
#include "tools/accounts/script.h"

#include "tests/unit/policy/random_policy.h"
#include "tools/accounts/store_view.h"

namespace allot::testing {
namespace {

std::vector<std::string> rule_summary(const Site& site, const Job& job) {
  const config::Admission admission = site.admit(job);
  if (admission.refusal) return {admission.refusal->code};
  std::vector<std::string> lines;
  const Request& request = admission.request;
  for (const config::Rule& rule :
       site.rules->rules_for(request.facts, site.rules->least_charge(request, job.partition), site.now)) {
    lines.push_back(fmt::format("{} {} {} {} {}", rule.limit, rule.key, static_cast<int>(rule.breach),
                                rule.wanted.value_or(Amount{}).ticks, rule.maximum.value_or(Amount{-1}).ticks));
  }
  return lines;
}

std::string shown(const Site& site, std::string_view command, Dialect dialect, bool json = false) {
  const tools::Statement statement = tools::parse_statement(split_list(command, " "), dialect).value();
  const tools::StoreFilter filter = tools::read_store_filter(statement).value();
  const auto listing = dialect == Dialect::slurm
                           ? tools::slurm_store_listing(site.policy(), statement, filter)
                           : tools::crane_store_listing(site.policy(), statement.subject, filter).value();
  const auto chosen = tools::choose_columns(listing, statement.format);
  if (!chosen) return chosen.error().message;
  return json ? tools::json_listing(*chosen) : tools::slurm_listing(*chosen, {.heading = false, .parsable = true});
}

}  // namespace

TEST_CASE("an exported store imports to one with the same text and the same rules") {
  for (uint32_t seed = 1; seed <= 8; ++seed) {
    CAPTURE(seed);
    RandomPolicy random(seed);
    Site site = random.site();
    for (int i = 0; i < 60; ++i) site.run(random.command());
    const std::string script = tools::export_script(site.policy());
    Site copy = site;
    REQUIRE_EQ(copy.run(script), "");
    REQUIRE_EQ(tools::export_script(copy.policy()), script);
    for (int i = 0; i < 10; ++i) {
      const Job job = random.job();
      CHECK_EQ(join(rule_summary(copy, job), "\n"), join(rule_summary(site, job), "\n"));
    }
  }
}

TEST_CASE("export keeps every field that is not a limit") {
  Site site("NodeName=n[1-3] CPUs=1\nPartitionName=p Nodes=ALL\nPartitionName=q Nodes=ALL",
            "add qos b\nadd qos a Description=\"it's \\\"odd\\\" # $HOME;\" Preempt=b PreemptMode=cancel "
            "PreemptExemptTime=90 Flags=DenyOnLimit,NoDecay\n"
            "modify qos normal set Priority=3\nmodify account root set QosList=normal,a\n"
            "add account z Organization=Org Partition=q DefaultPartition=q\nadd account y Parent=z AllowedPartition-=q "
            "Blocked=yes\n"
            "add user bob Account=z,y DefaultAccount=y Level=admin Coordinator=yes\nadd pool P Weight=2\nmodify pool "
            "Default set Weight=1\n"
            "add template T Pool=P MinPriority=Normal Users=bob Groups=g Nodes=n[1-2] Features='a|b'\ncluscfg "
            "setparams EnablePools=yes PreemptionType=immediate");
  const Accounts before = site.store();
  const std::string script = tools::export_script(site.policy());
  REQUIRE_EQ(site.run("add qos later"), "");
  REQUIRE_EQ(site.run(script), "");
  CHECK(site.store() == before);
}

TEST_CASE("a script reads the same with a byte-order mark, CRLF, tabs, capitals and no last newline") {
  const Site clean("", "allot add qos q MaxJobs=1 Priority=2\nsacctmgr -i add account lab\n");
  const Site rough("",
                   "\xEF\xBB\xBF# note\r\nALLOT\tAdd QOS q \\\r\n\tmaxjobs=1  PRIORITY=2 # why\r\n\r\nSacctmgr -i "
                   "create Account name=lab");
  CHECK(rough.store() == clean.store());
  CHECK(Site("", "# note\radd qos q MaxJobs=1 Priority=2\radd account lab\r").store() == clean.store());
}

TEST_CASE("each dialect shows what the other set") {
  const Site site("NodeName=n1 CPUs=1\nPartitionName=p Nodes=n1",
                  "cacctmgr add qos q MaxJobs=5 MaxCpusPerUser=4 MaxWall=7200\nsacctmgr modify qos q set MaxJobs=2 "
                  "MaxTRES=mem=4G,cpu=1 MaxWall=90\n"
                  "sacctmgr add account lab MaxJobs=3 GrpTRES=cpu=8\nadd user alice Account=lab\nmodify user alice "
                  "Partition=p set MaxJobs=1");
  CHECK_EQ(shown(site, "show qos q format=GrpJobs,MaxJobsPU,MaxTRESPU,MaxWall,GrpRunWall", Dialect::slurm),
           "5|2|cpu=4|01:30:00|02:00:00\n");
  CHECK_EQ(shown(site, "show qos q format=MaxJobs,MaxJobsPerUser,MaxSubmitJobs,MaxTimeLimitPerJob,SlurmFields",
                 Dialect::crane),
           "5|2|unlimited|01:30:00|MaxTRESPerJob=cpu=1,mem=4G\n");
  CHECK_EQ(shown(site, "list assoc account=lab format=user,maxjobs,grptres,partitionlimits", Dialect::slurm),
           "|3|cpu=8|\nalice|3||p: MaxJobs=1\n");
  CHECK_EQ(shown(site, "show account lab format=name,users,slurm", Dialect::crane),
           "lab|alice|GrpTRES=cpu=8 MaxJobs=3\n");
  CHECK_EQ(join(split_list(shown(site, "show qos q format=MaxJobs,MaxSubmitJobs,MaxTresPerJob", Dialect::crane, true),
                           " \n"),
                ""),
           R"([{"MaxJobs":5,"MaxSubmitJobs":null,"MaxTRESPerJob":{"cpu":1,"mem":4096}}])");
  CHECK_SAYS(shown(site, "show qos format=nmae", Dialect::crane), "did you mean Name");
  for (const char* command : {"show qos", "show account withassoc", "show user withassoc withcoord", "show assoc tree"})
    CHECK_SAYS(shown(site, command, Dialect::slurm), "|");
}

}  // namespace allot::testing
