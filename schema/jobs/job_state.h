// The states of a job, the moves between them, the ways that it can end and the reasons that it can be held.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "schema/classad/ad.h"

namespace allot {

// The attribute JobStatus, with HTCondor's numbers.
enum class JobStatus { idle = 1, running = 2, removed = 3, completed = 4, held = 5 };

// To stay in a state is no move.
bool is_allowed_move(JobStatus from, JobStatus to);

// How a job ended, or one attempt of a job that runs again.
enum class EndState { completed, failed, cancelled, timeout, out_of_memory, preempted, node_fail, requeued };

// As the attribute EndState holds it, which is also Slurm's name.
constexpr std::string_view end_state_name(EndState state) {
  constexpr std::array<std::string_view, 8> kNames{"COMPLETED",     "FAILED",    "CANCELLED", "TIMEOUT",
                                                   "OUT_OF_MEMORY", "PREEMPTED", "NODE_FAIL", "REQUEUED"};
  static_assert(kNames.size() == static_cast<size_t>(EndState::requeued) + 1);
  return kNames.at(static_cast<size_t>(state));
}

// Absent if the job has not ended. A way to end that only a newer daemon knows is a failure.
std::optional<EndState> end_state_of(const classad::Ad& job);

// The attribute HoldReasonCode, with HTCondor's numbers.
enum HoldCode : int32_t {
  kHeldByRequest = 1,
  kHeldByJobPolicy = 3,
  kHeldByBrokenExpression = 5,
  kHeldAtLaunch = 6,
  kHeldByOutputFile = 7,
  kHeldByInputFile = 8,
  kHeldByOutputTransfer = 12,
  kHeldByInputTransfer = 13,
  kHeldByWorkingFolder = 14,
  kHeldAtSubmission = 15,
  kHeldBySystemPolicy = 26,
  kHeldOutOfMemory = 34,
};

}  // namespace allot
