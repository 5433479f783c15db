#include "negotiator/core/licences/probe_report.h"

#include <array>

#include <doctest/doctest.h>

#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot::negotiator {
namespace {

const std::string kLmstat = R"(lmutil - Copyright
Flexible License Manager status on Tue 3/2/2027 09:30

License server status: 27000@one,27000@two,27000@three
    License file(s) on one: /opt/licences/chips.dat:

one: license server UP v11.19
two: license server UP (MASTER) v11.19
three: Cannot connect to license server system. (-15,570:115 "Operation now in progress")

Vendor daemon status (on two):

    simd: UP v11.19
Feature usage info:

Users of Sim:  (Total of 20 licenses issued;  Total of 12 licenses in use)

  "Sim" v2.0, vendor: simd, expiry: 1-jan-2030
  vendor_string: the night shift is down to 2
  floating license

	2 RESERVATIONs for HOST n1 (two/27000)
	1 RESERVATION for GROUP cad (two/27000)
    erin desk1 /dev/tty (v2.0) (two/27000 101), start Tue 3/2 9:00, 4 licenses  (linger: 60 / 600)
    erin desk1 desk1:0.0 tag_7 (v2.0) (two/27000 102), start Tue 3/2 9:05, PID: 4711

  "Sim" v3.0, vendor: simd, expiry: 1-jan-2031
  floating license

    "Ann Lee" pc7 (v3.0) (two/27000 201), start Tue 3/2 9:10, 3 licenses
    fred desk2 x), start 9:00, 9 licenses (v3.0) (two/27000 202), start Tue 3/2 9:11
    gus desk3 /dev/pts/1 (v3.0) (two/27000 203) queued for 10 licenses

Users of Lone:  (Total of 1 license issued;  Total of 1 license in use)

Users of View:  (Uncounted, node-locked)

    erin desk1 /dev/tty (v1.0) (two/27000 301), start Tue 3/2 9:00

Users of Old:  (Error: 5 licenses, unsupported by licensed server)

Users of features served by simd:
Feature "Mesh" v1.0, vendor: simd, expiry: permanent (Total of 8 licenses issued;  Total of 3 floating non-reserved licenses in use)
    (Total of 0 users queued;  Total of 2 licenses reserved)
)";

const std::string kRlmstat = R"(rlmutil v15.1

	rlm status on farm (port 5053), up 2d 01:00:00

	--------- ISV servers ----------
	   Name           Port Running Restarts
	paint            40001   Yes      0

	------------------------

	paint license pool status on farm (port 40001)

	render v1.0, pool: 1
		count: 10, # reservations: 2, inuse: 4, exp: permanent
		obsolete: 0, min_remove: 120, total checkouts: 57
	render v2.0, pool: 2
		count: 5, # reservations: 0, inuse: 1, exp: 1-jan-2030
		obsolete: 0, min_remove: 120, total checkouts: 3
	view v1.0
		UNCOUNTED, inuse: 2

	------------------------

	paint license usage status on farm (port 40001)

	render v1.0: erin@desk1.example.org 3/0 at 03/02 09:00  (handle: 4a)
	render v1.0: ann@corp lee@pc7 0/1 at 03/02 09:01  (handle: 4b)
	render v2.0: erin@desk1.example.org 1/0 at 03/02 09:02  (handle: 4c)
)";

const std::string kSecondServer =
    "License server status: 27000@far\nfar: license server UP (MASTER) v11.19\n"
    "Users of Lone:  (Total of 4 licenses issued;  Total of 2 licenses in use)\n";
const std::string kServerDown =
    "Flexible License Manager status on Tue 3/2/2027 09:30\n"
    "Error getting status: Cannot connect to license server system. (-15,570)\n";

