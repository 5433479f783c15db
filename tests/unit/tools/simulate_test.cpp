#include <random>

#include <doctest/doctest.h>
#include <unistd.h>
#include <zlib.h>

#include "config/accounts/edit.h"
#include "config/settings.h"
#include "startd_agent/core/machine_shape.h"
#include "tools/simulate/study_report.h"

namespace allot::tools {
namespace {

template <class Reader>
Result<Workload> read_text(Reader reader, const std::string& text, const char* mode = "wT") {
  std::string path = "/tmp/allot-log-XXXXXX";
  gzFile file = gzdopen(mkstemp(path.data()), mode);
  gzwrite(file, text.data(), static_cast<unsigned>(text.size()));
  gzclose(file);
  Result<Workload> workload = reader(path);
  unlink(path.c_str());
  return workload;
}

std::string swf_row(int64_t submit, int64_t run, int64_t size, int64_t limit, int64_t user = 1) {
  return fmt::format("1 {} -1 {} -1 -1 -1 {} {} -1 1 {} 1 -1 -1 -1 -1 -1\n", submit, run, size, limit, user);
}

SimulatedPool pool_of(const std::string& config) {
  SimulatedPool pool{{0, config::parse_settings("PriorityType=priority/basic\n" + config).value().settings,
                      config::initial_accounts()}};
  for (const NodeSpec& node : pool.policy.settings.nodes)
    pool.machines.push_back(agent::shape_machine(node.name, pool.policy.settings, {}));
  return pool;
}

std::vector<int64_t> waits_of(const Replay& replay) {
  std::vector<int64_t> waits;
  waits.reserve(replay.fates.size());
  for (const std::optional<JobFate>& fate : replay.fates) waits.push_back(fate ? fate->wait / Seconds{1} : -1);
  return waits;
}

TEST_CASE("a short job passes a blocked one under backfill, and not in strict order") {
  const Workload log =
      read_text(read_swf, "; a comment\n" + swf_row(0, 100, 3, 100) + swf_row(1, 50, 4, 50) + swf_row(2, 500, 1, 20),
                "w")
          .value();
  const Replay strict = replay(log, pool_of("NodeName=n1 CPUs=4\nSchedulerType=sched/builtin"));
  CHECK(waits_of(strict) == std::vector<int64_t>{0, 99, 148});
  const Replay easy = replay(log, pool_of("NodeName=n1 CPUs=4\nSchedulerType=sched/backfill"));
  CHECK(waits_of(easy) == std::vector<int64_t>{0, 99, 0});

  const Figures figures = figures_of(easy);
  CHECK(figures.mean_wait_s == doctest::Approx(33));
  CHECK(figures.mean_bounded_slowdown == doctest::Approx((1 + 149.0 / 50 + 1) / 3));
  CHECK(figures.utilization == doctest::Approx((300 + 200 + 20) / (4 * 150.0)));
}

TEST_CASE("strict order gives the waits of a plain first-come, first-served loop, on a random log") {
  constexpr int64_t kCpus = 16;
  std::mt19937_64 random(7);
  std::string text;
  std::vector<int64_t> expected;
  std::multimap<int64_t, int64_t> ends;
  for (int64_t job = 0, submit = 0, start = 0, idle = kCpus; job < 400;
       ++job, submit += static_cast<int64_t>(random() % 60)) {
    const auto size = static_cast<int64_t>(1 + random() % kCpus);
    const auto run = static_cast<int64_t>(1 + random() % 80);
    text += swf_row(submit, run, size, 100);
    for (start = std::max(start, submit); idle < size; ends.erase(ends.begin())) {
      start = std::max(start, ends.begin()->first);
      idle += ends.begin()->second;
    }
    idle -= size;
    ends.emplace(start + run, size);
    expected.push_back(start - submit);
  }
  CHECK(waits_of(replay(read_text(read_swf, text).value(),
                        pool_of("NodeName=n1 CPUs=16\nSchedulerType=sched/builtin"))) == expected);
}

TEST_CASE("rows with no run time or size, or larger than the pool, are dropped and counted") {
  const Workload log =
      read_text(read_swf, swf_row(0, -1, 1, 9) + swf_row(0, 5, -1, 9) + swf_row(0, 5, 5, 9) + swf_row(0, 5, 4, -1))
          .value();
  const Replay result = replay(log, pool_of("NodeName=n[1-2] CPUs=2"));
  CHECK(figures_of(result).jobs == 1);
  CHECK(result.dropped == LeftOut{{"larger than the pool", 1}, {"no run time", 1}, {"no size", 1}});
}

TEST_CASE("a malformed row is reported by its line") {
  CHECK(read_text(read_swf, swf_row(0, 1, 1, 1) + "\n1 2 3\n")
            .error()
            .message.ends_with(":3: a row has 18 fields, and this one has 3"));
  CHECK(read_text(read_sacct, "Submit|Elapsed|NCPUS\nsoon|1|1\n").error().message.find(":2: Submit") !=
        std::string::npos);
}

TEST_CASE("a study shows who gains, what was waited for, and what one more licence buys") {
  const Workload log = read_text(read_sacct,
                                 "\xEF\xBB\xBFJobID|User|Submit|Elapsed|Timelimit|AllocTRES\r\n"
                                 "1|alice|2027-01-01T00:00:00|00:10:00|01:00:00|cpu=1,license/vcs=1,node=1\r\n"
                                 "1.batch||2027-01-01T00:00:00|00:10:00||cpu=1,node=1\r\n"
                                 "2|<bob>|2027-01-01T00:00:00|00:10:00|UNLIMITED|cpu=1,license/vcs=1,node=1\r\n"
                                 "3|carol|2027-01-01T00:00:00|00:10:00|UNLIMITED|cpu=1,license/vcs=1,node=1")
                           .value();
  const Study study =
      run_study(log, pool_of("NodeName=n1 CPUs=4\nVCS_LIMIT = 2"), pool_of("NodeName=n1 CPUs=4\nVCS_LIMIT = 1"));
  CHECK(waits_of(study.present.value()) == std::vector<int64_t>{0, 600, 1200});
  CHECK(study.users.front().user == "<bob>");
  CHECK(study.users.front().change_s() == -600);
  CHECK(study.proposed.wait_by_cause.at("limit vcs") == Seconds{600});
  CHECK(study.one_more.at(0).saved_wait_s == 600);
  CHECK(study_text(study).find("gains 10m") != std::string::npos);
  CHECK(study_html(study, "log").find("<bob>") == std::string::npos);
}

TEST_CASE("a field or a row of sacct's that cannot be read is passed over, with a warning") {
  const Workload log = read_text(read_sacct,
                                 "JobID|Submit|Start|End|Elapsed|Timelimit|AllocTRES\n"
                                 "1|2027-01-01T00:00:00|||00:10:00|INVALID|cpu=1,energy=18446744073709551614\n"
                                 "2|2027-01-01T00:00:00|2027-01-01T00:00:00|2027-01-01T00:01:00|INVALID||cpu=2,mem=?\n"
                                 "3|soon|||00:10:00||cpu=1\n"
                                 "4|a|b|2027-01-01T00:00:00|||00:10:00||cpu=1\n")
                           .value();
  REQUIRE(log.jobs.size() == 2);
  CHECK(!log.jobs[0].request.facts.time_limit);
  CHECK(log.jobs[1].run_time == Seconds{60});
  CHECK(log.jobs[1].request.per_machine == Tres{{"cpu", Amount::whole(2)}});
  CHECK(log.dropped == LeftOut{{"unreadable row", 2}});
  REQUIRE(log.warnings.size() == 4);
  CHECK(log.warnings[0].find(":2: Timelimit") != std::string::npos);
}

TEST_CASE("a user whose jobs would never start comes first, however the others' waits change") {
  const Workload log =
      read_text(read_swf, swf_row(0, 100, 4, 100, 1) + swf_row(1, 10, 1, 10, 1) + swf_row(2, 10, 1, 10, 2)).value();
  const Study study =
      run_study(log, pool_of("NodeName=n1 CPUs=4\nLimitName=cap Per=user Max=cpu:2"), pool_of("NodeName=n1 CPUs=4"));
  CHECK(study.users.front().user == "user1");
  CHECK(study.users.front().change_s() < 0);
  CHECK(study_text(study).find("loses: 1 job would never start") != std::string::npos);
}

TEST_CASE("seats are varied downward and upward, also past what a server issues") {
  std::string text = "Submit|Elapsed|AllocTRES\n";
  for (int job = 0; job < 3; ++job) text += "2027-01-01T00:00:00|00:10:00|cpu=1,license/vcs=1\n";
  SimulatedPool pool = pool_of("NodeName=n1 CPUs=4\nVCS_LIMIT = 9\nVCS_LIMIT_PROBE = true");
  pool.issued["license/vcs"] = Amount::whole(2);
  const SeatCurve curve = vary_seats(read_text(read_sacct, text).value(), pool, parse_seat_range("VCS = 0..3").value());
  std::vector<std::pair<int64_t, double>> found;
  found.reserve(curve.points.size());
  for (const auto& [seats, figures] : curve.points) found.emplace_back(figures.dropped, figures.mean_wait_s);
  CHECK(found == std::vector<std::pair<int64_t, double>>{{3, 0}, {0, 600}, {0, 200}, {0, 0}});
  CHECK(curve.now == Amount::whole(2));
  CHECK(study_html({.curves = {curve}}, "log").find("Mean wait, by seats of vcs") != std::string::npos);

  CHECK(parse_seat_range("vcs=8,2..6:2,4").value().seats == std::vector<int64_t>{2, 4, 6, 8});
  for (const char* bad : {"vcs", "=2", "vcs=", "vcs=4..2", "vcs=1..4:0", "vcs=-1..2", "vcs=1.5", "vcs=1..1000"})
    CHECK(!parse_seat_range(bad));
}

TEST_CASE("sacct's columns read as its parsable form does") {
  const Workload log = read_text(read_sacct,
                                 "JobID     User              Submit    Elapsed      NCPUS \n"
                                 "----- -------- ------------------- ---------- ---------- \n"
                                 "1        alice 2027-01-01T00:00:00 1-00:00:00          4 \n")
                           .value();
  CHECK(log.jobs.at(0).request.facts.user == "alice");
  CHECK(log.jobs.at(0).run_time == Seconds{86'400});
  CHECK(log.jobs.at(0).request.per_machine.at("cpu").floor() == 4);
}

}  // namespace
}  // namespace allot::tools
