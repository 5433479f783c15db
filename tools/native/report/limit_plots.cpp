#include "tools/native/report/limit_plots.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include "schema/base/clock.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "tools/cli/html.h"
#include "tools/native/wording.h"

namespace allot::tools::native {
namespace {

constexpr size_t kMostPlottedLimits = 24;
constexpr std::chrono::days kLongestPlot{366};
constexpr std::chrono::hours kPlotStep{1};
constexpr size_t kMostBars = 96;
constexpr double kBarsLeft = 56;
constexpr double kBarsWidth = 600;
constexpr double kBarsTop = 10;
constexpr double kBarsHeight = 130;
constexpr std::array kWeekdayNames{"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"};

constexpr std::string_view kBarStyle =
    "body{max-width:900px}h3{font-size:.9rem;font-weight:600;margin:1rem 0 0}"
    ".used{fill:#0b62c4;color:#0b62c4}.outside{fill:#8b94a5;color:#6b7485}.peak{fill:#0b62c4;color:#8db4e2;opacity:.2}"
    "b.peak{opacity:1}.max{fill:none;stroke:#1c2430;stroke-dasharray:5 3}"
    ".waiting{fill:#b45309;color:#b45309}svg text.waiting{fill:#b45309}";

struct PlotBar {
  std::string label;
  double seconds = 0;
  double available_s = 0;
  double used_s = 0;
  double outside_s = 0;
  double waited_s = 0;
  double peak = 0;

  void add(const LimitSums& sums) {
    seconds += sums.seconds;
    available_s += sums.available_s;
    used_s += sums.used_s;
    outside_s += sums.outside_s;
    waited_s += sums.waited_s;
    peak = std::max(peak, sums.peak_with_outside.real());
  }
  double mean(double figure) const { return seconds > 0 ? std::max(figure / seconds, 0.0) : 0; }
};

std::tm in_local_time(WallTime time) {
  const std::time_t seconds = unix_seconds(time);
  std::tm parts{};
  localtime_r(&seconds, &parts);
  return parts;
}

std::string plotted_figure(std::string_view resource, double value) {
  return resource_figure(resource, amount_from(std::round(value * 100) / 100).value_or(kLargestAmount));
}

// Jobs waiting have a scale of their own, on the right.
std::string bars_svg(std::string_view title, std::string_view resource, const std::vector<PlotBar>& bars,
                     size_t label_every) {
  double top = 0;
  double most_waiting = 0;
  for (const PlotBar& bar : bars) {
    top = std::max({top, bar.mean(bar.available_s), bar.peak});
    most_waiting = std::max(most_waiting, bar.mean(bar.waited_s));
  }
  if (top == 0) top = 1;
  const auto y_of = [&](double share) { return kBarsTop + kBarsHeight * (1 - share); };
  std::string svg = fmt::format(R"(<h3>{0}</h3><svg viewBox="0 0 712 164" role="img" aria-label="{0}">)", title);
  for (const double share : {0.0, 0.5, 1.0}) {
    svg += fmt::format(
        R"(<line x1="{0}" x2="{1}" y1="{2}" y2="{2}"/><text x="{3}" y="{4}" text-anchor="end">{5}</text>)", kBarsLeft,
        kBarsLeft + kBarsWidth, y_of(share), kBarsLeft - 6, y_of(share) + 4, plotted_figure(resource, top * share));
    if (most_waiting == 0) continue;
    svg += fmt::format(R"(<text class="waiting" x="{}" y="{}">{}</text>)", kBarsLeft + kBarsWidth + 6, y_of(share) + 4,
                       plotted_figure("jobs", most_waiting * share));
  }
  const double width = kBarsWidth / static_cast<double>(bars.size());
  for (size_t at = 0; at < bars.size(); ++at) {
    const PlotBar& bar = bars[at];
    const double x = kBarsLeft + width * static_cast<double>(at);
    if (at % label_every == 0)
      svg += fmt::format(R"(<text x="{:.1f}" y="158" text-anchor="middle">{}</text>)", x + width / 2, bar.label);
    if (bar.seconds == 0) continue;
    const double used = bar.mean(bar.used_s);
    const double outside = bar.mean(bar.outside_s);
    const double waiting = bar.mean(bar.waited_s);
    const auto box = [&](std::string_view kind, double from, double to) {
      return fmt::format(R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>)", kind,
                         x + width * 0.1, y_of(to / top), width * 0.8, kBarsHeight * (to - from) / top);
    };
    svg += fmt::format("<g><title>{}: {} in use, {} outside, peak {}, {} waiting</title>", bar.label,
                       plotted_figure(resource, used), plotted_figure(resource, outside),
                       plotted_figure(resource, bar.peak), plotted_figure("jobs", waiting));
    svg += box("peak", 0, bar.peak) + box("used", 0, used) + (outside > 0 ? box("outside", used, used + outside) : "");
    if (bar.available_s > 0) {
      svg += fmt::format(R"(<path class="max" d="M{:.1f} {:.1f}h{:.1f}"/>)", x, y_of(bar.mean(bar.available_s) / top),
                         width);
    }
    if (waiting > 0) {
      svg += fmt::format(R"(<circle class="waiting" cx="{:.1f}" cy="{:.1f}" r="3"/>)", x + width / 2,
                         y_of(waiting / most_waiting));
    }
    svg += "</g>";
  }
  return svg + "</svg>\n";
}

std::string plot_over_time(const LimitPast& past) {
  const size_t hours_in_a_bar = (past.steps.size() + kMostBars - 1) / kMostBars;
  const size_t each = hours_in_a_bar > 12 ? (hours_in_a_bar + 23) / 24 * 24 : hours_in_a_bar;
  std::vector<PlotBar> bars;
  for (size_t at = 0; at < past.steps.size(); ++at) {
    const std::string time = format_timestamp(past.steps[at].from);
    if (at % each == 0)
      bars.push_back({each >= 24 ? time.substr(0, 10) : time.substr(5, 5) + " " + time.substr(11, 5)});
    bars.back().add(past.steps[at].sums);
  }
  return bars_svg("Over time", past.id.resource, bars, (bars.size() + 5) / 6);
}

std::string plots_of(const LimitPast& past) {
  std::vector<PlotBar> by_hour(24);
  std::vector<PlotBar> by_weekday(kWeekdayNames.size());
  for (size_t hour = 0; hour < by_hour.size(); ++hour) by_hour[hour].label = fmt::format("{:02}", hour);
  for (size_t day = 0; day < by_weekday.size(); ++day) by_weekday[day].label = kWeekdayNames.at(day);
  bool has_whole_days = false;
  for (const LimitStep& step : past.steps) {
    const std::tm parts = in_local_time(step.from);
    by_weekday.at((parts.tm_wday + 6) % 7).add(step.sums);
    if (step.sums.grain <= kPlotStep) by_hour.at(parts.tm_hour).add(step.sums);
    has_whole_days = has_whole_days || step.sums.grain > kPlotStep;
  }
  const LimitId& id = past.id;
  const std::string what =
      id.token ? "" : fmt::format(": {} for {}", id.resource, id.key.empty() ? "the pool" : id.key);
  return fmt::format("<h2>{}</h2>\n", html_text(id.limit + what)) + plot_over_time(past) +
         bars_svg("By hour of the day", id.resource, by_hour, 1) +
         (has_whole_days ? "<p>That plot leaves out the days for which the record has only a sum.</p>\n" : "") +
         bars_svg("By weekday", id.resource, by_weekday, 1);
}

// Tokens, and then the caps that jobs waited for longest.
std::vector<const LimitPast*> limits_to_plot(const LimitHistory& history) {
  std::vector<const LimitPast*> chosen;
  chosen.reserve(history.limits.size());
  for (const LimitPast& past : history.limits) chosen.push_back(&past);
  const auto weight = [](const LimitPast* past) {
    return std::tuple(past->id.token, past->total.waited_s, past->total.full_s, past->total.used_s);
  };
  std::stable_sort(chosen.begin(), chosen.end(), [&](const auto* a, const auto* b) { return weight(a) > weight(b); });
  chosen.resize(std::min(chosen.size(), kMostPlottedLimits));
  return chosen;
}

}  // namespace

