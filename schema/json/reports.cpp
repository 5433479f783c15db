#include "schema/json/reports.h"

#include <array>

#include <nlohmann/json.hpp>

#include "schema/base/clock.h"
#include "schema/jobs/job_id.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"

namespace allot {
namespace {

using Json = nlohmann::json;

// Users' text need not be UTF-8.
std::string dumped(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

Json number_of(std::optional<Amount> amount) {
  if (!amount) return nullptr;
  return amount->floor() == amount->ceil() ? Json(amount->floor()) : Json(amount->real());
}

Json date_of(std::optional<WallTime> time) {
  return time ? Json(unix_seconds(*time)) : Json();
}

Json amounts_of(const Tres& tres) {
  Json amounts = Json::object();
  for (const auto& [name, amount] : tres) amounts[name] = number_of(amount);
  return amounts;
}

Json holder_fields(const Holder& holder) {
  Json row;
  row["job"] = to_string(holder.job);
  row["submitter"] = holder.submitter;
  row["user"] = holder.user;
  row["amount"] = number_of(holder.amount);
  row["ends"] = date_of(holder.ends);
  return row;
}

Json limit_fields(const Blocker& blocker) {
  constexpr std::array kKinds = {"rule",     "token",     "resources", "no_machine", "priority",
                                 "reserved", "partition", "queue",     "pool"};
  const auto kind = static_cast<size_t>(blocker.kind);
  Json fields;
  fields["kind"] = kind < kKinds.size() ? kKinds.at(kind) : "unknown";
  fields["limit"] = blocker.limit;
  fields["key"] = blocker.key;
  fields["resource"] = blocker.resource;
  fields["used"] = number_of(blocker.used);
  fields["max"] = number_of(blocker.maximum);
  fields["origin"] = blocker.origin;
  fields["more_holders"] = blocker.more_holders;
  fields["holders"] = fields["held_by"] = Json::array();
  for (const Holder& holder : blocker.holders) {
    fields["holders"].push_back(to_string(holder.job));
    fields["held_by"].push_back(holder_fields(holder));
  }
  return fields;
}

Json licence_fields(const LicenceReport& report) {
  constexpr std::array kUses = {"checked_out", "reserved", "queued", "unlisted"};
  Json fields;
  fields["source"] = report.source;
  fields["feature"] = report.feature;
  fields["read_at"] = date_of(report.read_at);
  fields["issued"] = number_of(report.issued);
  fields["granting"] = !report.closed;
  fields["problem"] = report.trouble;
  fields["outside"] = fields["not_checked_out"] = Json::array();
  for (const OutsideSeats& seats : report.outside) {
    Json& row = fields["outside"].emplace_back();
    row["state"] = kUses.at(std::min(static_cast<size_t>(seats.use), kUses.size() - 1));
    row["user"] = seats.user;
    row["host"] = seats.host;
    row["seats"] = number_of(seats.seats);
    row["jobs"] = Json::array();
    for (const JobId job : seats.jobs) row["jobs"].push_back(to_string(job));
  }
  for (const Holder& holder : report.unused) fields["not_checked_out"].push_back(holder_fields(holder));
  return fields;
}

Json limit_use_fields(const LimitUse& use) {
  Json row = limit_fields(use.limit);
  row["waiting"] = use.waiting;
  row["asked_by"] = Json::array();
  for (const Holder& job : use.asking) row["asked_by"].push_back(holder_fields(job));
  row["outside"] = number_of(use.outside);
  row["report"] = use.report ? licence_fields(*use.report) : Json();
  row["note"] = use.note;
  return row;
}

Json run_fields(const JobRun& run) {
  Json fields;
  fields["machines"] = run.machines;
  fields["submitted"] = date_of(run.submitted);
  fields["started"] = date_of(run.started);
  fields["ended"] = date_of(run.ended);
  fields["measured"] = date_of(run.measured);
  fields["attempt"] = run.attempt;
  fields["output"] = run.output;
  fields["error"] = run.error;
  fields["advice"] = run.advice;
  fields["use"] = Json::array();
  for (const UseOfRequest& use : run.use) {
    Json& row = fields["use"].emplace_back();
    row["resource"] = use.resource;
    row["asked"] = use.asked ? Json(*use.asked) : Json();
    row["used"] = use.used;
    row["text"] = use.text;
  }
  return fields;
}

Json share_rows(const std::vector<Share>& shares) {
  Json rows = Json::array();
  for (const Share& share : shares) {
    Json& row = rows.emplace_back();
    row["account"] = share.account;
    row["user"] = share.user;
    row["depth"] = share.depth;
    row["shares"] = share.raw_shares;
    row["normal_shares"] = share.normal_shares;
    row["usage"] = share.raw_usage;
    row["normal_usage"] = share.normal_usage;
    row["fair_share"] = share.fair_share;
    row["running"] = amounts_of(share.running);
  }
  return rows;
}

}  // namespace

std::string to_json(const LimitList& list) {
  Json rows = Json::array();
  for (const std::vector<LimitUse>* part : {&list.limits, &list.others}) {
    for (const LimitUse& use : *part) rows.push_back(limit_use_fields(use));
  }
  return dumped(rows);
}

std::string to_json(const Explanation& explanation, JobId job) {
  Json fields;
  fields["job"] = to_string(job);
  fields["run"] = explanation.run ? run_fields(*explanation.run) : Json();
  fields["state"] = explanation.state;
  fields["summary"] = explanation.summary;
  fields["never"] = explanation.never;
  fields["machines"] = explanation.machines;
  fields["place_in_line"] = explanation.place_in_line ? Json(*explanation.place_in_line) : Json();
  fields["estimated_start"] = date_of(explanation.estimated_start);
  fields["likely_start"] = date_of(explanation.likely_start);
  fields["no_estimate"] = explanation.no_estimate;
  fields["remedies"] = explanation.remedies;
  fields["hints"] = explanation.hints;
  fields["tried_remedies"] = Json::array();
  for (const Remedy& remedy : explanation.tried) {
    fields["tried_remedies"].push_back({{"change", remedy.change},
                                        {"command", remedy.command},
                                        {"by_admin", remedy.by_admin},
                                        {"at_once", remedy.at_once},
                                        {"start", date_of(remedy.start)}});
  }
  fields["blockers"] = fields["conditions"] = Json::array();
  for (const Blocker& blocker : explanation.blockers) {
    Json& row = fields["blockers"].emplace_back(limit_fields(blocker));
    row["needs"] = number_of(blocker.wanted);
    row["never"] = blocker.never;
    row["reason"] = blocker.reason;
    row["text"] = describe(blocker);
  }
  for (const MachineCondition& condition : explanation.conditions) {
    Json& row = fields["conditions"].emplace_back();
    row["condition"] = condition.condition;
    row["never"] = condition.never;
    row["not_now"] = condition.not_now;
  }
  return dumped(fields);
}

std::string to_json(const MachineList& list) {
  Json rows = Json::array();
  for (const MachineStatus& status : list.machines) {
    Json& row = rows.emplace_back();
    row["name"] = status.record.machine.name;
    row["state"] = machine_state(status);
    row["reason"] = status.record.drain_reason.value_or("");
    row["features"] = status.record.machine.features;
    row["slots"] = status.record.machine.slots.size();
    row["jobs"] = status.jobs;
    row["capacity"] = amounts_of(status.capacity);
    row["allocated"] = amounts_of(status.allocated);
  }
  return dumped(rows);
}

std::string to_json(const ShareList& list) {
  Json fields;
  fields["tree"] = share_rows(list.tree);
  fields["users"] = share_rows(list.users);
  return dumped(fields);
}

std::string to_json(const ResourcePoolList& list) {
  Json rows = Json::array();
  for (const ResourcePoolUse& pool : list.pools) {
    Json& row = rows.emplace_back();
    row["name"] = pool.name;
    row["weight"] = pool.weight;
    row["guaranteed"] = pool.guaranteed;
    row["allocated"] = number_of(pool.allocated);
  }
  return dumped(rows);
}

Amount free_under(const LimitUse& use) {
  if (use.report && use.report->closed) return {};
  const Amount taken = use.limit.used + use.outside.value_or(Amount{}) + (use.report ? use.report->queued : Amount{});
  return std::max(use.limit.maximum.value_or(kLargestAmount) - taken, Amount{});
}

std::string_view machine_state(const MachineStatus& status) {
  if (!status.responding) return "silent";
  if (status.record.drain_reason) return status.jobs > 0 ? "draining" : "drained";
  if (status.jobs == 0) return "idle";
  return amount_of(status.allocated, "cpu") < amount_of(status.capacity, "cpu") ? "busy" : "full";
}

}  // namespace allot
