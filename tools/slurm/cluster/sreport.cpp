#include <algorithm>
#include <cmath>
#include <map>

#include <pwd.h>

#include "config/rules/resource_kinds.h"
#include "config/settings.h"
#include "schema/base/clock.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"
#include "tools/slurm/cluster/usage_reports.h"
#include "tools/slurm/commands.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/jobs/job_choice.h"
#include "tools/slurm/layout.h"
#include "tools/slurm/spelling.h"

namespace allot::tools::slurm {
namespace {

struct ReportUnit {
  std::string_view name;
  size_t shortest = 1;
  std::string_view title;
  double seconds = 0;  // 0 shows no figure
  bool percent = false;
};

constexpr ReportUnit kReportUnits[] = {{"Minutes", 1, "Minutes", 60},
                                       {"Seconds", 1, "Seconds", 1},
                                       {"Hours", 1, "Hours", 3600},
                                       {"Percent", 1, "Percentage of Total", 0, true},
                                       {"MinPer", 4, "Minutes/Percentage of Total", 60, true},
                                       {"SecPer", 4, "Seconds/Percentage of Total", 1, true},
                                       {"HourPer", 5, "Hours/Percentage of Total", 3600, true}};

struct ReportRow {
  const ReportLine* line = nullptr;
  const ReportUnit* unit = nullptr;
  const std::string* cluster = nullptr;
  double joules = 0;
};

using Reported = const ReportRow&;

template <double Utilisation::*Figure>
std::string report_figure(Reported row) {
  const Utilisation& figures = row.line->figures;
  const double share = figures.reported > 0 ? 100 * figures.*Figure / figures.reported : 0;
  if (row.unit->seconds == 0) return fmt::format("{:.2f}%", share);
  const int64_t figure = std::llround(figures.*Figure / row.unit->seconds);
  return row.unit->percent ? fmt::format("{}({:.2f}%)", figure, share) : std::to_string(figure);
}

// Energy is a resource whose amount is in watts, so in seconds its use is joules.
std::string energy_figure(Reported row) {
  return std::to_string(std::llround(row.joules / (row.unit->seconds == 0 ? 60 : row.unit->seconds)));
}

std::string proper_name(Reported row) {
  const passwd* entry = getpwnam(row.line->user.c_str());
  const std::string details = entry != nullptr && entry->pw_gecos != nullptr ? entry->pw_gecos : "";
  return details.substr(0, details.find(','));
}

// A figure's width is 0 here, and then as much as the widest needs.
const std::vector<Field<ReportRow>>& report_fields() {
  static const std::vector<Field<ReportRow>> fields = {
      {{"Accounts", 0, "Account", 15}, [](Reported r) { return r.line->account; }},
      {{"Allocated", 0, "", 0}, report_figure<&Utilisation::allocated>},
      {{"Cluster", 0, "", 9}, [](Reported r) { return *r.cluster; }},
      {{"Down", 0, "", 0}, report_figure<&Utilisation::down>},
      {{"Energy", 0, "", 0}, energy_figure},
      {{"Idle", 0, "", 0}, report_figure<&Utilisation::idle>},
      {{"Login", 0, "", 9}, [](Reported r) { return r.line->user; }},
      {{"Outside", 0, "", 0}, report_figure<&Utilisation::outside>},
      {{"Planned", 0, "", 0}, report_figure<&Utilisation::reserved>},
      {{"PlannedDown", 0, "PLND Down", 0}, report_figure<&Utilisation::planned_down>},
      {{"Proper", 0, "Proper Name", 15}, proper_name},
      {{"Reported", 0, "", 0}, report_figure<&Utilisation::reported>},
      {{"Reserved", 0, "", 0}, report_figure<&Utilisation::reserved>},
      {{"TresName", 0, "TRES Name", 14}, [](Reported r) { return r.line->resource; }},
      {{"Used", 0, "", 0}, report_figure<&Utilisation::allocated>},
  };
  return fields;
}

bool shows_energy(const Layout& layout) {
  return std::ranges::any_of(layout.columns, [](const Column& column) { return column.heading == "Energy"; });
}

// For the Energy column, which stands beside the figures of any resource.
void add_energy(std::vector<ReportRow>& rows, const UsageReport& report, ReportInput input) {
  input.resources = {"energy"};
  input.top_count = SIZE_MAX;
  std::map<std::pair<std::string, std::string>, double> joules;
  for (const ReportLine& line : report.lines(input)) joules[{line.account, line.user}] = line.figures.allocated;
  for (ReportRow& row : rows) row.joules = joules[{row.line->account, row.line->user}];
}

void fit_figures(Layout& layout, const std::vector<ReportRow>& rows, bool tree) {
  for (Column& column : layout.columns) {
    if (tree && column.heading == "Account") column.right = false;
    if (!layout.ruled || column.width != 0) continue;
    column.right = true;
    column.width = std::max<size_t>(column.heading.size(), 8);
    for (const ReportRow& row : rows)
      column.width = std::max(column.width, report_fields()[column.field].text(row).size());
  }
}

Result<const ReportUnit*> report_unit(const std::string& name) {
  for (const ReportUnit& unit : kReportUnits) {
    if (abbreviates(name, unit.name, unit.shortest)) return &unit;
  }
  return fail("-t: '{}' is not Seconds, Minutes, Hours, Percent, SecPer, MinPer or HourPer", name);
}

Result<const UsageReport*> find_report(const std::vector<std::string>& words) {
  std::vector<std::string> names;
  for (const UsageReport& report : usage_reports()) {
    if (words.size() > 1 && abbreviates(words[0], report.area, 1) &&
        abbreviates(words[1], report.name, report.shortest))
      return &report;
    names.push_back(fmt::format("{} {}", report.area, report.name));
  }
  return fail("the reports are: {}", join(names, "; "));
}

Result<std::vector<std::string>> report_resources(const std::string& list, const Settings& settings) {
  const std::vector<std::string> tracked = config::tracked_resources(settings);
  if (iequals(list, "all")) return tracked;
  std::vector<std::string> names;
  for (const std::string& word : split_list(list)) {
    ALLOT_ASSIGN(names.emplace_back(), parse_tres_name(word));
    if (!settings.accounting.tracks_all && !contains(tracked, names.back()))
      return fail("{} is not tracked: add it to AccountingStorageTRES", word);
  }
  if (names.empty()) return fail("--tres names no resource");
  return names;
}

// Reads the words after the report's name. Returns the format, if one is given.
Result<std::string> read_conditions(const std::vector<std::string>& words, ReportInput& input) {
  const WallTime now = read_clocks().wall;
  ALLOT_ASSIGN(const WallTime midnight, parse_timestamp("today", now, Bias::past));
  input.period = {unix_seconds(midnight) - 86400, unix_seconds(now)};
  std::string format;
  for (size_t i = 2; i < words.size(); ++i) {
    if (abbreviates(words[i], "Tree", 2) || abbreviates(words[i], "Group", 1)) {
      (istarts_with(words[i], "t") ? input.tree : input.group) = true;
      continue;
    }
    ALLOT_ASSIGN(const Assignment word, parse_assignment(words[i]));
    if (abbreviates(word.key, "Start", 1) || abbreviates(word.key, "End", 1)) {
      ALLOT_ASSIGN(const WallTime time, parse_timestamp(word.value, now, Bias::past));
      (istarts_with(word.key, "s") ? input.period.from : input.period.until) = unix_seconds(std::min(time, now));
      if (istarts_with(word.key, "e")) input.ends_now = time >= now;
      if (istarts_with(word.key, "s") && time > now) warn("the report's start is in the future, so it covers nothing");
    } else if (abbreviates(word.key, "Users", 1)) {
      input.users = split_list(word.value);
    } else if (abbreviates(word.key, "Accounts", 1)) {
      input.accounts = split_list(word.value);
    } else if (abbreviates(word.key, "Format", 1)) {
      format = word.value;
    } else if (abbreviates(word.key, "Clusters", 1)) {
      ALLOT_TRY(check_cluster_names(word.value));
    } else if (abbreviates(word.key, "TopCount", 1)) {
      input.top_count = parse_integer(word.value).value_or(0);
      if (input.top_count <= 0) return fail("TopCount: '{}' is not a number from 1 up", printable(word.value));
    } else {
      return fail("Unknown condition: {}. There are Start, End, Users, Accounts, Format, TopCount, Tree and Group",
                  words[i]);
    }
  }
  if (input.period.until < input.period.from) return fail("the report's start is after its end");
  return format;
}

Result<std::vector<Attempt>> attempts_since(Client& client, int64_t from) {
  const ListJobs request{
      .queued = true, .ended = true, .ended_since = from_unix_seconds(from), .earlier_attempts = true};
  ALLOT_ASSIGN(const std::vector<JobRow> jobs, fetch_rows(client, {}, request));
  std::vector<Attempt> attempts;
  attempts.reserve(jobs.size());
  for (const JobRow& job : jobs) {
    const int64_t end = job.end().value_or(job.now);
    const int64_t start = job.start().value_or(end);
    Attempt& attempt = attempts.emplace_back(Attempt{.user = job.text(attr::kOwner),
                                                     .account = job.text(attr::kAccount),
                                                     .ran = {start, end},
                                                     .requested = job.requested(),
                                                     .allocated = job.allocated(),
                                                     .nodes = job.nodes()});
    if (!job.held()) attempt.waited = {job.number(attr::kEligibleDate).value_or(start), start};
    for (auto& [name, amount] : attempt.requested)
      amount = std::min(amount, Amount{INT64_MAX / count_indexes(job.procs)}) * count_indexes(job.procs);
    if (const auto joules = job.joules()) attempts.push_back(as_power(attempt, *joules));
  }
  return attempts;
}

// Returns whether the record has all that the report needs.
Result<bool> read_licence_record(Client& client, ReportInput& input) {
  GetLimitHistory query{.from = from_unix_seconds(input.period.from), .with_parties = true};
  if (!input.ends_now) query.until = from_unix_seconds(input.period.until);
  for (const std::string& resource : input.resources) {
    if (resource.starts_with(kTokenPrefix))
      query.series.push_back(fmt::format("{}||{}", resource.substr(kTokenPrefix.size()), resource));
  }
  if (query.series.empty()) return false;
  Result<LimitHistory> history = client.call<LimitHistory>(query);
  // A negotiator of release 0.1.0 keeps no record, and says so only in words.
  if (!history && history.error().message.find("cannot read the request") != std::string::npos) return false;
  if (!history) return history.error();
  for (LimitPast& past : history->limits) {
    if (past.id.token) input.recorded[past.id.resource] = std::move(past.total);
  }
  for (const std::string& resource : input.resources) {
    const std::optional<std::string> doubt = config::unknown_licence(input.view.policy.settings, resource);
    if (doubt && !input.recorded.contains(resource)) warn("the record has no use of " + *doubt);
  }
  input.record_began = history->pool_is_older ? unix_seconds(history->began) : input.period.from;
  if (input.period.from >= input.record_began) return query.series.size() == input.resources.size();
  warn(
      fmt::format("the record of licences began at {}; the time before that is worked out from this host's job "
                  "history and today's maximum",
                  format_timestamp(history->began)));
  return false;
}

Result<int> run_sreport(const Arguments& arguments) {
  ALLOT_ASSIGN(const UsageReport* report, find_report(arguments.operands));
  ALLOT_ASSIGN(const ReportUnit* unit, report_unit(arguments.value("time-unit").value_or("Minutes")));
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const MachineView view, MachineView::fetch(client));
  const config::Rulebook rules(view.policy);
  std::vector<Attempt> attempts;
  ReportInput input{view, rules, attempts};
  const std::optional<std::string> tres = option_or_variable(arguments, "tres", "SREPORT_TRES");
  ALLOT_ASSIGN(input.resources, report_resources(tres.value_or("cpu"), view.policy.settings));
  ALLOT_ASSIGN(std::string format, read_conditions(arguments.operands, input));
  if (format.empty()) format = fmt::format("{},{},{}", report->before_figures, tres ? "TresName" : "", report->figures);
  ALLOT_ASSIGN(Layout layout, ruled_layout(format, labels_of(report_fields()), arguments));
  ALLOT_ASSIGN(const bool is_all_recorded, read_licence_record(client, input));
  if (!is_all_recorded) {
    ALLOT_ASSIGN(attempts, attempts_since(client, input.period.from));
  }

