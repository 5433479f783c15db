#include "startd_agent/spool/launch_failure.h"

#include <cerrno>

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
