// A job's terms in one partition: its time limit, its CPUs and memory, whether it takes whole machines, and the bounds
// on those. Admission, edits and the scheduler all take them from here.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/rulebook.h"

namespace allot::config {

// The request as it stands in `partition`, which becomes its only one. What the job left to the policy is filled in and
// marked as a default. A default that was chosen for another partition is chosen again.
Request terms_in(const Rulebook& rules, Request request, const std::string& partition, WallTime now);

// Takes out the CPUs and memory that the policy chose, so that terms_in() chooses them again.
void forget_default_sizes(Request& request);
// Fills in those that are missing, for the request's first partition.
void choose_default_sizes(const Rulebook& rules, Request& request);

// The most that the partition gives a job with so many CPUs on one machine.
std::optional<Amount> most_memory(const Rulebook& rules, const std::string& partition, Amount cpus);

struct JobSize {
  int64_t machines = 1;
  Amount cpus;  // these two are on each machine
  Amount memory;
  bool exclusive = false;
};

JobSize size_of(const Request& request);
// What the bounds below test. For an uneven job, that is its fullest machine when it takes the fewest.
JobSize bounded_size_of(const Request& request);

// Under SelectTypeParameters=CR_Core.
bool gives_whole_cores(const Rulebook& rules, const std::string& partition);
// What a job is given where a core has so many CPUs. Memory for each CPU grows with them, as far as the caps allow.
JobSize in_whole_cores(const Rulebook& rules, const std::string& partition, JobSize size,
                       std::optional<Amount> memory_per_cpu, int64_t cpus_in_a_core);

// Each of MaxMemPerNode and MaxMemPerCPU that the job breaks.
std::vector<Blocker> broken_memory_caps(const Rulebook& rules, const JobFacts& facts, const JobSize& size);

// Each of its partition's MaxTime, MaxNodes, MaxCPUsPerNode and MinNodes that the job breaks.
std::vector<Blocker> broken_partition_bounds(const Rulebook& rules, const JobFacts& facts, const JobSize& size);

}  // namespace allot::config