std::string answer_in_words(const std::string& feature, const posix::Finished& finished, ReportFormat format) {
  const TokenAnswer answer = read_probe({.format = format, .features = {{"t", feature}}}, finished).at("t");
  if (const auto* error = std::get_if<Error>(&answer)) return error->message;
  if (const auto* refusal = std::get_if<NotServed>(&answer)) return refusal->why;
  if (const auto* seats = std::get_if<Amount>(&answer)) return to_string(*seats) + " outside";
  const auto& use = std::get<FeatureUse>(answer);
  std::string words = fmt::format("{} of {}", to_string(use.in_use), use.issued ? to_string(*use.issued) : "any");
  constexpr std::array kUses = {"out", "reserved", "queued"};
  for (const SeatLine& line : use.lines)
    words += fmt::format("; {} {} {}@{}", line.seats, kUses.at(static_cast<size_t>(line.use)), line.user, line.host);
  return words;
}

std::string reading_of(const std::string& feature, const std::string& output, ReportFormat format = ReportFormat::any) {
  return answer_in_words(feature, {.output = output}, format);
}

TEST_CASE("an lmstat report gives checkouts, reservations and queued requests, with any line ends") {
  std::string from_windows;
  for (const char c : kLmstat) from_windows += c == '\n' ? "\r\n" : std::string(1, c);
  for (const std::string& report : {kLmstat, from_windows}) {
    CHECK(reading_of("sim", report) ==
          "12 of 20; 10 queued gus@desk3; 3 out Ann Lee@pc7; 5 out erin@desk1; 1 out fred@desk2; 2 reserved @n1; "
          "1 reserved GROUP cad@");
    CHECK(reading_of("lone@flex", report) == "1 of 1");
    CHECK(reading_of("View", report) == "1 of any; 1 out erin@desk1");
    CHECK(reading_of("Mesh", report) == "5 of 8");
  }
}

TEST_CASE("an rlmstat report sums a product's pools, and counts its reservations once") {
  for (const std::string& report : {kRlmstat, kRlmstat + kRlmstat}) {
    CHECK(reading_of("render", report) ==
          "6 of 15; 1 out ann@corp lee@pc7; 4 out erin@desk1.example.org; 1 reserved @");
    CHECK(reading_of("view", report, ReportFormat::rlm) == "2 of any");
  }
  CHECK(reading_of("render", kRlmstat, ReportFormat::flexlm) == "failed: its report needs Format=rlm");
  CHECK(reading_of("Sim", kLmstat, ReportFormat::rlm) == "failed: its report needs Format=flexlm");
}

TEST_CASE("the servers of one report add up, but for one that is down or is told twice") {
  CHECK(reading_of("Lone", kLmstat + kSecondServer) == "3 of 5");
  CHECK(reading_of("Lone", kSecondServer + kLmstat + kSecondServer) == "3 of 5");
  CHECK(answer_in_words("Lone", {.exit_code = 241, .output = kSecondServer + kServerDown}, ReportFormat::flexlm) ==
        "2 of 4");
  CHECK(reading_of("Sim", kSecondServer + kServerDown).starts_with("reports the server down: Error getting status"));
}

TEST_CASE("a feature is not served while its server or its vendor's daemon is down") {
  const std::string figures = "Users of Sim:  (Total of 4 licenses issued;  Total of 0 licenses in use)\n";
  const std::string vendors = "lic: license server UP\nVendor daemon status (on lic):\n";
  const std::string simd_down = "simd: The desired vendor daemon is down. (-97,121)\n";
  for (const std::string& report :
       {kServerDown, "lic: license server DOWN\n" + figures, vendors + simd_down + figures,
        vendors + "other: UP v11\n" + simd_down + figures + "\"Sim\" v1, vendor: simd\n",
        std::string("Error connecting to \"rlm\" server\n"), std::string("\tpaint   40001   No   10\n")}) {
    CAPTURE(report);
    CHECK(reading_of("Sim", report).starts_with("reports the server down: "));
  }
  CHECK(answer_in_words("Sim", {.exit_code = 1, .errors = kServerDown}, ReportFormat::flexlm)
            .starts_with("reports the server"));
  CHECK(reading_of("Sim", vendors + "simd: UP v11\nother: The desired vendor daemon is down.\n" + figures) == "0 of 4");
  CHECK(reading_of("Old", kLmstat).starts_with("reports that Old is not served: (Error: 5 licenses"));
  CHECK(reading_of("mash", kLmstat) == "reports no feature named mash (did you mean Mesh?)");
  CHECK(reading_of("ansys", kSecondServer) == "reports no feature named ansys, only Lone");
}

