#include "tools/slurm/jobs/job_json.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "config/rules/resource_kinds.h"
#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/base/units.h"
#include "schema/posix/users.h"
#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/json_document.h"

namespace allot::tools::slurm {
namespace {

// From "CODE:SIGNAL".
SlurmJson exit_code_json(const std::string& text) {
  const int64_t code = parse_integer(text.substr(0, text.find(':'))).value_or(0);
  const int64_t signal = parse_integer(text.substr(text.find(':') + 1)).value_or(0);
  return {{"status", SlurmJson::array({signal != 0 ? "SIGNALED"
                                       : code != 0 ? "ERROR"
                                                   : "SUCCESS"})},
          {"return_code", json_number(signal != 0 ? std::nullopt : std::optional(code))},
          {"signal",
           {{"id", json_number(signal != 0 ? std::optional(signal) : std::nullopt)},
            {"name", signal != 0 ? signal_name(static_cast<int>(signal)) : ""}}}};
}

SlurmJson states_json(const JobRow& job) {
  if (job.state->code == "CG") return SlurmJson::array({"CANCELLED", "COMPLETING"});
  return SlurmJson::array({job.state->name});
}

int64_t job_number_of(const JobRow& job) {
  return parse_integer(job.raw_id()).value_or(job.cluster);
}

std::optional<int64_t> task_index_of(const JobRow& job) {
  return job.in_array && !job.bracketed ? std::optional(job.first_job().proc) : std::nullopt;
}

std::optional<int64_t> memory_per_node_of(const JobRow& job) {
  return job.number(attr::kMemoryPerCpu) ? std::nullopt : std::optional(job.least_memory());
}

std::string group_of_owner(const JobRow& job) {
  static std::map<int64_t, std::string> names;
  const auto [at, is_new] = names.try_emplace(job.number(attr::kOwnerGid).value_or(0));
  if (is_new) at->second = posix::group_name(at->first);
  return at->second;
}

SlurmJson queued_job_json(const JobRow& job) {
  const auto hosts = [&](attr::Name name) { return compress_host_list(split_list(job.text(name))); };
  SlurmJson json{{"account", job.text(attr::kAccount)},
                 {"accrue_time", json_number(job.number(attr::kEligibleDate).value_or(0))},
                 {"admin_comment", job.text(attr::kAdminComment)},
                 {"allocating_node", job.text(attr::kSubmitHost)},
                 {"array_job_id", json_number(job.in_array ? job.cluster : 0)},
                 {"array_task_id", json_number(task_index_of(job))},
                 {"array_max_tasks", json_number(job.number(attr::kMaxRunning).value_or(0))},
                 {"array_task_string", job.bracketed ? job.indexes() : ""},
                 {"batch_flag", job.is_batch()},
                 {"batch_host", job.nodes().empty() ? "" : job.nodes().front()},
                 {"cluster", cluster_name()},
                 {"command", job.text(attr::kCmd)},
                 {"comment", job.text(attr::kComment)},
                 {"contiguous", job.ad->get(attr::kContiguous).is_true()},
                 {"cpus", json_number(job.count_of("cpu"))},
                 {"cpus_per_task", json_number(job.number(attr::kCpusPerTask).value_or(1))},
                 {"current_working_directory", job.text(attr::kIwd)},
                 {"deadline", json_number(job.number(attr::kDeadline).value_or(0))},
                 {"dependency", job.dependency()},
                 {"derived_exit_code", exit_code_json(derived_exit_code(job))},
                 {"eligible_time", json_number(job.number(attr::kEligibleDate).value_or(0))},
                 {"end_time", json_number(job.expected_end().value_or(0))},
                 {"excluded_nodes", hosts(attr::kExcludedNodes)},
                 {"exit_code", exit_code_json(job.exit_code())},
                 {"extra", job.text(attr::kExtra)},
                 {"features", job.text(attr::kFeatures)},
                 {"group_id", job.number(attr::kOwnerGid).value_or(0)},
                 {"group_name", group_of_owner(job)},
                 {"hold", job.held()},
                 {"job_id", job_number_of(job)},
                 {"job_state", states_json(job)},
                 {"licenses", job.text(attr::kConcurrencyLimits)},
                 {"mail_type", split_list(job.text(attr::kMailEvents))},
                 {"mail_user", job.ad->get_string(attr::kMailUser).value_or(job.text(attr::kOwner))},
                 {"memory_per_cpu", json_number(job.number(attr::kMemoryPerCpu))},
                 {"memory_per_node", json_number(memory_per_node_of(job))},
                 {"minimum_cpus_per_node", json_number(job.number(attr::kRequestCpus))},
                 {"minimum_tmp_disk_per_node", json_number(job.number(attr::kRequestDisk).value_or(0) / 1024)},
                 {"name", job.name()},
                 {"nice", job.number(attr::kNice).value_or(0)},
                 {"node_count", json_number(job.machines())},
                 {"nodes", job.node_list()},
                 {"partition", job.partition()},
                 {"priority", json_number(job.shown_priority())},
                 {"qos", job.text(attr::kQos)},
                 {"requeue", job.number(attr::kRequeue) != 0},
                 {"required_nodes", hosts(attr::kRequiredNodes)},
                 {"restart_cnt", job.restarts()},
                 {"resv_name", job.reservation()},
                 {"standard_error", job.stream_path(attr::kErr)},
                 {"standard_input", job.stream_path(attr::kIn)},
                 {"standard_output", job.stream_path(attr::kOut)},
                 {"start_time", json_number(job.start().value_or(job.expected_start.value_or(0)))},
                 {"state_reason", job.reason()},
                 {"submit_time", json_number(job.number(attr::kQDate).value_or(0))},
                 {"system_comment", job.text(job.held() ? attr::kHoldReason : attr::kEndReason)},
                 {"tasks", json_number(job.tasks())},
                 {"tasks_per_node", json_number(job.number(attr::kTasksPerNode).value_or(0))},
                 {"time_limit", json_minutes(job.number(attr::kTimeLimit))},
                 {"tres_alloc_str", format_tres(job.allocated())},
                 {"tres_per_job", job.tres_per_job()},
                 {"tres_per_node", job.gres_per_node()},
                 {"tres_per_task", job.tres_per_task()},
                 {"tres_req_str", format_tres(job.requested())},
                 {"user_id", job.number(attr::kOwnerUid).value_or(0)},
                 {"user_name", job.text(attr::kOwner)},
                 {"wckey", job.text(attr::kWcKey)}};
  // Programs read these without looking whether they are there.
  for (const char* key :
       {"batch_features", "burst_buffer", "burst_buffer_state", "cluster_features", "container", "container_id",
        "cpus_per_tres", "cron", "failed_node", "het_job_id_set", "mcs_label", "memory_per_tres", "network", "prefer",
        "scheduled_nodes", "state_description", "tres_bind", "tres_freq", "tres_per_socket"})
    json[key] = "";
  for (const char* key : {"delay_boot", "het_job_id", "het_job_offset", "last_sched_evaluation", "max_cpus",
                          "max_nodes", "pre_sus_time", "preempt_time", "resize_time", "suspend_time", "time_minimum"})
    json[key] = json_number(0);
  for (const char* key : {"flags", "gres_detail", "shared"}) json[key] = SlurmJson::array();
  json["job_resources"] = job.nodes().empty()
                              ? SlurmJson::object()
                              : SlurmJson{{"nodes", {{"count", job.nodes().size()}, {"list", job.node_list()}}},
                                          {"cpus", job.count_of("cpu")}};
  return json;
}

SlurmJson cpu_time_json(int64_t milliseconds) {
  return {{"seconds", milliseconds / 1000}, {"microseconds", milliseconds % 1000 * 1000}};
}

void add_cpu_times(SlurmJson& times, int64_t user, int64_t system) {
  times["suspended"] = 0;
  times["system"] = cpu_time_json(system);
  times["total"] = cpu_time_json(user + system);
  times["user"] = cpu_time_json(user);
}

class AccountingJson {
 public:
  explicit AccountingJson(const Settings& settings) : tracked_(config::tracked_resources(settings)) {}

