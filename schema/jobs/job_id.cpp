#include "schema/jobs/job_id.h"

#include <fmt/format.h>

#include "schema/base/text.h"

namespace allot {
namespace {

constexpr int64_t kFirstTaskNumber = 1'000'000'000'000;

}  // namespace

std::string to_string(JobId job) {
  return fmt::format("{}.{}", job.cluster, job.proc);
}

std::optional<JobName> parse_job_name(std::string_view text) {
  const size_t mark = text.find_first_of("._");
  const auto cluster = parse_integer(text.substr(0, mark));
  if (!cluster || *cluster < 0) return std::nullopt;
  if (mark != std::string_view::npos) {
    const auto proc = parse_integer(text.substr(mark + 1));
    if (!proc || *proc < 0) return std::nullopt;
    return JobName{*cluster, proc};
  }
  if (*cluster < kFirstTaskNumber) return JobName{*cluster};
  return JobName{(*cluster - kFirstTaskNumber) / kProcLimit, *cluster % kProcLimit};
}

int64_t task_number(JobId job) {
  return kFirstTaskNumber + job.cluster * kProcLimit + job.proc;
}

bool contains(const ProcRange& range, int64_t proc) {
  return range.step > 0 && proc >= range.first && proc <= last_proc(range) && (proc - range.first) % range.step == 0;
}

}  // namespace allot
