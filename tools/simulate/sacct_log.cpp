#include <algorithm>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"
#include "tools/simulate/log_lines.h"
#include "tools/simulate/workload.h"

namespace allot::tools {
namespace {

constexpr std::string_view kSacctAdvice =
    "make the file with: sacct -aXP -S DATE -o "
    "JobID,User,Account,Partition,QOS,Submit,Eligible,Start,Elapsed,Timelimit,AllocTRES";

// Sorts a TRES list into the request's tokens, machine count and resources.
void set_amounts(Request& request, const Tres& amounts) {
  for (const auto& [name, amount] : amounts) {
    if (name == "node") {
      request.machines = static_cast<int32_t>(std::min<int64_t>(amount.ceil(), INT32_MAX));
    } else if (name.starts_with(kTokenPrefix)) {
      request.tokens[name] = amount;
    } else if (name.starts_with(kBurstBufferPrefix)) {
      request.burst_buffer = amount;
    } else if (name == "cpu" || name == "mem" || name.starts_with(kGresPrefix)) {
      request.per_machine[name] = amount;
    }
  }
}

class SacctReader {
 public:
  explicit SacctReader(std::string path) : path_(std::move(path)) {}

  Status read_line(std::string_view line, int64_t number) {
    if (heading_.empty()) {
      heading_ = line;
      parsable_ = line.find('|') != std::string_view::npos;
      return parsable_ ? read_heading() : Status{};
    }
    if (columns_.empty()) {
      if (line.find_first_not_of("- ") != std::string_view::npos)
        return fail("this is not what sacct prints; {}", kSacctAdvice);
      for (const std::string_view dashes : split_exact(line, ' ')) {
        if (!dashes.empty()) widths_.push_back(dashes.size());
      }
      return read_heading();
    }
    cells_ = split_cells(line);
    place_ = fmt::format("{}:{}", path_, number);
    const Status read = cells_.size() == width_
                            ? read_row()
                            : fail("the heading has {} fields, and this row has {}", width_, cells_.size());
    if (read) return {};
    ++workload_.dropped["unreadable row"];
    if (!first_fault_) first_fault_ = located(place_, read.error());
    complain(read.error(), "the job is left out");
    return {};
  }

  Result<Workload> finish() && {
    if (workload_.jobs.empty() && first_fault_) return *first_fault_;
    if (complaints_ > kMostComplaints)
      workload_.warnings.push_back(
          fmt::format("{}: {} more fields could not be read", path_, complaints_ - kMostComplaints));
    return std::move(workload_);
  }

 private:
  static constexpr int64_t kMostComplaints = 5;

  void complain(const Error& fault, std::string_view consequence) {
    if (++complaints_ <= kMostComplaints)
      workload_.warnings.push_back(fmt::format("{}: {} ({})", place_, fault.message, consequence));
  }

  // For a field that the job can do without.
  template <class Value>
  Value or_nothing(Result<Value> read) {
    if (!read) complain(read.error(), "the job is replayed without it");
    return read ? *std::move(read) : Value{};
  }

  std::vector<std::string> split_cells(std::string_view line) const {
    std::vector<std::string> cells;
    if (parsable_) {
      for (const std::string_view cell : split_exact(line, '|')) cells.emplace_back(trim(cell));
    }
    for (const size_t width : widths_) {
      cells.emplace_back(trim(line.substr(0, width)));
      line.remove_prefix(std::min(line.size(), width + 1));
    }
    return cells;
  }

  Status read_heading() {
    for (const std::string& name : split_cells(heading_)) columns_.emplace(name, width_++);
    const auto has = [&](std::initializer_list<std::string_view> names) {
      return std::any_of(names.begin(), names.end(), [&](std::string_view name) { return columns_.contains(name); });
    };
    if (!has({"Submit"})) return fail("the heading has no Submit; {}", kSacctAdvice);
    if (!has({"Elapsed", "ElapsedRaw"}) && !(has({"Start"}) && has({"End"})))
      return fail("the heading has no Elapsed, nor Start and End; {}", kSacctAdvice);
    if (!has({"AllocTRES", "ReqTRES", "AllocCPUS", "NCPUS", "ReqCPUS"}))
      return fail("the heading has no AllocTRES or NCPUS; {}", kSacctAdvice);
    return {};
  }

  // The first of these columns that has a value.
  std::string cell(std::initializer_list<std::string_view> names) const {
    for (const std::string_view name : names) {
      const auto column = columns_.find(name);
      if (column == columns_.end()) continue;
      const std::string& text = cells_[column->second];
      if (!text.empty() && !iequals(text, "Unknown") && !iequals(text, "None")) return text;
    }
    return "";
  }

