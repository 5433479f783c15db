#include "tools/native/report/limit_report.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "tools/native/wording.h"

namespace allot::tools::native {
namespace {

using Ordered = nlohmann::ordered_json;

// Sums that should cancel leave less than this.
constexpr double kNoTime = 1e-6;

bool is_idle(const LimitPast& past) {
  const LimitSums& sums = past.total;
  return !sums.maximum && sums.used_s < kNoTime && sums.outside_s < kNoTime && sums.waited_s < kNoTime;
}

// The largest user first.
void add_party_lines(LimitReport& report, const LimitPast& past) {
  LimitSums none = past.total;
  none.parties.clear();
  none.used_s = none.waited_s = 0;
  none.peak = {};
  std::map<std::string, LimitSums> parties;
  for (const PartySums& party : past.total.parties) {
    if (party.used_s < kNoTime && party.waited_s < kNoTime) continue;
    const bool by_user = report.split == SplitBy::user;
    LimitSums& sums = parties.try_emplace(by_user ? party.user : party.account, none).first->second;
    sums.used_s += party.used_s;
    sums.waited_s += party.waited_s;
    sums.peak = std::max(sums.peak, by_user ? party.user_peak : party.account_peak);
  }
  const auto first = std::ssize(report.lines);
  for (const auto& [name, sums] : parties) report.lines.push_back({past.id, name, sums});
  std::stable_sort(report.lines.begin() + first, report.lines.end(),
                   [](const auto& a, const auto& b) { return a.sums.used_s > b.sums.used_s; });
}

std::string_view party_word(SplitBy split) {
  return split == SplitBy::user ? "user" : "account";
}

// Licences are bought and compared by the hour, so there are no days.
std::string time_spent(double seconds) {
  if (seconds < 3600) return format_brief_duration(Seconds{std::llround(seconds)});
  return fmt::format("{:.{}f}h", seconds / 3600, seconds < 360'000 ? 1 : 0);
}

std::string mean_in_use(const LimitReportLine& line) {
  const double mean = line.sums.seconds > 0 ? line.sums.used_s / line.sums.seconds : 0;
  return resource_figure(line.id.resource, amount_from(std::round(mean * 100) / 100).value_or(Amount{}));
}

Ordered plain_number(double value) {
  constexpr double kLargestExact = 9e15;
  const double rounded = std::max(std::round(value * 1000) / 1000, 0.0);
  return rounded == std::floor(rounded) && rounded < kLargestExact ? Ordered(std::llround(rounded)) : Ordered(rounded);
}

Ordered line_as_fields(const LimitReport& report, const LimitReportLine& line) {
  const LimitSums& sums = line.sums;
  Ordered fields;
  fields["limit"] = line.id.limit;
  fields["key"] = line.id.key;
  fields["resource"] = line.id.resource;
  if (report.split != SplitBy::nothing) fields[std::string(party_word(report.split))] = line.party;
  fields["since"] = unix_seconds(report.from);
  fields["until"] = unix_seconds(report.until);
  fields["max"] = sums.maximum ? plain_number(sums.maximum->real()) : Ordered();
  fields["available_s"] = plain_number(sums.available_s);
  fields["used_s"] = plain_number(sums.used_s);
  fields["outside_s"] = plain_number(sums.outside_s);
  fields["peak"] = plain_number(sums.peak.real());
  fields["peak_with_outside"] = plain_number(sums.peak_with_outside.real());
  fields["full_s"] = plain_number(sums.full_s);
  fields["waited_s"] = plain_number(sums.waited_s);
  fields["estimated"] = sums.grain > Millis{};
  return fields;
}

// A spreadsheet runs a cell that begins like a formula, even in quotes.
std::string csv_cell(const Ordered& value) {
  if (!value.is_string()) return value.is_null() ? "" : value.dump();
  std::string text = printable(value.get<std::string>());
  if (trim(text).find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of(",\";") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace

void drop_idle_limits(LimitHistory& history, bool named) {
  std::set<std::string> shown;
  for (const LimitPast& past : history.limits) {
    if (!is_idle(past)) shown.insert(past.id.limit);
  }
  std::erase_if(history.limits,
                [&](const LimitPast& past) { return is_idle(past) && !(named && shown.insert(past.id.limit).second); });
}

LimitReport make_limit_report(const LimitHistory& history, WallTime asked_from, SplitBy split) {
  LimitReport report{history.from, history.until, split};
  Millis grain{};
  for (const LimitPast& past : history.limits) {
    grain = std::max(grain, past.total.grain);
    if (split != SplitBy::nothing) {
      add_party_lines(report, past);
      continue;
    }
    report.lines.push_back({past.id, "", past.total});
  }
  if (asked_from < history.began) {
    report.notes.push_back(
        fmt::format("The record began at {}, and has nothing from before then.", format_timestamp(history.began)));
  }
  if (grain > Millis{}) {
    report.notes.push_back(
        fmt::format("The period begins or ends inside a summed entry of {}, which is counted in proportion.",
                    format_brief_duration(std::chrono::ceil<Seconds>(grain))));
  }
  return report;
}

std::string period_in_words(const LimitReport& report) {
  if (report.from == report.until) return "The record covers none of this period.";
  return fmt::format("From {} to {}.", format_timestamp(report.from), format_timestamp(report.until));
}

Table limit_report_table(const LimitReport& report) {
  const bool whole = report.split == SplitBy::nothing;
  Table rows = {{"LIMIT", "OF", "FOR", to_upper(party_word(report.split)), "MAX", "MEAN", "PEAK", "AVAILABLE", "USED",
                 "OUTSIDE", whole ? "BUSY" : "SHARE", "FULL", "WAITED"}};
  for (const LimitReportLine& line : report.lines) {
    const auto& [id, party, sums] = line;
    const auto if_whole = [&](std::string text) { return whole ? std::move(text) : std::string(); };
    const auto if_capped = [&](std::string text) { return line.sums.maximum ? if_whole(std::move(text)) : ""; };
    const double taken = sums.used_s + (whole ? sums.outside_s : 0);
    rows.push_back({id.limit, id.token ? "" : id.resource, id.key, party,
                    if_whole(resource_figure(id.resource, sums.maximum.value_or(kLargestAmount))), mean_in_use(line),
                    resource_figure(id.resource, sums.peak), if_capped(time_spent(sums.available_s)),
                    time_spent(sums.used_s), if_whole(sums.outside_s < kNoTime ? "" : time_spent(sums.outside_s)),
                    sums.available_s > 0 ? fmt::format("{:.0f}%", std::max(100 * taken / sums.available_s, 0.0)) : "",
                    if_capped(time_spent(sums.full_s)), time_spent(sums.waited_s)});
  }
  return without_empty_columns(std::move(rows));
}

std::string limit_report_text(const LimitReport& report) {
  std::string text = period_in_words(report) + "\n";
  text += report.lines.empty() ? "There is nothing to report.\n" : plain_table(limit_report_table(report));
  for (const std::string& note : report.notes) text += note + "\n";
  return text;
}

std::string limit_report_json(const LimitReport& report) {
  Ordered rows = Ordered::array();
  for (const LimitReportLine& line : report.lines) rows.push_back(line_as_fields(report, line));
  return rows.dump(2, ' ', false, Ordered::error_handler_t::replace) + "\n";
}

std::string limit_report_csv(const LimitReport& report) {
  const Ordered heading = line_as_fields(report, {});
  std::vector<std::string> cells;
  for (const auto& field : heading.items()) cells.push_back(field.key());
  std::string text = join(cells) + "\n";
  for (const LimitReportLine& line : report.lines) {
    cells.clear();
    for (const Ordered& value : line_as_fields(report, line)) cells.push_back(csv_cell(value));
    text += join(cells) + "\n";
  }
  return text;
}

}  // namespace allot::tools::native
