// The sites of config/examples do what their comments say. The CRCV site has a file of its own.
#include "tests/unit/policy/simulated_pool.h"

namespace allot::testing {

using namespace std::chrono_literals;

TEST_CASE("example: the licence-bound site") {
  SimulatedPool pool(Site::example("licences"));
  CHECK_EQ(pool.running_jobs(pool.submit({.resources = "cpu:1,license/vcs:1,license/scratch_db:0.25", .count = 30})),
           20);
  CHECK_EQ(pool.running_jobs(pool.submit({.user = "bob", .resources = "cpu:1,license/scratch_db:1", .count = 9})), 5);
  CHECK_EQ(pool.running_jobs(pool.submit({.resources = "cpu:1,license/nfs.apollo:1", .count = 30})), 20);
  CHECK_EQ(pool.running_jobs(pool.submit({.resources = "cpu:1,license/nfs.gemini:1", .count = 30})), 20);
}

TEST_CASE("example: the licence-bound site leaves MATLAB seats free in office hours, in any time zone") {
  SimulatedPool pool(Site::example("licences"));
  const size_t jobs = pool.submit({.resources = "cpu:1,license/matlab:1", .time_limit = 1h, .count = 1000});
  std::map<int, int> hours_by_seats;
  for (int hour = 0; hour < 24; ++hour) {
    pool.pass(1h);
    ++hours_by_seats[pool.running_jobs(jobs)];
  }
  CHECK(hours_by_seats == std::map<int, int>{{10, 10}, {16, 14}});
}

TEST_CASE("example: the site of CraneSched's guide") {
  SimulatedPool pool(Site::example("cranesched"));
  CHECK_SAYS(pool.site.refusal({.partition = "GPU", .resources = "cpu:9"}), "(107)");
  CHECK_SAYS(pool.site.refusal({.partition = "GPU", .time_limit = 90min}), "(108)");
  CHECK_SAYS(pool.site.refusal({.partition = "GPU", .count = 21}), "(109)");
  CHECK_EQ(pool.running_jobs(pool.submit({.partition = "GPU", .count = 7})), 5);
  CHECK_EQ(pool.running_jobs(pool.submit({.user = "bob", .partition = "GPU", .time_limit = 90min, .count = 30})), 20);
  CHECK_EQ(pool.running_jobs(pool.submit({.resources = "cpu:16", .count = 5})), 3);
}

TEST_CASE("example: HPC Pack's 60/40 site lends idle cores and gets them back") {
  SimulatedPool pool(Site::example("hpc-pack"));
  const auto cores_of = [&](std::string_view name) {
    return pool.held("cpu", [&](const JobFacts& facts) { return facts.resource_pool == name; });
  };
  CHECK_NE(pool.site.refusal({.job_template = "GroupA_LowPriJobs", .groups = {"group_b"}}), "");
  const size_t low =
      pool.submit({.time_limit = 1h, .count = 400, .job_template = "GroupA_LowPriJobs", .groups = {"group_a"}});
  CHECK_EQ(cores_of("PoolA"), 100);
  pool.submit(
      {.user = "carol", .time_limit = 1h, .count = 400, .job_template = "GroupB_AllJobs", .groups = {"group_b"}});
  const size_t high =
      pool.submit({.time_limit = 1h, .count = 50, .job_template = "GroupA_HighPriJobs", .groups = {"group_a"}});
  CHECK_EQ(cores_of("PoolB"), 0);
  pool.pass(1h);
  CHECK_EQ(cores_of("PoolB"), 40);
  CHECK_EQ(pool.running_jobs(high), 50);
  CHECK_EQ(pool.running_jobs(low), 10);
}

}  // namespace allot::testing
