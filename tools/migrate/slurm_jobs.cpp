// The rows of sacct, as the ads of ended jobs.
#include <algorithm>
#include <cctype>

#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/base/units.h"
#include "schema/jobs/index_list.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_state.h"
#include "schema/resources/amount.h"
#include "schema/resources/limit_list.h"
#include "schema/resources/tres_text.h"
#include "tools/migrate/slurm_readers.h"

namespace allot::tools::migrate {
namespace {

constexpr char kScriptsDelimiter = '\x1f';
constexpr uint32_t kUnknownUid = UINT32_MAX - 1;

// Absent for a job that is still in Slurm's queue.
Result<std::optional<EndState>> end_state_named(const std::string& text) {
  static const std::map<std::string, EndState> others = {{"BOOT_FAIL", EndState::node_fail},
                                                         {"DEADLINE", EndState::cancelled},
                                                         {"REVOKED", EndState::cancelled},
                                                         {"RESIZING", EndState::requeued}};
  const std::string name = text.substr(0, text.find(' '));
  for (int number = 0; number <= static_cast<int>(EndState::requeued); ++number) {
    if (name == end_state_name(static_cast<EndState>(number))) return std::optional(static_cast<EndState>(number));
  }
  if (const auto other = others.find(name); other != others.end()) return std::optional(other->second);
  if (contains({"PENDING", "RUNNING", "SUSPENDED", "COMPLETING", "CONFIGURING", "REQUEUE_HOLD"}, name))
    return std::optional<EndState>();
  return fail("State: '{}' is not a state of a job", printable(text));
}

class JobTableReader {
 public:
  explicit JobTableReader(Site& site) : site_(site) {}

  Status read_line(std::string_view line) {
    if (columns_.empty()) return trim(line).empty() ? Status() : read_heading(line);
    // A name or a comment may have a line end in it. The rest of a name in the last column has no delimiter, and is
    // left out.
    if (pending_.empty() && !cells_.empty() && columns_.at("JobName") + 1 == width_ &&
        delimiter_ == kScriptsDelimiter && line.find(delimiter_) == std::string_view::npos)
      return {};
    pending_ += line;
    if (trim(pending_).empty()) return {};
    const std::vector<std::string_view> cells = split_exact(pending_, delimiter_);
    if (cells.size() < width_) {
      pending_ += ' ';
      return {};
    }
    if (cells.size() > width_ && columns_.at("JobName") + 1 != width_)
      return fail("the heading has {} fields, and this row has {}", width_, cells.size());
    cells_.assign(cells.begin(), cells.begin() + static_cast<ptrdiff_t>(width_));
    for (size_t i = width_; i < cells.size(); ++i) cells_.back().append(1, delimiter_).append(cells[i]);
    pending_.clear();
    return cell("JobID").find('.') == std::string::npos ? read_job() : read_step();
  }

  Status finish() {
    if (!trim(pending_).empty()) return fail("its last row is cut short");
    add_job();
    if (unfinished_ > 0) {
      site_.notes.push_back(fmt::format(
          "{} row(s) are of jobs that still wait or run in Slurm. They were not brought: let them end, or submit them "
          "again.",
          unfinished_));
    }
    return {};
  }

 private:
  struct Job {
    JobSelector id;
    Caller owner;
    classad::Ad ad;
    std::vector<StepRecord> steps;
  };

  Status read_heading(std::string_view line) {
    const auto* const mark = std::ranges::find_if(line, [](unsigned char c) { return std::isalnum(c) == 0; });
    delimiter_ = mark == line.end() ? '|' : *mark;
    for (const std::string_view name : split_exact(line, delimiter_)) columns_.emplace(trim(name), width_++);
    for (const char* name : {"JobID", "User", "State", "Submit", "Start", "End", "JobName"}) {
      if (!columns_.contains(name))
        return fail("the heading has no {}; make the file with the script of `allot migrate slurm --script`", name);
    }
    return {};
  }

  std::string cell(std::string_view name) const {
    const auto column = columns_.find(name);
    return column == columns_.end() ? "" : cells_[column->second];
  }