  SlurmJson of(const JobRow& job, bool with_steps) const {
    const int64_t eligible = job.number(attr::kEligibleDate).value_or(0);
    const int64_t waited_until = job.start().value_or(job.end().value_or(job.now));
    SlurmJson json{{"account", job.text(attr::kAccount)},
                   {"allocation_nodes", job.count_of("node")},
                   {"array",
                    {{"job_id", job.in_array ? job.cluster : 0},
                     {"task_id", json_number(task_index_of(job))},
                     {"task", job.bracketed ? job.indexes() : ""}}},
                   {"association",
                    {{"account", job.text(attr::kAccount)},
                     {"cluster", cluster_name()},
                     {"partition", ""},
                     {"user", job.text(attr::kOwner)},
                     {"id", 0}}},
                   {"cluster", cluster_name()},
                   {"comment",
                    {{"administrator", job.text(attr::kAdminComment)},
                     {"job", job.text(attr::kComment)},
                     {"system", job.text(attr::kEndReason)}}},
                   {"constraints", job.text(attr::kFeatures)},
                   {"derived_exit_code", exit_code_json(derived_exit_code(job))},
                   {"exit_code", exit_code_json(job.exit_code())},
                   {"extra", job.text(attr::kExtra)},
                   {"flags", SlurmJson::array()},
                   {"group", group_of_owner(job)},
                   {"het", {{"job_id", 0}, {"job_offset", json_number(std::nullopt)}}},
                   {"hold", job.held()},
                   {"job_id", job_number_of(job)},
                   {"licenses", job.text(attr::kConcurrencyLimits)},
                   {"name", job.name()},
                   {"nodes", job.nodes().empty() ? "None assigned" : job.node_list()},
                   {"partition", job.partition()},
                   {"priority", json_number(job.number(attr::kFixedPriority))},
                   {"qos", job.text(attr::kQos)},
                   {"required",
                    {{"CPUs", amount_of(job.requested(), "cpu").ceil()},
                     {"memory_per_cpu", json_number(job.number(attr::kMemoryPerCpu))},
                     {"memory_per_node", json_number(memory_per_node_of(job))}}},
                   {"reservation", {{"id", 0}, {"name", job.reservation()}}},
                   {"restart_cnt", job.restarts()},
                   {"state",
                    {{"current", SlurmJson::array({states_json(job).front()})},
                     {"reason", job.pending() ? job.reason() : "None"}}},
                   {"stderr_expanded", job.stream_path(attr::kErr)},
                   {"stdin_expanded", job.stream_path(attr::kIn)},
                   {"stdout_expanded", job.stream_path(attr::kOut)},
                   {"steps", SlurmJson::array()},
                   {"submit_line", job.text(attr::kSubmitLine)},
                   {"time",
                    {{"elapsed", job.elapsed()},
                     {"eligible", eligible},
                     {"end", job.end().value_or(0)},
                     {"limit", json_minutes(job.number(attr::kTimeLimit))},
                     {"planned", json_number(eligible == 0 ? 0 : std::max<int64_t>(waited_until - eligible, 0))},
                     {"start", job.start().value_or(0)},
                     {"submission", job.number(attr::kQDate).value_or(0)}}},
                   {"tres", {{"allocated", amounts(job.allocated())}, {"requested", amounts(job.requested())}}},
                   {"user", job.text(attr::kOwner)},
                   {"wckey", {{"wckey", job.text(attr::kWcKey)}, {"flags", SlurmJson::array()}}},
                   {"working_directory", job.text(attr::kIwd)}};
    const auto used = [&](attr::Name name) { return std::llround(job.ad->get_real(name).value_or(0) * 1000); };
    add_cpu_times(json["time"], used(attr::kRemoteUserCpu), used(attr::kRemoteSysCpu));
    for (const StepRecord& step : with_steps ? steps_of(job) : std::vector<StepRecord>{})
      json["steps"].push_back(of(job, step));
    return json;
  }

