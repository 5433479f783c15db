#include <algorithm>
#include <random>
#include <set>

#include "submit/core/base/proc_ranges.h"
#include "tests/unit/submit/queue_rig.h"

namespace allot::submit {
namespace {

size_t rows_in(const std::string& listing) {
  return listing.empty() ? 0 : static_cast<size_t>(std::count(listing.begin(), listing.end(), ';')) + 1;
}

Call unlike_jobs(int64_t count) {
  Submit request = QueueRig::submission({});
  request.jobs.blocks.clear();
  for (int64_t i = 0; i < count; ++i) request.jobs.blocks.push_back({one_proc(i), {{"N", std::to_string(i)}}});
  return make_call(request);
}

TEST_CASE("common runs of two ranges are exactly their common procs") {
  std::mt19937 random(1);
  const auto any_range = [&] {
    return ProcRange{int64_t(random() % 20), int64_t(1 + random() % 12), int64_t(1 + random() % 6)};
  };
  for (int round = 0; round < 2000; ++round) {
    const ProcRange whole = any_range();
    const ProcRange other = any_range();
    std::set<int64_t> expected;
    std::set<int64_t> found;
    for (int64_t proc = 0; proc < 100; ++proc) {
      if (contains(whole, proc) && contains(other, proc)) expected.insert(proc);
    }
    for (ProcRange run = first_common_run(whole, other); run.count > 0;) {
      for (int64_t i = 0; i < run.count; ++i) found.insert(run.first + i * run.step);
      const ProcRange rest = clip(whole, last_proc(run) + 1);
      run = rest.count > 0 ? first_common_run(rest, other) : rest;
    }
    REQUIRE(found == expected);
  }
}

TEST_CASE("a filter chooses by id, user and constraint, in the queue and the history") {
  QueueRig rig;
  rig.submit({{"Twice", "Half * 2"}, {"Half", "2"}}, 6);
  rig.submit({}, 1, kBob);
  for (const bool ended : {false, true}) {
    const auto ids = [&](JobFilter filter) { return rig.list({std::move(filter), !ended, ended}); };
    CHECK(ids({.ids = {{1, {{4, 1, 1}, {1, 2, 2}}}}}) == "1.1; 1.3; 1.4");
    CHECK(ids({.users = {"bob"}}) == "2.0");
    CHECK(ids({.ids = {{1}}, .constraint = "ProcId % 3 == 2 && Twice == 4"}) == "1.2; 1.5");
    CHECK(rows_in(ids({.ids = {{1, {{0, 1, 1}}}}, .users = {"bob"}})) == 2);
    CHECK(ids({.ids = {{7}}}).empty());
    CHECK(rig.list({job_named("1"), !ended, ended, {"Twice"}, 2}) == "1.0 4; 1.1 4");
    CHECK(rows_in(rig.list({.queued = !ended, .ended = ended, .block_limit = 1})) == (ended ? 1 : 6));
    rig.call(kRoot, make_call(ActOnJobs{}));
  }
  CHECK(rig.call(kAlice, make_call(ListJobs{{.constraint = "1 +"}})).refusal);
}

TEST_CASE("another user can neither list nor probe a job's environment") {
  QueueRig rig;
  rig.submit({{"Environment", "\"KEY=hunter2\""}, {"Copy", "Environment"}, {"Requirements", "Copy =!= 1"}});
  CHECK(wire::encode(rig.sent<Demand>().at(0)).find("hunter2") == std::string::npos);
  const Call everything = make_call(ListJobs{.queued = true});
  CHECK(rig.call(kRoot, everything).body.find("hunter2") != std::string::npos);
  CHECK(rig.call(kBob, everything).body.find("hunter2") == std::string::npos);
  CHECK(rig.list({.queued = true, .attributes = {"Copy"}}, kBob) == "1.0 undefined");
  CHECK(rig.list({{.constraint = "Environment == \"KEY=hunter2\""}, true}, kBob).empty());
  CHECK(rig.list({{.constraint = "Environment == \"KEY=hunter2\""}, true}) == "1.0");
  rig.tell({ForwardedCall{CallId{5}, kRoot, everything}});
  CHECK(rig.sent<ForwardedAnswer>().at(0).id == CallId{5});
  CHECK(rig.sent<ForwardedAnswer>().at(0).answer.body.find("hunter2") == std::string::npos);
}

TEST_CASE("a group's reason is on each of its waiting jobs") {
  QueueRig rig;
  rig.submit({}, 3);
  rig.start(1);
  rig.tell({GroupBlocked{rig.demands.begin()->first, {.kind = BlockKind::token, .reason = "Licenses"}}});
  CHECK(rig.list({{.constraint = "PendingReason == \"Licenses\""}, true, false, {"LastRejMatchReason"}}) ==
        "1.1 concurrency limit reached; 1.2 concurrency limit reached");
  rig.disconnect();
  CHECK(rig.list({job_named("1.1"), true, false, {"PendingReason"}}) == "1.1 NegotiatorAway");
}

TEST_CASE("a large removal is cut into small commits, and a listing meanwhile has each job once") {
  QueueRig rig;
  rig.call(kAlice, unlike_jobs(1500));
  rig.largest_commit = 0;
  rig.core->on_call(CallId{900}, kAlice, make_call(ActOnJobs{}), rig.now);
  rig.core->on_caller_gone(CallId{900});
  CHECK(rows_in(rig.list({.queued = true, .ended = true, .attributes = {"N"}})) == 1500);
  CHECK(rig.queue({}).empty());
  CHECK(rig.largest_commit <= 256);
  CHECK(rig.list({job_named("1.3"), false, true, {"N"}}) == "1.3 3");
}

TEST_CASE("a wait is answered at the start or at the end of its jobs") {
  QueueRig rig;
  rig.submit({}, 2);
  const CallId started = rig.begin(kAlice, make_call(WaitForJobs{{1}, true}));
  const CallId ended = rig.begin(kAlice, make_call(WaitForJobs{{1}}));
  const CallId first_ended = rig.begin(kAlice, make_call(WaitForJobs{{1, {one_proc(0)}}}));
  const Accept first = rig.start(1);
  CHECK(rig.answers.contains(started));
  CHECK(!rig.answers.contains(first_ended));
  rig.end(first);
  CHECK(rig.answers.contains(first_ended));
  CHECK(!rig.answers.contains(ended));
  rig.end(rig.start(1), {.exit_code = 1});
  CHECK(read_answer<JobList>(rig.answers.at(ended).front()).value().clusters.at(0).blocks.size() == 2);
}

TEST_CASE("the history keeps within its count and its size, and forgets the oldest") {
  for (const bool by_size : {false, true}) {
    QueueRig rig(by_size ? "" : "MAX_HISTORY_JOBS = 5\n");
    if (by_size) rig.policy.settings.jobs.history_bytes = 6'000;
    rig.connect();
    for (int i = 0; i < 30; ++i) rig.end(rig.start(rig.submit()), {.exit_code = 1});
    const std::string kept = rig.history({});
    CHECK(kept.starts_with("30.0; 29.0; 28.0; 27.0"));
    CHECK(rows_in(kept) <= (by_size ? 9 : 5));
    const HistoryPage oldest = rig.store.read({.clusters = {1}});
    CHECK(oldest.clusters.empty());
    CHECK(oldest.failures.size() == 1);  // for dependencies on it
  }
}

TEST_CASE("after any sequence of events a restart finds the same queue, and the negotiator has the right counts") {
  const std::vector<std::string> shown{"JobStatus", "NumJobStarts", "SlurmReason", "JobPrio"};
  for (unsigned seed = 0; seed < 6; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    QueueRig rig;
    std::vector<Accept> running;
    int64_t clusters = rig.submit({}, 3);
    const auto any_job = [&] { return fmt::format("{}.{}", 1 + random() % clusters, random() % 4); };
    for (int step = 0; step < 120; ++step) {
      const auto roll = random() % 10;
      if (roll == 0) {
        const std::array kinds{"afterok", "afterany", "after", "aftercorr"};
        clusters =
            rig.submit({{"Dependency", fmt::format("\"{}:{}\"", kinds.at(random() % 4), 1 + random() % clusters)}}, 3);
      } else if (roll == 1) {
        clusters = rig.submit({{"MaxRunning", std::to_string(random() % 3)}, {"JobBatchName", "\"n\""}}, 4);
      } else if (roll <= 4 && !rig.demands.empty()) {
        const Demand demand = std::next(rig.demands.begin(), int64_t(random() % rig.demands.size()))->second;
        const auto accepted = rig.offer(demand);
        REQUIRE(accepted);
        running.push_back(accepted.value_or(Accept{}));
      } else if (roll <= 6 && !running.empty()) {
        std::swap(running[random() % running.size()], running.back());
        rig.end(running.back(), {static_cast<EndCause>(random() % 2 * (random() % 11)), int(random() % 2)});
        running.pop_back();
      } else if (roll == 7) {
        rig.edit(any_job(), {{"JobPrio", std::to_string(random() % 2)}});
      } else {
        rig.act(any_job(),
                std::array{JobAction::hold, JobAction::release, JobAction::remove, JobAction::requeue}[random() % 4]);
      }
      if (step % 20 != 19) continue;
      const auto state = [&] {
        std::string text = fmt::format("{} / {} /", rig.queue(shown), rig.queued_count());
        for (int64_t cluster = 1; cluster <= clusters; ++cluster) text += fmt::format(" {}", rig.wanted(cluster));
        return text;
      };
      const std::string before = state();
      rig.restart();
      REQUIRE(state() == before);
      REQUIRE(rig.sent<SubmitterSnapshot>().at(0).claims.size() == running.size());
    }
  }
}

}  // namespace
}  // namespace allot::submit
