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

std::string change_in_words(const UserWait& user) {
  const int64_t lost = user.never_run - user.present_never_run;
  const auto jobs = [](int64_t count) { return fmt::format("{} job{}", count, count == 1 ? "" : "s"); };
  if (lost > 0) return fmt::format("loses: {} would never start", jobs(lost));
  if (lost < 0) return fmt::format("gains: {} more would start", jobs(-lost));
  const double change = user.change_s();
  return std::abs(change) < 0.5 ? "none" : (change < 0 ? "gains " : "loses ") + wait_in_words(std::abs(change));
}

// Nobody who is shut out is left off.
Table user_rows(const Study& study, size_t most) {
  const auto shut_out = static_cast<size_t>(std::ranges::count_if(study.users, &UserWait::is_shut_out));
  Table rows =
      study.present ? Table{{"USER", "JOBS", "PRESENT", "PROPOSED", "CHANGE"}} : Table{{"USER", "JOBS", "MEAN WAIT"}};
  if (!study.present && shut_out > 0) rows.front().emplace_back("NEVER START");
  const size_t others = study.users.size() - shut_out;
  for (size_t at = 0; at < study.users.size(); ++at) {
    if (others > most && at == shut_out + most / 2) {
      rows.push_back({fmt::format("({} more)", others - most)});
      rows.back().resize(rows.front().size());
      at += others - most;
    }
    const UserWait& user = study.users[at];
    const auto mean = [&](double wait) { return user.jobs > 0 ? wait_in_words(wait) : "-"; };
    rows.push_back({user.user, std::to_string(user.jobs)});
    if (user.present_mean_wait_s) rows.back().push_back(mean(*user.present_mean_wait_s));
    rows.back().push_back(mean(user.mean_wait_s));
    if (study.present || shut_out > 0)
      rows.back().push_back(study.present ? change_in_words(user) : std::to_string(user.never_run));
  }
  return rows;
}

Table fidelity_rows(const std::optional<Fidelity>& fidelity) {
  Table rows{{"FIGURE", "VALUE"}};
  if (!fidelity) return rows;
  rows.push_back({"starts near the real ones", fmt::format("{} of {}", fidelity->near, fidelity->jobs)});
  if (fidelity->not_started > 0) rows.push_back({"not started by the replay", std::to_string(fidelity->not_started)});
  rows.push_back({"real mean wait", wait_in_words(fidelity->real_mean_wait_s)});
  rows.push_back({"replayed mean wait", wait_in_words(fidelity->mean_wait_s)});
  rows.push_back({"median error of a start", wait_in_words(fidelity->median_error_s)});
  rows.push_back({"95th percentile of errors", wait_in_words(fidelity->p95_error_s)});
  return rows;
}

Table curve_rows(const SeatCurve& curve) {
  constexpr double kLongestBar = 40;
  double top = 0;
  for (const auto& [seats, figures] : curve.points) top = std::max(top, figures.mean_wait_s);
  Table rows{{"SEATS", "DROPPED", "95TH PERCENTILE", "MEAN WAIT", ""}};
  for (const auto& [seats, figures] : curve.points) {
    const auto wait = [ran = figures.jobs > 0](double seconds) { return ran ? wait_in_words(seconds) : "-"; };
    rows.push_back(
        {fmt::format("{}{}", seats, curve.now == Amount::whole(seats) ? " (now)" : ""), std::to_string(figures.dropped),
         wait(figures.p95_wait_s), wait(figures.mean_wait_s),
         std::string(top > 0 ? static_cast<size_t>(std::ceil(kLongestBar * figures.mean_wait_s / top)) : 0, '#')});
  }
  return rows;
}

}  // namespace

std::string wait_in_words(double seconds) {
  if (const double size = std::abs(seconds); size >= 0.005 && size < 0.995) return fmt::format("{:.2f}s", seconds);
  return (seconds < 0 ? "-" : "") + format_brief_duration(Seconds{std::llround(std::abs(seconds))});
}

std::vector<StudySection> study_sections(const Study& study, size_t most_users) {
  const auto count = [](int64_t jobs) { return std::to_string(jobs); };
  const auto length = [](Millis wait) { return wait_in_words(std::chrono::duration<double>(wait).count()); };
  Table one_more{{"LIMIT", "AT", "MEAN WAIT", "WAITING SAVED"}};
  for (const OneMore& gain : study.one_more) {
    one_more.push_back(
        {gain.token, to_string(gain.maximum), wait_in_words(gain.mean_wait_s), wait_in_words(gain.saved_wait_s)});
  }
  std::vector<StudySection> sections{
      {"The present policy, replayed, against what happened", fidelity_rows(study.fidelity)},
      {"Summary", figure_rows(study)},
      {study.present ? "Who gains and who loses, by mean wait" : "Waiting by user", user_rows(study, most_users)},
      {"What jobs waited for, in all",
       keyed_rows(study, heading_for(study, "CAUSE", "WAITING"), &Replay::wait_by_cause, length)},
      {"What one more token would buy", std::move(one_more)},
      {"Jobs that were dropped", keyed_rows(study, heading_for(study, "WHY", "JOBS"), &Replay::dropped, count)},
      {"Names that the policy lacks: these jobs ran under its default",
       keyed_rows(study, heading_for(study, "NAME", "JOBS"), &Replay::renamed, count)},
  };
  for (const SeatCurve& curve : study.curves)
    sections.push_back({"Waiting against seats of " + curve.token, curve_rows(curve), &curve});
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
