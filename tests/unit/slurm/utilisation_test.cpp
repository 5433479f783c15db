// A report worked out by hand, in minutes, over the 100 from minute 100 to minute 200.
//
//   n1  4 CPUs, 16 GiB, there throughout, and drained from 160 to 180.
//   n2  8 CPUs, 64 GiB, first seen at 150, and in a MAINT reservation from 190 on.
//   alice (physics, beneath science) runs on 2 CPUs and 8 GiB of n1 from 80 to 170.
//   bob (science) waits for 8 CPUs and 4 GiB from 140, and runs on n2 from 150 to 180.
#include <cmath>

#include <doctest/doctest.h>

#include "config/accounts/tree.h"
#include "config/settings.h"
#include "schema/base/clock.h"
#include "schema/resources/tres_text.h"
#include "tools/slurm/cluster/usage_reports.h"

namespace allot::tools::slurm {
namespace {

WallTime at_minute(int64_t minute) {
  return from_unix_seconds(minute * 60);
}

Period minutes_between(int64_t from, int64_t until) {
  return {from * 60, until * 60};
}

MachineView two_machines() {
  Policy policy{.settings = config::parse_settings("NodeName=n1 CPUs=4 RealMemory=16384\n"
                                                   "NodeName=n2 CPUs=8 RealMemory=65536\n"
                                                   "PartitionName=all Nodes=n[1-2] Default=YES\n"
                                                   "PartitionName=big Nodes=n2 TRESBillingWeights=CPU=1.0,Mem=0.25G\n")
                                .value()
                                .settings};
  config::add_initial_accounts(policy.accounts);
  policy.accounts.accounts["science"] = {.name = "science", .parent = "root", .association = {.account = "science"}};
  policy.accounts.accounts["physics"] = {.name = "physics", .parent = "science", .association = {.account = "physics"}};
  policy.accounts.reservations["fans"] = {
      .start = at_minute(190), .nodes = {"n2"}, .whole_nodes = true, .flags = {"MAINT"}};
  return MachineView::of(
      policy, {{{.machine = {"n1"}, .first_seen = at_minute(1), .outages = {{at_minute(160), at_minute(180)}}}},
               {{.machine = {"n2"}, .first_seen = at_minute(150)}}});
}

std::vector<Attempt> two_jobs() {
  const Tres small = parse_tres("cpu=2,mem=8G,billing=2").value();
  const Tres wide = parse_tres("cpu=8,mem=4G,billing=9").value();
  return {{"alice", "physics", minutes_between(70, 80), minutes_between(80, 170), small, small, {"n1"}},
          {"bob", "science", minutes_between(140, 150), minutes_between(150, 180), wide, wide, {"n2"}}};
}

// Allocated, down, planned down, reserved, idle and reported.
std::string minutes_of(std::string_view resource, double unit = 1) {
  const MachineView view = two_machines();
  const Utilisation u =
      utilisation_of(resource, minutes_between(100, 200), view, config::Rulebook(view.policy), two_jobs());
  std::vector<std::string> figures;
  for (const double seconds : {u.allocated, u.down, u.planned_down, u.reserved, u.idle, u.reported})
    figures.push_back(std::to_string(std::llround(seconds / 60 / unit)));
  return join(figures, " ");
}

TEST_CASE("utilisation of CPUs") {
  // Allocated 2 * 70 + 8 * 30. Down 2 * 10 while alice's job ends, then 4 * 10. Planned down 8 * 10.
  // Reserved: the 2 that are free during bob's 10 minutes of waiting. Reported 4 * 100 + 8 * 50.
  CHECK_EQ(minutes_of("cpu"), "380 60 80 20 260 800");
}

TEST_CASE("every period of a reservation that repeats is counted") {
  MachineView view = two_machines();
  view.policy.accounts.reservations = {
      {"class",
       {.start = at_minute(40), .duration = Seconds(600), .nodes = {"n1"}, .whole_nodes = true, .flags = {"HOURLY"}}}};
  const Utilisation u = utilisation_of("cpu", minutes_between(225, 345), view, config::Rulebook(view.policy), {});
  // From 225 to 230, 280 to 290, and 340 to 345.
  CHECK_EQ(std::llround(u.reserved / 60), 4 * 20);
}

TEST_CASE("utilisation of memory, in GiB") {
  // Allocated 8 * 70 + 4 * 30. Down 8 * 10 + 16 * 10. Planned down 64 * 10. Reserved 4 * 10. Reported 16 * 100 + 64
  // * 50.
  CHECK_EQ(minutes_of("mem", 1024), "680 240 640 40 3200 4800");
}

TEST_CASE("a machine's billing is the highest of its partitions', and its CPUs where they have no weights") {
  // n1 is 4, and n2 is 8 + 64 / 4 = 24. Allocated 2 * 70 + 9 * 30. Reported 4 * 100 + 24 * 50.
  CHECK_EQ(minutes_of("billing"), "410 60 240 20 870 1600");
}

TEST_CASE("use by account adds up the tree, and users are ranked") {
  const MachineView view = two_machines();
  const config::Rulebook rules(view.policy);
  const std::vector<Attempt> attempts = two_jobs();
  const auto lines = [&](std::string_view name) {
    std::vector<std::string> texts;
    for (const UsageReport& report : usage_reports()) {
      if (report.name != name) continue;
      for (const ReportLine& line : report.lines({view, rules, attempts, minutes_between(100, 200), {"cpu"}}))
        texts.push_back(fmt::format("{}/{}={}", line.account, line.user, line.figures.allocated / 60));
    }
    return join(texts, " ");
  };
  CHECK_EQ(lines("AccountUtilizationByUser"), "root/=380 science/=380 science/bob=240 physics/=140 physics/alice=140");
  CHECK_EQ(lines("TopUsage"), "science/bob=240 physics/alice=140");
}

TEST_CASE("a licence is read from the record, and from the attempts only for the time before that began") {
  MachineView view = two_machines();
  view.policy.settings.tokens.limits["vcs"].maximum = Amount::whole(2);
  const config::Rulebook rules(view.policy);
  std::vector<Attempt> attempts = two_jobs();
  attempts[0].allocated["license/vcs"] = Amount::whole(1);
  ReportInput input{view, rules, attempts, minutes_between(100, 200), {"license/vcs"}};
  input.record_began = minutes_between(0, 120).until;
  input.recorded["license/vcs"] = {.available_s = 320 * 60,
                                   .used_s = 30 * 60,
                                   .outside_s = 80 * 60,
                                   .kept_s = 5 * 60,
                                   .parties = {{"alice", "physics", 10 * 60}, {"carol", "science", 20 * 60}}};
  const Utilisation u = usage_reports().front().lines(input).at(0).figures;
  // Before minute 120, alice holds one seat of today's two for 20 minutes.
  CHECK_EQ(fmt::format("{} {} {} {} {}", u.allocated / 60, u.down / 60, u.reserved / 60, u.idle / 60, u.reported / 60),
           "50 80 5 225 360");
  const std::vector<ReportLine> users = usage_reports().back().lines(input);
  CHECK_EQ(fmt::format("{}={} {}={}", users.at(0).user, users.at(0).figures.allocated / 60, users.at(1).user,
                       users.at(1).figures.allocated / 60),
           "alice=30 carol=20");
}

}  // namespace
}  // namespace allot::tools::slurm
