#include "tools/slurm/jobs/accounting_fields.h"

#include <algorithm>
#include <cmath>

#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/jobs/job_state.h"
#include "schema/posix/users.h"
#include "schema/resources/amount.h"
#include "schema/resources/billing.h"
#include "schema/resources/tres_text.h"
#include "tools/slurm/job_names.h"
#include "tools/slurm/jobs/measured_use.h"
#include "tools/slurm/spelling.h"

namespace allot::tools::slurm {
namespace {

using Entry = const AccountingRow&;

constexpr std::string_view kSizeUnits = "KMGTP";
constexpr std::string_view kCpu = "cpu";
constexpr std::string_view kMemory = "mem";
constexpr std::string_view kVirtualMemory = "vmem";
constexpr std::string_view kPages = "pages";
constexpr std::string_view kDisk = "fs/disk";
constexpr std::string_view kEnergy = "energy";

// A size such as "1316K" in the unit of --units.
std::string in_unit(Entry entry, std::string size) {
  const size_t from = size.empty() ? kSizeUnits.npos : kSizeUnits.find(size.back());
  if (entry.style->unit == 0 || from == kSizeUnits.npos) return size;
  const double steps = static_cast<double>(from) - static_cast<double>(kSizeUnits.find(entry.style->unit));
  const double figure = parse_real(size.substr(0, size.size() - 1)).value_or(0) * std::pow(1024, steps);
  return fmt::format("{:.{}f}{}", figure, figure == std::floor(figure) ? 0 : 2, entry.style->unit);
}

std::string in_bytes(const std::string& size) {
  const auto kib = size.ends_with('K') ? parse_integer(size.substr(0, size.size() - 1)) : std::nullopt;
  return kib ? std::to_string(*kib * 1024) : size;
}

std::string tracked_text(Entry entry, const Tres& tres) {
  const AccountingSettings& accounting = entry.style->accounting;
  std::vector<std::string> items;
  for (const auto& [name, amount] : tres) {
    const bool optional = name.find('/') != std::string::npos;
    if (name == "disk" || (optional && !accounting.tracks_all && !contains(accounting.tracked_tres, name))) continue;
    const Amount shown =
        name == "billing" ? amount_from(counted_billing(amount.real(), tres)).value_or(amount) : amount;
    items.push_back(fmt::format("{}={}", name, in_unit(entry, format_tres_amount(name, shown))));
  }
  std::sort(items.begin(), items.end());
  return join(items);
}

std::string allocated_text(Entry entry) {
  Tres tres = entry.job->allocated();
  if (entry.step == nullptr) return tracked_text(entry, tres);
  const auto machines = static_cast<int64_t>(entry.step->machines.size());
  const int64_t of_job = std::max<int64_t>(amount_of(tres, "node").floor(), 1);
  std::erase_if(tres, [](const auto& item) {
    return item.first == "billing" || item.first.starts_with(kTokenPrefix) ||
           item.first.starts_with(kBurstBufferPrefix);
  });
  for (auto& [name, amount] : tres) amount.ticks = amount.ticks / of_job * machines;
  tres["cpu"] = Amount::whole(entry.step->cpus);
  if (const std::optional<int32_t> gpus = entry.step->gpus) {
    // Of a job's several types, it is not known which the step had.
    const Tres held = entry.job->allocated();
    const Amount all = amount_of(held, "gres/gpu");
    for (const auto& [name, amount] : held) {
      if (name != "gres/gpu" && !name.starts_with("gres/gpu:")) continue;
      tres.erase(name);
      if (amount == all && *gpus > 0) tres[name] = std::min(all, Amount::whole(*gpus));
    }
  }
  return tracked_text(entry, tres);
}

template <const attr::Name& Name>
std::string job_text(Entry entry) {
  return entry.step != nullptr ? "" : entry.job->text(Name);
}

template <const attr::Name& Name>
std::string job_number(Entry entry) {
  return entry.step != nullptr ? "" : std::to_string(entry.job->number(Name).value_or(0));
}

template <const attr::Name& Name>
std::string job_stream(Entry entry) {
  return entry.step != nullptr ? "" : entry.job->stream_path(Name);
}

template <const std::string_view& Resource, Statistic Which, Flow Way = Flow::in>
std::string used(Entry entry) {
  if (entry.step == nullptr) return "";
  std::string text = use_of(*entry.step, Way, Which, Resource);
  if (Which != Statistic::average && Which != Statistic::max) return text;
  if (entry.style->unconverted) return in_bytes(text);
  if (const auto bytes = parse_integer(text); Resource == kDisk && bytes > 0)
    text = fmt::format("{:.2f}M", static_cast<double>(bytes.value_or(0)) / (1 << 20));
  return in_unit(entry, text);
}

template <Flow Way, Statistic Which>
std::string all_used(Entry entry) {
  if (entry.step == nullptr) return "";
  std::vector<std::string> items = split_list(use_of_all(*entry.step, Way, Which), ",");
  for (std::string& item : items) {
    const size_t value = item.find('=') + 1;
    if (Which == Statistic::max_node || Which == Statistic::min_node) continue;
    item = item.substr(0, value) +
           (entry.style->unconverted ? in_bytes(item.substr(value)) : in_unit(entry, item.substr(value)));
  }
  return join(items);
}

std::string energy_used(Entry entry) {
  if (entry.step != nullptr) return use_of(*entry.step, Flow::in, Statistic::total, kEnergy);
  const std::optional<int64_t> joules = entry.job->joules();
  return joules ? std::to_string(*joules) : "";
}

template <bool User, bool System>
std::string processor_time(Entry entry) {
  const auto of_job = [&](attr::Name name) { return std::llround(entry.job->ad->get_real(name).value_or(0) * 1000); };
  if (entry.step == nullptr)
    return cpu_duration((User ? of_job(attr::kRemoteUserCpu) : 0) + (System ? of_job(attr::kRemoteSysCpu) : 0));
  int64_t total = 0;
  for (const Measured& task : entry.step->by_task)
    total += (User ? task.user_cpu.count() : 0) + (System ? task.system_cpu.count() : 0);
  return cpu_duration(total);
}

int64_t entry_cpus(Entry entry) {
  return entry.step != nullptr ? entry.step->cpus : entry.job->count_of("cpu");
}

int64_t entry_elapsed(Entry entry) {
  return entry.step != nullptr ? step_elapsed(*entry.job, *entry.step) : entry.job->elapsed();
}

std::string entry_machines(Entry entry) {
  return std::to_string(entry.step != nullptr ? entry.step->machines.size() : entry.job->count_of("node"));
}

// Of a step, any date before its run is its start.
std::string entry_date(Entry entry, std::optional<int64_t> of_job, std::string_view if_absent = "Unknown") {
  return date_text(entry.step != nullptr ? unix_seconds(entry.step->started) : of_job, if_absent);
}

std::string entry_end(Entry entry) {
  const bool own = entry.step != nullptr && entry.step->ended;
  return date_text(own ? unix_seconds(entry.step->ended.value_or(WallTime{})) : entry.job->end(), "Unknown");
}

std::string entry_state(Entry entry) {
  const JobRow& job = *entry.job;
  if (entry.step != nullptr) return std::string(step_state(*entry.step, job));
  if (job.state->code != "CA" && job.state->code != "CG") return std::string(job.state->name);
  const std::optional<int64_t> by = job.number(attr::kRemovedByUid);
  return fmt::format("{}{}", end_state_name(EndState::cancelled), by ? fmt::format(" by {}", *by) : "");
}

int64_t time_waited(const JobRow& job) {
  const int64_t until = job.start().value_or(job.end().value_or(job.now));
  return std::max<int64_t>(until - job.number(attr::kEligibleDate).value_or(until), 0);
}

template <bool Raw>
std::string entry_time_limit(Entry entry) {
  if (entry.step != nullptr) return "";
  const std::optional<int64_t> limit = entry.job->number(attr::kTimeLimit);
  if (!limit) return "UNLIMITED";
  return Raw ? std::to_string((*limit + 59) / 60) : long_duration(*limit);
}

std::string entry_nodes(Entry entry) {
  const std::string list = entry.step != nullptr ? compress_host_list(entry.step->machines) : entry.job->node_list();
  return list.empty() ? "None assigned" : list;
}

std::string failed_node(Entry entry) {
  const bool known = entry.step == nullptr && entry.job->state->code == "NF" && entry.job->nodes().size() == 1;
  return known ? entry.job->node_list() : "";
}

std::string requested_qos(Entry entry) {
  return contains(split_list(entry.job->text(attr::kDefaulted)), attr::kQos) ? "" : job_text<attr::kQos>(entry);
}

template <bool Raw>
std::string cpu_time_waited(Entry entry) {
  const int64_t seconds = time_waited(*entry.job) * entry_cpus(entry);
  return entry.step != nullptr ? "" : Raw ? std::to_string(seconds) : long_duration(seconds);
}

std::string not_kept(Entry /*entry*/) {
  return "";
}

}  // namespace

const std::vector<Field<AccountingRow>>& accounting_fields() {
  using enum Statistic;
  using std::to_string;
  constexpr Flow kIn = Flow::in;
  constexpr Flow kOut = Flow::out;
  static const std::vector<Field<AccountingRow>> fields = {
      {{"Account"}, [](Entry e) { return e.job->text(attr::kAccount); }},
      {{"AdminComment", 0, "", 15}, job_text<attr::kAdminComment>},
      {{"AllocCPUS"}, [](Entry e) { return to_string(entry_cpus(e)); }},
      {{"AllocNodes"}, [](Entry e) { return e.job->nodes().empty() ? "0" : entry_machines(e); }},
      {{"AllocTRES"}, allocated_text},
      {{"AssocID", 0, "", 7}, not_kept},
      {{"AveCPU"}, used<kCpu, average>},
      {{"AveCPUFreq"}, not_kept},
      {{"AveDiskRead", 0, "", 14}, used<kDisk, average>},
      {{"AveDiskWrite", 0, "", 14}, used<kDisk, average, kOut>},
      {{"AvePages"}, used<kPages, average>},
      {{"AveRSS"}, used<kMemory, average>},
      {{"AveVMSize"}, used<kVirtualMemory, average>},
      {{"BlockID", 0, "", 16}, not_kept},
      {{"Cluster"}, [](Entry e) { return e.style->cluster_name; }},
      {{"Comment", 0, "", 14}, job_text<attr::kComment>},
      {{"Constraints", 0, "", 19}, job_text<attr::kFeatures>},
      {{"ConsumedEnergy", 0, "", 14}, energy_used},
      {{"ConsumedEnergyRaw", 0, "", 17}, energy_used},
      {{"Container", 0, "", 19}, not_kept},
      {{"CPUTime"}, [](Entry e) { return long_duration(entry_cpus(e) * entry_elapsed(e)); }},
      {{"CPUTimeRAW"}, [](Entry e) { return to_string(entry_cpus(e) * entry_elapsed(e)); }},
      {{"DBIndex", 0, "", 21}, not_kept},
      {{"DerivedExitCode", 0, "", 15}, [](Entry e) { return e.step ? "" : derived_exit_code(*e.job); }},
      {{"Elapsed"}, [](Entry e) { return long_duration(entry_elapsed(e)); }},
      {{"ElapsedRaw"}, [](Entry e) { return to_string(entry_elapsed(e)); }},
      {{"Eligible", 0, "", 19}, [](Entry e) { return entry_date(e, e.job->number(attr::kEligibleDate)); }},
      {{"End", 0, "", 19}, entry_end},
      {{"ExitCode", 0, "", 8}, [](Entry e) { return e.step ? step_exit_code(*e.step) : e.job->exit_code(); }},
      {{"Extra", 0, "", 14}, job_text<attr::kExtra>},
      {{"FailedNode", 0, "", 8}, failed_node},
      {{"Flags", 0, "", 19}, not_kept},
      {{"GID", 0, "", 6}, job_number<attr::kOwnerGid>},
      {{"Group", 0, "", 9},
       [](Entry e) { return e.step ? "" : posix::group_name(e.job->number(attr::kOwnerGid).value_or(0)); }},
      {{"JobID", 0, "", -12},
       [](Entry e) { return e.step ? step_id(e.job->id(), *e.step) : e.job->id(); },
       nullptr,
       true},
      {{"JobIDRaw", 0, "", -12},
       [](Entry e) { return e.step ? step_id(e.job->raw_id(), *e.step) : e.job->raw_id(); },
       nullptr,
       true},
      {{"JobName"}, [](Entry e) { return e.step ? e.step->name : e.job->name(); }},
      {{"Layout", 0, "", 9},
       [](Entry e) {
         return std::string(!e.step ? "" : e.step->number == kBatchStep ? "Unknown" : "Block");
       }},
      {{"Licenses"}, job_text<attr::kConcurrencyLimits>},
      {{"MaxDiskRead", 0, "", 12}, used<kDisk, max>},
      {{"MaxDiskReadNode", 0, "", 15}, used<kDisk, max_node>},
      {{"MaxDiskReadTask", 0, "", 15}, used<kDisk, max_task>},
      {{"MaxDiskWrite", 0, "", 12}, used<kDisk, max, kOut>},
      {{"MaxDiskWriteNode", 0, "", 16}, used<kDisk, max_node, kOut>},
      {{"MaxDiskWriteTask", 0, "", 16}, used<kDisk, max_task, kOut>},
      {{"MaxPages", 0, "", 8}, used<kPages, max>},
      {{"MaxPagesNode", 0, "", 12}, used<kPages, max_node>},
      {{"MaxPagesTask", 0, "", 14}, used<kPages, max_task>},
      {{"MaxRSS"}, used<kMemory, max>},
      {{"MaxRSSNode"}, used<kMemory, max_node>},
      {{"MaxRSSTask"}, used<kMemory, max_task>},
      {{"MaxVMSize"}, used<kVirtualMemory, max>},
      {{"MaxVMSizeNode", 0, "", 14}, used<kVirtualMemory, max_node>},
      {{"MaxVMSizeTask", 0, "", 14}, used<kVirtualMemory, max_task>},
      {{"McsLabel", 0, "", 12}, not_kept},
      {{"MinCPU"}, used<kCpu, min>},
      {{"MinCPUNode"}, used<kCpu, min_node>},
      {{"MinCPUTask"}, used<kCpu, min_task>},
      {{"NCPUS"}, [](Entry e) { return to_string(entry_cpus(e)); }},
      {{"NNodes", 0, "", 8}, entry_machines},
      {{"NodeList", 0, "", 15}, entry_nodes},
      {{"NTasks", 0, "", 8}, [](Entry e) { return e.step ? to_string(e.step->tasks) : ""; }},
      {{"Partition"}, [](Entry e) { return e.step ? "" : e.job->partition(); }},
      {{"Planned"}, [](Entry e) { return e.step ? "" : long_duration(time_waited(*e.job)); }},
      {{"PlannedCPU"}, cpu_time_waited<false>},
      {{"PlannedCPURAW", 0, "", 13}, cpu_time_waited<true>},
      {{"Priority"},
       [](Entry e) {
         return e.step || !e.job->number(attr::kFixedPriority) ? "" : job_number<attr::kFixedPriority>(e);
       }},
      {{"QOS"}, job_text<attr::kQos>},
      {{"QOSRAW", 0, "", 6}, not_kept},
      {{"QOSREQ"}, requested_qos},
      {{"Reason", 0, "", 22}, [](Entry e) { return e.step             ? ""
                                                   : e.job->pending() ? e.job->reason()
                                                                      : "None"; }},
      {{"ReqCPUFreq"}, not_kept},
      {{"ReqCPUFreqGov", 0, "", 13}, not_kept},
      {{"ReqCPUFreqMax", 0, "", 13}, not_kept},
      {{"ReqCPUFreqMin", 0, "", 13}, not_kept},
      {{"ReqCPUS", 0, "", 8},
       [](Entry e) { return to_string(e.step ? e.step->cpus : amount_of(e.job->requested(), "cpu").ceil()); }},
      {{"ReqMem"},
       [](Entry e) { return e.step ? "" : in_unit(e, memory_text(amount_of(e.job->requested(), "mem").ceil())); }},
      {{"ReqNodes", 0, "", 8}, entry_machines},
      {{"ReqTRES"}, [](Entry e) { return e.step ? "" : tracked_text(e, e.job->requested()); }},
      {{"Reservation", 0, "", 20}, [](Entry e) { return e.step ? "" : e.job->reservation(); }},
      {{"ReservationId", 0, "", 8}, not_kept},
      {{"Reserved"}, [](Entry e) { return e.step ? "" : long_duration(time_waited(*e.job)); }},
      {{"Restarts", 0, "", 8}, [](Entry e) { return e.step ? "" : std::to_string(e.job->restarts()); }},
      {{"ResvCPU"}, cpu_time_waited<false>},
      {{"ResvCPURAW"}, cpu_time_waited<true>},
      {{"SLUID", 0, "", 14}, not_kept},
      {{"Start", 0, "", 19},
       [](Entry e) { return entry_date(e, e.job->start(), e.job->pending() ? "Unknown" : "None"); }},
      {{"State"}, entry_state},
      {{"StdErr", 0, "", 20}, job_stream<attr::kErr>, nullptr, true},
      {{"StdIn", 0, "", 20}, job_stream<attr::kIn>, nullptr, true},
      {{"StdOut", 0, "", 20}, job_stream<attr::kOut>, nullptr, true},
      {{"Submit", 0, "", 19}, [](Entry e) { return entry_date(e, e.job->number(attr::kQDate)); }},
      {{"SubmitLine", 0, "", 20}, job_text<attr::kSubmitLine>},
      {{"Suspended"}, [](Entry) { return long_duration(0); }},
      {{"SystemComment", 0, "", 15}, job_text<attr::kEndReason>},
      {{"SystemCPU"}, processor_time<false, true>},
      {{"Timelimit"}, entry_time_limit<false>},
      {{"TimelimitRaw"}, entry_time_limit<true>},
      {{"TotalCPU"}, processor_time<true, true>},
      {{"TRESUsageInAve", 0, "", 14}, all_used<kIn, average>},
      {{"TRESUsageInMax", 0, "", 14}, all_used<kIn, max>},
      {{"TRESUsageInMaxNode", 0, "", 18}, all_used<kIn, max_node>},
      {{"TRESUsageInMaxTask", 0, "", 18}, all_used<kIn, max_task>},
      {{"TRESUsageInMin", 0, "", 14}, all_used<kIn, min>},
      {{"TRESUsageInMinNode", 0, "", 18}, all_used<kIn, min_node>},
      {{"TRESUsageInMinTask", 0, "", 18}, all_used<kIn, min_task>},
      {{"TRESUsageInTot", 0, "", 14}, all_used<kIn, total>},
      {{"TRESUsageOutAve", 0, "", 15}, all_used<kOut, average>},
      {{"TRESUsageOutMax", 0, "", 15}, all_used<kOut, max>},
      {{"TRESUsageOutMaxNode", 0, "", 19}, all_used<kOut, max_node>},
      {{"TRESUsageOutMaxTask", 0, "", 19}, all_used<kOut, max_task>},
      {{"TRESUsageOutMin", 0, "", 15}, all_used<kOut, min>},
      {{"TRESUsageOutMinNode", 0, "", 19}, all_used<kOut, min_node>},
      {{"TRESUsageOutMinTask", 0, "", 19}, all_used<kOut, min_task>},
      {{"TRESUsageOutTot", 0, "", 15}, all_used<kOut, total>},
      {{"UID", 0, "", 6}, job_number<attr::kOwnerUid>},
      {{"User", 0, "", 9}, job_text<attr::kOwner>},
      {{"UserCPU"}, processor_time<true, false>},
      {{"WCKey"}, job_text<attr::kWcKey>},
      {{"WCKeyID"}, not_kept},
      {{"WorkDir", 0, "", 20}, job_text<attr::kIwd>},
  };
  return fields;
}

}  // namespace allot::tools::slurm
