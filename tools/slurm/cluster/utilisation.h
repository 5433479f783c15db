// Where the pool's resources went over a period. Times are Unix seconds, and figures are units times seconds.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/rulebook.h"
#include "schema/proto/limit_history.h"
#include "tools/slurm/machine_view.h"

namespace allot::tools::slurm {

struct Period {
  int64_t from = 0;
  int64_t until = 0;

  int64_t length() const { return until > from ? until - from : 0; }
  Period within(const Period& other) const;
};

// One attempt of a job, or the wait of several jobs that have not started.
struct Attempt {
  std::string user;
  std::string account;
  Period waited;  // since it became eligible
  Period ran;
  Tres requested;  // by all of the jobs
  Tres allocated;
  std::vector<std::string> nodes;
};

// The energy that an attempt used, as an attempt of its own that holds its mean power for a second at least.
Attempt as_power(const Attempt& attempt, int64_t joules);

// The first five add up to `reported`, unless more was allocated than there is, as with jobs that share a node.
struct Utilisation {
  double allocated = 0;
  double down = 0;          // free on a machine that was drained or away
  double planned_down = 0;  // free on a machine in a MAINT reservation
  double reserved = 0;      // free while jobs waited for it, or kept by any other reservation
  double idle = 0;
  double reported = 0;
  double outside = 0;  // a licence's seats that were in use outside the pool, which count as `down` too
};

// Adds a licence's figures from the negotiator's record.
void add_recorded(Utilisation& total, const LimitSums& sums);

// A machine counts from when it was first seen. Its billing is the highest that any of its partitions gives it. A
// licence is taken to have had its present maximum, so this is only for the time before the negotiator kept a record.
Utilisation utilisation_of(std::string_view resource, const Period& period, const MachineView& view,
                           const config::Rulebook& rules, const std::vector<Attempt>& attempts);

}  // namespace allot::tools::slurm
