// The simulated site: its machines, partitions, limits and accounts.
#pragma once

#include <array>

#include "schema/proto/policy.h"

namespace allot::faults {

inline constexpr int64_t kCpusOfAMachine = 4;
inline constexpr int64_t kMibOfAMachine = 8192;
// The cap named `fast_gpus`.
inline constexpr int64_t kA100sOfAUser = 2;

struct SiteMachine {
  std::string_view name;
  int64_t a100s = 0;
  int64_t v100s = 0;

  // Of any type, if it is empty.
  int64_t gpus(std::string_view type) const { return (type == "v100" ? 0 : a100s) + (type == "a100" ? 0 : v100s); }
};

inline constexpr std::array kMachines{SiteMachine{"n1"}, SiteMachine{"n2", 2}, SiteMachine{"n3", 1, 2}};

// What the checkers know of a partition. They do not learn it from the configuration that says the same.
struct SitePartition {
  std::string_view name;
  std::string_view first_machine;  // it has this one and those after it
  bool exclusive = false;
  int64_t mib_per_cpu = 0;  // the two defaults
  int64_t mib_per_machine = 0;
  std::optional<Seconds> default_time;
  std::optional<Seconds> max_time;

  bool has(std::string_view machine) const { return machine >= first_machine; }
};

inline constexpr std::array kPartitions{SitePartition{"main", "n1", false, 100},
                                        SitePartition{"urgent", "n1", false, 700, 0, Seconds{45}, Seconds{80}},
                                        SitePartition{"whole", "n2", true, 0, 2000, Seconds{30}}};

const SiteMachine& site_machine(std::string_view name);
const SitePartition& site_partition(std::string_view name);

// What a test may choose.
struct Site {
  std::optional<Seconds> lease = Seconds{8};
  std::optional<int64_t> db_limit = 1;
  int64_t fs_limit = 4;
  bool preempts = false;
  std::string more;  // lines of configuration
  bool clocks_drift = true;
  int64_t first_job_id = 1;
};

Settings settings_of(const Site& site);
// The accounts are science (with physics beneath it) and arts, and the QoS are normal and capped.
Accounts site_accounts(const Settings& settings);

}  // namespace allot::faults
