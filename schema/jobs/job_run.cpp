#include "schema/jobs/job_run.h"

#include <algorithm>
#include <cmath>

#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_state.h"
#include "schema/jobs/machine_shares.h"
#include "schema/jobs/measured.h"
#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"

namespace allot {
namespace {

constexpr double kBytesInMebibyte = 1 << 20;
// A shorter run is mostly its start, and says little of how busy the job keeps its CPUs and GPUs.
constexpr double kShortestTellingRun = 60;
// Advice leaves this much room above what was used, and is given only where it halves a request.
constexpr double kAdvisedMargin = 1.25;

std::string bytes_in_words(double bytes) {
  const double mebibytes = std::ceil(bytes / kBytesInMebibyte);
  return mebibytes < 1024 ? fmt::format("{}M", mebibytes) : fmt::format("{}G", std::round(mebibytes / 102.4) / 10);
}

std::string share_in_words(double used, double asked) {
  return fmt::format(" ({:.0f}%)", 100 * used / asked);
}

int64_t rounded_up_to(double figure, int64_t step) {
  return std::max<int64_t>(static_cast<int64_t>(std::ceil(figure / static_cast<double>(step))), 1) * step;
}

double run_seconds(const classad::Ad& job, WallTime started, WallTime until) {
  const auto from = job.get_integer(attr::kStartDateMs);
  const auto to = job.get_integer(attr::kEndDateMs);
  const Millis length =
      from && to && *to >= *from && job.contains(attr::kEndState) ? Millis{*to - *from} : until - started;
  return std::max(std::chrono::duration<double>(length).count(), 0.0);
}

// The request beside the measurements. It words both for the kind of command that submitted the job.
class UseReview {
 public:
  UseReview(const classad::Ad& job, JobRun& run, WallTime now)
      : job_(job),
        run_(run),
        measured_(read_measured(job)),
        state_(job.get_integer(attr::kHoldReasonCode) == kHeldOutOfMemory ? EndState::out_of_memory
                                                                          : end_state_of(job)),
        seconds_(run_seconds(job, run.started, run.ended.value_or(now))),
        measured_seconds_(run.measured ? run_seconds(job, run.started, *run.measured) : seconds_) {
    if (Result<Tres> given = parse_tres(job.get_string(attr::kAllocTres).value_or(""))) allocated_ = *std::move(given);
    machines_ = std::max(amount_of(allocated_, "node").real(), 1.0);
  }

  void add_time() {
    const auto limit = static_cast<double>(job_.get_integer(attr::kTimeLimit).value_or(0));
    const auto words = [](double seconds) { return format_brief_duration(Seconds{std::llround(seconds)}); };
    add("time", limit, seconds_,
        fmt::format("time: {}{}", words(seconds_),
                    limit > 0 ? " of " + words(limit) + share_in_words(seconds_, limit) : ""));
    const auto option = [&](double seconds) {
      const Seconds length{rounded_up_to(seconds, seconds > 3600 ? 900 : seconds > 600 ? 300 : 60)};
      return spelt("--time " + format_duration(length), "--time=" + format_duration(length),
                   fmt::format("allowed_execute_duration = {}", length.count()));
    };
    if (state_ == EndState::timeout) {
      run_.advice.push_back("submit it again with a longer time limit, such as " + option(2 * limit));
    } else if (is_telling() && limit >= 1800 && seconds_ < limit / 4) {
      run_.advice.push_back("a shorter time limit lets it start sooner: " + option(std::max(2 * seconds_, 600.0)));
    }
  }