 private:
  SlurmJson amount(const std::string& name, int64_t count) const {
    const size_t slash = name.find('/');
    return {{"type", name.substr(0, slash)},
            {"name", slash == std::string::npos ? "" : name.substr(slash + 1)},
            {"id", config::tracked_number(tracked_, name)},
            {"count", count}};
  }

  SlurmJson amounts(const Tres& tres) const {
    SlurmJson list = SlurmJson::array();
    for (const auto& [name, held] : tres) {
      if (name != "disk") list.push_back(amount(name, name == "billing" ? held.floor() : held.ceil()));
    }
    std::stable_sort(list.begin(), list.end(),
                     [](const SlurmJson& a, const SlurmJson& b) { return a["id"] < b["id"]; });
    return list;
  }

  // Over a step's tasks.
  SlurmJson statistics(const StepRecord& step, decltype(Measured::usage_in) Measured::*flow) const {
    std::map<std::string, std::vector<int64_t>> figures;
    for (const Measured& task : step.by_task) {
      for (const auto& [name, figure] : task.*flow) figures[name].push_back(figure);
    }
    SlurmJson json;
    for (const char* key : {"max", "min", "average", "total"}) json[key] = SlurmJson::array();
    for (const auto& [name, each] : figures) {
      int64_t total = 0;
      for (const int64_t figure : each) total += figure;
      json["max"].push_back(amount(name, std::ranges::max(each)));
      json["min"].push_back(amount(name, std::ranges::min(each)));
      json["average"].push_back(amount(name, total / std::ssize(each)));
      json["total"].push_back(amount(name, total));
    }
    return json;
  }

