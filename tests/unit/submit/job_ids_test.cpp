#include <random>
#include <set>

#include "schema/jobs/queue_directory.h"
#include "submit/core/queue/task_numbers.h"
#include "tests/unit/submit/queue_rig.h"

namespace allot::submit {
namespace {

QueueDirectory leased_to_sub(std::vector<IdRange> ranges) {
  const int64_t highest = ranges.back().last;
  return {{{.name = "sub", .registered = true, .leased = std::move(ranges)}}, highest};
}

TEST_CASE("a queue of release 0.1.0 keeps its ids, and numbers on from them under a lease") {
  QueueRig rig;
  CHECK(rig.submit() == 1);
  CHECK(rig.submit() == 2);
  rig.tell({QueueDirectory{}});
  REQUIRE(rig.sent<WantJobIds>().size() == 1);
  CHECK(rig.sent<WantJobIds>().front().own.own_ids == 2);
  const CallId waiting = rig.begin(kAlice, make_call(QueueRig::submission({})));
  CHECK_FALSE(rig.answers.contains(waiting));
  rig.tell({leased_to_sub({{3, 4}, {20, 21}})});
  CHECK(read_answer<Submitted>(rig.answers.at(waiting).front()).value().cluster == 3);

  // A negotiator whose database was lost knows of no lease.
  rig.restart();
  rig.tell({QueueDirectory{}});
  CHECK(rig.sent<WantJobIds>().front().own.leased.size() == 2);
  rig.disconnect();
  CHECK(rig.submit() == 4);
  CHECK(rig.submit() == 20);
  // The ids between its leases may have been those of a queue that is lost.
  CHECK(rig.refusal_of({{"Dependency", "\"afterok:10\""}}).find("no such job") != std::string::npos);
  CHECK(rig.submit() == 21);
  CHECK(rig.refusal_of({}).starts_with("not now"));
}

TEST_CASE("a queue gives up the ids that one which is upgraded later has given already") {
  QueueRig rig;
  QueueDirectory directory = leased_to_sub({{1, kIdsInALease}});
  rig.tell({directory});
  CHECK(rig.submit() == 1);
  directory.queues.push_back({.name = "late", .registered = true, .own_ids = 30, .task_lane = 1});
  rig.tell({directory});
  CHECK(rig.submit() == 31);
  rig.tell({directory});
  const std::vector<IdRange> kept{{1, 1}, {31, kIdsInALease}};
  CHECK(rig.sent<WantJobIds>().size() == 2);
  CHECK((rig.sent<WantJobIds>().back().own.leased == kept));
  CHECK(queue_of(rig.core->directory(), "sub", 1).value() == "sub");
  CHECK(queue_of(rig.core->directory(), "sub", 2).value() == "late");
}

TEST_CASE("an id names the job of the host that gave it, and then that of its lease") {
  const QueueDirectory directory{
      {{.name = "a", .registered = true, .own_ids = 10, .leased = {{51, 60}}},
       {.name = "b", .registered = true, .own_ids = 50, .leased = {{61, 70}}, .task_lane = 1},
       {.name = "c", .registered = true, .task_lane = 2}}};
  CHECK(queue_of(directory, "a", 7).value() == "a");
  CHECK(queue_of(directory, "b", 7).value() == "b");
  CHECK(queue_of(directory, "c", 7).has_error());
  CHECK(queue_of(directory, "a", 30).value() == "b");
  CHECK(queue_of(directory, "b", 55).value() == "a");
  CHECK(queue_of(directory, "c", 99).value() == "c");
  CHECK(queue_of(directory, "c", task_lane(1).last).value() == "b");
  CHECK(id_floor(directory, 1) == 50);
}

TEST_CASE("a task is found by its id after a restart, in the queue and the history, and by its long number") {
  QueueRig rig;
  rig.submit({{"ArrayTasks", "\"0-2\""}}, 3);
  const std::string id = std::to_string(kFirstTaskId + 101 + 1);
  CHECK(rig.queue({"ArrayBaseId"}).starts_with(fmt::format("1.0 {};", kFirstTaskId + 101)));
  rig.restart();
  CHECK(rig.submit({{"Dependency", "\"afternotok:" + id + "\""}}) == 2);
  CHECK(rig.wanted(2) == 0);
  CHECK(rig.act(id, JobAction::remove).changed == 1);
  CHECK(rig.wanted(2) == 1);
  CHECK(rig.act(std::to_string(task_number({1, 2})), JobAction::remove).changed == 1);
  rig.restart();
  CHECK(rig.list({.filter = job_named(id), .ended = true, .attributes = {"JobStatus"}}) == "1.1 3");
}

TEST_CASE("tasks in the queue never share an id, nor like-numbered ones its last four digits, round and round") {
  std::mt19937 random(7);
  std::map<int64_t, TaskIds> queued;
  TaskNumbers numbers([&](int64_t cluster) { return queued.contains(cluster); });
  const IdRange lane{kFirstTaskId, kFirstTaskId + 99'999};
  std::set<int64_t> endings;
  int64_t from = 0;
  int rounds = 0;
  int refused = 0;
  for (int64_t cluster = 1; cluster <= 3000; ++cluster) {
    const auto first = static_cast<int64_t>(random() % 3 == 0 ? random() % 1'000'000 : 0);
    const auto span = static_cast<int64_t>(random() % 4 == 0 ? random() % 30'000 : random() % 50);
    const std::optional<TaskIds> tasks = numbers.place({cluster, 0, first, first + span}, lane, from);
    refused += tasks ? 0 : 1;
    if (tasks) {
      REQUIRE(tasks->base + first >= lane.first);
      REQUIRE(tasks->base + first + span <= lane.last);
      REQUIRE(endings.insert(tasks->base % 10'000).second);
      rounds += tasks->base + first < from ? 1 : 0;
      from = tasks->base + first + span + 1;
      numbers.add(queued[cluster] = *tasks);
    }
    for (const auto& [number, ids] : queued) {
      for (const int64_t proc : {ids.first_proc, ids.last_proc})
        REQUIRE(numbers.resolve(JobId{ids.base + proc, 0}) == JobId{number, proc});
    }
    if (queued.size() > 8) queued.erase(std::next(queued.begin(), static_cast<int64_t>(random() % 8)));
  }
  CHECK(rounds > 10);
  CHECK(refused > 0);
}

}  // namespace
}  // namespace allot::submit
