#include "tools/native/licence_details.h"

#include "schema/base/text.h"
#include "schema/jobs/job_id.h"
#include "schema/resources/amount.h"
#include "tools/native/wording.h"

namespace allot::tools::native {
namespace {

std::string outside_seats_in_words(const OutsideSeats& seats) {
  switch (seats.use) {
    case SeatUse::reserved:
      return "reserved at the server";
    case SeatUse::queued:
      return "queued at the server";
    case SeatUse::unlisted:
      return "in use, and the report does not say by whom";
    default:
      break;
  }
  if (seats.jobs.empty()) return "checked out outside the pool";
  std::vector<std::string> jobs;
  jobs.reserve(seats.jobs.size());
  for (const JobId job : seats.jobs) jobs.push_back(to_string(job));
  constexpr size_t kSuspectsNamed = 20;
  if (jobs.size() > kSuspectsNamed) {
    jobs.resize(kSuspectsNamed);
    jobs.push_back(counted(std::ssize(seats.jobs) - int64_t{kSuspectsNamed}, "other"));
  }
  return "checked out without asking, by job " + join(jobs, " or ");
}

}  // namespace

std::string licence_details(const LimitUse& use, WallTime now) {
  if (!use.report || !use.report->read_at || use.report->closed) return "";
  const LicenceReport& report = *use.report;
  const std::string issued =
      report.issued ? fmt::format(", when it issued {} of {}", to_string(*report.issued), report.feature) : "";
  const std::string heading = printable(fmt::format("{}: {} last answered at {}{}.", use.limit.limit, report.source,
                                                    brief_date(*report.read_at, now), issued));
  Table rows = {{"SEATS", "USER", "HOST", "STATE"}};
  for (const OutsideSeats& seats : report.outside)
    rows.push_back({to_string(seats.seats), seats.user, seats.host, outside_seats_in_words(seats)});
  for (const Holder& holder : report.unused) {
    rows.push_back({to_string(holder.amount), holder.user, "",
                    fmt::format("held by job {}, not checked out", to_string(holder.job))});
  }
  return fmt::format("\n{}\n{}", heading, rows.size() > 1 ? compact_table(std::move(rows)) : "");
}

}  // namespace allot::tools::native