  SlurmJson of(const JobRow& job, const StepRecord& step) const {
    const Tres held{{"cpu", Amount::whole(step.cpus)}, {"node", Amount::whole(std::ssize(step.machines))}};
    SlurmJson json{
        {"time",
         {{"elapsed", step_elapsed(job, step)},
          {"end", json_number(step.ended ? unix_seconds(*step.ended) : job.end().value_or(0))},
          {"start", json_number(unix_seconds(step.started))}}},
        {"exit_code", exit_code_json(step_exit_code(step))},
        {"nodes",
         {{"count", step.machines.size()}, {"range", compress_host_list(step.machines)}, {"list", step.machines}}},
        {"tasks", {{"count", step.tasks}}},
        {"state", SlurmJson::array({step_state(step, job)})},
        {"step", {{"id", step_id(job.raw_id(), step)}, {"name", step.name}}},
        {"tres",
         {{"requested", statistics(step, &Measured::usage_in)},
          {"consumed", statistics(step, &Measured::usage_out)},
          {"allocated", amounts(held)}}}};
    Millis user{};
    Millis system{};
    for (const Measured& task : step.by_task) {
      user += task.user_cpu;
      system += task.system_cpu;
    }
    add_cpu_times(json["time"], user.count(), system.count());
    return json;
  }

  std::vector<std::string> tracked_;
};

}  // namespace

Status print_queue_json(const std::vector<JobRow>& jobs) {
  return print_json_list("jobs", jobs.size(), [&](size_t i) { return queued_job_json(jobs[i]); });
}

Status print_states_json(const std::vector<JobRow>& jobs) {
  return print_json_list("jobs", jobs.size(), [&](size_t i) {
    return SlurmJson{{"job_id", jobs[i].id()}, {"state", states_json(jobs[i])}};
  });
}

Status print_accounting_json(Client& client, const std::vector<JobRow>& jobs, bool with_steps) {
  ALLOT_ASSIGN(const Policy policy, fetch_policy(client));
  const AccountingJson writer(policy.settings);
  return print_json_list("jobs", jobs.size(), [&](size_t i) { return writer.of(jobs[i], with_steps); });
}

}  // namespace allot::tools::slurm
