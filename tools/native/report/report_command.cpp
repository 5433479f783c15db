#include <algorithm>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "tools/cli/html.h"
#include "tools/client/client.h"
#include "tools/native/commands.h"
#include "tools/native/report/limit_plots.h"

namespace allot::tools::native {
namespace {

constexpr std::chrono::days kUsualPeriod{30};

struct ReportChoices {
  GetLimitHistory query;
  SplitBy split = SplitBy::nothing;
  std::string page;  // the file for --html; empty is standard output
};

Result<std::optional<WallTime>> time_option(const Arguments& arguments, std::string_view name, WallTime now) {
  const std::optional<std::string> text = arguments.value(name);
  if (!text) return std::optional<WallTime>();
  const Result<WallTime> time = parse_timestamp(*text, now, Bias::past);
  if (time) return std::optional(*time);
  return fail("--{}: '{}' is not a date or time; write it like 2027-03-01, 2027-03-01T08:00, today or now-7days", name,
              printable(*text));
}

Status read_period(const Arguments& arguments, GetLimitHistory& query) {
  const WallTime now = read_clocks().wall;
  ALLOT_ASSIGN(const std::optional<WallTime> since, time_option(arguments, "since", now));
  ALLOT_ASSIGN(query.until, time_option(arguments, "until", now));
  query.from = since.value_or(std::min(query.until.value_or(now), now) - kUsualPeriod);
  if (query.from > now) return fail("--since: {} is in the future", format_timestamp(query.from));
  if (query.until && *query.until <= query.from) {
    return fail("the period is empty: --until, {}, is not after --since, {}", format_timestamp(*query.until),
                format_timestamp(query.from));
  }
  if (query.until >= now) query.until.reset();
  return {};
}

Result<SplitBy> read_split(const Arguments& arguments) {
  const std::optional<std::string> word = arguments.value("by");
  if (!word) return SplitBy::nothing;
  if (iequals(*word, "user")) return SplitBy::user;
  if (iequals(*word, "account")) return SplitBy::account;
  return fail("--by: '{}' is not user or account{}", printable(*word), suggestion(*word, {"user", "account"}));
}

Result<ReportChoices> read_report_choices(const Arguments& arguments) {
  if (arguments.operands.empty()) return fail("say what to report on: `allot report limits`");
  if (const std::string& subject = arguments.operands.front(); subject != "limits") {
    return fail("there is no report on '{0}'; for a limit of that name, run `allot report limits {0}`{1}",
                printable(subject), suggestion(subject, {"limits"}));
  }
  if (int{arguments.has("json")} + int{arguments.has("csv")} + int{arguments.has("html")} > 1)
    return fail("choose one of --json, --csv and --html");
  ReportChoices choices{.page = arguments.value("html").value_or("")};
  for (auto word = arguments.operands.begin() + 1; word != arguments.operands.end(); ++word) {
    if (arguments.has("html") && choices.page.empty() && (iends_with(*word, ".html") || iends_with(*word, ".htm"))) {
      choices.page = *word;
      continue;
    }
    for (std::string& name : split_list(*word, ",")) choices.query.names.push_back(std::move(name));
  }
  ALLOT_TRY(read_period(arguments, choices.query));
  ALLOT_ASSIGN(choices.split, read_split(arguments));
  choices.query.with_parties = choices.split != SplitBy::nothing;
  return choices;
}

Status write_report_page(Client& client, const LimitReport& report, const LimitHistory& history,
                         const std::string& path) {
  LimitHistory hours;
  if (!history.limits.empty()) {
    ALLOT_ASSIGN(hours, client.call<LimitHistory>(hours_to_plot(history)));
  }
  const std::string html = limit_report_html(report, history, hours);
  if (!path.empty()) return save_page(path, html);
  fmt::print("{}", html);
  return {};
}

Result<int> report_main(const Arguments& arguments) {
  ALLOT_ASSIGN(const ReportChoices choices, read_report_choices(arguments));
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(LimitHistory history, client.call<LimitHistory>(choices.query));
  drop_idle_limits(history, !choices.query.names.empty());
  const LimitReport report = make_limit_report(history, choices.query.from, choices.split);
  if (arguments.has("html")) {
    ALLOT_TRY(write_report_page(client, report, history, choices.page));
  } else if (arguments.has("json") || arguments.has("csv")) {
    fmt::print("{}", arguments.has("json") ? limit_report_json(report) : limit_report_csv(report));
    // These forms have no place for a note, and a pool that is no older than its record has missed nothing.
    if (history.pool_is_older && choices.query.from < history.began)
      warn(fmt::format("the record began at {}, and has nothing from before then", format_timestamp(history.began)));
  } else {
    fmt::print("{}", limit_report_text(report));
  }
  return 0;
}

}  // namespace

Command report_command() {
  return {
      .name = "report",
      .summary = "Report how licences and other limits were used over a period",
      .usage = "limits [options] [LIMIT...]",
      .options =
          {
              {"since", 0, Takes::value, "TIME", "such as 2027-03-01 or now-7days; by default 30 days before the end"},
              {"until", 0, Takes::value, "TIME", "by default now"},
              {"by", 0, Takes::value, "WHOM", "a line for each `user` or each `account`"},
              {"csv", 0, Takes::nothing, "", "as CSV"},
              {"json", 0, Takes::nothing, "", "as JSON"},
              {"html", 0, Takes::optional_value, "FILE", "as one page, with plots by hour and weekday"},
          },
      .notes =
          "AVAILABLE, USED and OUTSIDE are seats times time: two seats for an hour are 2.0h. FULL is how long no seat\n"
          "was free, and WAITED is jobs times the time that they waited for the limit.",
      .examples =
          "allot report limits\n"
          "allot report limits matlab --since 2027-01-01 --until 2027-04-01 --by account\n"
          "allot report limits matlab --html matlab.html",
      .run = report_main,
      .heading = Heading::pool,
  };
}

}  // namespace allot::tools::native
