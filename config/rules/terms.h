// A job's terms in one partition: its time limit, its memory, whether it takes whole machines, and the bounds on those.
// Admission, edits and the scheduler all take them from here.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/rulebook.h"

namespace allot::config {

// The request as it stands in `partition`, which becomes its only one. What the job left to the policy is filled in and
// marked as a default. A default that was chosen for another partition is chosen again.
Request terms_in(const Rulebook& rules, Request request, const std::string& partition, WallTime now);

// In MiB. Absent where the default is for each machine.
std::optional<int64_t> default_memory_per_cpu(const Rulebook& rules, const std::string& partition);

// The most that the partition gives a job with so many CPUs on one machine.
std::optional<Amount> most_memory(const Rulebook& rules, const std::string& partition, Amount cpus);

struct JobSize {
  int64_t machines = 1;
  Amount cpus;  // these two are on each machine
  Amount memory;
  bool exclusive = false;
};

JobSize size_of(const Request& request);

// Each of MaxMemPerNode and MaxMemPerCPU that the job breaks.
std::vector<Blocker> broken_memory_caps(const Rulebook& rules, const JobFacts& facts, const JobSize& size);

// Each of its partition's MaxTime, MaxNodes and MinNodes that the job breaks.
std::vector<Blocker> broken_partition_bounds(const Rulebook& rules, const JobFacts& facts, const JobSize& size);

}  // namespace allot::config
