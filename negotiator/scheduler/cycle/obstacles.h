// What stops a job whatever else runs, so that only a change of policy or of machines can let it start.
#pragma once

#include <optional>
#include <vector>

#include "negotiator/scheduler/waiting/slot_options.h"

namespace allot::negotiator::scheduling {

class Obstacles {
 public:
  Obstacles(const Context& context, const Hosts& hosts, const SlotOptions& options)
      : context_(context), hosts_(hosts), options_(options) {}

  // Works out the candidate's charges and its first obstacle, unless that is done.
  void check(Candidate& candidate) const;
  // Every obstacle of a candidate that has been checked.
  std::vector<Blocker> all_of(Candidate& candidate) const;

 private:
  void add_partition_obstacles(const Candidate& candidate, std::vector<Blocker>& found) const;
  void add_broken_bounds(const Candidate& candidate, std::vector<Blocker>& found) const;
  std::optional<Blocker> reservation_obstacle(const Candidate& candidate) const;
  std::optional<Blocker> machine_obstacle(Candidate& candidate) const;
  std::optional<Blocker> uneven_obstacle(const Candidate& candidate) const;
  Blocker unsuitable_machines(const Candidate& candidate) const;

  const Context& context_;
  const Hosts& hosts_;
  const SlotOptions& options_;
};

Blocker plain_blocker(BlockKind kind, const std::string& reason, std::string detail, bool never = false);

}  // namespace allot::negotiator::scheduling
