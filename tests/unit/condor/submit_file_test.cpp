// What the conformance table does not reach: sharing, warnings, errors' wording and the stated limits.
#include "tools/submit_file/submit_file.h"

#include <doctest/doctest.h>

namespace allot::tools {
namespace {

using Lines = std::vector<std::string>;

SubmitFile file_with(std::string_view lines) {
  return {.name = "job.sub", .text = "executable = /bin/sh\n" + std::string(lines)};
}

SubmitFileJobs jobs_from(std::string_view lines) {
  return read_submit_file(file_with(lines)).value();
}

std::string fault_in(std::string_view lines) {
  const Result<SubmitFileJobs> read = read_submit_file(file_with(lines));
  return read ? "(accepted)" : read.error().message;
}

// The attribute's text in each job.
Lines each_jobs(const SubmitFileJobs& read, const std::string& name) {
  Lines values;
  for (const JobBlock& block : read.jobs.blocks) {
    const AdText& ad = block.ad.contains(name) ? block.ad : read.jobs.ad;
    values.insert(values.end(), block.procs.count, ad.contains(name) ? ad.at(name) : "-");
  }
  return values;
}

TEST_CASE("like jobs are one block, however many") {
  const SubmitFileJobs read = jobs_from("output = out.$(Cluster)\nqueue 5000000");
  REQUIRE(read.jobs.blocks.size() == 1);
  CHECK(read.count() == 5'000'000);
  CHECK(read.jobs.blocks[0].ad.empty());
  CHECK(jobs_from("arguments = $(Item)\nqueue 100000 in (a, b)").jobs.blocks.size() == 2);
}

TEST_CASE("a block holds only what differs") {
  const SubmitFileJobs read = jobs_from("getenv = true\noutput = out.$(Process)\nqueue 3");
  REQUIRE(read.jobs.blocks.size() == 3);
  CHECK(read.jobs.blocks[2].ad == AdText{{"Out", "\"out.2\""}});
}

TEST_CASE("a macro that is not defined gets one warning, unless it has a default") {
  CHECK(jobs_from("output = $(Proces)$(Proces)$(more:)\nqueue 3").warnings ==
        Lines{"job.sub:2: output uses $(Proces), which is not defined and so is empty; did you mean Process?"});
  CHECK(jobs_from("output = $(PATH)\nqueue").warnings.at(0).ends_with("; the variable is $ENV(PATH)"));
  CHECK(jobs_from("empty =\noutput = $(empty)$(JobId)$(Node)\nqueue").warnings.empty());
  CHECK(each_jobs(jobs_from("JobId = own\noutput = $(JobId)\nqueue"), "Out") == Lines{"\"own\""});
}

TEST_CASE("a fraction where a whole number belongs gets a warning") {
  CHECK(jobs_from("max_retries = 2.5\nqueue").warnings.at(0).ends_with("is read as 2"));
  CHECK(jobs_from("request_memory = 0.5\nqueue").warnings.at(0).find("is read as 1 MiB") != std::string::npos);
  CHECK(jobs_from("request_memory = 0.5G\nmax_retries = 2.0\nqueue").warnings.empty());
}

TEST_CASE("each job is built afresh") {
  CHECK(each_jobs(jobs_from("concurrency_limits = a\nqueue\nconcurrency_limits =\nqueue"), "ConcurrencyLimits") ==
        Lines{"\"a\"", "-"});
  CHECK(each_jobs(jobs_from("concurrency_limits = $(l)\nqueue n, l from (\n1 a\n\n2\n)"), "ConcurrencyLimits") ==
        Lines{"\"a\"", "-"});
  CHECK(each_jobs(jobs_from("x = 0\npriority = $(x)\nqueue x in (5)\nqueue"), "JobPrio") == Lines{"5", "0"});
  CHECK(jobs_from("queue 0").count() == 0);
}

TEST_CASE("a command follows the per-job commands that it reads") {
  SubmitFile file = file_with("log = l\ninitialdir = /run$(Process)\nqueue 2");
  file.file_checks = FileChecks::none;
  CHECK(each_jobs(read_submit_file(file).value(), "UserLog") == Lines{"\"/run0/l\"", "\"/run1/l\""});
}

TEST_CASE("a cluster is reserved once, and only if the file uses its number") {
  int reservations = 0;
  SubmitFile file = file_with("queue 2");
  file.reserve_cluster = [&] { return 40 + ++reservations; };
  CHECK(read_submit_file(file).value().jobs.cluster == 0);
  file.text = "executable = /bin/sh\narguments = $(Cluster).$(Process) $(ClusterId)\nqueue 2";
  CHECK(each_jobs(read_submit_file(file).value(), "Args") == Lines{"\"41.0 41\"", "\"41.1 41\""});
  CHECK(reservations == 1);
}

TEST_CASE("overrides beat custom attributes, which beat commands") {
  SubmitFile file = file_with("+JobPrio = 1\npriority = $(Process)\n+RequestCpus = $(Process)\nqueue 2");
  file.overrides.set("RequestCpus", 8);
  const SubmitFileJobs read = read_submit_file(file).value();
  CHECK(each_jobs(read, "JobPrio") == Lines{"1", "1"});
  CHECK(each_jobs(read, "RequestCpus") == Lines{"8", "8"});
}

TEST_CASE("an appended line holds for every statement, and extends a value once") {
  SubmitFile file = file_with("arguments = a\nqueue\nqueue\narguments = b\nqueue");
  file.appended = {"arguments = $(arguments) z"};
  CHECK(each_jobs(read_submit_file(file).value(), "Args") == Lines{"\"a z\"", "\"a z\"", "\"b z\""});
}

TEST_CASE("an appended queue statement replaces the file's, items and all") {
  SubmitFile file = file_with("queue x from (\na\nb\n)\n");
  file.appended = {"queue 3"};
  CHECK(read_submit_file(file).value().count() == 3);
}

TEST_CASE("Allot's own commands name the partition, QoS, account and time limit") {
  const AdText ad = jobs_from("partition = gpu\nqos = day\naccount = lab\ntime_limit = 1:30:00\nqueue").jobs.ad;
  CHECK(Lines{ad.at("Partition"), ad.at("QOS"), ad.at("Account"), ad.at("TimeLimit")} ==
        Lines{"\"gpu\"", "\"day\"", "\"lab\"", "5400"});
}

TEST_CASE("a line with no effect is reported, with the likely word") {
  CHECK(jobs_from("concurrency_limit = a\nqueue").warnings ==
        Lines{"job.sub:2: concurrency_limit has no effect, because it is no submit command and nothing refers to it; "
              "did you mean concurrency_limits?"});
  CHECK(jobs_from("queue\nrequest_cpus = 2").warnings ==
        Lines{"job.sub:3: request_cpus has no effect, because it is set after the last queue statement"});
  CHECK(jobs_from("request_cpu = 2\nqueue").warnings.at(0).ends_with("did you mean request_cpus?"));
  CHECK(jobs_from("queue a, b from (x;y)").warnings.at(0).ends_with("semicolons do not"));
  CHECK(jobs_from("nice_user = true\nqueue\nqueue").warnings.size() == 1);
  CHECK(jobs_from("n = 2\nif $(n)\nendif\nmachine_count = 1\nuniverse = vanilla\nqueue a, b from (x y)")
            .warnings.empty());
}

TEST_CASE("a fault names the file, the line and the cause") {
  for (const char* line : {"concurrency_limits = db:0", "concurrency_limits = db:-1", "concurrency_limits = db:abc",
                           "request_memory = 1,024", "request_memory = -1", "request_cpus = \"two\"", "hold = maybe",
                           "should_transfer_files = perhaps", "max_retries = -1", "+Note = two words", "+1st = 1",
                           "universe = docker", "time_limit = soon", "log = /no/such/folder/log", "queue -1",
                           "queue in [::0] (a)", "queue from", "qeue", "arguments = $(a)\na = $(b)\nb = $(a)"}) {
    CAPTURE(line);
    CHECK(fault_in(std::string(line) + "\nqueue").starts_with("job.sub:2: "));
  }
  CHECK(fault_in("priority = $(Item)\nqueue in (1, high)") ==
        "job.sub:2: priority of job 1: 'high' is not a whole number");
}

TEST_CASE("too many jobs are refused before any is built") {
  CHECK(fault_in("queue 1e18") == "job.sub:2: one submission holds fewer than 10000000 jobs, and this asks for 1e18");
  CHECK(fault_in("arguments = $(Process)\nqueue 9000000 in (a, b)") ==
        "job.sub:3: one submission holds fewer than 10000000 jobs, and this makes 18000000");
}

}  // namespace
}  // namespace allot::tools
