#include "submit/core/avoided_machines.h"

#include "schema/base/clock.h"
#include "submit/core/lifecycle.h"

namespace allot::submit {
namespace {

// A launch that fails on one machine more than this is the job's fault.
constexpr size_t kMostMoves = 3;
constexpr Seconds kAvoidanceTime{600};
// How long a job that was moved waits for a machine that is drained or away. A missing folder or program is most often
// a slip of its owner's, who wants to hear of it soon. An unknown user is not.
constexpr Seconds kAbsentMachinePatience{60};
constexpr Seconds kUnknownUserPatience = std::chrono::hours{24};
// When that wait ends.
constexpr attr::Name kFinalLaunchDate = "FinalLaunchDate";

const AvoidedMachines* in_force(const Context& context, int64_t cluster) {
  const auto found = context.avoided.find(cluster);
  return found != context.avoided.end() && context.now.wall < found->second.until ? &found->second : nullptr;
}

std::string machines_to_avoid(const Context& context, const Jobs& jobs) {
  std::vector<std::string> names = split_list(text_of(jobs.ad, attr::kFailedNodes));
  const AvoidedMachines* shared = in_force(context, jobs.cluster->number);
  if (shared == nullptr || given(jobs.ad, attr::kRequiredNodes) != nullptr) return join(names);
  std::set<std::string> all = shared->names;
  all.insert(names.begin(), names.end());
  return join({all.begin(), all.end()});
}

// Those of `group`, or all if it is null.
void review_waiting_jobs(Context& context, int64_t cluster, const Group* group) {
  Queue& queue = context.queue;
  if (group != nullptr) {
    for (const int64_t proc : group->blocks.last_procs_below(kProcLimit + 1)) {
      queue.review_at(*queue.find(JobId{cluster, proc}), context.now.wall);
    }
    return;
  }
  for (Block* block = queue.next({cluster, 0}); block != nullptr && block->cluster->number == cluster;
       block = queue.next({cluster, block->key().proc + 1})) {
    if (block->group != nullptr) queue.review_at(*block, context.now.wall);
  }
}

void avoid_for_a_while(Context& context, int64_t cluster, const std::string& machine) {
  std::erase_if(context.avoided, [&](const auto& entry) { return context.queue.find_cluster(entry.first) == nullptr; });
  if (in_force(context, cluster) == nullptr) context.avoided[cluster] = {.until = context.now.wall + kAvoidanceTime};
  if (context.avoided[cluster].names.insert(machine).second) review_waiting_jobs(context, cluster, nullptr);
}

// If so, the block is reviewed again when its wait ends.
bool awaits_absent_machine(Context& context, Block& block, const Jobs& jobs) {
  const int64_t now = unix_seconds(context.now.wall);
  const int64_t until = std::min(number_of(jobs.ad, kFinalLaunchDate), now + kUnknownUserPatience.count());
  if (!block.group->machines_may_return || now >= until) return false;
  context.queue.review_at(block, from_unix_seconds(until));
  return true;
}

}  // namespace

bool may_move(const Context& context, const Jobs& job, const Claim& claim) {
  const size_t moves = split_list(text_of(job.ad, attr::kFailedNodes)).size();
  return context.pool.machines().names.size() > moves + claim.parts.size() && moves < kMostMoves &&
         !flag_of(job.ad, attr::kFinalLaunch) && given(job.ad, attr::kRequiredNodes) == nullptr;
}

void note_suspects(Context& context, Jobs& job, const Outcome& outcome) {
  if (!outcome.avoid.empty()) avoid_for_a_while(context, job.cluster->number, outcome.avoid);
  if (!outcome.suspect.empty() && outcome.cause != EndCause::launch_failed) {
    std::vector<std::string> failed = split_list(text_of(job.ad, attr::kFailedNodes));
    failed.push_back(outcome.suspect);
    job.ad.set(attr::kFailedNodes, join(failed));
    job.ad.set(attr::kLastLaunchFailure, outcome.detail);
    const Seconds patience = outcome.unknown_user ? kUnknownUserPatience : kAbsentMachinePatience;
    job.ad.set(kFinalLaunchDate, unix_seconds(context.now.wall + patience));
  } else if (outcome.cause != EndCause::never_started) {
    for (const attr::Name name : {attr::kFailedNodes, attr::kAvoidedNodes, attr::kFinalLaunch, kFinalLaunchDate}) {
      job.ad.erase(name);
    }
  }
}

bool note_avoided_machines(const Context& context, Jobs& jobs) {
  if (status_of(jobs.ad) != JobStatus::idle) return false;
  const std::string names = machines_to_avoid(context, jobs);
  if (names.empty()) {
    jobs.ad.erase(attr::kAvoidedNodes);
  } else {
    jobs.ad.set(attr::kAvoidedNodes, names);
  }
  return !names.empty();
}

void note_blocker(Context& context, Group& group, const Blocker& blocker) {
  group.has_no_machine = blocker.kind == BlockKind::no_machine && !group.demand().request.excluded_nodes.empty();
  group.machines_may_return = blocker.reason == "ReqNodeNotAvail" && !blocker.never;
  if (group.has_no_machine) review_waiting_jobs(context, group.cluster, &group);
}

void watch_avoided_machines(Context& context, Block& block) {
  if (block.group == nullptr) return;
  if (block.group->has_no_machine) context.queue.review_at(block, context.now.wall);
  if (const AvoidedMachines* shared = in_force(context, block.cluster->number)) {
    context.queue.review_at(block, shared->until);
  }
}

bool review_avoided_machines(Context& context, Block& block) {
  const int64_t cluster = block.cluster->number;
  if (block.group == nullptr || (!block.group->has_no_machine && !context.avoided.contains(cluster))) return false;
  const Jobs seen = context.queue.view(block);
  const std::string avoided = text_of(seen.ad, attr::kAvoidedNodes);
  const bool outdated = avoided != machines_to_avoid(context, seen);
  if (!outdated && (avoided.empty() || !block.group->has_no_machine)) {
    if (!avoided.empty()) watch_avoided_machines(context, block);
    return false;
  }
  if (!outdated && in_force(context, cluster) == nullptr && awaits_absent_machine(context, block, seen)) return false;
  Jobs jobs = context.queue.take(block, block.procs);
  if (!outdated && in_force(context, cluster) != nullptr) {
    context.avoided[cluster] = {};
    review_waiting_jobs(context, cluster, nullptr);
  } else if (!outdated) {
    jobs.ad.erase(attr::kFailedNodes);
    jobs.ad.set(attr::kFinalLaunch, true);
  }
  settle(context, std::move(jobs));
  return true;
}

}  // namespace allot::submit
