#include <doctest/doctest.h>

#include "schema/base/clock.h"
#include "tests/unit/containing.h"
#include "tools/native/report/limit_plots.h"

namespace allot::tools::native {
namespace {

const std::string kHostileName = "=<b>\"x\",\x1b[2J";

LimitHistory one_hour_of_vcs() {
  const WallTime from = from_unix_seconds(1'800'000'000);
  const Amount one = Amount::whole(1);
  const LimitSums sums{
      .available_s = 14400,
      .used_s = 5400,
      .outside_s = 1800,
      .full_s = 90,
      .waited_s = 30.5,
      .maximum = one * 4,
      .peak = one * 3,
      .peak_with_outside = one * 4,
      .parties = {{kHostileName, "lab", 1800, 30.5, one, one * 3}, {"bob", "lab", 3600, 0, one * 2, one * 3}},
      .seconds = 3600};
  return {from, false, from, from + Seconds{3600}, {{{"vcs", "", "license/vcs", true}, sums, {{from, sums}}}}};
}

TEST_CASE("a report's lines are the limit's, each user's or each account's") {
  const LimitHistory history = one_hour_of_vcs();
  const auto table = [&](SplitBy split) { return limit_report_table(make_limit_report(history, history.from, split)); };
  CHECK(table(SplitBy::nothing).at(1) ==
        std::vector<std::string>{"vcs", "4", "1.5", "3", "4.0h", "1.5h", "30m", "50%", "1m30s", "31s"});
  CHECK(table(SplitBy::user).at(1) == std::vector<std::string>{"vcs", "bob", "1", "2", "1.0h", "25%", "0s"});
  CHECK(table(SplitBy::account).at(1) == std::vector<std::string>{"vcs", "lab", "1.5", "3", "1.5h", "38%", "31s"});
}

TEST_CASE("a name stays text in every form of a report") {
  LimitHistory history = one_hour_of_vcs();
  history.limits[0].id.limit = "<script>";
  const LimitReport report = make_limit_report(history, history.from, SplitBy::user);
  CHECK(limit_report_csv(report) ==
        Containing{R"(,"'=<b>""x"",?[2J",1800000000,1800003600,4,14400,1800,1800,1,4,90,30.5,)"});
  CHECK(limit_report_json(report) == Containing{R"("user": "=<b>\"x\",\u001b[2J")"});
  CHECK(limit_report_text(report).find('\x1b') == std::string::npos);
  const std::string html = limit_report_html(report, history, history);
  CHECK(html == Containing{"<td>=&#60;b&#62;&#34;x&#34;,?[2J</td>"});
  CHECK(html == Containing{"By weekday"});
  CHECK(html.find("<script") == std::string::npos);
}

TEST_CASE("a report says what the record lacks, and what it estimates") {
  LimitHistory history = one_hour_of_vcs();
  CHECK(make_limit_report(history, history.from, SplitBy::nothing).notes.empty());
  history.limits[0].total.grain = Seconds{3600};
  const std::string text = limit_report_text(make_limit_report(history, history.from - Seconds{1}, SplitBy::nothing));
  CHECK(text == Containing{"The record began at "});
  CHECK(text == Containing{"inside a summed entry of 1h"});
}

}  // namespace
}  // namespace allot::tools::native
