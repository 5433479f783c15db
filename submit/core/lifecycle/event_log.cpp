#include "submit/core/lifecycle/event_log.h"

#include <algorithm>

#include "schema/base/units.h"
#include "schema/resources/amount.h"

namespace allot::submit {
namespace {

std::string cpu_time(int64_t seconds) {
  return fmt::format("{} {:02}:{:02}:{:02}", seconds / 86400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
}

std::string usage_lines(const Ad& ad, std::string_view span) {
  return fmt::format("\t\tUsr {1}, Sys {2}  -  {0} Remote Usage\n\t\tUsr {3}, Sys {3}  -  {0} Local Usage\n", span,
                     cpu_time(number_of(ad, attr::kRemoteUserCpu)), cpu_time(number_of(ad, attr::kRemoteSysCpu)),
                     cpu_time(0));
}

std::string byte_lines(std::string_view span) {
  return fmt::format("\t0  -  {0} Bytes Sent By Job\n\t0  -  {0} Bytes Received By Job\n", span);
}

std::string resource_lines(const Jobs& jobs) {
  if (!jobs.attempt || jobs.attempt->claim.parts.empty()) return {};
  const Tres& held = jobs.attempt->claim.parts.front().resources;
  std::string text = "\tPartitionable Resources :    Usage  Request Allocated\n";
  const auto add = [&](std::string_view title, const std::string& used, attr::Name request, std::string_view resource) {
    text += fmt::format("\t   {:<20} : {:>8} {:>8} {:>9}\n", title, used, number_of(jobs.ad, request),
                        amount_of(held, resource).ceil());
  };
  add("Cpus", "", attr::kRequestCpus, "cpu");
  add("Disk (KB)", "", attr::kRequestDisk, "disk");
  if (held.contains("gres/gpu")) add("Gpus", "", attr::kRequestGpus, "gres/gpu");
  add("Memory (MB)", std::to_string(number_of(jobs.ad, attr::kMemoryUsage)), attr::kRequestMemory, "mem");
  return text;
}

std::string termination_text(const Jobs& jobs) {
  const Ad& ad = jobs.ad;
  const std::string how =
      flag_of(ad, attr::kExitBySignal)
          ? fmt::format("\t(0) Abnormal termination (signal {})\n\t(0) No core file\n",
                        number_of(ad, attr::kExitSignal))
          : fmt::format("\t(1) Normal termination (return value {})\n", number_of(ad, attr::kExitCode));
  return "Job terminated.\n" + how + usage_lines(ad, "Run") + usage_lines(ad, "Total") + byte_lines("Run") +
         byte_lines("Total") + resource_lines(jobs);
}

std::string event_text(const Context& context, const Jobs& jobs, JobEvent event, const std::string& reason) {
  switch (event) {
    case JobEvent::submitted:
      return fmt::format("Job submitted from host: <{}>\n", context.identity.address);
    case JobEvent::executing:
      return fmt::format("Job executing on host: <{}>\n\tSlotName: {}\n", text_of(jobs.ad, attr::kAllocNodes),
                         text_of(jobs.ad, attr::kRemoteHost));
    case JobEvent::evicted:
      return "Job was evicted.\n\t(0) CPU times\n" + usage_lines(jobs.ad, "Run") + byte_lines("Run");
    case JobEvent::terminated:
      return termination_text(jobs);
    case JobEvent::aborted:
      return fmt::format("Job was aborted.\n\t{}\n", reason);
    case JobEvent::held:
      return fmt::format("Job was held.\n\t{}\n\tCode {} Subcode {}\n", reason,
                         number_of(jobs.ad, attr::kHoldReasonCode), number_of(jobs.ad, attr::kHoldReasonSubCode));
    case JobEvent::released:
      return fmt::format("Job was released.\n\t{}\n", reason);
  }
  return {};
}

void add_event(Context& context, const Jobs& jobs, std::string path, JobEvent event, std::string_view reason) {
  context.effects.changes.events.push_back({++context.counters.last_event, *jobs.cluster->owner, std::move(path),
                                            static_cast<int32_t>(event), jobs.cluster->number, jobs.procs,
                                            context.now.wall, event_text(context, jobs, event, printable(reason))});
}

}  // namespace

void log_event(Context& context, const Jobs& jobs, JobEvent event, std::string_view reason) {
  std::string path = path_from(jobs.ad, text_of(jobs.ad, attr::kUserLog));
  if (!path.empty()) add_event(context, jobs, std::move(path), event, reason);
}

void log_submission(Context& context, Cluster& cluster, const ProcRange& procs, std::string path) {
  auto& events = context.effects.changes.events;
  if (!events.empty()) {
    LogEvent& last = events.back();
    const bool continues = last.procs.step == 1 && procs.step == 1 && last_proc(last.procs) + 1 == procs.first;
    if (continues && last.cluster == cluster.number && last.path == path) {
      last.procs.count += procs.count;
      return;
    }
  }
  add_event(context, {{}, &cluster, procs}, std::move(path), JobEvent::submitted, {});
}

std::string format_entry(const LogEvent& event, int64_t proc) {
  std::string time = format_timestamp(event.time);
  std::replace(time.begin(), time.end(), 'T', ' ');
  return fmt::format("{:03} ({:03}.{:03}.000) {} {}...\n", event.code, event.cluster, proc, time, event.text);
}

}  // namespace allot::submit
