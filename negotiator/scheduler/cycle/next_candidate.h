// Who is tried next in a pass: the best of the candidates that are ready, or that a release may have let start.
#pragma once

#include <span>
#include <vector>

#include "negotiator/scheduler/cycle/scheduler_state.h"

namespace allot::negotiator::scheduling {

class NextCandidate {
 public:
  explicit NextCandidate(SchedulerState& state) : state_(state) {}

  // Null if there is none. The contenders are those that could be given an earmark.
  Candidate* find(std::span<const WaitList* const> contenders);
  // To be called after each try, which may have changed what is free and who is first.
  void note_try() { ++tries_; }
  // At the end of the pass.
  void hand_back_open_lists();

 private:
  // The best candidate of an open list. Once anything has been tried, its rank is only a bound on what the list has.
  struct Lead {
    Rank rank;
    Waits* waits = nullptr;
    Candidate* candidate = nullptr;
    int64_t as_of = -1;

    bool operator<(const Lead& other) const { return other.rank < rank; }
  };

  void push(const Lead& lead);
  Candidate* best_of_open_lists();
  Candidate* best_untried(const WaitList& list) const;

  SchedulerState& state_;
  std::vector<Lead> leads_;  // a heap
  int64_t tries_ = 0;
};

}  // namespace allot::negotiator::scheduling
