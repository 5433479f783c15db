// A job's dependencies: their syntax, and what each term makes of its target's state.
#pragma once

#include <string_view>

#include "schema/base/result.h"
#include "schema/proto/queue_records.h"
#include "schema/proto/queues.h"

namespace allot::submit {

// Reads Slurm's syntax. Every term starts open.
Result<Dependencies> parse_dependencies(std::string_view typed);
std::string to_string(const DependencyTerm& term);
// The terms that are not met by `now`, each with its state, as Slurm lists them.
std::string unmet_terms(const Dependencies& dependencies, WallTime now);

// What has become of the job, or of all the jobs of the cluster, that a term names.
struct TargetState {
  std::optional<WallTime> started;  // since when none of them has been waiting
  bool left = false;                // none is in the queue
  bool failed = false;              // one has left without success
};

// Of a cluster in another queue. One that its daemon no longer knows cannot be said to have succeeded.
TargetState target_in(const ClusterState& cluster, std::optional<int64_t> proc, WallTime now);

// Settles an open term if its target's state decides it, and says whether it did.
bool judge(DependencyTerm& term, const TargetState& target);

struct DependencyVerdict {
  DependencyState state = DependencyState::open;
  WallTime from{};  // when a met dependency lets the job go
};
bool has_singleton(const Dependencies& dependencies);
DependencyVerdict verdict_of(const Dependencies& dependencies);

}  // namespace allot::submit
