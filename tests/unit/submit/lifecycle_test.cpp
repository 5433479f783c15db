#include "schema/base/text.h"
#include "schema/proto/report.h"
#include "submit/core/lifecycle/event_log.h"
#include "tests/unit/submit/queue_rig.h"

namespace allot::submit {
namespace {

TEST_CASE("an ended job goes to the history with its usage, once") {
  QueueRig rig;
  rig.submit();
  const Accept job = rig.start(1);
  CHECK(rig.queue({"JobStatus", "RemoteHost", "AllocTRES"}) == "1.0 2 slot1@n1 cpu=1,mem=100M");
  rig.pass(Seconds(7));
  rig.end(job, {.exit_code = 3, .measured = {.usage_in = {{"mem", 5 << 20}}}});
  rig.end(job, {.exit_code = 3});
  CHECK(rig.history({"JobStatus", "ExitCode", "EndState", "RemoteWallClockTime", "MemoryUsage"}) ==
        "1.0 4 3 FAILED 7 5");
  CHECK(rig.sent<ClaimSettled>().size() == 2);
  CHECK(rig.sent<UsageRecord>().size() == 1);
  CHECK(rig.queued_count() == 0);

  rig.restart();
  CHECK(rig.sent<UsageRecord>().size() == 1);
  rig.tell({UsageStored{1}});
  rig.submit();
  CHECK(rig.store.load().value().usage.empty());
}

TEST_CASE("what follows each way that an attempt ends") {
  struct Case {
    EndCause cause;
    AdText ad;
    const char* job;
  };
  const AdText slurm{{"Dialect", "\"slurm\""}};
  const std::vector<Case> cases{
      {EndCause::time_limit, {}, "1.0 4 TIMEOUT 1 undefined"},
      {EndCause::out_of_memory, {}, "1.0 4 OUT_OF_MEMORY 1 undefined"},
      {EndCause::out_of_memory, {{"Dialect", "\"condor\""}}, "1.0 5 undefined 1 34"},
      {EndCause::preempted, {}, "1.0 1 undefined 1 undefined"},
      {EndCause::preempted, {{"Requeue", "false"}}, "1.0 4 PREEMPTED 1 undefined"},
      {EndCause::preempted_for_good, {}, "1.0 4 PREEMPTED 1 undefined"},
      {EndCause::machine_lost, {}, "1.0 1 undefined 1 undefined"},
      {EndCause::machine_lost, {{"Attached", "true"}}, "1.0 4 NODE_FAIL 1 undefined"},
      {EndCause::evicted, {}, "1.0 1 undefined 1 undefined"},
      {EndCause::never_started, {{"Requeue", "false"}}, "1.0 1 undefined 0 undefined"},
      {EndCause::launch_failed, {}, "1.0 5 undefined 1 6"},
      {EndCause::launch_failed, slurm, "1.0 4 FAILED 1 undefined"},
      {EndCause::exited, {{"OnExitHold", "ExitCode == 0"}}, "1.0 5 undefined 1 3"},
      {EndCause::exited, {{"OnExitRemove", "false"}}, "1.0 1 undefined 1 undefined"},
  };
  for (const Case& each : cases) {
    QueueRig rig;
    rig.submit(each.ad);
    rig.end(rig.start(1), {each.cause});
    CHECK(rig.list({{}, true, true, {"JobStatus", "EndState", "NumJobStarts", "HoldReasonCode"}}) == each.job);
  }
}

TEST_CASE("retries stop at success, at their number, or when told to") {
  const auto starts = [](AdText ad, const std::vector<int>& codes) {
    QueueRig rig;
    ad.emplace("JobMaxRetries", "2");
    rig.submit(ad);
    for (const int code : codes) rig.end(rig.start(1), {.exit_code = code});
    return rig.history({"NumJobStarts", "EndState"});
  };
  CHECK(starts({}, {1, 0}) == "1.0 2 COMPLETED");
  CHECK(starts({{"OnExitRemove", "true"}}, {1, 1, 1}) == "1.0 3 FAILED");
  CHECK(starts({{"JobSuccessExitCode", "4"}}, {0, 4}) == "1.0 2 COMPLETED");
  CHECK(starts({{"RetryUntil", "ExitCode == 9"}}, {1, 9}) == "1.0 2 FAILED");
}

TEST_CASE("a removed job keeps its claim until the negotiator's word, through a restart") {
  QueueRig rig;
  rig.submit();
  const Accept job = rig.start(1);
  CHECK(rig.act("1", JobAction::remove, kBob) == Acted{.denied = 1});
  CHECK(rig.act("1", JobAction::remove) == Acted{.changed = 1});
  CHECK(rig.sent<StopClaim>().size() == 1);
  rig.restart();
  CHECK(rig.sent<SubmitterSnapshot>().at(0).stops.size() == 1);
  CHECK(rig.queue({"JobStatus"}) == "1.0 3");
  rig.end(job, {EndCause::stopped, 0, 15});
  CHECK(rig.history({"JobStatus", "EndState", "RemovedByUid"}) == "1.0 3 CANCELLED 1001");
}

TEST_CASE("a job that is held and released does not start while its last attempt lives") {
  QueueRig rig;
  rig.submit();
  const Accept first = rig.start(1);
  rig.act("1", JobAction::hold);
  rig.act("1", JobAction::release);
  CHECK(rig.wanted(1) == 0);
  rig.end(first, {EndCause::stopped});
  CHECK(rig.start(1).attempt == 2);
  CHECK(rig.list({.ended = true, .attributes = {"EndState"}, .earlier_attempts = true}) == "1.0 REQUEUED");
}

TEST_CASE("an ended Slurm job can be requeued, and its failure is then forgotten") {
  QueueRig rig("MAX_HISTORY_JOBS = 4\n");
  rig.submit({{"Dialect", "\"slurm\""}}, 2);
  rig.end(rig.start(1), {.exit_code = 1});
  rig.end(rig.start(1));
  CHECK(rig.act("1.0", JobAction::requeue, kBob) == Acted{.denied = 1});
  CHECK(rig.act("1.0", JobAction::requeue) == Acted{.changed = 1});
  CHECK(rig.act("1.0", JobAction::requeue) == Acted{.wrong_state = 1});
  CHECK(rig.list({{}, true, true, {"JobStatus", "EndState"}}) == "1.0 1 undefined; 1.1 4 COMPLETED");
  for (int i = 0; i < 6; ++i) rig.end(rig.start(rig.submit()));
  CHECK(rig.act("7", JobAction::requeue) == Acted{.wrong_state = 1});
  rig.restart();
  const Accept again = rig.start(1);
  CHECK(contains(again.launch.environment, "SLURM_RESTART_COUNT=1"));
  rig.end(again);
  CHECK(rig.wanted(rig.submit({{"Dependency", "\"afterok:1\""}})) == 1);
}

TEST_CASE("only an admin lifts an admin's hold, and not through an agent") {
  QueueRig rig;
  rig.submit({{"JobStatus", "5"}});
  CHECK(rig.act("1", JobAction::hold).wrong_state == 1);
  CHECK(rig.act("1", JobAction::hold, kRoot).changed == 1);
  CHECK(rig.queue({"SlurmReason", "PendingReason"}) == "1.0 JobHeldAdmin undefined");
  CHECK(rig.act("1", JobAction::release).denied == 1);
  Caller relayed = kRoot;
  relayed.relayed = true;
  CHECK(rig.act("1", JobAction::release, relayed).denied == 1);
  CHECK(rig.act("1", JobAction::release, kRoot).changed == 1);
  CHECK(rig.wanted(1) == 1);
}

TEST_CASE("periodic expressions are judged to the second, and idle ones write nothing") {
  QueueRig rig;
  rig.submit({{"PeriodicHold", "NumHolds == 0 && time() - QDate >= 3"},
              {"PeriodicHoldReason", "\"slow\""},
              {"PeriodicRelease", "time() - EnteredCurrentStatus >= 2"},
              {"PeriodicRemove", "time() - QDate >= 10"}});
  const int64_t commits = rig.commits;
  rig.pass(Seconds(2));
  CHECK(rig.commits == commits);
  rig.restart();
  rig.pass(Seconds(1));
  CHECK(rig.queue({"JobStatus", "HoldReason"}) == "1.0 5 slow");
  rig.pass(Seconds(2));
  CHECK(rig.wanted(1) == 1);
  rig.pass(Seconds(5));
  CHECK(rig.history({"JobStatus"}) == "1.0 3");
}

TEST_CASE("a periodic expression sees what is measured while the job runs") {
  QueueRig rig;
  rig.submit({{"PeriodicHold", "MemoryUsage > RequestMemory"}});
  rig.tell({ClaimProgress{rig.start(1).claim, {.usage_in = {{"mem", 200 << 20}}}}});
  CHECK(rig.queue({"JobStatus"}) == "1.0 5");
}

TEST_CASE("a completed job stays for as long as it asks to") {
  QueueRig rig;
  rig.submit({{"LeaveJobInQueue", "true"}});
  rig.end(rig.start(1));
  CHECK(rig.queue({"JobStatus"}) == "1.0 4");
  rig.act("1", JobAction::remove);
  CHECK(rig.history({"JobStatus", "EndState"}) == "1.0 4 COMPLETED");
}

TEST_CASE("a job waits for its begin time") {
  QueueRig rig;
  rig.submit({{"DeferralTime", "time() + 60"}});
  rig.restart();
  rig.pass(Seconds(59));
  CHECK(rig.queue({"SlurmReason"}) == "1.0 BeginTime");
  rig.pass(Seconds(1));
  CHECK(rig.sent<Demand>().at(0).eligible == rig.now.wall);
}

TEST_CASE("MaxRunning holds across a cluster's groups, and across a throttle group") {
  QueueRig rig;
  rig.submit({{"MaxRunning", "1"}, {"RequestCpus", "ProcId + 1"}}, 2);
  const Demand second = rig.demands.rbegin()->second;
  const Accept job = rig.start(1);
  CHECK(!rig.offer(second));
  CHECK(rig.queue({"SlurmReason"}) == "1.0 undefined; 1.1 JobArrayTaskLimit");
  rig.end(job);
  CHECK(rig.wanted(1) == 1);

  const AdText shared{{"MaxRunning", "1"}, {"ThrottleGroup", "\"g\""}};
  rig.submit(shared);
  rig.submit(shared);
  rig.submit(shared, 1, kBob);
  const Accept other = rig.start(2);
  rig.restart();
  CHECK(rig.wanted(3) == 0);
  CHECK(rig.wanted(4) == 1);
  rig.end(other);
  CHECK(rig.wanted(3) == 1);
}

TEST_CASE("an attached job goes with its tool, which has a minute to return after a restart") {
  QueueRig rig;
  const Call attached = make_call(QueueRig::submission({{"Attached", "true"}}));
  rig.core->on_caller_gone(rig.begin(kAlice, attached));
  rig.run();
  CHECK(rig.history({"JobStatus"}) == "1.0 3");

  rig.call(kAlice, attached);
  rig.call(kAlice, attached);
  rig.restart();
  rig.begin(kBob, make_call(WaitForJobs{{2}}));
  rig.begin(kAlice, make_call(WaitForJobs{{3}}));
  rig.pass(Seconds(60));
  CHECK(rig.queue({"JobStatus"}) == "3.0 1");
}

TEST_CASE("an allocation ends with the exit code that its tool gives") {
  QueueRig rig;
  rig.submit({{"Attached", "true"}, {"Cmd", "undefined"}});
  const Accept job = rig.start(1);
  rig.call(kAlice, make_call(ActOnJobs{.filter = job_named("1"), .action = JobAction::finish, .exit_code = 2}));
  rig.end(job, {EndCause::stopped});
  CHECK(rig.history({"EndState", "ExitCode"}) == "1.0 FAILED 2");
}

TEST_CASE("a token that is given back stays so after a restart") {
  QueueRig rig;
  rig.submit({{"ConcurrencyLimits", "\"a,b\""}});
  rig.start(1);
  const Call release = make_call(ActOnJobs{.filter = job_named("1"), .action = JobAction::release_token, .token = "a"});
  CHECK(!rig.call(kAlice, release).refusal);
  CHECK(rig.call(kAlice, release).refusal);
  CHECK(rig.sent<AmendClaim>().at(0).released_tokens == std::vector<std::string>{"license/a"});
  rig.restart();
  CHECK(!rig.sent<SubmitterSnapshot>().at(0).claims.at(0).charged.contains("license/a"));
}

TEST_CASE("a Slurm task has its variables and file names") {
  QueueRig rig;
  const AdText ad{{"Dialect", "\"slurm\""},
                  {"ArrayTasks", "\"3-9:3\""},
                  {"NumNodes", "2"},
                  {"NumTasks", "3"},
                  {"RequestCpus", "2"},
                  {"JobBatchName", "\"x\""},
                  {"FilePatterns", "true"},
                  {"Out", "\"%x-%A_%3a-%N-%%-%q\""},
                  {"WarningSignal", "\"B:10@90\""},
                  {"Environment", "\"A='b c' SLURM_NNODES=9\""}};
  rig.call(kAlice, make_call(QueueRig::submission(ad, {3, 3, 3})));
  const Launch launch = rig.start(1).launch;
  CHECK(launch.output == "/home/x-1_003-n1-%-%q");
  CHECK(launch.error == launch.output);
  CHECK(launch.warning == WarningSignal{10, Seconds(90), SignalTarget::main_process});
  for (const char* entry : {"A=b c", "ALLOT_JOB_ID=1.3", "SLURM_NNODES=2", "SLURM_JOB_NODELIST=n[1-2]",
                            "SLURM_TASKS_PER_NODE=2,1", "SLURM_JOB_CPUS_PER_NODE=2(x2)", "SLURM_ARRAY_TASK_MAX=9",
                            "SLURM_ARRAY_TASK_STEP=3", "SLURM_MEM_PER_CPU=100"}) {
    CHECK_MESSAGE(contains(launch.environment, entry), entry);
  }
  CHECK(!contains(launch.environment, "SLURM_NNODES=9"));
}

TEST_CASE("an HTCondor job has its thread counts and transfers") {
  QueueRig rig;
  rig.submit({{"Dialect", "\"condor\""},
              {"RequestCpus", "3"},
              {"Environment", "\"GOMAXPROCS=1\""},
              {"Out", "\"o%j\""},
              {"ShouldTransferFiles", "\"YES\""},
              {"TransferOutputRemaps", R"("a = x/a; b\\;c=d;")"}});
  const Launch launch = rig.start(1).launch;
  CHECK(contains(launch.environment, "OMP_NUM_THREADS=3"));
  CHECK(contains(launch.environment, "GOMAXPROCS=1"));
  CHECK(launch.output == "/home/o%j");
  CHECK(launch.error.empty());
  CHECK(launch.transfer.value_or(FileTransfer{}).remaps == decltype(FileTransfer::remaps){{"a", "x/a"}, {"b;c", "d"}});
}

TEST_CASE("the event log tells a job's story, and a reason cannot forge an entry") {
  QueueRig rig;
  rig.submit({{"UserLog", "\"log\""}}, 2);
  const Accept first = rig.start(1);
  rig.call(kAlice, make_call(ActOnJobs{job_named("1.0"), JobAction::hold, "a\n...\n005"}));
  rig.end(first, {EndCause::stopped});
  rig.act("1.0", JobAction::release);
  rig.end(rig.start(1), {.signal = 9});
  rig.act("1.1", JobAction::remove);
  std::vector<int> codes;
  codes.reserve(rig.events.size());
  for (const LogEvent& event : rig.events) codes.push_back(event.code);
  CHECK(codes == std::vector{0, 1, 12, 13, 1, 5, 9});
  CHECK(rig.events.at(0).procs.count == 2);
  CHECK(rig.events.at(0).path == "/home/log");
  CHECK(rig.events.at(2).text == "Job was held.\n\ta?...?005\n\tCode 1 Subcode 0\n");
  CHECK(format_entry(rig.events.at(5), 0).starts_with("005 (001.000.000) 2027-01-"));
  CHECK(rig.events.at(5).text.find("(0) Abnormal termination (signal 9)") != std::string::npos);

  rig.core->on_events_written({1, 2, 3, 4, 5, 6});
  rig.run();
  CHECK(rig.store.load().value().unwritten_events.size() == 1);
}

TEST_CASE("an array's mail is for the whole of it") {
  QueueRig rig("MailProg=/bin/mail\n");
  rig.submit({{"Dialect", "\"slurm\""}, {"ArrayTasks", "\"0-1\""}, {"MailEvents", "\"BEGIN,FAIL\""}}, 2);
  rig.end(rig.start(1), {.exit_code = 1});
  rig.end(rig.start(1));
  REQUIRE(rig.mail.size() == 2);
  CHECK(rig.mail[0].subject == "Allot Job_id=1_* Name= Began, Queued time 00:00:00");
  CHECK(contains(rig.mail[1].environment, "SLURM_JOB_MAIL_TYPE=Failed"));
  CHECK(rig.mail[1].recipient == "alice");
}

TEST_CASE("an explanation joins the queue's reasons with the negotiator's") {
  QueueRig rig;
  rig.submit({{"JobStatus", "5"}});
  const CallId id = rig.begin(kBob, make_call(ExplainJob{{1, 0}}));
  rig.tell({ForwardedAnswer{id, make_answer(Explanation{.blockers = {{.limit = "db"}}, .place_in_line = 1})}});
  const Explanation held = read_answer<Explanation>(rig.answers.at(id).front()).value();
  CHECK(held.state == "held");
  CHECK(held.blockers.size() == 2);
  CHECK(held.remedies.at(0) == "release it: allot release 1.0");
  CHECK(!held.place_in_line);

  rig.act("1", JobAction::release);
  rig.end(rig.start(1), {.exit_code = 3});
  CHECK(read_answer<Explanation>(rig.call(kBob, make_call(ExplainJob{{1, 0}}))).value().summary ==
        "it exited with code 3");
  CHECK(rig.call(kBob, make_call(ExplainJob{{1, 1}})).refusal);
}

}  // namespace
}  // namespace allot::submit