  void add_cpus() {
    const double asked = amount_of(allocated_, "cpu").real();
    if (!measured_.usage_in.contains("cpu") || asked <= 0 || measured_seconds_ <= 0) return;
    const double cpu_seconds = std::chrono::duration<double>(measured_.user_cpu + measured_.system_cpu).count();
    const double busy = cpu_seconds / measured_seconds_;
    add("cpu", asked, busy,
        fmt::format("CPUs: {:.2f} of {:g} busy on average{}", busy, asked, share_in_words(busy, asked)));
    if (!is_telling() || seconds_ < kShortestTellingRun) return;
    const double tasks = std::max(job_.get_real(attr::kNumTasks).value_or(1), machines_);
    const auto option = [&](double cpus) {
      const int64_t each = rounded_up_to(cpus / (is("slurm") ? tasks : machines_), 1);
      return spelt(fmt::format("--cpus {}", each), fmt::format("--cpus-per-task={}", each),
                   fmt::format("request_cpus = {}", each));
    };
    if (busy > asked * kAdvisedMargin) {
      run_.advice.push_back("it used more CPUs than it asked for, which slows other jobs: " + option(busy));
    } else if (std::max(std::ceil(busy * kAdvisedMargin), tasks) <= asked / 2) {
      run_.advice.push_back("fewer CPUs would do: " + option(busy * kAdvisedMargin));
    } else if (tasks > machines_ && std::ceil(busy * kAdvisedMargin) <= asked / 2) {
      run_.advice.push_back(
          fmt::format("most of its {:g} tasks were idle: ask for fewer, or start them with srun", tasks));
    }
  }

  void add_memory() {
    // The request may have been edited since, for the next attempt.
    const double held = most_memory_held();
    const double given =
        (held > 0 ? held : std::max(job_.get_real(attr::kRequestMemory).value_or(0), 0.0)) * kBytesInMebibyte;
    const auto option = [&](double bytes) {
      const double mebibytes = bytes / kBytesInMebibyte;
      const std::string size = format_size(rounded_up_to(mebibytes, mebibytes > 4096 ? 1024 : 128), SizeUnit::mib);
      return spelt("--mem " + size, "--mem=" + size, "request_memory = " + size);
    };
    const double peak = job_.get_real(attr::kMemoryUsage).value_or(0) * kBytesInMebibyte;
    if (state_ == EndState::out_of_memory) {
      run_.advice.push_back(fmt::format("{} more than {:.0f} MiB, such as {}",
                                        job_.contains(attr::kEndState) ? "submit it again with" : "it needs",
                                        given / kBytesInMebibyte, option(2 * std::max(given, peak))));
    }
    if (!measured_.usage_in.contains("mem")) return;
    add("mem", given, peak,
        fmt::format("memory: {}{} at its peak{}{}", bytes_in_words(peak),
                    given > 0 ? " of " + bytes_in_words(given) : "", machines_ > 1 ? " on its fullest machine" : "",
                    given > 0 ? share_in_words(peak, given) : ""));
    if (!is_telling() || given <= 0) return;
    if (peak > given) {
      run_.advice.push_back("it used more memory than it asked for: " + option(peak * kAdvisedMargin));
    } else if (peak * kAdvisedMargin <= given / 2 && given >= 1024 * kBytesInMebibyte) {
      run_.advice.push_back("less memory would do: " + option(peak * kAdvisedMargin));
    }
  }

  void add_gpus() {
    const double asked = amount_of(allocated_, "gres/gpu").real();
    if (const auto busy = job_.get_real(attr::kGpusAverageUsage)) {
      add("gres/gpu", asked, *busy,
          fmt::format("GPUs: {:.2f}{} busy on average{}", *busy, asked > 0 ? fmt::format(" of {:g}", asked) : "",
                      asked > 0 ? share_in_words(*busy, asked) : ""));
      advise_on_gpus(*busy, asked);
    }
    if (const auto peak = job_.get_real(attr::kGpusMemoryUsage)) {
      const double bytes = *peak * kBytesInMebibyte;
      add(kGpuMemory, 0, bytes, fmt::format("GPU memory: {} at its peak", bytes_in_words(bytes)));
    }
  }

 private:
  // In MiB, of one machine.
  double most_memory_held() const {
    double most = amount_of(allocated_, "mem").real() / machines_;
    for (const SharesAlike& alike : parse_machine_shares(job_.get_string(attr::kAllocShares).value_or("")))
      most = std::max(most, amount_of(alike.resources, "mem").real());
    return most;
  }

