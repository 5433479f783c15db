// A promise keeps what a preemption frees for the job that asked for it. During a pass each is charged as if its job
// ran already, so no other job can take its slots, its tokens or its room under a cap.
#pragma once

#include <vector>

#include "negotiator/scheduler/waiting/group.h"

namespace allot::negotiator::scheduling {

// Room that stopping claims will leave, and that one job of a group is to have.
struct Promise {
  Group* group = nullptr;
  size_t candidate = 0;
  Allocations allocations;
};

// Each group's `promised` is the number that it has here.
class Promises {
 public:
  void add(Candidate& candidate, const Allocations& allocations);
  std::vector<Promise> take_all();
  const std::vector<Promise>& all() const { return promises_; }

  // Drops the newest of a group's promises, until it has no more than it has jobs.
  void trim(Group& group);
  void drop_those_on(const Host& host);

  // A job that goes or starts elsewhere leaves its room to others. That is rare, so everything is looked at again.
  void note_withdrawn() { withdrawn_ = true; }
  bool any_withdrawn() const { return withdrawn_; }
  bool take_withdrawn() { return std::exchange(withdrawn_, false); }

 private:
  std::vector<Promise> promises_;
  bool withdrawn_ = false;
};

}  // namespace allot::negotiator::scheduling
