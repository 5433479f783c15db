// Keeps jobs off machines that may be at fault: a job off those that could not launch it, and a whole submission, for a
// while, off those that keep failing its owner's jobs. A job that is left with no machine avoids none, but
// first waits a while for one that is drained or away.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "submit/core/queue/queue.h"

namespace allot::submit {

// Whether the job is to be tried elsewhere if this claim's machines cannot launch it.
bool may_move(const Ad& job, const Claim& claim, size_t machines_in_pool);

class AvoidedMachines {
 public:
  AvoidedMachines(Queue& queue, const Now& now) : queue_(queue), now_(now) {}

  // Takes what the end of an attempt says about its machines.
  void note_suspects(Jobs& job, const Outcome& outcome);
  // The group's reason has changed.
  void note_blocker(Group& group, const Blocker& blocker);
  // Brings the AvoidedNodes of waiting jobs up to date, and returns whether they avoid any.
  bool write_into(Jobs& jobs) const;
  // Has a block that avoids machines reviewed when that may have to change.
  void watch(Block& block);
  // Takes the block from the queue if what it avoids must change. The caller settles the jobs.
  std::optional<Jobs> take_if_outdated(Block& block);

 private:
  // The machines that a submission's waiting jobs keep off.
  struct Avoidance {
    std::set<std::string> names;
    WallTime until{};
  };

  const Avoidance* in_force(int64_t cluster) const;
  std::string machines_to_avoid(const Jobs& jobs) const;
  void review_waiting_jobs(int64_t cluster, const Group* group);
  void avoid_for_a_while(int64_t cluster, const std::string& machine);
  bool awaits_absent_machine(Block& block, const Jobs& jobs);

  Queue& queue_;
  const Now& now_;
  std::map<int64_t, Avoidance> by_cluster_;
};

}  // namespace allot::submit
