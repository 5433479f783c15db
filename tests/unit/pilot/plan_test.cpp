#include "tools/pilot/plan.h"

#include <doctest/doctest.h>

namespace allot::tools {
namespace {

using State = ClusterJob::State;

struct SiteFixture {
  // One turn of the keeper, in which the cluster queues whatever is submitted.
  PilotSteps turn() {
    PilotSteps steps = plan_pilots(site, book, look, now);
    for (int64_t i = 0; i < steps.submit; ++i) {
      const std::string name = "p" + std::to_string(++book.submitted);
      book.pilots.push_back({name});
      look.queue[name] = {name, State::queued};
    }
    return steps;
  }

  void start_all(int64_t jobs_each) {
    for (auto& [name, job] : look.queue) {
      job.state = State::running;
      look.machines[name] = {true, jobs_each};
    }
  }

  PilotSite site{.most = 6, .poll = Seconds{10}};
  PilotBook book;
  PilotLook look{.waiting_jobs = 100, .pilots_worth = 100};
  WallTime now{Seconds{1'000'000}};
};

}  // namespace

TEST_CASE_FIXTURE(SiteFixture, "a site doubles while work waits, up to its cap") {
  for (const int64_t expected : {1, 1, 2, 2, 0}) {
    CHECK(turn().submit == expected);
    CHECK(turn().submit == 0);
    start_all(1);
  }
}

TEST_CASE_FIXTURE(SiteFixture, "a queued pilot is cancelled when the work is gone, and that is no failure") {
  turn();
  look.waiting_jobs = look.pilots_worth = 0;
  CHECK(turn().cancel.size() == 1);
  look.queue.clear();
  CHECK(turn().ended.size() == 1);
  CHECK(book.pilots.empty());
  CHECK(book.failures == 0);
}

TEST_CASE_FIXTURE(SiteFixture, "pilots that never join are sent ever more slowly, until one works") {
  turn();
  for (const int seconds : {20, 40, 80, 160, 320, 640, 1280, 1800, 1800}) {
    look.queue.clear();
    CHECK(turn().submit == 0);
    now += Seconds{seconds - 1};
    CHECK(turn().submit == 0);
    now += Seconds{1};
    CHECK(turn().submit == 1);
  }
  CHECK(book.problem == "p9 ended without joining");
  start_all(1);
  CHECK(turn().submit == 1);
  CHECK(book.failures == 0);
}

TEST_CASE_FIXTURE(SiteFixture, "work that matches no pilot costs one, and then backs off") {
  turn();
  start_all(0);
  CHECK(turn().submit == 0);
  look.queue.clear();
  look.machines.clear();
  CHECK(turn().submit == 0);
  CHECK(book.problem == "p1 ran none of the jobs that wait");
}

TEST_CASE_FIXTURE(SiteFixture, "a held pilot is cancelled, and counts as one failure") {
  turn();
  look.queue["p1"].state = State::held;
  CHECK(turn().cancel.size() == 1);
  turn();
  look.queue.clear();
  turn();
  CHECK(book.failures == 1);
}

TEST_CASE_FIXTURE(SiteFixture, "a lost pilot is replaced at once, but forgotten only when its jobs are written off") {
  turn();
  start_all(2);
  site.most = 1;
  turn();
  look.queue.clear();
  look.machines["p1"].responding = false;
  const PilotSteps steps = turn();
  CHECK(steps.submit == 1);
  CHECK(steps.forget.empty());
  look.machines["p1"].jobs = 0;
  CHECK(turn().forget == std::vector<std::string>{"p1"});
}

TEST_CASE_FIXTURE(SiteFixture, "a live pilot that the listing lacks is neither given up nor replaced") {
  site.most = 1;
  turn();
  start_all(1);
  look.queue.clear();
  const PilotSteps steps = turn();
  CHECK(steps.ended.empty());
  CHECK(steps.submit == 0);
  CHECK(book.delay == "the cluster does not list p1, which is alive");
}

TEST_CASE_FIXTURE(SiteFixture, "a pilot that does not start is reported, at once if the cluster says why") {
  turn();
  look.queue["p1"].reason = "Resources";
  turn();
  CHECK(book.delay.empty());
  now += Seconds{200};
  turn();
  CHECK(book.delay.starts_with("p1 (job p1) has waited in the cluster since "));
  look.queue["p1"] = {"7", State::queued, "PartitionTimeLimit", true};
  CHECK(turn().submit == 0);
  CHECK(book.delay == "the cluster does not start p1 (job 7): PartitionTimeLimit");
  start_all(1);
  turn();
  CHECK(book.delay.empty());
}

}  // namespace allot::tools
