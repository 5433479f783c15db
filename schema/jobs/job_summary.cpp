#include "schema/jobs/job_summary.h"

#include <algorithm>

#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/base/units.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_state.h"
#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"

namespace allot {
namespace {

constexpr size_t kLongestSummaryName = 200;

std::string job_text(const classad::Ad& job, std::string_view name) {
  return job.get_string(name).value_or("");
}

std::string job_state_word(const classad::Ad& job, JobStatus status) {
  if (status == JobStatus::idle) return "waiting";
  if (status == JobStatus::running) return "running";
  if (status == JobStatus::held) return "held";
  if (status == JobStatus::removed) return "removed";
  std::string word = to_lower(job.get_string(attr::kEndState).value_or("completed"));
  std::replace(word.begin(), word.end(), '_', ' ');
  return word;
}

std::string job_title(const classad::Ad& job) {
  if (auto name = job.get_string(attr::kJobBatchName)) return *std::move(name);
  const std::string program = job_text(job, attr::kCmd);
  const std::string words = job.get_string(attr::kArguments).value_or(job_text(job, attr::kArgs));
  return std::string(trim(program.substr(program.rfind('/') + 1) + " " + words));
}

std::string cut_to_summary(std::string name) {
  if (name.size() <= kLongestSummaryName) return name;
  size_t kept = kLongestSummaryName - 3;
  while (kept > 0 && (name[kept] & 0xC0) == 0x80) --kept;  // within a UTF-8 character
  return name.replace(kept, std::string::npos, "...");
}

std::string job_needs(const classad::Ad& job) {
  const auto counted = [](double count, std::string_view noun) {
    return fmt::format("{:g} {}{}", count, noun, count == 1 ? "" : "s");
  };
  std::vector<std::string> needs = {counted(request_in_force(job, attr::kRequestCpus, "cpu").value_or(1), "CPU")};
  if (const auto memory = static_cast<int64_t>(request_in_force(job, attr::kRequestMemory, "mem").value_or(0));
      memory > 0)
    needs.push_back(format_size(memory, SizeUnit::mib));
  if (auto gres = job.get_string(attr::kGres)) {
    needs.push_back(*std::move(gres));
  } else if (const double gpus = job.get_real(attr::kRequestGpus).value_or(0); gpus > 0) {
    needs.push_back(counted(gpus, "GPU"));
  }
  const int64_t machines = job.get_integer(attr::kNumNodes).value_or(1);
  if (const auto most = job.get_integer(attr::kMaxNodes)) {
    const std::string range = *most > machines ? fmt::format("{}-{}", machines, *most) : std::to_string(machines);
    const auto tasks = job.get_integer(attr::kNumTasks);
    const std::string whole =
        tasks ? fmt::format("{} task{}", *tasks, *tasks == 1 ? "" : "s") : job_text(job, attr::kGpusPerJob);
    if (whole.empty()) return fmt::format("{} on each of {}", join(needs, ", "), range);
    return fmt::format("{}{}, from {} a machine", whole, *most > 0 ? " on " + range : "", join(needs, ", "));
  }
  return join(needs, ", ") + (machines > 1 ? fmt::format(" on each of {}", machines) : "");
}

// What it holds while it runs, and otherwise what it asks for.
std::string job_limits(const classad::Ad& job, JobStatus status) {
  if (status == JobStatus::running && job.contains(attr::kAllocLimits)) return job_text(job, attr::kAllocLimits);
  const classad::Expr* limits = job.find(attr::kConcurrencyLimits);
  return limits != nullptr && limits->literal() == nullptr ? limits->unparse()
                                                           : job_text(job, attr::kConcurrencyLimits);
}

std::string job_reason(const classad::Ad& job, JobStatus status) {
  if (status == JobStatus::idle)
    return job.get_string(attr::kLastRejMatchReason).value_or(job_text(job, attr::kPendingReason));
  if (status == JobStatus::running) {
    if (job.get_boolean(attr::kOutOfTouch) == true) return "as last heard: the negotiator is away";
    const std::optional<std::string> awaited = job.get_string(attr::kAwaitedTokens);
    return awaited ? "waits for " + *awaited : "";
  }
  if (status == JobStatus::held) return job_text(job, attr::kHoldReason);
  if (status == JobStatus::removed && job.contains(attr::kRemoveReason)) return job_text(job, attr::kRemoveReason);
  if (auto reason = job.get_string(attr::kEndReason)) return *std::move(reason);
  if (job.get_boolean(attr::kExitBySignal).value_or(false))
    return "signal " + signal_name(static_cast<int>(job.get_integer(attr::kExitSignal).value_or(0)));
  const std::optional<int64_t> code = job.get_integer(attr::kExitCode);
  return code ? fmt::format("exit code {}", *code) : "";
}

}  // namespace

JobSummary summarise_job(const classad::Ad& job, WallTime now) {
  const auto status = static_cast<JobStatus>(job.get_integer(attr::kJobStatus).value_or(1));
  const int64_t started = job.get_integer(attr::kJobCurrentStartDate).value_or(unix_seconds(now));
  const int64_t ended = job.get_integer(attr::kCompletionDate).value_or(0);
  return {
      .user = job_text(job, attr::kOwner),
      .state = job_state_word(job, status),
      .name = cut_to_summary(job_title(job)),
      .needs = job_needs(job),
      .limits = job_limits(job, status),
      .partition = job_text(job, attr::kPartition),
      .qos = job_text(job, attr::kQos),
      .account = job_text(job, attr::kAccount),
      .machines = compress_host_list(split_list(job_text(job, attr::kAllocNodes))),
      .reason = job_reason(job, status),
      .submitted = job.get_integer(attr::kQDate).value_or(0),
      .ended = ended > 0 ? std::optional(ended) : std::nullopt,
      .run_time = Seconds{status == JobStatus::running ? std::max<int64_t>(unix_seconds(now) - started, 0)
                                                       : job.get_integer(attr::kRemoteWallClockTime).value_or(0)},
  };
}

std::vector<std::string> summary_attributes() {
  return attr::list_of(attr::kSummary);
}

std::optional<double> request_in_force(const classad::Ad& job, std::string_view attribute,
                                       const std::string& resource) {
  const classad::Expr* asked = job.find(attribute);
  if (asked == nullptr || asked->literal() != nullptr) return job.get_real(attribute);
  const Result<Tres> held = parse_tres(job.get_string(attr::kAllocTres).value_or(""));
  if (!held || !held->contains(resource)) return job.get_real(attribute);
  return held->at(resource).real() / std::max(amount_of(*held, "node").real(), 1.0);
}

std::string describe_jobs(int64_t cluster, const ProcRange& procs) {
  std::string first = fmt::format("{}.{}", cluster, procs.first);
  if (procs.count <= 1) return first;
  return fmt::format("{}-{}{}", first, last_proc(procs), procs.step > 1 ? fmt::format(":{}", procs.step) : "");
}

}  // namespace allot
