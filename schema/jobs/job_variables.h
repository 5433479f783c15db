// The variables by which a job knows its allocation.
#pragma once

#include <string>
#include <vector>

namespace allot {

// Those of a job's NAME=value entries that its steps, and the command of salloc, are given too.
inline std::vector<std::string> allocation_variables(const std::vector<std::string>& environment) {
  std::vector<std::string> chosen;
  for (const std::string& entry : environment) {
    if (entry.starts_with("SLURM_") || entry.starts_with("ALLOT_JOB_")) chosen.push_back(entry);
  }
  return chosen;
}

}  // namespace allot
