// What the jobs that are on a machine keep another from, though it has room: its partition's MaxCPUsPerNode, and
// ExclusiveUser.
#pragma once

#include <boost/container/static_vector.hpp>

#include "negotiator/scheduler/running/running_claim.h"

namespace allot::negotiator::scheduling {

struct MachineLimit {
  Cause cause = Cause::partition_cpus;  // or other_users
  const PartitionRequest* terms = nullptr;
  const Host* host = nullptr;
  int64_t excess = 0;  // what must end before the job can start there

  // How much of that the claim's end would clear.
  int64_t part_of(const RunningClaim& running) const;
};

inline bool has_machine_limits(const PartitionRequest& terms) {
  return terms.most_cpus || terms.minds_users;
}

// Those that a job which takes `want` would break.
boost::container::static_vector<MachineLimit, 2> broken_machine_limits(const PartitionRequest& terms, const Host& host,
                                                                       const Amounts& want);

// The first moment from `from` on at which it would break none, by the time limits of the jobs that are there.
WallTime machine_limits_allow(const PartitionRequest& terms, const Host& host, const Amounts& want, WallTime from);

// Null for a job that is under neither limit.
std::shared_ptr<const FencedJob> fenced_job(const PartitionRequest& terms);

// Whether a job that takes `want` until `end` would, by these limits, keep an earmarked job off the machine.
bool shuts_out_an_earmark(const PartitionRequest& terms, const Host& host, const Amounts& want, WallTime end);

// `start`, or else the end of an earmarked job that this one could not share the machine with if it started then.
WallTime past_clashing_earmarks(const PartitionRequest& terms, const Host& host, const Amounts& want, WallTime start);

// The first to end first.
std::vector<RunningClaim*> claims_on(const Host& host);

// Whether the cap on `node` has room for those of these machines that it does not count yet.
bool admits_machines(const Gate& gate, const Allocations& allocations);
bool admits_more_machines(const Gate& gate, int64_t machines);

}  // namespace allot::negotiator::scheduling
