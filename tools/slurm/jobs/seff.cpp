#include <algorithm>
#include <array>
#include <cmath>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/jobs/job_run.h"
#include "schema/jobs/measured.h"
#include "schema/posix/users.h"
#include "schema/resources/amount.h"
#include "tools/slurm/commands.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/jobs/job_choice.h"
#include "tools/slurm/spelling.h"

namespace allot::tools::slurm {
namespace {

std::string efficiency_size(double bytes) {
  constexpr std::array kUnits{"MB", "GB", "TB", "PB"};
  double figure = bytes / (1 << 20);
  size_t unit = 0;
  for (; figure >= 1024 && unit + 1 < kUnits.size(); ++unit) figure /= 1024;
  return fmt::format("{:.2f} {}", figure, kUnits.at(unit));
}

double percent_used(const UseOfRequest& use) {
  return use.asked ? 100 * use.used / *use.asked : 0;
}

// Scripts read these lines by their labels, which are Slurm's.
std::string efficiency_lines(const JobRow& job, const JobRun& run) {
  const auto use_of = [&](std::string_view resource) {
    const auto found = std::ranges::find(run.use, resource, &UseOfRequest::resource);
    return found == run.use.end() ? UseOfRequest{} : *found;
  };
  const Measured measured = read_measured(*job.ad);
  const int64_t machines = std::max<int64_t>(job.count_of("node"), 1);
  const UseOfRequest memory = use_of("mem");
  const double held = amount_of(job.allocated(), "mem").real() * (1 << 20);
  const double all = held > 0 ? held : memory.asked.value_or(0) * static_cast<double>(machines);
  const double each = all / static_cast<double>(machines);
  const double peak = machines > 1 && measured.usage_in.contains("mem")
                          ? static_cast<double>(measured.usage_in.at("mem"))
                          : memory.used;
  const Millis cpu_time = measured.usage_in.contains("cpu") ? measured.user_cpu + measured.system_cpu : Millis{0};
  std::string text = fmt::format(
      "CPU Utilized: {}\nCPU Efficiency: {:.2f}% of {} core-walltime\nJob Wall-clock time: {}\n"
      "Memory Utilized: {}{}\nMemory Efficiency: {:.2f}% of {}{}\n",
      long_duration(std::chrono::round<Seconds>(cpu_time).count()), percent_used(use_of("cpu")),
      long_duration(job.elapsed() * job.count_of("cpu")), long_duration(job.elapsed()), efficiency_size(peak),
      machines > 1 ? " (estimated maximum)" : "", all > 0 ? 100 * peak / all : 0, efficiency_size(all),
      machines > 1 ? fmt::format(" ({}/node)", efficiency_size(each)) : "");
  if (const UseOfRequest gpus = use_of("gres/gpu"); gpus.asked)
    text += fmt::format("GPU Efficiency: {:.2f}% of {:g} GPU{}\n", percent_used(gpus), *gpus.asked,
                        *gpus.asked > 1 ? "s" : "");
  if (const UseOfRequest gpu_memory = use_of(kGpuMemory); !gpu_memory.resource.empty())
    text += fmt::format("GPU Memory Utilized: {}\n", efficiency_size(gpu_memory.used));
  if (measured.usage_in.empty()) {
    text += "WARNING: None of its use has been measured.\n";
  } else if (run.measured) {
    text += fmt::format("WARNING: This is its use until {}, when it was last measured.\n",
                        date_text(unix_seconds(*run.measured), ""));
  }
  for (const std::string& advice : run.advice) text += fmt::format("Next time: {}\n", advice);
  return text;
}

std::string efficiency_report(const JobRow& job, const std::string& cluster_name) {
  std::string text = fmt::format("Job ID: {}\n", job.raw_id());
  if (job.in_array) text += fmt::format("Array Job ID: {}\n", job.id());
  text += fmt::format("Cluster: {}\nUser/Group: {}/{}\nState: {}", cluster_name, printable(job.text(attr::kOwner)),
                      posix::group_name(job.number(attr::kOwnerGid).value_or(0)), job.state->name);
  if (!job.pending() && !job.running())
    text += fmt::format(" (exit code {})", split_exact(job.exit_code(), ':').front());
  const int64_t cpus = job.count_of("cpu");
  const int64_t machines = std::max<int64_t>(job.count_of("node"), 1);
  text += cpus == 1 ? "\nCores: 1\n" : fmt::format("\nNodes: {}\nCores per node: {}\n", machines, cpus / machines);
  if (const std::optional<JobRun> run = describe_run(*job.ad, from_unix_seconds(job.now)))
    return text + efficiency_lines(job, *run);
  return text + fmt::format("Efficiency not available for jobs in the {} state.\n", job.state->name);
}

Result<int> run_seff(const Arguments& arguments) {
  if (arguments.operands.empty()) return fail("give a job's id, as in: seff 12");
  ALLOT_ASSIGN(const JobChoice choice, JobChoice::from(arguments, arguments.operands));
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const Policy policy, fetch_policy(client));
  ALLOT_ASSIGN(std::vector<ListedJobs> listing,
               list_jobs(client, {.filter = choice.filter(), .queued = true, .ended = true}));
  if (listing.empty()) return fail("Job not found.");
  bool first = true;
  for (const JobRow& job : rows_of(std::move(listing), unix_seconds(read_clocks().wall)))
    fmt::print("{}{}", std::exchange(first, false) ? "" : "\n", efficiency_report(job, policy.settings.cluster_name));
  return 0;
}

}  // namespace

Command seff_command() {
  return {.name = "seff",
          .summary = "Show how much of its request a job used, as Slurm's seff does",
          .usage = "ID...",
          .notes = "An array's number stands for each of its tasks.",
          .examples = "seff 7\nseff 7_2",
          .run = as_slurm<run_seff>};
}

}  // namespace allot::tools::slurm