  Result<std::optional<WallTime>> date(std::string_view column) const {
    const std::string text = cell({column});
    if (text.empty()) return std::optional<WallTime>();
    if (const auto seconds = parse_integer(text); seconds && *seconds >= 0 && *seconds < 100'000'000'000)
      return std::optional(from_unix_seconds(*seconds));
    const Result<WallTime> time = parse_timestamp(text, {}, Bias::past);
    if (!time) return located(column, time.error());
    return std::optional(*time);
  }

  Result<Seconds> run_time() {
    const std::string elapsed = cell({"ElapsedRaw", "Elapsed"});
    Result<Seconds> length = elapsed.empty() ? Seconds{0} : parse_duration(elapsed, BareTime::seconds);
    if (length && !elapsed.empty()) return length;
    const auto start = date("Start");
    const auto end = date("End");
    if (start && end && *start && *end) return std::chrono::floor<Seconds>(**end - **start);
    if (!length) return located("Elapsed", length.error());
    if (!start || !end) return (start ? end : start).error();
    return length;
  }

  Result<Tres> amounts() {
    const std::string list = cell({"AllocTRES", "ReqTRES"});
    if (list.ends_with('+')) return fail("sacct cut \"{}\" short; {}", printable(list), kSacctAdvice);
    if (Result<Tres> whole = list.empty() ? Error{} : parse_tres(list)) return whole;
    Tres readable;
    for (const std::string& item : split_list(list, ",")) {
      Result<Tres> one = parse_tres(item);
      if (!one && item.starts_with("cpu=")) return one;
      // No replay reads it, and Slurm has a huge number for "not known".
      if (!item.starts_with("energy=")) readable.merge(or_nothing(std::move(one)));
    }
    const std::string cpus = cell({"AllocCPUS", "NCPUS", "ReqCPUS"});
    const std::string nodes = cell({"NNodes", "AllocNodes"});
    if (readable.contains("cpu") || cpus.empty()) return readable;
    ALLOT_ASSIGN(Tres counted, parse_tres("cpu=" + cpus));
    if (!nodes.empty()) counted.merge(or_nothing(parse_tres("node=" + nodes)));
    readable.merge(counted);
    return readable;
  }

  Status read_row() {
    if (cell({"JobID", "JobIDRaw"}).find('.') != std::string::npos) return {};  // a step of the job above
    ALLOT_ASSIGN(const auto submitted, date("Submit"));
    const std::optional<WallTime> eligible = or_nothing(date("Eligible"));
    if (!submitted) return fail("Submit has no value");
    ALLOT_ASSIGN(const Seconds length, run_time());
    ALLOT_ASSIGN(const Tres tres, amounts());
    const bool has_size = tres.contains("cpu") && tres.at("cpu") > Amount{};
    if (length <= Seconds{0} || !has_size) {
      ++workload_.dropped[length <= Seconds{0} ? "no run time" : "no size"];
      return {};
    }
    PastJob job{std::max(*submitted, eligible.value_or(*submitted)), length};
    const std::string user = cell({"User", "UID"});
    job.request.facts = {user.empty() ? "unknown" : user, cell({"Account"}), cell({"QOS"}), cell({"Partition"})};
    if (const std::string limit = cell({"TimelimitRaw", "Timelimit"});
        !limit.empty() && !iequals(limit, "Partition_Limit")) {
      const auto parsed = parse_time_limit(limit, BareTime::minutes);
      job.request.facts.time_limit = or_nothing(parsed ? parsed : located("Timelimit", parsed.error()));
    }
    job.started = or_nothing(date("Start"));
    job.waited = std::max(job.started.value_or(job.submitted) - job.submitted, Millis{0});
    set_amounts(job.request, tres);
    workload_.jobs.push_back(std::move(job));
    return {};
  }

  std::string path_;
  std::string place_;
  Workload workload_;
  std::optional<Error> first_fault_;
  int64_t complaints_ = 0;
  std::string heading_;
  bool parsable_ = false;
  std::vector<size_t> widths_;
  std::map<std::string, size_t, ILess> columns_;
  size_t width_ = 0;
  std::vector<std::string> cells_;
};

}  // namespace

Result<Workload> read_sacct(const std::string& path) {
  SacctReader reader(path);
  ALLOT_TRY(
      for_each_log_line(path, [&](std::string_view line, int64_t number) { return reader.read_line(line, number); }));
  return std::move(reader).finish();
}

}  // namespace allot::tools
