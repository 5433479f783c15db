// How many earmarks a pass may yet make. EARMARK_DEPTH holds for each of several lines apart: for all the blocked jobs,
// for those that lack only machines, and for each token that has a seat free, those that need several seats.
#pragma once

#include <list>
#include <vector>

#include "negotiator/scheduler/waiting/wait_lists.h"

namespace allot::negotiator::scheduling {

class EarmarkPlaces {
 public:
  EarmarkPlaces(const WaitLists& lists, const EarmarkSettings& settings);

  // The lists whose contenders may still get one. It is empty once every line is full.
  const std::vector<const WaitList*>& open_lists();
  bool is_full_overall() const { return overall_ == 0; }

  // The places that are left in each line that a contender stands in. An earmark takes one of each.
  std::vector<int64_t*> of(const Candidate& contender);

 private:
  struct TokenLine {
    const Counter* token = nullptr;
    int64_t places = 0;
    int64_t looks = 0;  // at jobs for which the token is plentiful
  };

  const WaitLists& lists_;
  int64_t depth_ = 0;
  int64_t overall_ = 0;
  int64_t for_machines_ = 0;
  std::list<TokenLine> tokens_;
  std::vector<const WaitList*> open_;
};

}  // namespace allot::negotiator::scheduling