GetLimitHistory hours_to_plot(const LimitHistory& history) {
  const WallTime from = std::max<WallTime>(history.from, history.until - kLongestPlot);
  const std::tm parts = in_local_time(from);
  GetLimitHistory query{.from = from,
                        .until = history.until,
                        .step = kPlotStep,
                        .step_origin = from_unix_seconds(unix_seconds(from) - parts.tm_min * 60 - parts.tm_sec)};
  for (const LimitPast* past : limits_to_plot(history))
    query.series.push_back(fmt::format("{}|{}|{}", past->id.limit, past->id.key, past->id.resource));
  return query;
}

std::string limit_report_html(const LimitReport& report, const LimitHistory& history, const LimitHistory& hours) {
  std::vector<std::string> sentences{period_in_words(report)};
  sentences.insert(sentences.end(), report.notes.begin(), report.notes.end());
  if (history.limits.size() > kMostPlottedLimits) {
    sentences.push_back(fmt::format("Only {} of the {} limits are plotted; name a limit to see its plots.",
                                    kMostPlottedLimits, history.limits.size()));
  }
  if (hours.from > history.from)
    sentences.push_back(fmt::format("The plots begin at {}.", format_timestamp(hours.from)));
  std::string html = "<p>";
  for (const std::string& sentence : sentences) html += html_text(sentence) + " ";
  html += "</p>\n" +
          (report.lines.empty() ? "<p>There is nothing to report.</p>\n" : html_table(limit_report_table(report)));
  if (!hours.limits.empty()) {
    html += R"(<p>The plots show means, in local time: <b class="used">&#9632; in use</b>, )"
            R"(<b class="outside">&#9632; in use outside the pool</b>, <b class="peak">&#9632; the peak of both</b>, )"
            R"(<b>- - the maximum</b> and, on the right-hand scale, <b class="waiting">&#9679; jobs waiting</b>.</p>)";
  }
  for (const LimitPast* chosen : limits_to_plot(history)) {
    const auto found = std::ranges::find(hours.limits, chosen->id, &LimitPast::id);
    if (found != hours.limits.end() && !found->steps.empty()) html += plots_of(*found);
  }
  return html_page("Use of limits", kBarStyle, html);
}

}  // namespace allot::tools::native
