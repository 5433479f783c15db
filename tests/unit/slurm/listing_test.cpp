#include <doctest/doctest.h>

#include "schema/jobs/job_id.h"
#include "tools/slurm/job_names.h"
#include "tools/slurm/jobs/measured_use.h"
#include "tools/slurm/jobs/queue_fields.h"

namespace allot::tools::slurm {
namespace {

ListedJobs listed_jobs(int64_t cluster, ProcRange procs, const std::string& attributes) {
  return {"s", cluster, procs, std::make_shared<classad::Ad>(classad::Ad::parse("[" + attributes + "]").value())};
}

std::string queue_text(const std::vector<ListedJobs>& listing, const Result<Layout>& layout) {
  std::string text;
  for (const JobRow& row : rows_of(listing, 1000)) text += layout.value().line(queue_fields(), row);
  return text;
}

TEST_CASE("indexes are read and written") {
  const auto again = [](const char* text) { return format_indexes(parse_indexes(text).value()); };
  CHECK_EQ(again("1-7:3,9"), "1,4,7,9");
  CHECK_EQ(again("5,1-3,2-4"), "1-5");
  CHECK_EQ(again("0-1000:10"), "0-1000:10");
  for (const char* bad : {"", "3-1", "1-", "1:2", "1-5:0", "-1", "a", "0-10000000"})
    CHECK(parse_indexes(bad).has_error());
}

TEST_CASE("jobs, tasks and steps are named") {
  const std::vector<NamedJob> names =
      parse_job_names({"7,8_[1-3,5%2]", "9_4.batch", std::to_string(task_number({6, 2})) + ".1"}).value();
  REQUIRE_EQ(names.size(), 4);
  CHECK(names[0].jobs.procs.empty());
  CHECK_EQ(format_indexes(names[1].jobs.procs), "1-3,5");
  CHECK(names[2].step == kBatchStep);
  CHECK((names[3].jobs == JobSelector{6, {{2, 1, 1}}} && names[3].step == 1));
  for (const char* bad : {"x", "0", "7_", "7_[1", "7.x", "7_1_2"}) CHECK(parse_job_names({bad}).has_error());
}

TEST_CASE("tasks that wait alike share a line, and those that ran do not") {
  const std::string array = "ArrayTasks = \"0-9\"; MaxRunning = 2; ";
  const std::string waiting = array + "JobStatus = 1; SlurmReason = \"JobArrayTaskLimit\"";
  const std::vector<ListedJobs> listing = {
      listed_jobs(4, {0, 1, 1}, array + "JobStatus = 2; JobCurrentStartDate = 935; AllocNodes = \"n1,n2\""),
      listed_jobs(4, {1, 3, 1}, waiting), listed_jobs(4, {5, 5, 1}, waiting),
      listed_jobs(3, {0, 1, 1},
                  "JobStatus = 4; EndState = \"TIMEOUT\"; JobCurrentStartDate = 0; CompletionDate = 90000")};
  CHECK_EQ(queue_text(listing, percent_layout("%i %t %M %R", labels_of(queue_fields()))),
           "3 TO 1-01:00:00 (TimeLimit)\n4_0 R 1:05 n[1-2]\n4_[1-3,5-9%2] PD 0:00 (JobArrayTaskLimit)\n");
}

TEST_CASE("each kind of format pads, cuts and keeps another user's text harmless") {
  const std::vector<FieldLabel> labels = labels_of(queue_fields());
  const std::vector<ListedJobs> job = {listed_jobs(7, {0, 1, 1}, "JobStatus = 1; JobBatchName = \"größe\\nb\"")};
  CHECK_EQ(queue_text(job, percent_layout("<%.3i|%4j|%j 100%%", labels)), "<  7|größ|größe?b 100%\n");
  CHECK_EQ(queue_text(job, named_layout("jobid:3,state:|,statec:.4", labels)), "7  PENDING|  PD\n");
  CHECK_EQ(queue_text(job, ruled_layout("jobid%-3,state%5", labels, {})), "7   PEND+ \n");
  CHECK_EQ(queue_text(job, ruled_layout("jobid,state%5", labels, {.options = {{"parsable2"}}})), "7|PENDING\n");
  CHECK_EQ(ruled_layout("jobid%3,state%5", labels, {}).value().heading(), "JOB STATE \n--- ----- \n");
  CHECK(percent_layout("%5", labels).has_error());
  CHECK(named_layout("nothing", labels).has_error());
}

TEST_CASE("a step's use is summed over its tasks") {
  const StepRecord step{
      .machines = {"n1", "n2"},
      .by_task = {{{{"cpu", 2000}, {"mem", 1024}}}, {{{"cpu", 4000}, {"mem", 2048}}}, {{{"cpu", 0}, {"mem", 6144}}}}};
  CHECK_EQ(use_of_all(step, Flow::in, Statistic::average), "cpu=00:00:02,mem=3K");
  CHECK_EQ(use_of_all(step, Flow::in, Statistic::max_node), "cpu=n1,mem=n2");
  CHECK_EQ(use_of_all(step, Flow::in, Statistic::min_task), "cpu=2,mem=0");
  CHECK_EQ(use_of(step, Flow::in, Statistic::total, "energy"), "");
}

}  // namespace
}  // namespace allot::tools::slurm
