#include "startd_agent/spool/launch_failure.h"

#include <cerrno>

#include <fmt/format.h>
#include <sys/statvfs.h>

#include "schema/jobs/job_state.h"

namespace allot::agent {

Blame blame_for(int error_number) {
  switch (error_number) {
    case ENOSPC:
    case ENOMEM:
    case EAGAIN:
    case EMFILE:
    case ENFILE:
      return Blame::shortage;
    case EDQUOT:  // the user's quota
    case EEXIST:  // a file that a user has put in the way
      return Blame::either;
    default:
      return Blame::machine;
  }
}

std::optional<LaunchFailure> check_fit(size_t bytes, const std::string& folder, const std::string& machine) {
  constexpr uint64_t kOrdinaryJobBytes = 64 << 10;
  struct statvfs disk {};
  if (bytes <= kOrdinaryJobBytes || statvfs(folder.c_str(), &disk) != 0) return std::nullopt;
  const uint64_t room = uint64_t{disk.f_bavail} * disk.f_frsize;
  // The margin is for the file system's own blocks, and for what the job's record gains later.
  if (room < kOrdinaryJobBytes || room >= bytes + kOrdinaryJobBytes) return std::nullopt;
  return LaunchFailure{Blame::either,
                       fmt::format("the job's {} KiB do not fit in {} on {}, which has {} KiB free",
                                   (bytes + kOrdinaryJobBytes) >> 10, folder, machine, room >> 10),
                       kHeldAtLaunch, ENOSPC};
}

EndCause cause_before_launch(EndCause stop) {
  return stop == EndCause::evicted || stop == EndCause::machine_lost ? EndCause::never_started : stop;
}

Outcome outcome_of(LaunchFailure failure, const Launch& launch, const std::string& machine) {
  const bool counts = failure.blame == Blame::job || (failure.blame == Blame::either && !launch.may_move);
  return {.cause = counts ? EndCause::launch_failed : EndCause::never_started,
          .detail = std::move(failure.detail),
          .hold_code = failure.hold_code,
          .hold_subcode = failure.error_number,
          .suspect = failure.blame == Blame::either ? machine : ""};
}

}  // namespace allot::agent
