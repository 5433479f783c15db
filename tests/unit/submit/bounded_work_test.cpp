// One user's costly expressions and long messages, and what the others see of them.
#include "schema/base/text.h"
#include "schema/classad/meter.h"
#include "schema/classad/value.h"
#include "schema/jobs/job_attributes.h"
#include "schema/proto/report.h"
#include "submit/core/base/link_room.h"
#include "tests/unit/submit/queue_rig.h"

namespace allot::submit {
namespace {

const std::string kEndless = R"(regexp("^(a+)+$", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab"))";
// Within what a job may cost, but about a third of it.
const std::string kSlow = R"(regexp("^(a+)+$", "aaaaaaaaaaaaaab"))";

std::string once_started(const std::string& expression, const std::string& before) {
  return fmt::format("NumJobStarts > 0 ? {} : {}", expression, before);
}

// Of jobs that each have their own amount of memory.
Call differing_jobs(AdText ad, int64_t count) {
  ad.emplace("RequestMemory", "100 + ProcId");
  return make_call(QueueRig::submission(std::move(ad), {0, count, 1}));
}

TEST_CASE("a job whose periodic expression needs too much is held, and left alone until it is released") {
  QueueRig rig;
  rig.submit({{"PeriodicRemove", kEndless + " && time() > 0"}});
  const std::string held =
      "1.0 5 5 the expression of PeriodicRemove needs more work than is allowed (100000 steps); edit it, and release "
      "the job";
  CHECK(rig.queue({"JobStatus", "HoldReasonCode", "HoldReason"}) == held);
  CHECK(rig.wanted(1) == 0);
  CHECK_FALSE(rig.core->next_deadline());
  {
    const classad::Meter meter;
    rig.restart();
    rig.pass(Seconds(100));
    CHECK_FALSE(meter.overrun());
  }
  rig.act("1.0", JobAction::release);
  CHECK(rig.queue({"JobStatus", "NumHolds"}) == "1.0 5 2");
  CHECK_FALSE(rig.edit("1.0", {{"PeriodicRemove", "false"}}).refusal);
  rig.act("1.0", JobAction::release);
  CHECK(rig.wanted(1) == 1);
}

TEST_CASE("a job that someone held stays theirs to release when its expression turns costly") {
  QueueRig rig;
  rig.submit({{"PeriodicRelease", "true"}, {"PeriodicRemove", "time() - QDate > 5 && " + kEndless}});
  rig.act("1.0", JobAction::hold, kRoot);
  rig.pass(Seconds(10));
  CHECK(rig.queue({"HoldReasonCode", "HoldReason"})
            .starts_with("1.0 1 held by root; besides, the expression of Periodic"));
  CHECK_FALSE(rig.edit("1.0", {{"PeriodicRemove", "false"}}).refusal);
  rig.pass(Seconds(10));
  CHECK(rig.act("1.0", JobAction::release).denied == 1);
}

TEST_CASE("a costly expression that admission reads refuses the job, and so do many that are costly together") {
  QueueRig rig;
  CHECK(rig.refusal_of({{"RequestCpus", kEndless + " ? 1 : 2"}}) ==
        "the expression of RequestCpus needs more work than is allowed (100000 steps)");
  CHECK(rig.refusal_of({{"JobBatchName", "string(" + kEndless + ")"}}).starts_with("the expression of JobBatchName"));
  AdText many;
  for (int i = 0; i < 20; ++i) many[fmt::format("RequestThing{}", i)] = kSlow + " ? 1 : 0";
  CHECK(rig.refusal_of(many).starts_with("the expression of RequestThing"));
}

