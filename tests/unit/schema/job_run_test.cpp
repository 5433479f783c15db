#include "schema/jobs/job_run.h"

#include <doctest/doctest.h>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/jobs/measured.h"
#include "schema/jobs/token_changes.h"

namespace allot {
namespace {

constexpr int64_t kGibibyte = int64_t{1} << 30;

Measured machine_use(int64_t cpu_seconds, int64_t bytes, int64_t gpu_percent) {
  return {.usage_in = {{"cpu", cpu_seconds * 1000},
                       {"mem", bytes},
                       {"gres/gpuutil", gpu_percent},
                       {"gres/gpumem", kGibibyte}},
          .user_cpu = Seconds{cpu_seconds}};
}

// It ran for 1000 seconds on two machines.
JobRun run_of(const std::string& more, const Measured& first, const Measured& second) {
  classad::Ad job =
      classad::Ad::parse(R"([AllocNodes = "n1,n2"; AllocTRES = "cpu=16,gres/gpu=8,mem=16G,node=2"; QDate = 900;
      RequestMemory = 8192; TimeLimit = 1200; JobCurrentStartDate = 1000; CompletionDate = 2000; Iwd = "/home"; Out = "o"])")
          .value();
  job.update(classad::Ad::parse(more).value());
  write_measured(job, sum_over_machines({{"n1", first}, {"n2", second}}));
  return describe_run(job, from_unix_seconds(5000)).value_or(JobRun{});
}

TEST_CASE("use is summed over machines, but memory is held against the request on the fullest") {
  const JobRun run = run_of(R"([EndState = "COMPLETED"; Dialect = "condor"])", machine_use(1000, kGibibyte, 100),
                            machine_use(2000, 2 * kGibibyte, 50));
  std::vector<std::string> lines;
  lines.reserve(run.use.size());
  for (const UseOfRequest& use : run.use) lines.push_back(use.text);
  CHECK(
      join(lines, "; ") ==
      "time: 16m40s of 20m (83%); CPUs: 3.00 of 16 busy on average (19%); memory: 2G of 8G at its peak on its fullest "
      "machine (25%); GPUs: 1.50 of 8 busy on average (19%); GPU memory: 2G at its peak");
  CHECK(join(run.advice, "; ") ==
        "fewer CPUs would do: request_cpus = 2; less memory would do: request_memory = 2560M; fewer GPUs would do: "
        "request_gpus = 1");
  CHECK(run.output == "/home/o");
  CHECK(run.error.empty());
}

TEST_CASE("a job that did not complete is never advised to ask for less") {
  const Measured idle = machine_use(1, 1 << 20, 0);
  CHECK(run_of(R"([EndState = "FAILED"])", idle, idle).advice.empty());
  CHECK(run_of("[JobStatus = 2]", idle, idle).advice.empty());
  CHECK(join(run_of(R"([EndState = "TIMEOUT"])", idle, idle).advice).ends_with("such as --time 00:40:00"));
  CHECK(join(run_of(R"([EndState = "OUT_OF_MEMORY"; Dialect = "slurm"])", idle, idle).advice)
            .ends_with("such as --mem=16G"));
  const Measured busy = machine_use(7000, 6 * kGibibyte, 350);
  CHECK(run_of(R"([EndState = "COMPLETED"])", busy, busy).advice.empty());
}

TEST_CASE("a running job's CPUs are averaged until it was last measured") {
  const Measured use = machine_use(400, kGibibyte, 0);
  const JobRun run = run_of("[JobStatus = 2; MeasuredDate = 1100]", use, use);
  CHECK(run.use.at(0).used == 4000);
  CHECK(run.use.at(1).used == 8);
}

TEST_CASE("a job that is held for its memory shows the attempt that it was held for") {
  const classad::Ad job =
      classad::Ad::parse(R"([JobStatus = 5; HoldReasonCode = 34; LastRemoteHost = "slot1@n2"; Dialect = "condor";
      RequestMemory = 512; JobCurrentStartDate = 1000; CompletionDateMs = 1060000])")
          .value();
  const JobRun run = describe_run(job, from_unix_seconds(5000)).value_or(JobRun{});
  CHECK(run.machines == "n2");
  CHECK(run.ended == from_unix_seconds(1060));
  CHECK(join(run.advice) == "it needs more than 512 MiB, such as request_memory = 1G");
}

TEST_CASE("a job that was cut short never exits with 0") {
  const auto status = [](const char* ad) { return exit_status_of(classad::Ad::parse(ad).value()); };
  CHECK(status(R"([EndState = "COMPLETED"; AllocNodes = "n1"; ExitCode = 0])") == 0);
  CHECK(status(R"([EndState = "TIMEOUT"; AllocNodes = "n1"; ExitCode = 0])") == 1);
  CHECK(status(R"([EndState = "CANCELLED"; ExitCode = 7])") == 1);
  CHECK(status(R"([EndState = "FAILED"; AllocNodes = "n1"; ExitBySignal = true; ExitSignal = 9])") == 137);
}

TEST_CASE("changes of tokens are kept up to a bound, and then say that they are not") {
  std::string text = with_token_change("0=", {Millis{4000}, Millis{4250}, {{"license/db", Amount::whole(2)}}});
  CHECK(text == "0=;4000-4250=db:2");
  CHECK(!parse_token_changes(text).value().cut_short);
  CHECK(with_token_change("0=v...", {Millis{1}, Millis{1}}) == "0=v...;1=");
  for (int change = 0; change < 5000; ++change) text = with_token_change(text, {Millis{5000}, Millis{5000}});
  CHECK(text.size() < 2100);
  CHECK(parse_token_changes(text).value().cut_short);
}

}  // namespace
}  // namespace allot