  void advise_on_gpus(double busy, double asked) {
    if (!is_telling() || seconds_ < kShortestTellingRun || asked <= 0) return;
    const int64_t each = rounded_up_to(busy * kAdvisedMargin / machines_, 1);
    if (busy < 0.01) {
      run_.advice.emplace_back("its GPUs were idle: ask for none, or check that the program finds them");
    } else if (static_cast<double>(each) * machines_ <= asked / 2) {
      run_.advice.push_back("fewer GPUs would do: " + spelt(fmt::format("--gpus {}", each),
                                                            fmt::format("--gpus-per-node={}", each),
                                                            fmt::format("request_gpus = {}", each)));
    }
  }

  void add(std::string_view resource, double asked, double used, std::string text) {
    run_.use.push_back({std::string(resource), asked > 0 ? std::optional(asked) : std::nullopt, used, std::move(text)});
  }

  // A job that failed or was cut short may not have reached the part that needs most.
  bool is_telling() const { return state_ == EndState::completed; }
  bool is(std::string_view dialect) const { return job_.get_string(attr::kDialect) == dialect; }
  std::string spelt(std::string native, std::string slurm, std::string condor) const {
    return std::move(is("slurm") ? slurm : is("condor") ? condor : native);
  }

  const classad::Ad& job_;
  JobRun& run_;
  Measured measured_;
  std::optional<EndState> state_;
  double seconds_;
  double measured_seconds_;
  Tres allocated_;
  double machines_ = 1;
};

}  // namespace

std::optional<JobRun> describe_run(const classad::Ad& job, WallTime now) {
  const auto date = [&](attr::Name name) {
    const int64_t seconds = job.get_integer(name).value_or(0);
    return seconds > 0 ? std::optional(from_unix_seconds(seconds)) : std::nullopt;
  };
  std::optional<std::string> machines = job.get_string(attr::kAllocNodes);
  std::optional<WallTime> ended = job.contains(attr::kEndState) ? date(attr::kCompletionDate) : std::nullopt;
  const std::optional<int64_t> last_end = job.get_integer(attr::kEndDateMs);
  if (!machines && last_end && job.get_integer(attr::kJobStatus) == static_cast<int>(JobStatus::held)) {
    const std::string slot = job.get_string(attr::kLastRemoteHost).value_or("");
    machines = slot.substr(slot.find('@') + 1);
    ended = WallTime{Millis{*last_end}};
  }
  const std::optional<WallTime> started = date(attr::kJobCurrentStartDate);
  if (!machines || !started) return std::nullopt;
  OutputFiles files = output_files(job);
  JobRun run{.owner = job.get_string(attr::kOwner).value_or(""),
             .machines = compress_host_list(split_list(*machines)),
             .submitted = date(attr::kQDate).value_or(*started),
             .started = *started,
             .ended = ended,
             .measured = date(attr::kMeasuredDate),
             .attempt = job.get_integer(attr::kNumJobStarts).value_or(1),
             .output = std::move(files.output),
             .error = std::move(files.error)};
  UseReview review(job, run, now);
  review.add_time();
  review.add_cpus();
  review.add_memory();
  review.add_gpus();
  return run;
}

OutputFiles output_files(const classad::Ad& job) {
  if (!job.contains(attr::kJobCurrentStartDate)) return {};
  const auto path = [&](attr::Name filled_in, attr::Name typed) {
    const std::string name = job.get_string(filled_in).value_or(job.get_string(typed).value_or(""));
    if (name.empty() || name == "/dev/null") return std::string();
    const std::string folder = job.get_string(attr::kIwd).value_or("");
    return name.starts_with('/') ? name : folder + (folder.ends_with('/') ? "" : "/") + name;
  };
  const bool has_own_errors = job.get_string(attr::kErr) || job.get_string(attr::kDialect) == "condor";
  const std::string output = path(attr::kOutputPath, attr::kOut);
  return {output, has_own_errors ? path(attr::kErrorPath, attr::kErr) : output};
}

int exit_status_of(const classad::Ad& job) {
  const std::optional<EndState> state = end_state_of(job);
  const bool ran_last = job.contains(attr::kAllocNodes);
  if (ran_last && job.get_boolean(attr::kExitBySignal) == true)
    return 128 + static_cast<int>(job.get_integer(attr::kExitSignal).value_or(0));
  const auto code = static_cast<int>(ran_last ? job.get_integer(attr::kExitCode).value_or(0) : 0);
  return code != 0 || state == EndState::completed ? code : 1;
}

}  // namespace allot
