#include <doctest/doctest.h>

#include "schema/base/clock.h"
#include "tests/unit/containing.h"
#include "tools/native/explanation_text.h"
#include "tools/native/job_tables.h"
#include "tools/native/pool_tables.h"
#include "tools/native/top_screen.h"
#include "tools/native/wording.h"

namespace allot::tools::native {
namespace {

ListedJobs listed(int64_t first, int64_t count, std::string_view ad) {
  return {"host", 7, {first, count, 1}, std::make_shared<const classad::Ad>(classad::Ad::parse(ad).value())};
}

Blocker full_licence() {
  return {.kind = BlockKind::token,
          .limit = "matlab",
          .wanted = Amount::whole(1),
          .used = Amount::whole(2),
          .maximum = Amount::whole(2),
          .origin = "site.conf:3",
          .holders = {{.job = {1, 0}, .user = "bob", .ends = from_unix_seconds(160)}, {.job = {1, 1}, .user = "bob"}}};
}

}  // namespace

TEST_CASE("the queue's table joins like jobs and leaves out empty columns") {
  const char* waiting =
      R"([Owner = "alice"; JobStatus = 1; Cmd = "/bin/sleep"; Arguments = "1d"; QDate = 40; LastRejMatchReason = "full"])";
  const char* running =
      R"([Owner = "alice"; JobStatus = 2; JobBatchName = "a\033[2Jb"; JobCurrentStartDate = 95; AllocNodes = "n1,n2"])";
  CHECK(queue_table({listed(0, 1, running), listed(1, 1, waiting), listed(2, 98, waiting)}, from_unix_seconds(100)) ==
        "ID      USER   STATE    TIME  NEEDS  NAME      WHERE OR WHY\n"
        "7.0     alice  running  5s    1 CPU  a?[2Jb    n[1-2]\n"
        "7.1-99  alice  waiting  1m    1 CPU  sleep 1d  full\n"
        "\n100 jobs: 1 running, 99 waiting\n");
}

TEST_CASE("the table of limits shows what is free and who holds the rest") {
  CHECK(limit_table({{{full_licence(), 5}}}) ==
        "LIMIT   USED  MAX  FREE                WAITING  SET AT       HELD BY\n"
        "matlab  2     2    0     [##########]  5        site.conf:3  bob (1.0, 1.1)\n");
}

TEST_CASE("an explanation gives the figures, the origin, the holders and the remedy") {
  const Explanation explanation = {.state = "waiting",
                                   .summary = "a limit is full",
                                   .blockers = {full_licence()},
                                   .machines = 3,
                                   .conditions = {{"memory", 1, 2}},
                                   .place_in_line = 4,
                                   .remedies = {"raise it to 3"}};
  const std::string text = explanation_text(explanation, {2, 0}, from_unix_seconds(100));
  for (const char* part : {"Job 2.0 (waiting): a limit is full", "2 of 2", "site.conf:3", "bob (1.0, 1.1)", "in 1m",
                           "Of 3 machines", "Place in line: 4", "raise it to 3"})
    CHECK(text == Containing{part});
}

TEST_CASE("top fits any screen, and keeps the limit that jobs wait on") {
  PoolView view;
  view.limits.limits.assign(50, {{.kind = BlockKind::token, .limit = "idle", .maximum = Amount::whole(1)}});
  view.limits.limits.push_back({full_licence(), 5});
  view.machines.machines.assign(50, {.record = {.machine = {.name = "n1"}}, .responding = true});
  for (const size_t height : {1, 5, 24}) {
    const std::string screen = top_screen(view, {}, 40, height);
    const std::vector<std::string_view> lines = split_exact(screen, '\n');
    CHECK(lines.size() <= height);
    for (const std::string_view line : lines) CHECK(line.size() <= 40);
  }
  CHECK(top_screen(view, {}, 80, 24) == Containing{"matlab"});
  CHECK(top_screen(view, {}, 80, 24) == Containing{"MACHINE"});
}

TEST_CASE("text is shortened between characters") {
  CHECK(shortened("ééééé", 5) == "ééééé");
  CHECK(shortened("éééééé", 5) == "éé...");
}

}  // namespace allot::tools::native
