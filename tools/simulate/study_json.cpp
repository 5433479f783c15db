#include <nlohmann/json.hpp>

#include "tools/simulate/study_report.h"

namespace allot::tools {
namespace {

nlohmann::json replay_json(const Replay& replay) {
  const Figures figures = figures_of(replay);
  nlohmann::json object;
  object["jobs"] = figures.jobs;
  object["dropped"] = figures.dropped;
  object["mean_wait_s"] = figures.mean_wait_s;
  object["median_wait_s"] = figures.median_wait_s;
  object["p95_wait_s"] = figures.p95_wait_s;
  object["longest_wait_s"] = figures.longest_wait_s;
  object["mean_bounded_slowdown"] = figures.mean_bounded_slowdown;
  object["utilization"] = figures.utilization;
  object["preemptions"] = replay.preemptions;
  object["dropped_by_cause"] = replay.dropped;
  object["unknown_names"] = replay.renamed;
  nlohmann::json& waits = object["wait_s_by_cause"] = nlohmann::json::object();
  for (const auto& [cause, length] : replay.wait_by_cause) waits[cause] = std::chrono::round<Seconds>(length).count();
  return object;
}

nlohmann::json fidelity_json(const Fidelity& fidelity) {
  nlohmann::json object;
  object["jobs"] = fidelity.jobs;
  object["near"] = fidelity.near;
  object["not_started"] = fidelity.not_started;
  object["real_mean_wait_s"] = fidelity.real_mean_wait_s;
  object["mean_wait_s"] = fidelity.mean_wait_s;
  object["median_error_s"] = fidelity.median_error_s;
  object["p95_error_s"] = fidelity.p95_error_s;
  object["worst_error_s"] = fidelity.worst_error_s;
  return object;
}

nlohmann::json curves_json(const std::vector<SeatCurve>& curves) {
  nlohmann::json rows = nlohmann::json::array();
  for (const SeatCurve& curve : curves) {
    for (const auto& [seats, figures] : curve.points) {
      nlohmann::json& row = rows.emplace_back();
      row["limit"] = curve.token;
      row["max"] = seats;
      row["jobs"] = figures.jobs;
      row["dropped"] = figures.dropped;
      row["mean_wait_s"] = figures.mean_wait_s;
      row["p95_wait_s"] = figures.p95_wait_s;
    }
  }
  return rows;
}

}  // namespace

std::string study_json(const Study& study) {
  nlohmann::json object = replay_json(study.proposed);
  if (study.present) object["present"] = replay_json(*study.present);
  if (study.fidelity) object["against_reality"] = fidelity_json(*study.fidelity);
  if (!study.curves.empty()) object["vary"] = curves_json(study.curves);
  nlohmann::json& users = object["users"] = nlohmann::json::array();
  for (const UserWait& user : study.users) {
    nlohmann::json& row = users.emplace_back();
    row["user"] = user.user;
    row["jobs"] = user.jobs;
    row["mean_wait_s"] = user.mean_wait_s;
    row["never_start"] = user.never_run;
    if (study.present) row["present_never_start"] = user.present_never_run;
    if (user.present_mean_wait_s) row["present_mean_wait_s"] = *user.present_mean_wait_s;
  }
  nlohmann::json& gains = object["one_more"] = nlohmann::json::array();
  for (const OneMore& gain : study.one_more) {
    nlohmann::json& row = gains.emplace_back();
    row["limit"] = gain.token;
    row["max"] = gain.maximum.real();
    row["mean_wait_s"] = gain.mean_wait_s;
    row["saved_wait_s"] = gain.saved_wait_s;
  }
  return object.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace allot::tools
