#include "negotiator/web/json_text.h"

#include <nlohmann/json.hpp>

#include "schema/base/clock.h"

namespace allot::web {
namespace {

using Json = nlohmann::json;

std::string as_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json resource_object(const Tres& tres) {
  Json amounts = Json::object();
  for (const auto& [name, amount] : tres) amounts[name] = amount.real();
  return amounts;
}

classad::Value slot_value(const SlotAd& slot, std::string_view name) {
  const auto found = slot.ad.find(name);
  if (found == slot.ad.end()) return {};
  const Result<classad::Expr> expr = classad::Expr::parse(found->second);
  return expr && expr->literal() != nullptr ? *expr->literal() : classad::Value();
}

std::string slot_string(const SlotAd& slot, std::string_view name) {
  const classad::Value value = slot_value(slot, name);
  return value.is_undefined() ? "" : value.display();
}

void add_sample(Json& rows, WallTime time, const LimitSums& sums) {
  Json row;
  row["used"] = sums.peak.real();
  row["outside"] = (sums.peak_with_outside - sums.peak).real();
  row["max"] = sums.maximum ? Json(sums.maximum->real()) : Json();
  row["waiting"] = sums.peak_waiting;
  row["time"] = rows.empty() ? Json() : rows.back()["time"];
  if (!rows.empty() && row == rows.back()) return;
  row["time"] = unix_seconds(time);
  rows.push_back(std::move(row));
}

}  // namespace

std::string string_json(std::string_view text) {
  return as_text(std::string(text));
}

std::string error_json(std::string_view message) {
  Json fields;
  fields["error"] = std::string(message);
  return as_text(fields);
}

std::string summary_json(const PoolHealth& health, const PoolTotals& totals, WallTime now) {
  Json fields;
  fields["version"] = ALLOT_VERSION;
  fields["time"] = unix_seconds(now);
  fields["granting"] = health.granting;
  fields["submitters"] = health.submitters;
  fields["awaited_submitters"] = health.awaited_submitters;
  fields["absent_submitters"] = health.absent_submitters;
  fields["problems"] = health.problems;
  fields["running"] = totals.jobs.running;
  fields["waiting"] = totals.jobs.waiting;
  fields["queued"] = totals.jobs.queued;
  for (const auto& [state, count] : totals.machines) fields["machines"][state] = count;
  fields["capacity"] = resource_object(totals.capacity);
  fields["allocated"] = resource_object(totals.allocated);
  return as_text(fields);
}

std::string jobs_json(const JobRows& found) {
  Json fields;
  fields["more"] = found.more;
  fields["problems"] = found.problems;
  fields["jobs"] = Json::array();
  for (const auto& [submitter, cluster, procs, job] : found.rows) {
    Json& row = fields["jobs"].emplace_back();
    row["submitter"] = submitter;
    row["ids"] = describe_jobs(cluster, procs);
    row["first"] = fmt::format("{}.{}", cluster, procs.first);
    row["count"] = procs.count;
    row["user"] = job.user;
    row["state"] = job.state;
    row["name"] = job.name;
    row["needs"] = job.needs;
    row["limits"] = job.limits;
    row["partition"] = job.partition;
    row["qos"] = job.qos;
    row["account"] = job.account;
    row["machines"] = job.machines;
    row["reason"] = job.reason;
    row["submitted"] = job.submitted;
    row["run_time"] = job.run_time.count();
  }
  return as_text(fields);
}

std::string slots_json(const SlotList& list, std::string_view machine) {
  Json rows = Json::array();
  for (const SlotAd& slot : list.slots) {
    if (!machine.empty() && slot_string(slot, "Machine") != machine) continue;
    Json& row = rows.emplace_back();
    row["name"] = slot_string(slot, "Name");
    row["machine"] = slot_string(slot, "Machine");
    row["state"] = slot_string(slot, "State");
    row["job"] = slot_string(slot, "JobId");
    row["user"] = slot_string(slot, "RemoteOwner");
    row["limits"] = slot_string(slot, "ConcurrencyLimits");
    row["cpus"] = slot_value(slot, "Cpus").as_real().value_or(0);
    row["memory"] = slot_value(slot, "Memory").as_real().value_or(0);
    row["gpus"] = slot_value(slot, "GPUs").as_real().value_or(0);
  }
  return as_text(rows);
}

std::string history_json(const std::vector<std::string>& series, const LimitHistory& history, WallTime now) {
  Json fields;
  fields["time"] = unix_seconds(now);
  fields["series"] = Json::object();
  for (const std::string& name : series) fields["series"][name] = Json::array();
  for (const LimitPast& past : history.limits) {
    Json& rows = fields["series"][fmt::format("{}|{}|{}", past.id.limit, past.id.key, past.id.resource)];
    if (!rows.empty()) continue;
    for (const LimitStep& step : past.steps) add_sample(rows, std::max(step.from, history.from), step.sums);
    add_sample(rows, now, past.present);
  }
  return as_text(fields);
}

}  // namespace allot::web
