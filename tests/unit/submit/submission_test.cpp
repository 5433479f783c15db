#include "schema/resources/amount.h"
#include "tests/unit/submit/queue_rig.h"

namespace allot::submit {
namespace {

using doctest::Contains;

TEST_CASE("like jobs are one record and one demand, however many") {
  QueueRig rig;
  rig.submit({}, 100'000);
  CHECK(rig.store.load().value().blocks.size() == 1);
  CHECK(rig.sent<Demand>().size() == 1);
  CHECK(rig.wanted(1) == 100'000);
  CHECK(rig.start(1).job == JobId{1, 0});
  CHECK(rig.store.load().value().blocks.size() == 2);
  CHECK(rig.wanted(1) == 99'999);
  CHECK(rig.queued_count() == 100'000);
}

TEST_CASE("jobs that differ only in their arguments share a group, and others do not") {
  QueueRig rig;
  Submit request = QueueRig::submission({});
  request.jobs.blocks = {{{0, 1, 1}, {{"Arguments", "\"a\""}}},
                         {{1, 1, 1}, {{"Arguments", "\"b\""}}},
                         {{2, 1, 1}, {{"RequestMemory", "512"}, {"JobStatus", "5"}}},
                         {{3, 1, 1}, {{"RequestCpus", "2"}}}};
  rig.call(kAlice, make_call(request));
  CHECK(rig.demands.size() == 2);
  CHECK(rig.queue({"JobStatus", "RequestMemory", "MemoryPerCpu", "HoldReasonCode"}) ==
        "1.0 1 100 100 undefined; 1.1 1 100 100 undefined; 1.2 5 512 undefined 15; 1.3 1 200 100 undefined");
  CHECK(rig.start(1).launch.arguments == std::vector<std::string>{"a"});
  CHECK(rig.start(1).launch.arguments == std::vector<std::string>{"b"});
}

TEST_CASE("jobs that differ only in size are each asked for at their own, and start lowest first") {
  QueueRig rig;
  Submit request = QueueRig::submission({{"RequestDisk", "5"}});
  request.jobs.blocks.clear();
  for (const int64_t proc : {4, 1, 3, 0, 2}) {
    request.jobs.blocks.push_back(
        {{proc, 1, 1},
         {{"RequestMemory", proc % 2 == 0 ? "100000000" : "7"}, {"Arguments", fmt::format("\"{}\"", proc)}}});
  }
  REQUIRE_FALSE(rig.call(kAlice, make_call(request)).refusal);
  REQUIRE(rig.demands.size() == 2);
  const Demand even = rig.demands.begin()->second;
  CHECK(even.request.per_machine ==
        Tres{{"cpu", Amount::whole(1)}, {"disk", Amount::whole(5)}, {"mem", Amount::whole(100'000'000)}});
  CHECK(rig.demands.rbegin()->second.request.per_machine.at("mem") == Amount::whole(7));

  rig.act("1.0", JobAction::hold);
  CHECK(rig.offer(even).value().job.proc == 2);
  rig.act("1.0", JobAction::release);
  CHECK(rig.offer(even).value().job.proc == 0);
  CHECK(rig.offer(even).value().job.proc == 4);
  CHECK_FALSE(rig.offer(even));
}

TEST_CASE("a request that reads the arguments is admitted for each job") {
  QueueRig rig;
  rig.add_qos("normal", {"MaxCpusPerUser=4"});
  Submit request = QueueRig::submission({{"RequestCpus", "int(Arguments)"}});
  request.jobs.blocks = {{{0, 1, 1}, {{"Arguments", "\"1\""}}}, {{1, 1, 1}, {{"Arguments", "\"5\""}}}};
  CHECK(rig.call(kAlice, make_call(request)).refusal);
}

TEST_CASE("a request that reads ProcId is worked out for each job") {
  QueueRig rig;
  rig.submit({{"RequestCpus", "ProcId + 1"}}, 3);
  CHECK(rig.demands.size() == 3);
  CHECK(rig.queue({"RequestMemory"}) == "1.0 100; 1.1 200; 1.2 300");
}

TEST_CASE("a request has the resources, tokens and match attributes of the ad") {
  QueueRig rig("START = TARGET.Project =!= \"banned\"\n");
  rig.submit({{"RequestCpus", "0.5"},
              {"RequestMemory", "64"},
              {"Requestfpga", "2"},
              {"Gres", "\"gpu:a100:2\""},
              {"ConcurrencyLimits", "\"DB,db:2\""},
              {"Requirements", "TARGET.Speed > Least"},
              {"Least", "4"},
              {"Project", "\"x\""},
              {"Other", "1"}});
  const Request request = rig.sent<Demand>().at(0).request;
  CHECK(request.per_machine == Tres{{"cpu", Amount{5'000}},
                                    {"mem", Amount::whole(64)},
                                    {"gres/fpga", Amount::whole(2)},
                                    {"gres/gpu", Amount::whole(2)},
                                    {"gres/gpu:a100", Amount::whole(2)}});
  CHECK(request.tokens == Tres{{"license/db", Amount::whole(3)}});
  CHECK(request.ad.contains("Least"));
  CHECK(request.ad.contains("project"));
  CHECK(!request.ad.contains("Other"));
}

TEST_CASE("waiting jobs are regrouped when a machine reads a new attribute") {
  QueueRig rig;
  rig.submit({{"Project", "\"x\""}}, 2);
  const Demand before = rig.demands.begin()->second;
  rig.tell({MachineKinds{{{.name = "n1", .ad = {{"Start", "Project == \"x\""}}}}, {"n1"}}});
  CHECK(!rig.offer(before));
  CHECK(rig.wanted(1) == 2);
  CHECK(rig.demands.begin()->second.request.ad.contains("project"));
}

TEST_CASE("array ranges may come in any order, interleave and repeat") {
  QueueRig rig;
  Submit request = QueueRig::submission({});
  request.jobs.blocks = {{{9, 1, 1}}, {{1, 3, 2}}, {{2, 2, 1}}};
  CHECK(read_answer<Submitted>(rig.call(kAlice, make_call(request))).value().count == 5);
  CHECK(rig.queue({"JobStatus"}) == "1.1 1; 1.2 1; 1.3 1; 1.5 1; 1.9 1");
}

TEST_CASE("bad input queues nothing, takes no number, and names its cause") {
  QueueRig rig("NodeName=n1 CPUs=4 RealMemory=1G\nDB_LIMIT = 2\nMAX_JOBS_PER_SUBMISSION = 10\nMaxArraySize=3\n");
  const std::vector<std::pair<AdText, const char*>> cases{
      {{{"RequestCpus", "0"}}, "RequestCpus must be more than 0"},
      {{{"RequestMemory", "lots"}}, "RequestMemory = lots"},
      {{{"Nice", "-1"}}, "operator"},
      {{{"Nice", "0 - NumJobStarts"}}, "plain number"},
      {{{"StrictLimits", "true"}, {"ExcludedNodes", "\"n8\""}}, "n8"},
      {{{"Rank", "1 +"}}, "Rank"},
      {{{"Owner", "\"root\""}}, "alice"},
      {{{"a=b", "1"}}, "a=b"},
      {{{"Partition", "main"}}, "double quotes"},
      {{{"Iwd", "\"here\""}}, "absolute"},
      {{{"Arguments", "\"'open\""}}, "quote"},
      {{{"ConcurrencyLimits", "\"db:0\""}}, "db:0"},
      {{{"Gres", "\"gpu:a:b:1\""}}, "gpu:a:b:1"},
      {{{"KillSig", "\"SIGNOPE\""}}, "KillSig"},
      {{{"MailUser", "\"-oQ/tmp\""}}, "MailUser"},
      {{{"Dependency", "\"sometime:1\""}}, "sometime"},
      {{{"Dependency", "\"afterok:7\""}}, "no such job"},
      {{{"Dependency", "\"afterok:1\""}}, "itself"},
      {{{"StrictLimits", "true"}, {"ConcurrencyLimits", "\"dbb\""}}, "did you mean db"},
      {{{"StrictLimits", "true"}, {"ConcurrencyLimits", "\"db:3\""}}, "the pool has 2"},
      {{{"StrictLimits", "true"}, {"RequestCpus", "5"}}, "5 CPUs"},
      {{{"StrictLimits", "true"}, {"NumNodes", "2"}}, "2 machines"},
      {{{"StrictLimits", "true"}, {"RequiredNodes", "\"n9\""}}, "n9"},
  };
  for (const auto& [ad, words] : cases) CHECK(doctest::String(rig.refusal_of(ad).c_str()) == Contains(words));
  CHECK(rig.refusal_of({}, 11).find("MAX_JOBS_PER_SUBMISSION is 10") != std::string::npos);
  CHECK(rig.refusal_of({{"ArrayTasks", "\"0-3\""}}, 4).find("MaxArraySize") != std::string::npos);
  CHECK(rig.call(kAlice, make_call(QueueRig::submission({}, {INT64_MAX, 2, INT64_MAX}))).refusal);
  CHECK(rig.call(kAlice, {"Submit", "\xff"}).refusal);

  Submit half_bad = QueueRig::submission({});
  half_bad.jobs.blocks.push_back({{1, 1, 1}, {{"RequestCpus", "-1"}}});
  CHECK(rig.call(kAlice, make_call(half_bad)).refusal);
  CHECK(rig.submit() == 1);
}

TEST_CASE("an expression cannot give a job another standing once it is admitted") {
  QueueRig rig;
  rig.submit({{"QOS", "NumJobStarts == 0 ? \"normal\" : \"urgent\""}, {"TimeLimit", "60 + NumJobStarts"}});
  rig.end(rig.start(1), {EndCause::evicted});
  CHECK(rig.sent<Demand>().at(1).request == rig.sent<Demand>().at(0).request);
  CHECK(rig.edit("1", {{"Nice", "-5"}}).refusal);
  CHECK(!rig.edit("1", {{"Nice", "-5"}}, kRoot).refusal);
  CHECK(!rig.edit("1", {{"JobPrio", "1"}}).refusal);
  CHECK(rig.sent<Demand>().back().nice == -5);
}

TEST_CASE("a job that no machine suits is accepted with a warning") {
  QueueRig rig("NodeName=n1 CPUs=4 RealMemory=1G\n");
  const Answer answer = rig.call(kAlice, make_call(QueueRig::submission({{"RequestMemory", "2048"}})));
  CHECK(!answer.refusal);
  CHECK(answer.warnings.at(0).find("2 GiB of memory") != std::string::npos);
}

TEST_CASE("a priority that the pool's order ignores gets a warning, at submission and in an edit") {
  const auto warnings = [](QueueRig& rig, const char* priority) {
    return rig.call(kAlice, make_call(QueueRig::submission({{"JobPrio", priority}}))).warnings.size();
  };
  QueueRig by_user;
  CHECK(warnings(by_user, "5") == 0);
  QueueRig in_one_line("PriorityType=priority/basic");
  CHECK(warnings(in_one_line, "-5") == 0);
  CHECK(warnings(in_one_line, "5") == 1);
  CHECK(in_one_line.edit("1", {{"JobPrio", "3"}}).warnings.size() == 1);
  CHECK(in_one_line.edit("2", {{"Comment", "\"x\""}}).warnings.empty());
}

TEST_CASE("root's jobs are refused on several machines unless allowed") {
  CHECK(QueueRig("").refusal_of({}, 1, kRoot) == "accepted");
  CHECK(QueueRig("", {"sub", "", true}).refusal_of({}, 1, kRoot).find("ALLOW_ROOT_JOBS") != std::string::npos);
  CHECK(QueueRig("ALLOW_ROOT_JOBS = true\n", {"sub", "", true}).refusal_of({}, 1, kRoot) == "accepted");
}

TEST_CASE("a submission that is sent again is queued once, also across a restart") {
  QueueRig rig;
  Submit request = QueueRig::submission({});
  request.idempotency_key = "k";
  const Answer first = rig.call(kAlice, make_call(request));
  rig.restart();
  CHECK(rig.call(kAlice, make_call(request)).body == first.body);
  CHECK(read_answer<Submitted>(rig.call(kBob, make_call(request))).value().cluster == 2);
  CHECK(rig.queue({"Owner"}) == "1.0 alice; 2.0 bob");
}

TEST_CASE("a reserved number is its user's, once") {
  QueueRig rig;
  Submit request = QueueRig::submission({});
  request.jobs.cluster = read_answer<Submitted>(rig.call(kAlice, make_call(ReserveCluster{}))).value().cluster;
  CHECK(rig.submit() == 2);
  rig.restart();
  CHECK(rig.call(kBob, make_call(request)).refusal);
  CHECK(!rig.call(kAlice, make_call(request)).refusal);
  CHECK(rig.call(kAlice, make_call(request)).refusal);
}

TEST_CASE("a pool-wide cap is asked of the negotiator") {
  QueueRig rig;
  rig.add_qos("normal", {"MaxSubmitJobsPerUser=3"});
  const CallId id = rig.begin(kAlice, make_call(QueueRig::submission({}, {0, 2, 1})));
  CHECK(rig.sent<Admit>().at(0).jobs.at(0).count == 2);
  CHECK(!rig.answers.contains(id));

  SUBCASE("granted, the count goes before the word that it is done") {
    rig.tell({Admitted{id}});
    CHECK(!rig.answers.at(id).front().refusal);
    CHECK(rig.queued_count() == 2);
    CHECK(std::holds_alternative<AdmitDone>(rig.messages.back().body));
  }
  SUBCASE("refused") {
    rig.tell({Admitted{id, Refusal{"full", true}}});
    CHECK(rig.answers.at(id).front().refusal == Refusal{"full", true});
    CHECK(rig.queue({}).empty());
  }
  SUBCASE("the negotiator goes away") {
    rig.disconnect();
    CHECK(read_answer<Submitted>(rig.answers.at(id).front()).error().retry_may_help);
  }
  SUBCASE("the tool goes away") {
    rig.core->on_caller_gone(id);
    rig.tell({Admitted{id}});
    CHECK(rig.sent<AdmitDone>().size() == 1);
    CHECK(rig.queue({}).empty());
  }
}

TEST_CASE("with a full disk nothing changes, and the queue can still be read") {
  QueueRig rig;
  rig.submit({}, 2);
  const Accept running = rig.start(1);
  const int64_t commits = rig.commits;
  rig.core->on_disk_unwritable("no room");
  CHECK(rig.refusal_of({}) == "no room");
  CHECK(rig.call(kAlice, make_call(ActOnJobs{job_named("1")})).refusal);
  CHECK(!rig.offer(1));
  rig.end(running);
  CHECK(rig.sent<ClaimSettled>().empty());
  CHECK(rig.queue({"JobStatus", "LastRejMatchReason"}) == "1.0 2 undefined; 1.1 1 no room");
  CHECK(rig.commits == commits);
  CHECK(rig.wanted(1) == 0);
  rig.restart();
  CHECK(rig.wanted(1) == 1);
}

}  // namespace
}  // namespace allot::submit
