// What the jobs beneath each association and QoS hold now, to be shown beside its limits.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/rulebook.h"
#include "schema/proto/pool_calls.h"

namespace allot::tools::slurm {

struct PresentUse {
  int64_t running = 0;
  int64_t queued = 0;
  int64_t waiting = 0;
  Tres held;
  Tres minutes_held;  // each resource times the time limit and the UsageFactor
};

struct QosUse {
  PresentUse total;
  std::map<std::string, PresentUse> by_account;
  std::map<std::string, PresentUse> by_user;
};

struct AssociationUse {
  std::map<const Association*, PresentUse> associations;            // those of the rulebook's policy
  std::map<std::pair<std::string, std::string>, PresentUse> users;  // by account and user, known to the store or not
  std::map<std::string, QosUse> qos;

  static AssociationUse of(const config::Rulebook& rules, const PoolJobs& jobs);
};

}  // namespace allot::tools::slurm
