#include "schema/jobs/job_state.h"

#include <algorithm>
#include <utility>

#include "schema/jobs/job_attributes.h"

namespace allot {
namespace {

// A job that is held or removed while it runs keeps its claim until the attempt has ended. That end is then no move:
// a hold marks the attempt as one to be run again, whatever becomes of it.
constexpr std::pair<JobStatus, JobStatus> kAllowedMoves[] = {
    {JobStatus::idle, JobStatus::running},  // it takes a claim
    {JobStatus::idle, JobStatus::held},
    {JobStatus::idle, JobStatus::removed},
    {JobStatus::running, JobStatus::completed},
    {JobStatus::running, JobStatus::idle},  // it is to run again, or was never launched
    {JobStatus::running, JobStatus::held},
    {JobStatus::running, JobStatus::removed},
    {JobStatus::held, JobStatus::idle},  // it is released
    {JobStatus::held, JobStatus::removed},
    {JobStatus::completed, JobStatus::idle},  // these two are a requeue from the history
    {JobStatus::removed, JobStatus::idle},
};

}  // namespace

bool is_allowed_move(JobStatus from, JobStatus to) {
  return std::ranges::find(kAllowedMoves, std::pair(from, to)) != std::end(kAllowedMoves);
}

std::optional<EndState> end_state_of(const classad::Ad& job) {
  const std::optional<std::string> name = job.get_string(attr::kEndState);
  if (!name || name->empty()) return std::nullopt;
  for (int number = 0; number <= static_cast<int>(EndState::requeued); ++number) {
    if (const auto state = static_cast<EndState>(number); *name == end_state_name(state)) return state;
  }
  return EndState::failed;
}

}  // namespace allot
