#include <algorithm>
#include <cmath>

#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "tools/simulate/study_report.h"

namespace allot::tools {
namespace {

// One column of figures, or the present policy's and then the proposed one's.
std::vector<const Replay*> replays_of(const Study& study) {
  if (study.present) return {&*study.present, &study.proposed};
  return {&study.proposed};
}

Table heading_for(const Study& study, const std::string& first, const std::string& alone) {
  if (study.present) return {{first, "PRESENT", "PROPOSED"}};
  return {{first, alone}};
}

Table figure_rows(const Study& study) {
  Table rows = heading_for(study, "FIGURE", "VALUE");
  for (const char* name : {"jobs", "dropped", "mean wait", "median wait", "95th percentile", "longest wait",
                           "mean bounded slowdown", "CPUs in use", "preemptions"}) {
    rows.push_back({name});
  }
  for (const Replay* replay : replays_of(study)) {
    const Figures figures = figures_of(*replay);
    size_t row = 0;
    for (const std::string& cell :
         {std::to_string(figures.jobs), std::to_string(figures.dropped), wait_in_words(figures.mean_wait_s),
          wait_in_words(figures.median_wait_s), wait_in_words(figures.p95_wait_s),
          wait_in_words(figures.longest_wait_s), fmt::format("{:.2f}", figures.mean_bounded_slowdown),
          fmt::format("{:.1f}%", figures.utilization * 100), std::to_string(replay->preemptions)}) {
      rows[++row].push_back(cell);
    }
  }
  return rows;
}

// A row for each key of one of the replays' maps, the largest first.
template <class Value, class Format>
Table keyed_rows(const Study& study, Table rows, std::map<std::string, Value> Replay::*member, Format format) {
  std::map<std::string, Value> totals;
  for (const Replay* replay : replays_of(study)) {
    for (const auto& [key, value] : replay->*member) totals[key] += value;
  }
  std::vector<std::pair<std::string, Value>> ordered(totals.begin(), totals.end());
  std::stable_sort(ordered.begin(), ordered.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  for (const auto& [key, total] : ordered) {
    rows.push_back({key});
    for (const Replay* replay : replays_of(study)) {
      rows.back().push_back((replay->*member).contains(key) ? format((replay->*member).at(key)) : "-");
    }
  }
  return rows;
}

Table user_rows(const Study& study, size_t most) {
  Table rows =
      study.present ? Table{{"USER", "JOBS", "PRESENT", "PROPOSED", "CHANGE"}} : Table{{"USER", "JOBS", "MEAN WAIT"}};
  const size_t count = study.users.size();
  for (size_t at = 0; at < count; ++at) {
    if (count > most && at == most / 2) {
      rows.push_back({fmt::format("({} more)", count - most)});
      rows.back().resize(rows.front().size());
      at += count - most;
    }
    const UserWait& user = study.users[at];
    rows.push_back({user.user, std::to_string(user.jobs)});
    if (user.present_mean_wait_s) rows.back().push_back(wait_in_words(*user.present_mean_wait_s));
    rows.back().push_back(wait_in_words(user.mean_wait_s));
    if (!user.present_mean_wait_s) continue;
    const double change = user.change_s();
    rows.back().push_back(
        std::abs(change) < 0.5 ? "none" : (change < 0 ? "gains " : "loses ") + wait_in_words(std::abs(change)));
  }
  return rows;
}

}  // namespace

std::string wait_in_words(double seconds) {
  return (seconds < 0 ? "-" : "") + format_brief_duration(Seconds{std::llround(std::abs(seconds))});
}

std::vector<StudySection> study_sections(const Study& study, size_t most_users) {
  const auto count = [](int64_t jobs) { return std::to_string(jobs); };
  Table one_more{{"LIMIT", "AT", "MEAN WAIT", "WAITING SAVED"}};
  for (const OneMore& gain : study.one_more) {
    one_more.push_back(
        {gain.token, to_string(gain.maximum), wait_in_words(gain.mean_wait_s), wait_in_words(gain.saved_wait_s)});
  }
  std::vector<StudySection> sections{
      {"Summary", figure_rows(study)},
      {study.present ? "Who gains and who loses, by mean wait" : "Waiting by user", user_rows(study, most_users)},
      {"What jobs waited for, in all",
       keyed_rows(study, heading_for(study, "CAUSE", "WAITING"), &Replay::wait_by_cause, format_brief_duration)},
      {"What one more token would buy", std::move(one_more)},
      {"Jobs that were dropped", keyed_rows(study, heading_for(study, "WHY", "JOBS"), &Replay::dropped, count)},
      {"Names that the policy lacks: these jobs ran under its default",
       keyed_rows(study, heading_for(study, "NAME", "JOBS"), &Replay::renamed, count)},
  };
  std::erase_if(sections, [](const StudySection& section) { return section.rows.size() == 1; });
  return sections;
}

std::string study_text(const Study& study) {
  constexpr size_t kUsersShown = 16;
  std::string text;
  for (const StudySection& section : study_sections(study, kUsersShown)) {
    text += fmt::format("{}{}\n{}", text.empty() ? "" : "\n", section.title, plain_table(section.rows));
  }
  return text;
}

}  // namespace allot::tools
