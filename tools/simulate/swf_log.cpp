#include <array>
#include <cmath>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "tools/simulate/log_lines.h"
#include "tools/simulate/workload.h"

namespace allot::tools {
namespace {

constexpr size_t kSwfFields = 18;
// Numbered from 1, as the format does.
enum SwfField { swf_submit = 2, swf_run = 4, swf_allocated = 5, swf_requested = 8, swf_time_limit = 9, swf_user = 12 };

// A log's times count from this, unless its header gives one. Rules that follow the calendar read it.
constexpr int64_t kDefaultStart = 1'767'225'600;

Status read_swf_row(std::string_view line, int64_t start, Workload& workload) {
  const std::vector<std::string> words = split_list(line, " \t");
  if (words.size() != kSwfFields) return fail("a row has {} fields, and this one has {}", kSwfFields, words.size());
  std::array<int64_t, kSwfFields + 1> field{};
  for (size_t at = 0; at < kSwfFields; ++at) {
    const std::optional<double> number = parse_real(words[at]);
    if (!number || !(std::abs(*number) < 1e11)) {
      return fail("field {} is \"{}\"; it must be a number, or -1 if it is not known", at + 1, printable(words[at]));
    }
    field[at + 1] = std::llround(*number);
  }
  if (field[swf_submit] < 0) return fail("field 2, the submit time, is {}; it must be 0 or more", field[swf_submit]);
  const int64_t size = field[swf_requested] > 0 ? field[swf_requested] : field[swf_allocated];
  if (field[swf_run] <= 0 || size <= 0) {
    ++workload.dropped[size <= 0 ? "no size" : "no run time"];
    return {};
  }
  PastJob& job =
      workload.jobs.emplace_back(PastJob{from_unix_seconds(start + field[swf_submit]), Seconds{field[swf_run]}});
  job.request.facts.user = field[swf_user] < 0 ? "unknown" : fmt::format("user{}", field[swf_user]);
  job.request.facts.time_limit = field[swf_time_limit] > 0 ? Seconds{field[swf_time_limit]} : Seconds{field[swf_run]};
  job.request.per_machine["cpu"] = Amount::whole(size);
  return {};
}

}  // namespace

Result<Workload> read_swf(const std::string& path) {
  Workload workload;
  int64_t start = kDefaultStart;
  ALLOT_TRY(for_each_log_line(path, [&](std::string_view line, int64_t) -> Status {
    if (!trim(line).starts_with(';')) return read_swf_row(line.substr(0, line.find(';')), start, workload);
    const std::vector<std::string> words = split_list(line, ";: \t");
    if (words.size() == 2 && iequals(words[0], "UnixStartTime") && workload.jobs.empty()) {
      const int64_t given = parse_integer(words[1]).value_or(0);
      if (given > 0 && given < 10 * kDefaultStart) start = given;
    }
    return {};
  }));
  return workload;
}

}  // namespace allot::tools
