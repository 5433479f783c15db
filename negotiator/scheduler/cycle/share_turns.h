// Guaranteed shares change no job's rank. When a job's turn comes, it goes to a share that is further below instead, if
// that has a job which can start.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "negotiator/scheduler/cycle/scheduler_state.h"

namespace allot::negotiator::scheduling {

struct Turn {
  Candidate* candidate = nullptr;  // null if the order has moved, so that the turn must be found again
  Attempt attempt;
};

// It lasts for one pass.
class ShareTurns {
 public:
  explicit ShareTurns(SchedulerState& state) : state_(state) {}

  // Absent if the candidate keeps its turn.
  std::optional<Turn> taken_from(const Candidate& candidate);

  // The jobs that would fit within their share of a token and lack seats of it, from the share that is furthest below.
  // They end before a job that can start.
  std::vector<Turn> owed_jobs(Sharing& sharing);

 private:
  std::optional<Turn> first_that_can_start(const ShareLine& line);

  SchedulerState& state_;
  std::unordered_map<const ShareLine*, size_t> looks_;
};

}  // namespace allot::negotiator::scheduling
