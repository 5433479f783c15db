// Renaming resource pools, and deleting templates.
#include "config/accounts/tree.h"
#include "tests/unit/policy/simulated_pool.h"
#include "tools/accounts/script.h"

namespace allot::testing {
namespace {

Site two_pools() {
  return Site("NodeName=n1 CPUs=10 RealMemory=8G",
              "add pool A Weight=60\nadd pool B Weight=40\nadd template a Pool=A\nadd template b Pool=B\n"
              "Set-hpcclusterproperty -enablepools $true");
}

// Each pool but Default, with its guaranteed and its allocated cores.
std::map<std::string, std::string> cores_by_pool(const SimulatedPool& pool) {
  std::map<std::string, std::string> cores;
  for (const ResourcePoolUse& use : pool.scheduler.resource_pools().pools) {
    if (use.name != "Default") cores[use.name] = fmt::format("{} {}", use.guaranteed, use.allocated.floor());
  }
  return cores;
}

void change_pools(SimulatedPool& pool, std::string_view script) {
  std::vector<JobFacts> jobs;
  jobs.reserve(pool.submissions.size());
  for (const auto& submission : pool.submissions) jobs.push_back(submission.demand.request.facts);
  pool.site.in_use.jobs = jobs;
  REQUIRE_EQ(pool.site.run(script), "");
  pool.reload();
  pool.settle();
}

}  // namespace

TEST_CASE("a renamed resource pool keeps its jobs and templates, whoever takes its old name") {
  using Cores = std::map<std::string, std::string>;
  SimulatedPool pool(two_pools());
  const size_t first = pool.submit({.count = 20, .job_template = "a"});
  change_pools(pool, "modify pool a set Name=Apollo\nadd pool A\nadd template new Pool=A");
  CHECK(cores_by_pool(pool) == Cores{{"Apollo", "6 10"}, {"A", "0 0"}, {"B", "4 0"}});
  pool.submit({.count = 9, .job_template = "new"});
  pool.submit({.count = 9, .job_template = "b"});
  pool.finish(first, 10);
  CHECK(cores_by_pool(pool) == Cores{{"Apollo", "6 6"}, {"A", "0 0"}, {"B", "4 4"}});

  change_pools(pool, "modify pool B set Name=x\nmodify pool Apollo set Name=B\nmodify pool x set NewName=Apollo");
  const Cores swapped{{"B", "6 6"}, {"A", "0 0"}, {"Apollo", "4 4"}};
  CHECK(cores_by_pool(pool) == swapped);
  const Accounts before = pool.site.store();
  change_pools(pool, tools::export_script(pool.site.policy()));
  CHECK(pool.site.store() == before);

  const Site fresh("", tools::export_script(pool.site.policy()));
  CHECK_EQ(fresh.admit({.job_template = "a"}).request.facts.resource_pool, "B");
}

TEST_CASE("a resource pool cannot take a name that is in use, and Default keeps its own") {
  Site site = two_pools();
  CHECK_SAYS(site.run("modify pool A set Name=b"), "resource pool B exists already");
  CHECK_SAYS(site.run("modify pool A set Name=default"), "resource pool Default exists already");
  CHECK_SAYS(site.run("modify pool A,B set Name=C"), "resource pool C exists already");
  CHECK_SAYS(site.run("modify pool Default set Name=C"), "cannot be renamed");
  CHECK_SAYS(site.run("modify pool A set Name=A~2"), "cannot name a resource pool");
  CHECK_SAYS(site.run("modify pool A set Name=C", "alice"), "permission denied");
  REQUIRE_EQ(site.run("modify pool A set Name=C"), "");
  CHECK_SAYS(site.run("modify pool A set Weight=1"), "there is no resource pool 'A'");
  CHECK_SAYS(site.run("delete pool C"), "resource pool C cannot be deleted: it is used by template a");
}

TEST_CASE("a template cannot be deleted while a job uses it") {
  Site site = two_pools();
  site.in_use.jobs = std::vector<JobFacts>{{.user = "alice", .resource_pool = "A", .job_template = "a"}};
  CHECK_SAYS(site.run("delete template A"), "template a cannot be deleted: it is in use by jobs of alice");
  CHECK_EQ(site.run("delete template b"), "");
}

TEST_CASE("Set-HpcClusterProperty reads PowerShell's ways to give a value") {
  Site site = two_pools();
  for (const auto& [words, enabled] : {std::pair{"-EnablePools $false", false},
                                       {"-enablepools", true},
                                       {"-EnablePools:$False", false},
                                       {"-EnablePools -SchedulingMode Balanced", true},
                                       {"-EnablePools 0", false}}) {
    REQUIRE_EQ(site.run(fmt::format("Set-HpcClusterProperty {}", words)), "");
    CHECK_EQ(site.store().parameters.pools_enabled, enabled);
  }
  CHECK(site.store().parameters.balanced);
  CHECK_SAYS(site.run("Set-HpcClusterProperty -SchedulingMode"), "-SchedulingMode needs a value");
  CHECK_SAYS(site.run("Set-HpcClusterProperty EnablePools=true"), "is not a parameter");
  CHECK_SAYS(site.run("Set-HpcClusterProperty -EnablePool true"), "did you mean EnablePools");
}

}  // namespace allot::testing
