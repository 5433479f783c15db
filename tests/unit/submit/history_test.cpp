#include <random>

#include "schema/base/text.h"
#include "tests/unit/submit/queue_rig.h"

namespace allot::submit {
namespace {

void run_jobs_of(QueueRig& rig, const Caller& owner, int count, const AdText& ad = {}) {
  for (int i = 0; i < count; ++i) rig.end(rig.start(rig.submit(ad, 1, owner)));
}

size_t history_rows_of(QueueRig& rig, const Caller& owner) {
  return split_list(rig.list({.filter = {.users = {owner.user}}, .ended = true}), "; ").size();
}

}  // namespace

TEST_CASE("a flood of ended jobs costs the flooder's own history first, also after a restart") {
  QueueRig rig("MAX_HISTORY_JOBS = 10\n");
  run_jobs_of(rig, kBob, 3);
  run_jobs_of(rig, kAlice, 15);
  rig.restart();
  run_jobs_of(rig, kAlice, 15);
  CHECK(rig.history({}) == "33.0; 32.0; 31.0; 30.0; 29.0; 28.0; 27.0; 3.0; 2.0; 1.0");
  CHECK(rig.store.read({.clusters = {1, 4, 26, 27}}).clusters.size() == 2);
  run_jobs_of(rig, kBob, 15);
  CHECK(history_rows_of(rig, kAlice) == 5);
  CHECK(history_rows_of(rig, kBob) == 5);
}

TEST_CASE("a dependency on a job that the history has dropped is judged by how that job ended") {
  QueueRig rig("MAX_HISTORY_JOBS = 2\n");
  rig.end(rig.start(rig.submit()));
  rig.submit({}, 2);
  rig.end(rig.start(2), {.exit_code = 1});
  rig.end(rig.start(2));
  rig.submit({}, 40);
  for (int32_t task = 0; task < 40; ++task) rig.end(rig.start(3), {.exit_code = task % 2});
  run_jobs_of(rig, kAlice, 6);
  rig.restart();
  REQUIRE(rig.store.read({.clusters = {1, 2, 3}}).clusters.empty());
  CHECK(rig.store.read({.clusters = {3}}).failures.size() == 1);
  const auto may_start = [&](const std::string& dependency) {
    return rig.wanted(rig.submit({{"Dependency", '"' + dependency + '"'}})) == 1;
  };
  for (const char* met : {"afterok:1", "afterany:2", "after:2", "afternotok:2", "afterok:2_1", "afternotok:3"})
    CHECK_MESSAGE(may_start(met), std::string(met));
  for (const char* never : {"afternotok:1", "afterok:2", "afterok:2_[0-1]", "afterok:3"})
    CHECK_MESSAGE(!may_start(never), std::string(never));
}

TEST_CASE("that a dropped job failed is forgotten a million ids later") {
  QueueRig rig("MAX_HISTORY_JOBS = 2\n");
  rig.end(rig.start(rig.submit()), {.exit_code = 1});
  run_jobs_of(rig, kAlice, 4);
  REQUIRE(rig.store.read({.clusters = {1}}).failures.size() == 1);
  rig.policy.settings.jobs.first_id = 1'001'000;
  rig.connect();
  run_jobs_of(rig, kAlice, 6);
  CHECK(rig.store.read({.clusters = {1}}).failures.empty());
}

TEST_CASE("large submissions cost their owner's history first, although another user has more jobs there") {
  QueueRig rig("MAX_HISTORY_SIZE = 100K\n");
  run_jobs_of(rig, kBob, 12);
  run_jobs_of(rig, kAlice, 10, {{"Padding", '"' + std::string(20'000, 'x') + '"'}});
  CHECK(history_rows_of(rig, kBob) == 12);
  CHECK(history_rows_of(rig, kAlice) <= 5);
  CHECK(rig.history({}).starts_with("22.0; 21.0"));
}

TEST_CASE("a window of time finds every row that was recorded in it, however the clock was stepped") {
  std::mt19937 random(1);
  QueueStore store = QueueStore::open(":memory:").value();
  Changes changes;
  const std::string record = wire::encode(BlockRecord{.cluster = 1, .procs = {0, 1, 1}});
  int64_t second = 100'000;
  for (int64_t row = 1; row <= 12'000; ++row) {
    second += random() % 1500 == 0 ? static_cast<int64_t>(random() % 40'000) - 20'000 : 1;
    changes.history.push_back({row * 500, row, {1, row}, row, "alice", WallTime(Seconds(second)), false, record});
  }
  store.commit(changes).value();
  for (int trial = 0; trial < 12; ++trial) {
    const WallTime since = changes.history.at(random() % changes.history.size()).recorded;
    int64_t found = 0;
    for (std::optional<int64_t> up_to = changes.history.back().position; up_to;) {
      const HistoryPage page = store.read({.since = since, .up_to = *up_to, .rows = 1000});
      found += std::ssize(page.rows);
      up_to = page.next;
    }
    CHECK(found == std::ranges::count_if(changes.history, [&](auto& entry) { return entry.recorded >= since; }));
  }
}

}  // namespace allot::submit