TEST_CASE("an edit may not make an expression costly, and may mend one that has become so") {
  QueueRig rig;
  rig.submit({{"RequestCpus", once_started(kEndless + " ? 1 : 2", "1")}});
  CHECK(rig.edit("1.0", {{"RequestDisk", kEndless + " ? 1 : 2"}}).refusal.value_or(Refusal{}).message ==
        "the expression of RequestDisk needs more work than is allowed (100000 steps)");
  rig.end(rig.start(1), {.cause = EndCause::evicted});
  CHECK(rig.queue({"JobStatus", "CostlyAttribute"}) == "1.0 5 RequestCpus");
  CHECK_FALSE(rig.edit("1.0", {{"RequestCpus", "2"}, {"PeriodicRelease", "true"}}).refusal);
  CHECK(rig.wanted(1) == 1);
}

TEST_CASE("a costly expression at a start or an exit holds the job") {
  QueueRig rig;
  rig.submit({{"Arguments", once_started("string(" + kEndless + ")", "\"\"")}});
  CHECK_FALSE(rig.offer(1));
  rig.submit({{std::string(attr::kDialect), "\"condor\""}, {"Slow", kEndless}, {"Arguments", "\"$$([Slow])\""}});
  CHECK_FALSE(rig.offer(2));
  rig.submit({{"OnExitRemove", kEndless}});
  rig.end(rig.start(3));
  const std::vector<std::string> rows = split_list(rig.queue({"JobStatus", "HoldReason"}), ";");
  CHECK(rows.at(0).starts_with("1.0 5 the expression of Arguments needs more work"));
  CHECK(rows.at(1).starts_with("2.0 5 cannot fill in $$([Slow]) in Arguments: the expression needs more work"));
  CHECK(rows.at(2).starts_with("3.0 5 the expression of OnExitRemove needs more work"));
}

TEST_CASE("a constraint that needs too much on some jobs lists the others, and says so") {
  QueueRig rig;
  rig.submit({{"Tag", kEndless}}, 3);
  rig.submit({{"Tag", "true"}}, 1, kBob);
  const ListJobs request{.filter = {.constraint = "Tag"}, .queued = true};
  CHECK(rig.list(request, kBob) == "2.0");
  CHECK(join(rig.call(kBob, make_call(request)).warnings).starts_with("3 job(s), such as 1.0, were left out"));
}

// Takes turns as the service does, until `call` is answered, and returns the work that they did.
int64_t work_until_answered(QueueRig& rig, CallId call) {
  const classad::Meter meter;
  while (true) {
    rig.core->on_time(rig.now);
    const Effects effects = rig.core->take_effects();
    rig.store.commit(effects.changes).value();
    if (std::ranges::count(effects.replies, call, &Reply::call) > 0) return meter.work();
    REQUIRE(rig.core->next_deadline());
  }
}

TEST_CASE("a turn ends by the work done, and one user's backlog does not stand before another's work") {
  QueueRig rig;
  rig.begin(kAlice, differing_jobs({{"PeriodicRemove", "time() - QDate > 5 && " + kSlow}}, 200));
  rig.submit({{"PeriodicHold", "time() - QDate > 8"}}, 1, kBob);
  rig.now.wall += Seconds(1);
  rig.submit({}, 1, kBob);
  rig.now.wall += Seconds(10);
  const Call slow_listing = make_call(ListJobs{.filter = {.constraint = kSlow}, .queued = true});
  const Call slow_edit = make_call(ActOnJobs{{.constraint = kSlow}, JobAction::edit, "", {{"Note", "1"}}});
  rig.core->on_call(CallId{1000}, kAlice, slow_edit, rig.now);
  for (uint64_t id = 1001; id < 1050; ++id) rig.core->on_call(CallId{id}, kAlice, slow_listing, rig.now);

  rig.core->on_call(CallId{2000}, kBob, make_call(ActOnJobs{job_named("3.0"), JobAction::edit, "", {{"Note", "1"}}}),
                    rig.now);
  CHECK(work_until_answered(rig, CallId{2000}) < 4 * classad::kJobAllowance);
  const std::vector<std::string> blocks = rig.store.load().value().blocks;
  CHECK(wire::decode<BlockRecord>(blocks.at(200)).value_or(BlockRecord{}).ad.contains("HoldReason"));
}

