// What the policy makes of a job when it is submitted, or edited while it waits.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/rulebook.h"

namespace allot::config {

struct Application {
  // facts.user is set. Account, QoS, partitions, reservation, resource pool, accounting group and time limit are what
  // the job named, and are empty where it named none. Resources and tokens are complete, but for those
  // that forget_default_sizes() takes out.
  Request request;
  std::vector<std::string> groups;  // the owner's Unix groups
  bool owner_is_admin = false;
  std::string job_template;
  std::string priority_level;  // Lowest to Highest, or empty
  int64_t count = 1;           // of like jobs
};

struct Admission {
  std::optional<Refusal> refusal;  // if set, nothing else is
  // With every default filled in for its first partition, names spelt as the policy spells them, and the template's
  // restrictions added.
  Request request;
  std::string job_template;  // these two are empty if no template applies and no level was named
  std::string priority_level;
  bool needs_pool_counts = false;  // the negotiator must also be asked, with Admit
  std::vector<std::string> warnings;
};

// One for each token whose name is no limit's, but is close to one.
std::vector<std::string> mistyped_token_warnings(const Settings& settings, const Tres& tokens);

// Checks access to the account, QoS, partitions, template and reservation, and every cap that refuses a job alone.
// Admitting its own result again, under the same policy, gives the same result.
Admission admit(const Rulebook& rules, const Application& application, WallTime now);

}  // namespace allot::config
