#include "submit/core/queue/avoided_machines.h"

#include "schema/base/clock.h"

namespace allot::submit {
namespace {

// A launch that fails on one machine more than this is the job's fault.
constexpr size_t kMostMoves = 3;
constexpr Seconds kAvoidanceTime{600};
// How long a job that was moved waits for a machine that is drained or away. A missing folder or program is most often
// a slip of its owner's, who wants to hear of it soon. An unknown user is not.
constexpr Seconds kAbsentMachinePatience{60};
constexpr Seconds kUnknownUserPatience = std::chrono::hours{24};

}  // namespace

const AvoidedMachines::Avoidance* AvoidedMachines::in_force(int64_t cluster) const {
  const auto found = by_cluster_.find(cluster);
  return found != by_cluster_.end() && now_.wall < found->second.until ? &found->second : nullptr;
}

std::string AvoidedMachines::machines_to_avoid(const Jobs& jobs) const {
  std::vector<std::string> names = split_list(text_of(jobs.ad, attr::kFailedNodes));
  const Avoidance* shared = in_force(jobs.cluster->number);
  if (shared == nullptr || given(jobs.ad, attr::kRequiredNodes) != nullptr) return join(names);
  std::set<std::string> all = shared->names;
  all.insert(names.begin(), names.end());
  return join({all.begin(), all.end()});
}

// Those of `group`, or all if it is null.
void AvoidedMachines::review_waiting_jobs(int64_t cluster, const Group* group) {
  if (group != nullptr) {
    for (const int64_t proc : group->blocks.last_procs_below(kProcLimit + 1)) {
      queue_.review_at(*queue_.find(JobId{cluster, proc}), now_.wall);
    }
    return;
  }
  for (Block* block = queue_.next({cluster, 0}); block != nullptr && block->cluster->number == cluster;
       block = queue_.next({cluster, block->key().proc + 1})) {
    if (block->group != nullptr) queue_.review_at(*block, now_.wall);
  }
}

void AvoidedMachines::avoid_for_a_while(int64_t cluster, const std::string& machine) {
  std::erase_if(by_cluster_, [&](const auto& entry) { return queue_.find_cluster(entry.first) == nullptr; });
  if (in_force(cluster) == nullptr) by_cluster_[cluster] = {.until = now_.wall + kAvoidanceTime};
  if (by_cluster_[cluster].names.insert(machine).second) review_waiting_jobs(cluster, nullptr);
}

// If so, the block is reviewed again when its wait ends.
bool AvoidedMachines::awaits_absent_machine(Block& block, const Jobs& jobs) {
  const int64_t now = unix_seconds(now_.wall);
  const int64_t until = std::min(number_of(jobs.ad, attr::kFinalLaunchDate), now + kUnknownUserPatience.count());
  if (!block.group->machines_may_return || now >= until) return false;
  queue_.review_at(block, from_unix_seconds(until));
  return true;
}

bool may_move(const Ad& job, const Claim& claim, size_t machines_in_pool) {
  const size_t moves = split_list(text_of(job, attr::kFailedNodes)).size();
  return machines_in_pool > moves + claim.parts.size() && moves < kMostMoves && !flag_of(job, attr::kFinalLaunch) &&
         given(job, attr::kRequiredNodes) == nullptr;
}

void AvoidedMachines::note_suspects(Jobs& job, const Outcome& outcome) {
  if (!outcome.avoid.empty()) avoid_for_a_while(job.cluster->number, outcome.avoid);
  if (!outcome.suspect.empty() && outcome.cause != EndCause::launch_failed) {
    std::vector<std::string> failed = split_list(text_of(job.ad, attr::kFailedNodes));
    failed.push_back(outcome.suspect);
    job.ad.set(attr::kFailedNodes, join(failed));
    job.ad.set(attr::kLastLaunchFailure, outcome.detail);
    const Seconds patience = outcome.unknown_user ? kUnknownUserPatience : kAbsentMachinePatience;
    job.ad.set(attr::kFinalLaunchDate, unix_seconds(now_.wall + patience));
  } else if (outcome.cause != EndCause::never_started) {
    for (const attr::Name name :
         {attr::kFailedNodes, attr::kAvoidedNodes, attr::kFinalLaunch, attr::kFinalLaunchDate}) {
      job.ad.erase(name);
    }
  }
}

bool AvoidedMachines::write_into(Jobs& jobs) const {
  if (status_of(jobs.ad) != JobStatus::idle) return false;
  const std::string names = machines_to_avoid(jobs);
  if (names.empty()) {
    jobs.ad.erase(attr::kAvoidedNodes);
  } else {
    jobs.ad.set(attr::kAvoidedNodes, names);
  }
  return !names.empty();
}

void AvoidedMachines::note_blocker(Group& group, const Blocker& blocker) {
  group.has_no_machine = blocker.kind == BlockKind::no_machine && !group.demand().request.excluded_nodes.empty();
  group.machines_may_return = blocker.reason == "ReqNodeNotAvail" && !blocker.never;
  if (group.has_no_machine) review_waiting_jobs(group.cluster, &group);
}

void AvoidedMachines::watch(Block& block) {
  if (block.group == nullptr) return;
  if (block.group->has_no_machine) queue_.review_at(block, now_.wall);
  if (const Avoidance* shared = in_force(block.cluster->number)) {
    queue_.review_at(block, shared->until);
  }
}

std::optional<Jobs> AvoidedMachines::take_if_outdated(Block& block) {
  const int64_t cluster = block.cluster->number;
  if (block.group == nullptr || (!block.group->has_no_machine && !by_cluster_.contains(cluster))) return std::nullopt;
  Jobs seen = queue_.view(block);
  const std::string avoided = text_of(seen.ad, attr::kAvoidedNodes);
  const bool outdated = avoided != machines_to_avoid(seen);
  if (!outdated && (avoided.empty() || !block.group->has_no_machine)) {
    if (!avoided.empty()) watch(block);
    return std::nullopt;
  }
  if (!outdated && in_force(cluster) == nullptr && awaits_absent_machine(block, seen)) return std::nullopt;
  Jobs jobs = queue_.take(block, block.procs, std::move(seen));
  if (!outdated && in_force(cluster) != nullptr) {
    by_cluster_[cluster] = {};
    review_waiting_jobs(cluster, nullptr);
  } else if (!outdated) {
    jobs.ad.erase(attr::kFailedNodes);
    jobs.ad.set(attr::kFinalLaunch, true);
  }
  return jobs;
}

}  // namespace allot::submit
