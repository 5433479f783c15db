#include <algorithm>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/resources/tres_text.h"
#include "tools/simulate/log_lines.h"
#include "tools/simulate/workload.h"

namespace allot::tools {
namespace {

constexpr std::string_view kSacctAdvice =
    "make the file with: sacct -aXP -S DATE -o "
    "JobID,User,Account,Partition,QOS,Submit,Eligible,Elapsed,Timelimit,AllocTRES";

class SacctReader {
 public:
  Status read_line(std::string_view line) {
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
    if (cells_.size() != width_) return fail("the heading has {} fields, and this row has {}", width_, cells_.size());
    return read_row();
  }

  Workload workload;

 private:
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

  Result<Seconds> run_time() const {
    if (const std::string elapsed = cell({"ElapsedRaw", "Elapsed"}); !elapsed.empty()) {
      const Result<Seconds> length = parse_duration(elapsed, BareTime::seconds);
      return length ? length : located("Elapsed", length.error());
    }
    ALLOT_ASSIGN(const auto start, date("Start"));
    ALLOT_ASSIGN(const auto end, date("End"));
    return start && end ? std::chrono::floor<Seconds>(*end - *start) : Seconds{0};
  }

  Result<Tres> amounts() const {
    const std::string list = cell({"AllocTRES", "ReqTRES"});
    if (list.ends_with('+')) return fail("sacct cut \"{}\" short; {}", printable(list), kSacctAdvice);
    if (!list.empty()) return parse_tres(list);
    const std::string cpus = cell({"AllocCPUS", "NCPUS", "ReqCPUS"});
    const std::string nodes = cell({"NNodes", "AllocNodes"});
    return cpus.empty() ? Tres{} : parse_tres("cpu=" + cpus + (nodes.empty() ? "" : ",node=" + nodes));
  }

  Status read_row() {
    if (cell({"JobID", "JobIDRaw"}).find('.') != std::string::npos) return {};  // a step of the job above
    ALLOT_ASSIGN(const auto submitted, date("Submit"));
    ALLOT_ASSIGN(const auto eligible, date("Eligible"));
    if (!submitted) return fail("Submit has no value");
    ALLOT_ASSIGN(const Seconds length, run_time());
    ALLOT_ASSIGN(const Tres tres, amounts());
    const bool has_size = tres.contains("cpu") && tres.at("cpu") > Amount{};
    if (length <= Seconds{0} || !has_size) {
      ++workload.dropped[length <= Seconds{0} ? "no run time" : "no size"];
      return {};
    }
    PastJob job{std::max(*submitted, eligible.value_or(*submitted)), length};
    const std::string user = cell({"User", "UID"});
    job.request.facts = {user.empty() ? "unknown" : user, cell({"Account"}), cell({"QOS"}), cell({"Partition"})};
    if (const std::string limit = cell({"TimelimitRaw", "Timelimit"});
        !limit.empty() && !iequals(limit, "Partition_Limit")) {
      const auto parsed = parse_time_limit(limit, BareTime::minutes);
      if (!parsed) return located("Timelimit", parsed.error());
      job.request.facts.time_limit = *parsed;
    }
    set_amounts(job.request, tres);
    workload.jobs.push_back(std::move(job));
    return {};
  }

  std::string heading_;
  bool parsable_ = false;
  std::vector<size_t> widths_;
  std::map<std::string, size_t, ILess> columns_;
  size_t width_ = 0;
  std::vector<std::string> cells_;
};

}  // namespace

Result<Workload> read_sacct(const std::string& path) {
  SacctReader reader;
  ALLOT_TRY(for_each_log_line(path, [&](std::string_view line) { return reader.read_line(line); }));
  return std::move(reader.workload);
}

}  // namespace allot::tools
