#include "tools/slurm/jobs/job_row.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_state.h"
#include "schema/jobs/job_summary.h"
#include "schema/jobs/measured.h"
#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"
#include "tools/slurm/job_names.h"
#include "tools/slurm/machine_view.h"

namespace allot::tools::slurm {
namespace {

JobState ended_as(EndState state, std::string_view code, std::string_view condition = "") {
  const std::string_view name = end_state_name(state);
  return {name, code, fmt::format("{} =?= \"{}\"{}", attr::kEndState, name, condition), true};
}

std::vector<JobState> all_job_states() {
  return {
      {"COMPLETING", "CG", "JobStatus == 3 && RemoteHost =!= undefined"},
      {"PENDING", "PD",
       fmt::format("(JobStatus == 1 || JobStatus == 5) && EndState =!= \"{}\"", end_state_name(EndState::requeued))},
      {"RUNNING", "R", "JobStatus == 2"},
      ended_as(EndState::completed, "CD"),
      ended_as(EndState::cancelled, "CA", " && RemoteHost =?= undefined"),
      ended_as(EndState::failed, "F"),
      ended_as(EndState::timeout, "TO"),
      ended_as(EndState::node_fail, "NF"),
      ended_as(EndState::preempted, "PR"),
      ended_as(EndState::out_of_memory, "OOM"),
      ended_as(EndState::requeued, "RQ"),
      // Tools ask for these, which no job here is ever in.
      {"SUSPENDED", "S", "false"},
      {"CONFIGURING", "CF", "false"},
      {"BOOT_FAIL", "BF", "false"},
      {"DEADLINE", "DL", "false"},
      {"RESIZING", "RS", "false"},
      {"RESV_DEL_HOLD", "RD", "false"},
      {"REQUEUE_FED", "RF", "false"},
      {"REQUEUE_HOLD", "RH", "false"},
      {"REVOKED", "RV", "false"},
      {"SIGNALING", "SI", "false"},
      {"SPECIAL_EXIT", "SE", "false"},
      {"STAGE_OUT", "SO", "false"},
      {"STOPPED", "ST", "false"},
  };
}

std::string_view state_name_of(const classad::Ad& ad) {
  const auto status = static_cast<JobStatus>(ad.get_integer(attr::kJobStatus).value_or(1));
  if (status == JobStatus::running) return "RUNNING";
  if (status == JobStatus::removed && ad.get_string(attr::kRemoteHost)) return "COMPLETING";
  if (const std::optional<EndState> ended = end_state_of(ad)) return end_state_name(*ended);
  if (status == JobStatus::removed) return end_state_name(EndState::cancelled);
  return status == JobStatus::completed ? end_state_name(EndState::completed) : "PENDING";
}

const JobState* state_of(const classad::Ad& ad) {
  const std::span<const JobState> states = job_states();
  const auto found = std::ranges::find(states, state_name_of(ad), &JobState::name);
  ALLOT_INVARIANT(found != states.end());
  return &*found;
}

Tres tres_attribute(const JobRow& job, attr::Name name) {
  Result<Tres> tres = parse_tres(job.text(name));
  return tres ? *std::move(tres) : Tres{};
}

bool may_share_a_row(const JobRow& a, const JobRow& b) {
  if (!a.bracketed || !b.bracketed || a.cluster != b.cluster || a.state != b.state) return false;
  const auto same = [&](attr::Name name) { return a.ad->get(name) == b.ad->get(name); };
  return same(attr::kSlurmReason) && same(attr::kPartition) && same(attr::kJobBatchName) && same(attr::kTimeLimit) &&
         same(attr::kReqTres) && same(attr::kQos) && same(attr::kAccount) && same(attr::kComment) &&
         same(attr::kAdminComment) && same(attr::kFixedPriority) && same(attr::kNice) && same(attr::kJobPrio);
}

bool would_show_alike(const JobRow& first, const JobRow& next, const ShownText& shown) {
  JobRow as_first = next;
  as_first.ad = first.ad;
  return shown(as_first) == shown(next);
}

void add_rows(std::vector<JobRow>& rows, JobRow row, const ShownText& shown) {
  row.bracketed = row.in_array && !row.number(attr::kJobCurrentStartDate) && (row.pending() || row.procs[0].count > 1);
  if (row.bracketed && !rows.empty() && may_share_a_row(rows.back(), row) &&
      (!shown || would_show_alike(rows.back(), row, shown))) {
    rows.back().procs.push_back(row.procs[0]);
    return;
  }
  const ProcRange range = row.procs[0];
  for (int64_t i = 0; !row.bracketed && i < range.count; ++i) {
    row.procs[0] = {range.first + i * range.step, 1, 1};
    if (i + 1 < range.count) rows.push_back(row);
  }
  rows.push_back(std::move(row));
}

// The job's figures are of all its machines and steps, and the script's are what its steps leave of them.
Measured measured_of(const JobRow& job) {
  Measured own = read_measured(*job.ad);
  for (const StepRecord& step : job.steps) {
    for (const Measured& task : step.by_task) {
      own.user_cpu -= std::min(own.user_cpu, task.user_cpu);
      own.system_cpu -= std::min(own.system_cpu, task.system_cpu);
    }
  }
  if (own.usage_in.contains("cpu")) own.usage_in["cpu"] = (own.user_cpu + own.system_cpu).count();
  if (own.usage_in.contains("mem") && job.nodes().size() > 1)
    own.usage_in["mem"] = job.number(attr::kMemoryUsage).value_or(0) << 20;
  return own;
}

std::optional<std::string> pattern_value(const JobRow& job, char letter) {
  switch (letter) {
    case '%':
      return "%";
    case 'A':
      return std::to_string(job.cluster);
    case 'a':
      return job.bracketed ? std::nullopt : std::optional(job.in_array ? job.indexes() : "4294967294");
    case 'i':
      return to_string(job.first_job());
    case 'j':
    case 'J':
      return job.bracketed ? std::nullopt : std::optional(job.raw_id());
    case 'N':
      return job.nodes().empty() ? std::nullopt : std::optional(job.nodes().front());
    case 'u':
      return job.text(attr::kOwner);
    case 'x':
      return job.name();
    default:
      return std::nullopt;
  }
}

}  // namespace

std::span<const JobState> job_states() {
  static const std::vector<JobState> states = all_job_states();
  return states;
}

std::string JobRow::id() const {
  if (!in_array) return std::to_string(cluster);
  return bracketed ? fmt::format("{}_[{}]", cluster, indexes()) : fmt::format("{}_{}", cluster, procs.front().first);
}

std::string JobRow::raw_id() const {
  return std::to_string(in_array && !bracketed ? task_id(first_job(), number(attr::kArrayBaseId)) : cluster);
}

std::string JobRow::indexes() const {
  if (!bracketed) return std::to_string(procs.front().first);
  const std::optional<int64_t> at_once = number(attr::kMaxRunning);
  return at_once ? fmt::format("{}%{}", format_indexes(procs), *at_once) : format_indexes(procs);
}

std::string JobRow::name() const {
  if (std::optional<std::string> given = ad->get_string(attr::kJobBatchName)) return *std::move(given);
  const std::string command = text(attr::kCmd);
  return command.substr(command.rfind('/') + 1);
}

std::string JobRow::partition() const {
  const std::string named = text(attr::kPartition);
  return named.empty() ? std::string(kImplicitPartition) : named;
}

std::string JobRow::reason() const {
  if (state->code == "TO") return "TimeLimit";
  if (state->code == "OOM") return "OutOfMemory";
  if (state->code == "NF") return "NodeDown";
  if (state->code == "F" && exit_code() != "0:0") return "NonZeroExitCode";
  // HTCondor's success_exit_code can make 0 a failure.
  if (state->code == "F") return text(attr::kDialect) == "condor" ? "None" : "JobLaunchFailure";
  if (running() && ad->contains(attr::kAwaitedTokens)) return "Licenses";
  return pending() ? ad->get_string(attr::kSlurmReason).value_or("None") : "None";
}

int64_t JobRow::restarts() const {
  return number(pending() ? attr::kNumJobStarts : attr::kNumRestarts).value_or(0);
}

std::vector<std::string> JobRow::nodes() const {
  return start() ? split_list(text(attr::kAllocNodes)) : std::vector<std::string>{};
}

std::string JobRow::node_list() const {
  return compress_host_list(nodes());
}

std::optional<int64_t> JobRow::start() const {
  if (cut_start) return cut_start;
  // A job that is removed while it waits to run again still has the dates of the attempt before.
  const bool was_requeued = ad->contains(attr::kEndDateMs) && !ad->contains(attr::kAllocNodes);
  return pending() || was_requeued ? std::nullopt : number(attr::kJobCurrentStartDate);
}

std::optional<int64_t> JobRow::end() const {
  if (cut_end) return cut_end;
  if (pending() || running()) return std::nullopt;
  const int64_t completed = number(attr::kCompletionDate).value_or(0);
  return completed > 0 ? completed : number(attr::kEnteredCurrentStatus);
}

std::optional<int64_t> JobRow::expected_end() const {
  if (const auto ended = end()) return ended;
  const std::optional<int64_t> from = pending() ? expected_start : start();
  const std::optional<int64_t> limit = number(attr::kTimeLimit);
  return from && limit ? std::optional(*from + *limit) : std::nullopt;
}

int64_t JobRow::elapsed() const {
  const std::optional<int64_t> from = start();
  return from ? std::max<int64_t>(end().value_or(now) - *from, 0) : 0;
}

Tres JobRow::requested() const {
  return tres_attribute(*this, attr::kReqTres);
}

Tres JobRow::allocated() const {
  return start() ? tres_attribute(*this, attr::kAllocTres) : Tres{};
}

Tres JobRow::allocated_or_requested() const {
  Tres tres = allocated();
  if (tres.empty()) tres = requested();
  return tres;
}

int64_t JobRow::count_of(std::string_view resource) const {
  return amount_of(allocated_or_requested(), resource).ceil();
}

int64_t JobRow::machines() const {
  // An edit since its start is for the next attempt.
  if (const std::vector<std::string> held = split_list(text(attr::kAllocNodes)); !held.empty()) return std::ssize(held);
  const std::optional<int64_t> asked = number(attr::kNumNodes);
  return number(attr::kMaxNodes) ? std::max(count_of("node"), asked.value_or(1)) : asked.value_or(1);
}

std::string JobRow::machine_range() const {
  const int64_t most = pending() ? number(attr::kMaxNodes).value_or(0) : 0;
  return most > machines() ? fmt::format("{}-{}", machines(), most) : std::to_string(machines());
}

int64_t JobRow::tasks() const {
  const int64_t on_each = number(attr::kMaxNodes) ? number(attr::kTasksPerNode).value_or(1) : 1;
  return number(attr::kNumTasks).value_or(machines() * on_each);
}

int64_t JobRow::least_memory() const {
  if (const auto each = number(attr::kMemoryPerCpu)) return *each;
  const int64_t machines = std::max<int64_t>(number(attr::kNumNodes).value_or(1), 1);
  const std::optional<double> asked = request_in_force(*ad, attr::kRequestMemory, "mem");
  return asked ? std::llround(*asked) : amount_of(requested(), "mem").ceil() / machines;
}

std::string JobRow::gres_per_node() const {
  std::vector<std::string> items = split_list(text(attr::kGres));
  if (const double gpus = ad->get_real(attr::kRequestGpus).value_or(0); items.empty() && gpus > 0)
    items.push_back(fmt::format("gpu:{}", gpus));
  for (std::string& item : items) item.insert(0, "gres:");
  return join(items);
}

std::string JobRow::tres_per_task() const {
  std::vector<std::string> items;
  if (const auto cpus = number(attr::kCpusPerTask)) items.push_back(fmt::format("cpu={}", *cpus));
  for (std::string& item : split_list(text(attr::kGpusPerTask))) {
    if (const size_t colon = item.rfind(':'); colon != std::string::npos) item[colon] = '=';
    items.push_back("gres/" + item);
  }
  return join(items);
}

std::string JobRow::tres_per_job() const {
  std::vector<std::string> items = split_list(text(attr::kGpusPerJob));
  for (std::string& item : items) item.insert(0, "gres:");
  return join(items);
}

std::string JobRow::exit_code() const {
  if (pending() || running() || state->code == "CA" || state->code == "CG" || state->code == "TO") return "0:0";
  if (state->code == "OOM") return "0:125";
  if (ad->get_boolean(attr::kExitBySignal) == true) return fmt::format("0:{}", number(attr::kExitSignal).value_or(0));
  return fmt::format("{}:0", number(attr::kExitCode).value_or(0));
}

// To Slurm's users 0 means held, so a job whose priority is not known shows the lowest other.
int64_t JobRow::shown_priority() const {
  return held() ? 0 : std::max<int64_t>(priority.value_or(number(attr::kFixedPriority).value_or(1)), 1);
}

std::optional<int64_t> JobRow::joules() const {
  for (const std::string& item : split_list(text(attr::kTresUsageIn))) {
    if (item.starts_with("energy=")) return parse_integer(item.substr(item.find('=') + 1));
  }
  return std::nullopt;
}

bool JobRow::is_batch() const {
  return text(attr::kDialect) != "slurm" || ad->get_boolean(attr::kFilePatterns) == true;
}

std::string JobRow::stream_path(attr::Name name) const {
  if (name == attr::kErr && text(name).empty() && text(attr::kDialect) != "condor") name = attr::kOut;
  std::string path = text(name);
  if (path.empty()) return "/dev/null";
  // An edit since its start does not rename the file.
  std::string opened = name == attr::kIn ? "" : text(name == attr::kOut ? attr::kOutputPath : attr::kErrorPath);
  if (opened.starts_with('/') && start()) return opened;
  const bool patterns = ad->get_boolean(attr::kFilePatterns) == true;
  for (size_t at = path.find('%'); patterns && at != std::string::npos; at = path.find('%', at)) {
    const size_t letter = path.find_first_not_of("0123456789", at + 1);
    std::optional<std::string> value = letter == std::string::npos ? std::nullopt : pattern_value(*this, path[letter]);
    if (!value) {
      ++at;
      continue;
    }
    const size_t width = std::min<int64_t>(parse_integer(path.substr(at + 1, letter - at - 1)).value_or(0), 10);
    if (parse_integer(*value) && value->size() < width) value->insert(0, width - value->size(), '0');
    path.replace(at, letter + 1 - at, *value);
    at += value->size();
  }
  return path.starts_with('/') ? path : fmt::format("{}/{}", text(attr::kIwd), path);
}

std::vector<std::string> row_attributes() {
  return attr::list_of(attr::kSlurmRow);
}

std::string own_attributes_of(const JobRow& row) {
  std::string text;
  for (const auto& [name, expr] : row.ad->own()) text += fmt::format("{} = {}\n", name, expr.unparse());
  return text;
}

std::vector<JobRow> rows_of(std::vector<ListedJobs> listing, int64_t now, const ShownText& shown) {
  // The daemon lists the newest attempt first.
  std::reverse(listing.begin(), listing.end());
  std::stable_sort(listing.begin(), listing.end(), [](const ListedJobs& a, const ListedJobs& b) {
    return std::tie(a.cluster, a.submitter, a.procs.first) < std::tie(b.cluster, b.submitter, b.procs.first);
  });
  std::vector<JobRow> rows;
  for (auto first = listing.begin(); first != listing.end();) {
    const int64_t cluster = first->cluster;
    const auto end = std::find_if(first, listing.end(), [&](const ListedJobs& jobs) {
      return jobs.cluster != cluster || jobs.submitter != first->submitter;
    });
    const bool in_array = first->ad->contains(attr::kArrayTasks) || last_proc(std::prev(end)->procs) > 0;
    for (; first != end; ++first) {
      add_rows(rows,
               {.ad = first->ad,
                .submitter = std::move(first->submitter),
                .cluster = cluster,
                .procs = {first->procs},
                .in_array = in_array,
                .state = state_of(*first->ad),
                .steps = std::move(first->steps),
                .now = now},
               shown);
    }
  }
  return rows;
}

std::string_view step_state(const StepRecord& step, const JobRow& job) {
  if (!step.ended) return job.running() ? "RUNNING" : end_state_name(EndState::cancelled);
  if (step.cancelled && job.state->code == "OOM") return end_state_name(EndState::out_of_memory);
  if (step.cancelled || step.signal != 0) return end_state_name(EndState::cancelled);
  return end_state_name(step.exit_code == 0 ? EndState::completed : EndState::failed);
}

std::string step_exit_code(const StepRecord& step) {
  return fmt::format("{}:{}", step.signal != 0 ? 0 : step.exit_code, step.signal);
}

std::string derived_exit_code(const JobRow& job) {
  const std::vector<StepRecord>& steps = job.steps;
  const auto worst = std::max_element(steps.begin(), steps.end(), [](const StepRecord& a, const StepRecord& b) {
    return std::pair(a.exit_code, a.signal) < std::pair(b.exit_code, b.signal);
  });
  return worst == steps.end() ? "0:0" : step_exit_code(*worst);
}

int64_t step_elapsed(const JobRow& job, const StepRecord& step) {
  const int64_t end = step.ended ? unix_seconds(*step.ended) : job.end().value_or(job.now);
  return std::max<int64_t>(end - unix_seconds(step.started), 0);
}

std::vector<StepRecord> steps_of(const JobRow& job) {
  const std::optional<int64_t> start = job.start();
  if (!start) return {};
  std::vector<StepRecord> steps = job.steps;
  if (!job.is_batch()) return steps;
  const bool signalled = job.ad->get_boolean(attr::kExitBySignal) == true;
  StepRecord batch{.number = kBatchStep,
                   .name = "batch",
                   .tasks = 1,
                   .cpus = static_cast<int32_t>(job.count_of("cpu") / std::max<int64_t>(job.count_of("node"), 1)),
                   .machines = job.nodes(),
                   .started = from_unix_seconds(*start),
                   .by_task = {measured_of(job)}};
  batch.machines.resize(1);
  if (const std::optional<int64_t> end = job.end()) {
    batch.ended = from_unix_seconds(*end);
    (signalled ? batch.signal : batch.exit_code) =
        static_cast<int32_t>(job.number(signalled ? attr::kExitSignal : attr::kExitCode).value_or(0));
    batch.cancelled = job.state->code != "CD" && job.state->code != "F";
  }
  steps.insert(steps.begin(), std::move(batch));
  return steps;
}

std::string step_id(const std::string& job_id, const StepRecord& step) {
  return step.number == kBatchStep ? job_id + ".batch" : fmt::format("{}.{}", job_id, step.number);
}

}  // namespace allot::tools::slurm