  const std::vector<ReportLine> lines = report->lines(input);
  std::vector<ReportRow> rows;
  rows.reserve(lines.size());
  for (const ReportLine& line : lines) rows.push_back({&line, unit, &view.policy.settings.cluster_name});
  if (shows_energy(layout)) add_energy(rows, *report, input);
  fit_figures(layout, rows, input.tree);
  if (!arguments.has("noheader")) {
    fmt::print("{0:-<80}\n{1} {2} - {3} ({4} secs)\nUsage reported in {5}{6}\n{0:-<80}\n", "", report->title,
               date_text(input.period.from, ""), date_text(input.period.until - 1, ""), input.period.length(),
               unit->seconds == 0 ? ""
               : tres             ? "TRES "
                                  : "CPU ",
               unit->title);
  }
  print_rows(layout, report_fields(), rows, arguments);
  return 0;
}

}  // namespace

Command sreport_command() {
  return {.name = "sreport",
          .summary = "Report how the pool was used, as Slurm's sreport does",
          .usage =
              "[options] cluster Utilization [CONDITION...]\n"
              "[options] cluster AccountUtilizationByUser [CONDITION...]\n"
              "[options] cluster UserUtilizationByAccount [CONDITION...]\n"
              "[options] user TopUsage [CONDITION...]",
          .options = with_ruled_options(
              {{"all_clusters", 'a'},
               {"local"},
               {"time-unit", 't', Takes::value, "UNIT", "Seconds, Minutes, Hours, Percent, SecPer, MinPer or HourPer"},
               {"tres", 'T', Takes::value, "LIST", "these resources, or ALL, in place of cpu"}}),
          .notes =
              "Conditions: Start=TIME End=TIME Users=LIST Accounts=LIST Format=LIST TopCount=N Tree Group.\n"
              "The period runs from the start of yesterday until now, unless Start or End says otherwise.",
          .examples =
              "sreport -t MinPer -T cpu,gres/gpu cluster Utilization Start=2027-03-01\n"
              "sreport -t Hours cluster AccountUtilizationByUser Start=now-30days Tree",
          .run = as_slurm<run_sreport>};
}

}  // namespace allot::tools::slurm
