#include <algorithm>
#include <cmath>

#include "schema/base/units.h"
#include "tools/cli/html.h"
#include "tools/simulate/study_report.h"

namespace allot::tools {
namespace {

constexpr size_t kPlotPoints = 160;
constexpr double kPlotLeft = 64;
constexpr double kPlotWidth = 640;
constexpr double kPlotTop = 10;
constexpr double kPlotHeight = 170;

constexpr std::string_view kPlotStyle =
    "polyline{fill:none;stroke-width:1.8}"
    ".proposed{stroke:#0b62c4;color:#0b62c4}.present{stroke:#b45309;color:#b45309;stroke-dasharray:5 3}";

struct Plot {
  std::string title;
  std::string from;
  std::string to;
  std::function<std::vector<double>(const Replay&)> points;
  std::function<std::string(double)> label;
};

// The mean of a step function over each of the plot's intervals.
std::vector<double> means_over_time(const Replay& replay, WallTime from, WallTime to,
                                    double (*value)(const Replay&, const LoadSample&)) {
  std::vector<double> means(kPlotPoints);
  const auto place = [&](WallTime time) {
    return static_cast<double>((time - from).count()) * kPlotPoints /
           static_cast<double>(std::max(Millis{1}, to - from).count());
  };
  for (size_t at = 0; at + 1 < replay.load.size(); ++at) {
    const double begin = place(replay.load[at].time);
    const double end = place(replay.load[at + 1].time);
    for (auto point = static_cast<size_t>(begin); point < kPlotPoints && static_cast<double>(point) < end; ++point) {
      const auto edge = static_cast<double>(point);
      means[point] += value(replay, replay.load[at]) * (std::min(end, edge + 1) - std::max(begin, edge));
    }
  }
  return means;
}

// Up to the 99th percentile, as the last few would flatten the rest.
std::vector<double> wait_percentiles(const Replay& replay) {
  std::vector<double> waits;
  for (const std::optional<JobFate>& fate : replay.fates) {
    if (fate) waits.push_back(std::chrono::duration<double>(fate->wait).count());
  }
  std::sort(waits.begin(), waits.end());
  std::vector<double> points(100);
  for (size_t percent = 0; percent < points.size() && !waits.empty(); ++percent)
    points[percent] = waits[waits.size() * percent / 100];
  return points;
}

// Each series has the name of its style, and two or more points at even steps.
std::string plot_svg(const Plot& plot, const std::map<std::string, std::vector<double>>& series) {
  double top = 1;
  for (const auto& [name, points] : series) top = std::max(top, *std::max_element(points.begin(), points.end()));
  const auto height_of = [&](double value) { return kPlotTop + kPlotHeight * (1 - value / top); };

  std::string svg = fmt::format(R"(<h2>{0}</h2><svg viewBox="0 0 712 204" role="img" aria-label="{0}">)", plot.title);
  for (const double value : {0.0, top / 2, top}) {
    svg += fmt::format(
        R"(<line x1="{0}" x2="{1}" y1="{2}" y2="{2}"/><text x="{3}" y="{4}" text-anchor="end">{5}</text>)", kPlotLeft,
        kPlotLeft + kPlotWidth, height_of(value), kPlotLeft - 6, height_of(value) + 4, plot.label(value));
  }
  svg += fmt::format(R"(<text x="{}" y="198">{}</text><text x="{}" y="198" text-anchor="end">{}</text>)", kPlotLeft,
                     plot.from, kPlotLeft + kPlotWidth, plot.to);
  for (const auto& [name, points] : series) {
    svg += fmt::format(R"(<polyline class="{}" points=")", name);
    for (size_t at = 0; at < points.size(); ++at) {
      svg += fmt::format("{:.1f},{:.1f} ",
                         kPlotLeft + kPlotWidth * static_cast<double>(at) / static_cast<double>(points.size() - 1),
                         height_of(points[at]));
    }
    svg += R"("/>)";
  }
  return svg + "</svg>\n";
}

std::string plots_html(const Study& study) {
  if (study.proposed.load.empty()) return "";
  const WallTime from = study.proposed.load.front().time;
  WallTime to = study.proposed.load.back().time;
  if (study.present && !study.present->load.empty()) to = std::max(to, study.present->load.back().time);
  const auto over_time = [&](double (*value)(const Replay&, const LoadSample&)) {
    return [=](const Replay& replay) { return means_over_time(replay, from, to, value); };
  };
  const std::vector<Plot> plots{
      {"CPUs in use", format_timestamp(from), format_timestamp(to),
       over_time([](const Replay& replay, const LoadSample& sample) {
         return 100 * sample.busy_cpus / std::max(replay.cpus, 1.0);
       }),
       [](double percent) { return fmt::format("{:.0f}%", percent); }},
      {"Jobs waiting", format_timestamp(from), format_timestamp(to),
       over_time([](const Replay&, const LoadSample& sample) { return static_cast<double>(sample.waiting_jobs); }),
       [](double jobs) { return fmt::format("{:.{}f}", jobs, jobs < 10 ? 1 : 0); }},
      {"Wait, by percentile of jobs", "0", "99th", wait_percentiles, wait_in_words},
  };
  std::string html =
      study.present ? R"(<p><b class="present">- - present</b> &nbsp; <b class="proposed">&#8212; proposed</b></p>)"
                    : "";
  for (const Plot& plot : plots) {
    std::map<std::string, std::vector<double>> series{{"proposed", plot.points(study.proposed)}};
    if (study.present) series["present"] = plot.points(*study.present);
    html += plot_svg(plot, series);
  }
  return html;
}

// The seats that were tried need not be evenly spaced, so the line is sampled. Where no job ran there is no wait to
// plot.
std::string curve_html(const SeatCurve& curve) {
  auto tried = curve.points;
  std::erase_if(tried, [](const auto& point) { return point.second.jobs == 0; });
  if (tried.size() < 2) return "";
  const int64_t from = tried.front().first;
  const int64_t span = tried.back().first - from;
  const int64_t steps = std::min<int64_t>(span, kPlotPoints);
  std::vector<double> points;
  auto above = tried.begin() + 1;
  for (int64_t step = 0; step <= steps; ++step) {
    const int64_t seats = from + span * step / steps;
    while (above->first < seats) ++above;
    const auto below = above - 1;
    points.push_back(
        std::lerp(below->second.mean_wait_s, above->second.mean_wait_s,
                  static_cast<double>(seats - below->first) / static_cast<double>(above->first - below->first)));
  }
  return plot_svg({"Mean wait, by seats of " + html_text(curve.token),
                   std::to_string(from),
                   std::to_string(from + span),
                   {},
                   wait_in_words},
                  {{"proposed", points}});
}

}  // namespace

std::string study_html(const Study& study, std::string_view source) {
  constexpr size_t kUsersOnThePage = 60;
  std::string html;
  const std::vector<StudySection> sections = study_sections(study, kUsersOnThePage);
  for (const StudySection& section : sections) {
    html += fmt::format("<h2>{}</h2>{}", section.title, html_table(section.rows));
    if (&section == &sections[study.fidelity ? 1 : 0]) html += plots_html(study);
    if (section.curve != nullptr) html += curve_html(*section.curve);
  }
  return html_page(fmt::format("Replay of {}", source), kPlotStyle, html);
}

}  // namespace allot::tools
