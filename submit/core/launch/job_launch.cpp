#include "submit/core/launch/job_launch.h"

#include <algorithm>

#include "schema/base/units.h"
#include "schema/jobs/argument_list.h"
#include "schema/jobs/container.h"
#include "schema/posix/resource_limits.h"
#include "submit/core/job/match_macros.h"
#include "submit/core/launch/job_environment.h"

namespace allot::submit {
namespace {

// What Slurm puts for %a outside an array.
constexpr int64_t kNoArrayIndex = 4'294'967'294;
constexpr int64_t kWidestPadding = 10;
// No system opens a longer path, so a pattern is not expanded past it.
constexpr size_t kLongestPath = size_t{64} << 10;
// It goes to an agent in one message, with its claim.
constexpr size_t kMostLaunchBytes = size_t{40} << 20;

std::optional<std::string> pattern_value(char letter, int64_t width, const Jobs& job, const Claim& claim) {
  const auto padded = [&](int64_t number) { return fmt::format("{:0{}}", number, std::max<int64_t>(width, 1)); };
  switch (letter) {
    case '%':
      return "%";
    case 'A':
      return padded(job.cluster->number);
    case 'a':
      return padded(given(job.ad, attr::kArrayTasks) != nullptr ? job.procs.first : kNoArrayIndex);
    case 'b':
      return padded(job.procs.first % 10);
    case 'i':
      return to_string(job.first());
    case 'j':
    case 'J':
      return padded(slurm_job_id(job));
    case 'n':
    case 't':
      return padded(0);
    case 'N':
      return claim.parts.empty() ? "" : claim.parts.front().machine;
    case 's':
      return "batch";
    case 'u':
      return job.cluster->owner->user;
    case 'x':
      return text_of(job.ad, attr::kJobBatchName);
    default:
      return std::nullopt;
  }
}

std::string expand_patterns(std::string name, const Jobs& job, const Claim& claim) {
  if (std::erase(name, '\\') > 0) return name;
  std::string expanded;
  for (size_t at = 0; at < name.size() && expanded.size() <= kLongestPath; ++at) {
    const size_t letter = name[at] == '%' ? name.find_first_not_of("0123456789", at + 1) : std::string::npos;
    std::optional<std::string> value;
    if (letter != std::string::npos) {
      const int64_t width = parse_integer(std::string_view(name).substr(at + 1, letter - at - 1)).value_or(0);
      value = pattern_value(name[letter], std::min(width, kWidestPadding), job, claim);
    }
    expanded += value ? *value : std::string(1, name[at]);
    if (value) at = letter;
  }
  return expanded;
}

void add_streams(const Jobs& job, const Claim& claim, Launch& launch) {
  const Ad& ad = job.ad;
  const auto stream = [&](attr::Name name) {
    const std::string path = text_of(ad, name);
    return path_from(ad, flag_of(ad, attr::kFilePatterns) ? expand_patterns(path, job, claim) : path);
  };
  const bool is_condor = dialect_of(ad) == JobDialect::condor;
  launch.input = stream(attr::kIn);
  launch.output = stream(attr::kOut);
  launch.error = is_condor || given(ad, attr::kErr) != nullptr ? stream(attr::kErr) : launch.output;
  launch.append = flag_of(ad, attr::kAppendOutput);
  launch.make_folders = !is_condor;
  launch.attached = flag_of(ad, attr::kAttached);
  launch.terminal = flag_of(ad, attr::kTerminal);
}

// "name = new name; other = new other", where a backslash keeps the next ';' or '='.
Status parse_remaps(std::string_view text, FileTransfer& transfer) {
  std::vector<std::string> sides(1);
  for (size_t at = 0; at <= text.size(); ++at) {
    const char c = at < text.size() ? text[at] : ';';
    if (c == '\\' && at + 1 < text.size()) {
      sides.back() += text[++at];
    } else if (c == '=' && sides.size() == 1) {
      sides.emplace_back();
    } else if (c != ';') {
      sides.back() += c;
    } else if (sides.size() == 2 && !trim(sides[0]).empty() && !trim(sides[1]).empty()) {
      transfer.remaps[std::string(trim(sides[0]))] = trim(sides[1]);
      sides = {""};
    } else if (sides.size() == 2 || !trim(sides[0]).empty()) {
      return fail("{}: '{}' is not NAME = NEW NAME", attr::kTransferOutputRemaps, trim(join(sides, "=")));
    }
  }
  return {};
}

Status add_transfer(const Ad& ad, Launch& launch) {
  const std::string should = to_upper(text_of(ad, attr::kShouldTransferFiles));
  if (should.empty() || should == "NO") return {};
  if (should != "YES" && should != "IF_NEEDED") {
    return fail("{} = \"{}\" must be YES, NO or IF_NEEDED", attr::kShouldTransferFiles, should);
  }
  const std::string when = to_upper(text_of(ad, attr::kWhenToTransferOutput));
  launch.transfer = FileTransfer{.executable = ad.get_boolean(attr::kTransferExecutable).value_or(true),
                                 .inputs = split_list(text_of(ad, attr::kTransferInput), ","),
                                 .outputs = split_list(text_of(ad, attr::kTransferOutput), ","),
                                 .outputs_listed = given(ad, attr::kTransferOutput) != nullptr,
                                 .on_eviction = when == "ON_EXIT_OR_EVICT",
                                 .only_on_success = when == "ON_SUCCESS",
                                 .only_if_needed = should == "IF_NEEDED"};
  return parse_remaps(text_of(ad, attr::kTransferOutputRemaps), *launch.transfer);
}

Status add_container(const Ad& ad, Launch& launch) {
  ALLOT_ASSIGN(launch.container, container_of(ad));
  if (!launch.container) return {};
  Container& container = *launch.container;
  if (container.image.find("://") == std::string::npos) container.image = path_from(ad, container.image);
  // The program may be outside the job's folder.
  if (!launch.transfer && launch.script.empty() && flag_of(ad, attr::kTransferExecutable) &&
      launch.program.starts_with('/') && launch.program.find_first_of(",:") == std::string::npos)
    container.mounts.push_back(launch.program);
  container.transferred = launch.transfer && flag_of(ad, attr::kTransferContainer);
  if (container.transferred && launch.transfer) launch.transfer->inputs.push_back(container.image);
  return {};
}

Status add_signals(const Ad& ad, Launch& launch) {
  if (given(ad, attr::kKillSig) != nullptr) {
    const auto signal = parse_signal(ad.get(attr::kKillSig).display());
    if (!signal) return located(attr::kKillSig, signal.error());
    launch.kill_signal = *signal;
  }
  const std::string text = text_of(ad, attr::kWarningSignal);
  if (text.empty()) return {};
  const bool to_batch = text.starts_with("B:");
  const auto sides = split_exact(std::string_view(text).substr(to_batch ? 2 : 0), '@');
  const auto signal = parse_signal(sides.front());
  const auto seconds = sides.size() == 1 ? 60 : parse_integer(sides.back());
  if (!signal || sides.size() > 2 || !seconds || *seconds < 0 || *seconds > INT32_MAX) {
    return fail("{} = \"{}\" is not [B:]SIGNAL@SECONDS", attr::kWarningSignal, text);
  }
  launch.warning =
      WarningSignal{*signal, Seconds(*seconds), to_batch ? SignalTarget::main_process : SignalTarget::steps};
  return {};
}

Status add_resource_limits(const Ad& ad, Launch& launch) {
  Result<ResourceLimits> limits = posix::parse_resource_limits(text_of(ad, attr::kResourceLimits));
  if (!limits) return located(attr::kResourceLimits, limits.error());
  launch.limits = {std::move(limits->soft), flag_of(ad, attr::kResourceLimitsChosen)};
  return {};
}

int32_t task_figure(const Ad& ad, attr::Name name) {
  return static_cast<int32_t>(std::clamp<int64_t>(number_of(ad, name), 0, kProcLimit));
}

Status check_launch_size(const Launch& launch) {
  if (std::max({launch.input.size(), launch.output.size(), launch.error.size()}) > kLongestPath) {
    return fail("the path of the job's input, output or error is longer than {} KiB", kLongestPath >> 10);
  }
  size_t bytes = launch.script.size() + launch.program.size() + launch.folder.size();
  const auto add = [&](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) bytes += text.size() + 4;
  };
  add(launch.arguments);
  add(launch.environment);
  if (launch.transfer) bytes += wire::encode(*launch.transfer).size();
  if (bytes <= kMostLaunchBytes) return {};
  return fail("the job's script, arguments, environment and file names come to over {} MiB", kMostLaunchBytes >> 20);
}

Result<Launch> launch_as_written(const Jobs& job, const Claim& claim, const Settings& settings) {
  const Ad& ad = job.ad;
  const Caller& owner = *job.cluster->owner;
  Launch launch{.user = owner.user,
                .uid = owner.uid,
                .gid = owner.gid,
                .program = text_of(ad, attr::kCmd),
                .script = text_of(ad, attr::kBatchScript),
                .folder = text_of(ad, attr::kIwd),
                .tasks = task_figure(ad, attr::kNumTasks),
                .cpus_per_task = task_figure(ad, attr::kCpusPerTask),
                .name = text_of(ad, attr::kJobBatchName)};
  if (!launch.folder.empty() && launch.folder.front() != '/') {
    return fail("{} = \"{}\" must be an absolute path", attr::kIwd, launch.folder);
  }
  if (launch.program.find('/') != std::string::npos && launch.program.front() != '/') {
    launch.program = path_from(ad, launch.program);
  }
  if (given(job.ad, attr::kArrayBaseId) != nullptr) launch.task_id = slurm_job_id(job);
  if (launch.tasks == 0) {
    const int64_t tasks = task_figure(ad, attr::kTasksPerNode) * std::ssize(claim.parts);
    launch.tasks = static_cast<int32_t>(std::min(tasks, kProcLimit));
  }
  if (const auto mask = ad.get_integer(attr::kUmask)) launch.umask = static_cast<uint32_t>(*mask) & 0777U;
  ALLOT_ASSIGN(launch.arguments, job_arguments(ad));
  ALLOT_ASSIGN(launch.environment, environment_of(job, claim, settings));
  add_streams(job, claim, launch);
  ALLOT_TRY(add_resource_limits(ad, launch));
  ALLOT_TRY(add_transfer(ad, launch));
  ALLOT_TRY(add_container(ad, launch));
  ALLOT_TRY(add_signals(ad, launch));
  ALLOT_TRY(check_launch_size(launch));
  return launch;
}

}  // namespace

Result<Launch> launch_of(const Jobs& job, const Claim& claim, const Settings& settings) {
  if (given(job.ad, attr::kMatchValues) == nullptr) return launch_as_written(job, claim, settings);
  Jobs filled = job;
  filled.ad = with_match_filled_in(job.ad);
  return launch_as_written(filled, claim, settings);
}

}  // namespace allot::submit