TEST_CASE("a report that breaks off does not say that the later features are gone") {
  const std::string broken = kSecondServer + "Users of Sim:  (Total of 8 licenses issued;  Tot";
  CHECK(reading_of("ansys", broken) == "failed: its report breaks off before it gives ansys");
  CHECK(reading_of("Lone", broken) == "2 of 4");
  CHECK(reading_of("ansys", broken + "\n") == "reports no feature named ansys, only Lone, Sim");
}

TEST_CASE("a feature that two servers have is offered once as a hint") {
  const std::string other = "License server status: 1@b\nUsers of Lone: (Total of 1 issued; Total of 0 in use)\n";
  CHECK(reading_of("ansys", kSecondServer + other) == "reports no feature named ansys, only Lone");
}

TEST_CASE("only a probe may print a number") {
  CHECK(reading_of("a", " 3\n") == "3 outside");
  CHECK(reading_of("a", "3\n", ReportFormat::flexlm) == "failed: it printed no lmstat report of a feature: 3");
}

TEST_CASE("a command's failure is told in its own words") {
  const auto words = [](const posix::Finished& finished) {
    return answer_in_words("Sim", finished, ReportFormat::any);
  };
  CHECK(words({.exit_code = 127, .errors = "sh: lmutil: not found\n"}) ==
        "failed: it exited with 127: sh: lmutil: not found");
  CHECK(words({.exit_code = 1, .output = "No licence\x1b[2J file\n(-1,359)\n"}) ==
        "failed: it exited with 1: No licence?[2J file / (-1,359)");
  CHECK(words({.exit_code = 2, .output = "0"}) == "failed: it exited with 2: 0");
  CHECK(words({.exit_code = 137, .timed_out = true, .output = kLmstat}).starts_with("failed: it timed out"));
  CHECK(words({.output = kLmstat + std::string(posix::kMaxCapturedBytes, ' ')}) == "failed: it printed 16 MiB or more");
  CHECK(words({.exit_code = 1, .errors = std::string(1 << 20, 'x')}).size() < 300);
}

TEST_CASE("what cannot be read is an error, never zero seats") {
  for (const char* output :
       {"", "-1", "many", "Users of Sim:  (Total of 1,000 licenses issued;  Total of 0 licenses in use)",
        "Users of Sim:  (Total of 4 licenses issued;  Total of -2 licenses in use)",
        "Users of Sim:  (Total of 99999999999999999999 licenses issued;  Total of 0 licenses in use)"}) {
    CAPTURE(output);
    CHECK(reading_of("Sim", output).starts_with("failed: "));
  }
}

TEST_CASE("a report that is cut short anywhere shows no more free seats than the whole one") {
  const std::string rlm = "render v1.0\n count: 30, # reservations: 0, inuse: 22, exp: permanent\n";
  for (const auto& [report, feature] : {std::pair(kLmstat, "Sim"), std::pair(rlm, "render")}) {
    for (size_t length = 0; length <= report.size(); ++length) {
      const ProbeAnswers answers = read_probe({.format = ReportFormat::any, .features = {{"t", feature}}},
                                              posix::Finished{.output = report.substr(0, length)});
      if (const auto* use = std::get_if<FeatureUse>(&answers.at("t")))
        REQUIRE(use->issued.value() - use->in_use == Amount::whole(8));
    }
  }
}

}  // namespace
}  // namespace allot::negotiator