TEST_CASE("a periodic expression that costs much is evaluated less often") {
  QueueRig rig;
  rig.submit({{"PeriodicRemove", kSlow + " && time() > 0"}});
  const Millis wait = rig.core->next_deadline().value_or(rig.now.wall) - rig.now.wall;
  CHECK((wait > Seconds(5) && wait <= Seconds(60)));
}

TEST_CASE("a reason that an expression makes is cut short, and says so") {
  QueueRig rig;
  rig.submit({{"PeriodicHold", once_started("true", "false")},
              {"PeriodicHoldReason", classad::quote(std::string(1 << 20, 'x'))}});
  rig.start(1);
  CHECK(rig.sent<StopClaim>().at(0).detail.size() < 10'000);
  CHECK(rig.queue({"HoldReason"}).ends_with("... (cut short)"));
}

TEST_CASE("a job that no message could start is refused") {
  QueueRig rig;
  std::string pattern;
  for (int i = 0; i < 500'000; ++i) pattern += "%x";
  CHECK(rig.refusal_of({{"JobBatchName", classad::quote(std::string(1000, 'n'))},
                        {std::string(attr::kFilePatterns), "true"},
                        {"Out", classad::quote(pattern)}}) ==
        "the path of the job's input, output or error is longer than 64 KiB");
}

TEST_CASE("admission's work grows with the size of an ad, however its attributes refer to one another") {
  const auto work_for = [](int count, const std::string& more) {
    QueueRig rig;
    AdText ad{{"Requirements", "A0 =!= 1"}};
    for (int i = 0; i < count; ++i) ad[fmt::format("A{}", i)] = fmt::format("A{}{}", i + 1, more);
    const classad::Meter meter;
    rig.submit(ad, 2);
    return meter.work();
  };
  CHECK(work_for(1000, "") < 5 * work_for(250, ""));
  CHECK(work_for(1000, " + eval(\"1\")") < 5 * work_for(250, " + eval(\"1\")"));
}

TEST_CASE("a request that the negotiator would pass over is refused, or held if it is in the queue already") {
  QueueRig rig;
  const AdText vast{{"RequestMemory", "100000000000"}, {std::string(attr::kNumNodes), "2000"}};
  const std::string why = "the job asks for more mem than can be counted; the most is 50000000000";
  CHECK(rig.refusal_of(vast) == why);
  rig.submit();
  CHECK(rig.edit("1.0", vast).refusal.value_or(Refusal{}).message == why);

  BlockRecord record = wire::decode<BlockRecord>(rig.store.load().value().blocks.at(0)).value_or(BlockRecord{});
  record.ad = vast;
  record.ad[std::string(attr::kMemoryPerCpu)] = "undefined";
  rig.store.commit({.blocks = {{{1, 0}, wire::encode(record)}}}).value();
  rig.restart();
  CHECK(rig.queue({"JobStatus", "HoldReason"}) == "1.0 5 " + why);
  CHECK(rig.wanted(1) == 0);
}

size_t bytes_in(const std::vector<FromSubmitter>& messages) {
  size_t bytes = 0;
  for (const FromSubmitter& message : messages) bytes += wire::encode(message).size();
  return bytes;
}

TEST_CASE("each user has one listing of the pool under way at a time, and a call that no link could carry is refused") {
  QueueRig rig;
  const CallId first = rig.begin(kAlice, make_call(ListSlots{}));
  const CallId second = rig.begin(kAlice, make_call(ListSlots{}));
  rig.core->on_caller_gone(first);
  rig.begin(kBob, make_call(ListSlots{}));
  CHECK(rig.sent<ForwardedCall>().size() == 2);
  rig.tell({ForwardedAnswer{first, {.more = true}}});
  CHECK(rig.sent<ForwardedCall>().size() == 2);
  rig.tell({ForwardedAnswer{first, {}}});
  CHECK(rig.sent<ForwardedCall>().back().id == second);
  CHECK(rig.call(kBob, {"Anything", std::string(33 << 20, 'x')}).refusal.value_or(Refusal{}).message ==
        "a request to the negotiator may be 32 MiB at most");
}

TEST_CASE("a page of the history is cut by the bytes of its scripts, and the listing is still whole") {
  QueueRig rig;
  for (int64_t cluster = 1; cluster <= 5; ++cluster) {
    rig.submit({{"BatchScript", classad::quote(std::string(3 << 20, '#'))}});
    rig.act(std::to_string(cluster), JobAction::remove);
  }
  CHECK(rig.store.read({.up_to = INT64_MAX, .rows = 256}).clusters.size() == 2);
  CHECK(rig.history({}) == "5.0; 4.0; 3.0; 2.0; 1.0");
}

TEST_CASE("long demands are sent as the link drains, and short ones do not wait behind them") {
  QueueRig rig;
  const std::string requirements = fmt::format("Machine != \"{}\" && RequestMemory > 0", std::string(100'000, 'n'));
  rig.begin(kAlice, differing_jobs({{"Requirements", requirements}}, 200));
  rig.submit({}, 1, kBob);
  CHECK(rig.wanted(1) == 200);

  rig.disconnect();
  rig.core->on_link_backlog(LinkRoom::kBytes);
  rig.connect();
  CHECK(rig.wanted(1) == 0);
  CHECK(rig.wanted(2) == 1);
  CHECK(rig.queued_count() == 201);
  rig.act("1.0", JobAction::remove);
  rig.core->on_link_backlog(0);
  rig.run();
  CHECK(rig.wanted(1) == 199);
  CHECK(rig.demands.begin()->second.request.ad.at("Requirements") == requirements);

  rig.core->on_connected(rig.now);
  const std::vector<FromSubmitter> first = rig.core->take_effects().to_negotiator;
  CHECK(bytes_in(first) < LinkRoom::kBytes + 2 * requirements.size());
  for (const FromSubmitter& message : first) CHECK(wire::encode(message).size() < 2 << 20);
}

TEST_CASE("offers for a large script are answered as the link drains, or declined if it does not") {
  QueueRig rig;
  rig.submit({{"BatchScript", classad::quote(std::string(1 << 20, '#'))}}, 100);
  rig.submit({}, 1, kBob);
  const auto offer = [&](uint64_t claim, int64_t cluster) {
    const auto group = std::ranges::find(rig.demands, cluster, [](const auto& entry) { return entry.second.cluster; });
    rig.core->on_message({Offer{group->first, {.id = ClaimId{claim}, .parts = {{"n1", 1}}}}}, rig.now);
  };
  const auto answers = [&] {
    rig.core->on_time(rig.now);
    return rig.core->take_effects().to_negotiator;
  };
  const auto count = [](const std::vector<FromSubmitter>& messages, auto kind) {
    return std::ranges::count_if(messages,
                                 [](const auto& each) { return std::holds_alternative<decltype(kind)>(each.body); });
  };
  for (uint64_t claim = 1; claim <= 20; ++claim) offer(claim, 1);
  const std::vector<FromSubmitter> first = answers();
  CHECK(count(first, Accept{}) > 0);
  CHECK(bytes_in(first) < 2 * LinkRoom::kBytes);

  rig.core->on_link_backlog(LinkRoom::kBytes);
  offer(21, 2);
  CHECK(count(answers(), Accept{}) == 1);
  CHECK(rig.core->next_deadline() == rig.now.wall + Seconds(5));
  rig.now.boot += Seconds(5);
  CHECK(count(answers(), Decline{}) == 20 - count(first, Accept{}));
  rig.core->check_invariants();
}

}  // namespace
}  // namespace allot::submit
