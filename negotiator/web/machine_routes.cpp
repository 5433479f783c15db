#include "negotiator/web/machine_routes.h"

#include <algorithm>
#include <set>

#include "config/calendar.h"
#include "negotiator/web/paging.h"
#include "schema/base/host_list.h"
#include "schema/classad/expr.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_summary.h"
#include "schema/json/reports.h"
#include "schema/proto/forecast.h"
#include "schema/proto/pool_calls.h"
#include "schema/resources/amount.h"

namespace allot::web {
namespace {

constexpr int64_t kMostTimelineRows = 40;
constexpr size_t kMostPeriods = 200;

struct GpuCount {
  int64_t total = 0;
  int64_t free = 0;  // that no job has any part of, on a machine that takes jobs
};
using GpusByType = std::map<std::string, GpuCount>;

void count_gpus(const MachineStatus& status, GpusByType& gpus) {
  const bool takes_jobs = status.responding && !status.record.drain_reason;
  for (const Slot& slot : status.record.machine.slots) {
    for (const Device& device : slot.devices) {
      if (device.resource != "gres/gpu") continue;
      const auto is_same = [&](const Device& busy) { return busy.resource == device.resource && busy.id == device.id; };
      ++gpus[device.type].total;
      if (takes_jobs && std::ranges::none_of(status.busy_devices, is_same)) ++gpus[device.type].free;
    }
  }
}

GpusByType gpus_of(const MachineStatus& status) {
  GpusByType gpus;
  count_gpus(status, gpus);
  return gpus;
}

int64_t free_gpus(const MachineStatus& status, const std::string& type) {
  int64_t free = 0;
  for (const auto& [name, count] : gpus_of(status)) free += type == "any" || iequals(name, type) ? count.free : 0;
  return free;
}

Json gpus_json(const GpusByType& gpus) {
  Json rows = Json::array();
  for (const auto& [type, count] : gpus)
    rows.push_back(Json::object({{"type", type}, {"total", count.total}, {"free", count.free}}));
  return rows;
}

// Since when it has taken no jobs.
std::optional<WallTime> out_since(const MachineStatus& status) {
  const MachineRecord& record = status.record;
  if (status.responding) return record.drain_reason ? std::optional(record.drained_at) : std::nullopt;
  return record.outages.empty() || record.outages.back().until ? std::nullopt
                                                               : std::optional(record.outages.back().from);
}

bool machine_has_word(const MachineStatus& status, const std::string& word) {
  const Machine& machine = status.record.machine;
  const auto is_word = [&](const std::string& text) { return iequals(text, word); };
  return istarts_with(machine.name, word) || iequals(machine_state(status), word) ||
         std::ranges::any_of(machine.features, is_word) || gpus_of(status).contains(to_lower(word));
}

Status check_machine_state(const HttpRequest& request) {
  const std::vector<std::string> states = {"idle", "busy", "full", "draining", "drained", "silent"};
  const std::string state = request.parameter("state");
  if (state.empty() || contains(states, state)) return {};
  return fail("state: '{}' is not one of {}", printable(state), join(states, ", "));
}

// Those that the request's filters choose, in order of name.
std::vector<MachineStatus> chosen_machines(const Exchange& exchange, MachineList list) {
  const HttpRequest& request = exchange.request;
  const std::string name = request.parameter("machine");
  const std::string state = request.parameter("state");
  const std::string gpu = request.parameter("free_gpu");
  const std::string partition = request.parameter("partition");
  const std::vector<std::string> words = split_list(request.parameter("search"), " \t");
  std::set<std::string> members;
  bool all_belong = partition.empty();
  for (const PartitionSpec& spec : exchange.site->pool.policy().settings.partitions) {
    if (!iequals(spec.name, partition)) continue;
    members.insert(spec.nodes.begin(), spec.nodes.end());
    all_belong = spec.all_nodes;
  }
  std::erase_if(list.machines, [&](const MachineStatus& status) {
    const std::string& own = status.record.machine.name;
    return (!name.empty() && own != name) || (!state.empty() && machine_state(status) != state) ||
           (!all_belong && !members.contains(own)) || (!gpu.empty() && free_gpus(status, gpu) == 0) ||
           !std::ranges::all_of(words, [&](const std::string& word) { return machine_has_word(status, word); });
  });
  std::ranges::sort(list.machines, host_name_less,
                    [](const MachineStatus& status) -> const std::string& { return status.record.machine.name; });
  return std::move(list.machines);
}

using MachineKey = Paging<MachineStatus>::Key;

MachineKey free_amount(const MachineStatus& status, std::string_view resource) {
  return {(amount_of(status.capacity, resource) - amount_of(status.allocated, resource)).real(), ""};
}

Paging<MachineStatus>::Orders machine_orders() {
  return {
      {"name", [](const MachineStatus&) { return MachineKey(); }},
      {"state", [](const MachineStatus& status) { return MachineKey(0, machine_state(status)); }},
      {"jobs", [](const MachineStatus& status) { return MachineKey(status.jobs, ""); }},
      {"free_cpus", [](const MachineStatus& status) { return free_amount(status, "cpu"); }},
      {"free_memory", [](const MachineStatus& status) { return free_amount(status, "mem"); }},
      {"free_gpus", [](const MachineStatus& status) { return MachineKey(free_gpus(status, "any"), ""); }},
  };
}

Json machines_json(const std::vector<MachineStatus>& machines) {
  Json rows = Json::parse(to_json(MachineList{machines}));
  for (size_t i = 0; i < machines.size(); ++i) {
    rows[i]["gpus"] = gpus_json(gpus_of(machines[i]));
    rows[i]["since"] = date_json(out_since(machines[i]));
    rows[i]["drained_by"] = machines[i].record.drain_reason ? machines[i].record.drained_by : "";
  }
  return rows;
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

Json reservation_json(const Reservation& reservation, WallTime now, WallTime horizon) {
  Json row;
  row["name"] = reservation.name;
  row["machines"] = compress_host_list(reservation.nodes);
  row["resources"] = amounts_json(reservation.resources);
  row["users"] = reservation.users;
  row["accounts"] = reservation.accounts;
  row["flags"] = reservation.flags;
  Json& periods = row["periods"] = Json::array();
  const bool repeats = config::recurrence_of(reservation) != nullptr && !reservation.floats_ahead;
  for (config::Period period = config::period_of(reservation, now); period.end > now;
       period = config::period_of(reservation, period.end)) {
    const bool endless = period.end == WallTime::max();
    periods.push_back(
        Json::object({{"start", date_json(period.start)}, {"end", endless ? Json() : date_json(period.end)}}));
    if (!repeats || endless || period.end >= horizon || periods.size() == kMostPeriods) break;
  }
  return row;
}

Json forecast_json(const JobsForecast& jobs) {
  Json row;
  row["submitter"] = jobs.submitter;
  row["ids"] = describe_jobs(jobs.cluster, jobs.procs);
  row["first"] = to_string(JobId{jobs.cluster, jobs.procs.first});
  row["user"] = jobs.user;
  row["latest"] = date_json(jobs.latest);
  row["likely"] = date_json(jobs.likely);
  row["no_estimate"] = jobs.no_estimate;
  row["time_limit"] = jobs.time_limit ? Json(jobs.time_limit->count()) : Json();
  row["machines"] = compress_host_list(jobs.machines);
  return row;
}

}  // namespace

Status send_machines(const ExchangePtr& exchange) {
  ALLOT_TRY(check_machine_state(exchange->request));
  ALLOT_ASSIGN(const auto paging, Paging<MachineStatus>::of(*exchange, machine_orders()));
  exchange->ask<MachineList>(ListMachines{}, [=](MachineList list) {
    std::vector<MachineStatus> machines = chosen_machines(*exchange, std::move(list));
    // They come in order of name, which puts n2 before n10 as no key would.
    if (exchange->request.parameter("sort") == "-name") std::ranges::reverse(machines);
    paging.sort(machines);
    const int64_t total = paging.cut(machines);
    send_page(*exchange, machines_json(machines), total);
  });
  return {};
}

Status send_machine_map(const ExchangePtr& exchange) {
  ALLOT_TRY(check_machine_state(exchange->request));
  exchange->ask<MachineList>(ListMachines{}, [exchange](MachineList list) {
    GpusByType gpus;
    for (const MachineStatus& status : list.machines) count_gpus(status, gpus);
    Json fields = Json::object({{"gpus", gpus_json(gpus)}, {"machines", Json::array()}});
    for (const MachineStatus& status : chosen_machines(*exchange, std::move(list))) {
      Json& row = fields["machines"].emplace_back();
      row["name"] = status.record.machine.name;
      row["state"] = machine_state(status);
      row["cpus"] = amount_of(status.capacity, "cpu").real();
      row["busy_cpus"] = amount_of(status.allocated, "cpu").real();
      row["free_gpus"] = free_gpus(status, "any");
    }
    exchange->send(fields);
  });
  return {};
}

Status send_slots(const ExchangePtr& exchange) {
  exchange->ask<SlotList>(ListSlots{}, [exchange](const SlotList& list) {
    const std::string machine = exchange->request.parameter("machine");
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
    exchange->send(rows);
  });
  return {};
}

Status send_timeline(const ExchangePtr& exchange) {
  ALLOT_ASSIGN(const int64_t seconds, exchange->number("seconds", 86'400, 1, int64_t{366} * 86'400));
  exchange->ask<Policy>(GetPolicy{}, [=](const Policy& policy) {
    const WallTime now = exchange->site->clock();
    Json fields = Json::object({{"time", date_json(now)}, {"reservations", Json::array()}, {"jobs", Json::array()}});
    for (const auto& [name, reservation] : policy.accounts.reservations)
      fields["reservations"].push_back(reservation_json(reservation, now, now + Seconds{seconds}));
    // The reservations are worth showing even if there is no forecast.
    const Call call = make_call(GetForecast{.limit = kMostTimelineRows, .hurried = true});
    exchange->site->pool.ask("", exchange->visitor.caller, call, [=](const Answer& answer) mutable {
      const Result<Forecast> read = read_answer<Forecast>(answer);
      const Forecast forecast = read ? *read : Forecast{.notes = {read.error().message}};
      for (const JobsForecast& jobs : forecast.jobs) fields["jobs"].push_back(forecast_json(jobs));
      fields["as_of"] = date_json(forecast.as_of);
      fields["rows_left_out"] = forecast.rows_left_out;
      fields["notes"] = forecast.notes;
      exchange->send(fields);
    });
  });
  return {};
}

}  // namespace allot::web
