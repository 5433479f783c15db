// The other scheduler, through its own commands.
#pragma once

#include "schema/base/result.h"
#include "tools/pilot/plan.h"

namespace allot::tools {

struct PilotJob {
  std::string name;
  std::string script;       // holds the join token, and so never goes on a command line
  std::string script_file;  // where it may be kept, out of other users' reach
  std::string output_file;
};

struct ClusterSystem {
  std::string_view name;
  std::string_view submit_command;
  Status (*submit)(const PilotSite&, const PilotJob&);
  // The site's pilots that are still in the cluster's queue.
  Result<ClusterQueue> (*list)(const PilotSite&);
  // Lets one that is running sign off.
  Status (*cancel)(const PilotSite&, const ClusterJob&);
};

Result<const ClusterSystem*> cluster_system(std::string_view name);

// Of this process's variables, as NAME=VALUE, those by which either system's commands find their cluster.
std::vector<std::string> cluster_address_variables();
// The names of those that would change what sbatch submits, and are kept from it.
std::vector<std::string> ignored_submit_variables();

// The shell script that a pilot job runs.
std::string pilot_script(const PilotSite& site, const std::string& name, const std::string& token);

// How long a pilot takes jobs for: its time, less what it needs to sign off.
Seconds pilot_working_time(const PilotSite& site);

}  // namespace allot::tools