  Result<std::optional<int64_t>> date(std::string_view name) const {
    const std::string text = cell(name);
    if (text.empty() || text == "Unknown" || text == "None") return std::optional<int64_t>();
    if (const auto seconds = parse_integer(text); seconds >= 0 && seconds < 100'000'000'000) return seconds;
    const Result<WallTime> time = parse_timestamp(text, {}, Bias::past);
    if (!time) return located(name, time.error());
    return std::optional(unix_seconds(*time));
  }

  Result<std::vector<std::string>> machines() const {
    const std::string text = cell("NodeList");
    Result<std::vector<std::string>> names = expand_host_list(text == "None assigned" ? "" : text);
    return names ? names : located("NodeList", names.error());
  }

  Result<Tres> amounts(std::string_view name) const {
    Result<Tres> tres = cell(name).empty() ? Tres() : parse_tres(cell(name));
    return tres ? tres : located(name, tres.error());
  }

  std::pair<int32_t, int32_t> exit_code_and_signal() const {
    const std::vector<std::string> parts = split_list(cell("ExitCode") + ":0:0", ":");
    return {static_cast<int32_t>(parse_integer(parts[0]).value_or(0)),
            static_cast<int32_t>(parse_integer(parts[1]).value_or(0))};
  }

  // "1-02:03:04" or "03:04.567".
  double cpu_seconds(std::string_view name) const {
    const std::string text = cell(name);
    const size_t dot = std::min(text.find('.'), text.size());
    const Result<Seconds> whole = parse_duration(text.substr(0, dot), BareTime::seconds);
    return whole ? static_cast<double>(whole->count()) + parse_real("0" + text.substr(dot)).value_or(0) : 0;
  }

  Status read_id(Job& job) const {
    // A part of a heterogeneous job has a number of its own.
    std::string text = cell("JobID").find('+') != std::string::npos ? cell("JobIDRaw") : cell("JobID");
    if (const size_t cap = text.find('%'); cap != std::string::npos) text = text.substr(0, cap) + "]";
    const size_t mark = std::min(text.find('_'), text.size());
    job.id = {parse_integer(text.substr(0, mark)).value_or(0), {{0, 1, 1}}};
    if (job.id.cluster <= 0 || job.id.cluster > INT32_MAX)
      return fail("JobID: '{}' is not a job's id", printable(cell("JobID")));
    if (mark == text.size()) return {};
    const std::string indexes = join(split_list(text.substr(mark + 1), "[]"));
    Result<std::vector<ProcRange>> procs = parse_indexes(indexes);
    if (!procs) return located("JobID", procs.error());
    job.id.procs = *std::move(procs);
    job.ad.set(attr::kArrayTasks, "");
    return {};
  }

  Status read_dates(classad::Ad& ad) {
    for (const auto& [name, column] : {std::pair{attr::kQDate, "Submit"},
                                       {attr::kEligibleDate, "Eligible"},
                                       {attr::kCompletionDate, "End"},
                                       {attr::kEnteredCurrentStatus, "End"}}) {
      ALLOT_ASSIGN(const std::optional<int64_t> seconds, date(column));
      if (seconds) ad.set(name, *seconds);
    }
    if (!ad.contains(attr::kQDate) || !ad.contains(attr::kCompletionDate))
      return fail("an ended job needs a Submit and an End");
    const int64_t end = ad.get_integer(attr::kCompletionDate).value_or(0);
    site_.last_end = std::max(site_.last_end, end);
    ALLOT_ASSIGN(const std::optional<int64_t> start, date("Start"));
    ALLOT_ASSIGN(const std::vector<std::string> names, machines());
    if (!start || names.empty()) return {};
    ad.set(attr::kJobCurrentStartDate, *start);
    ad.set(attr::kNumJobStarts, 1);
    ad.set(attr::kRemoteWallClockTime, std::max<int64_t>(end - *start, 0));
    ad.set(attr::kAllocNodes, join(names));
    return {};
  }

  Status read_size(classad::Ad& ad) const {
    ALLOT_ASSIGN(const Tres asked, amounts("ReqTRES"));
    ALLOT_ASSIGN(const Tres given, amounts("AllocTRES"));
    ad.set(attr::kReqTres, format_tres(asked));
    if (!given.empty()) ad.set(attr::kAllocTres, format_tres(given));
    const Tres& size = asked.empty() ? given : asked;
    const int64_t nodes = std::max<int64_t>(amount_of(size, "node").ceil(), 1);
    ad.set(attr::kNumNodes, nodes);
    ad.set(attr::kRequestCpus, (amount_of(size, "cpu").ceil() + nodes - 1) / nodes);
    ad.set(attr::kRequestMemory, amount_of(size, "mem").ceil() / nodes);
    if (const std::string limits = format_limit_list(size); !limits.empty()) ad.set(attr::kConcurrencyLimits, limits);
    const std::string text = cell("Timelimit");
    const auto limit = parse_time_limit(
        text.empty() || text == "Partition_Limit" || text == "INVALID" ? "unlimited" : text, BareTime::minutes);
    if (!limit) return located("Timelimit", limit.error());
    if (const std::optional<Seconds>& length = *limit) ad.set(attr::kTimeLimit, length->count());
    return {};
  }

  void read_outcome(classad::Ad& ad, EndState state) const {
    const auto [code, signal] = exit_code_and_signal();
    const bool cancelled = state == EndState::cancelled;
    ad.set(attr::kJobStatus, static_cast<int>(cancelled ? JobStatus::removed : JobStatus::completed));
    ad.set(attr::kEndState, end_state_name(state));
    ad.set(attr::kExitBySignal, signal != 0);
    ad.set(signal != 0 ? attr::kExitSignal : attr::kExitCode, signal != 0 ? signal : code);
    ad.set(attr::kRemoteUserCpu, cpu_seconds("UserCPU"));
    ad.set(attr::kRemoteSysCpu, cpu_seconds("SystemCPU"));
    if (const auto by = parse_integer(cell("State").substr(cell("State").rfind(' ') + 1)))
      ad.set(attr::kRemovedByUid, *by);
    if (cancelled) ad.set(attr::kRemoveReason, "it was cancelled under Slurm");
  }

  Status read_job() {
    add_job();
    Job job;
    ALLOT_TRY(read_id(job));
    site_.next_id = std::max({site_.next_id, job.id.cluster + 1,
                              std::min<int64_t>(parse_integer(cell("JobIDRaw")).value_or(0), INT32_MAX) + 1});
    ALLOT_ASSIGN(const std::optional<EndState> state, end_state_named(cell("State")));
    unfinished_ += state ? 0 : 1;
    if (!state) return {};
    const auto id_in = [this](std::string_view name) {
      return static_cast<uint32_t>(parse_integer(cell(name)).value_or(kUnknownUid));
    };
    job.owner = {cell("User").empty() ? cell("UID") : cell("User"), id_in("UID"), id_in("GID")};
    classad::Ad& ad = job.ad;
    ad.set(attr::kDialect, "slurm");
    ad.set(attr::kRequeue, false);
    ad.set(attr::kOwner, job.owner.user);
    ad.set(attr::kOwnerUid, job.owner.uid);
    ad.set(attr::kOwnerGid, job.owner.gid);
    for (const auto& [name, column] : {std::pair{attr::kJobBatchName, "JobName"},
                                       {attr::kAccount, "Account"},
                                       {attr::kPartition, "Partition"},
                                       {attr::kQos, "QOS"},
                                       {attr::kReservation, "Reservation"},
                                       {attr::kWcKey, "WCKey"},
                                       {attr::kFeatures, "Constraints"},
                                       {attr::kComment, "Comment"},
                                       {attr::kIwd, "WorkDir"}}) {
      if (!cell(column).empty()) ad.set(name, cell(column));
    }
    ALLOT_TRY(read_dates(ad));
    ALLOT_TRY(read_size(ad));
    read_outcome(ad, *state);
    job_ = std::move(job);
    return {};
  }

  // The batch step's row is made from the job's, and the external step is Slurm's own.
  Status read_step() {
    if (!job_) return {};
    const std::string name = cell("JobID").substr(cell("JobID").find('.') + 1);
    const Result<int64_t> peak = parse_size(cell("MaxRSS"), SizeUnit::bytes);
    if (peak && *peak >> 20 >= job_->ad.get_integer(attr::kMemoryUsage).value_or(0)) {
      job_->ad.set(attr::kMemoryUsage, *peak >> 20);
      job_->ad.set(attr::kTresUsageIn, fmt::format("mem={}", *peak));
    }
    if (name == "batch") job_->ad.set(attr::kFilePatterns, true);
    const std::optional<int64_t> number = parse_integer(name);
    ALLOT_ASSIGN(const std::optional<int64_t> start, date("Start"));
    ALLOT_ASSIGN(const std::optional<int64_t> end, date("End"));
    if (!number || !start || job_->steps.size() == kMostSteps) return {};
    ALLOT_ASSIGN(const Tres given, amounts("AllocTRES"));
    StepRecord step{.number = static_cast<int32_t>(*number),
                    .name = cell("JobName"),
                    .tasks = static_cast<int32_t>(parse_integer(cell("NTasks")).value_or(1)),
                    .cpus = static_cast<int32_t>(amount_of(given, "cpu").ceil()),
                    .started = from_unix_seconds(*start),
                    .ended = from_unix_seconds(end.value_or(*start)),
                    .cancelled = cell("State").starts_with("CANCELLED"),
                    .figures_left_out = true};
    ALLOT_ASSIGN(step.machines, machines());
    std::tie(step.exit_code, step.signal) = exit_code_and_signal();
    job_->steps.push_back(std::move(step));
    return {};
  }

  void add_job() {
    const std::optional<Job> job = std::exchange(job_, std::nullopt);
    if (!job) return;
    for (const ProcRange& procs : job->id.procs)
      site_.history.add(job->id.cluster, job->owner, {procs, job->ad.to_text(), job->steps});
  }

  static constexpr size_t kMostSteps = 1'000;

  Site& site_;
  char delimiter_ = '|';
  std::map<std::string, size_t, ILess> columns_;
  size_t width_ = 0;
  std::string pending_;
  std::vector<std::string> cells_;
  std::optional<Job> job_;  // the one whose steps may follow
  int64_t unfinished_ = 0;
};

}  // namespace

Status read_job_table(const Export& file, Site& site) {
  JobTableReader reader(site);
  ALLOT_TRY(for_each_line(file, [&](std::string_view line, const std::string&) { return reader.read_line(line); }));
  const Status finished = reader.finish();
  return finished ? finished : located(file.path, finished.error());
}

}  // namespace allot::tools::migrate
