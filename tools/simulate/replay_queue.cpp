#include "tools/simulate/replay_queue.h"

#include <algorithm>

namespace allot::tools {

void ReplayQueue::add(size_t job, const Demand& demand) {
  const QueueDetails* details = workload_.jobs[job].details.get();
  GroupId id{++last_group_};
  std::string key;
  if (details != nullptr) {
    key = wire::encode(Demand{.count = details->at_most,
                              .cluster = demand.cluster,
                              .priority = demand.priority,
                              .nice = demand.nice,
                              .request = demand.request});
    id = by_key_.try_emplace(key, id).first->second;
  }
  const auto [at, is_new] = groups_.try_emplace(id);
  LikeJobs& group = at->second;
  if (is_new) {
    group = {.key = std::move(key), .demand = demand, .details = details, .since = now_};
    group.demand.group = id;
    group.demand.count = 0;
    if (details != nullptr && details->at_most > 0) throttles_[details->throttle].groups.insert(id);
  }
  count_wait(group);
  group.members[demand.first_proc] = {job, group.waited};
  places_[job] = {id, demand.first_proc};
  changed_.insert(id);
}

void ReplayQueue::on_offered(GroupId id) {
  --groups_.at(id).demand.count;
  changed_.insert(id);
}

std::optional<size_t> ReplayQueue::take_for(GroupId id, WaitsByCause& waited) {
  LikeJobs& group = groups_.at(id);
  if (startable(group) == 0) return std::nullopt;
  count_wait(group);
  Member member = std::move(group.members.extract(group.members.begin()).mapped());
  for (const auto& [cause, length] : group.waited) waited[cause] += length - member.before[cause];
  places_.erase(member.job);
  count_running(member.job, 1);
  return member.job;
}

void ReplayQueue::withdraw(size_t job) {
  const auto place = places_.extract(job);
  if (!place) return;
  groups_.at(place.mapped().first).members.erase(place.mapped().second);
  changed_.insert(place.mapped().first);
}

void ReplayQueue::on_ended(size_t job) {
  count_running(job, -1);
}

void ReplayQueue::on_reason(GroupId id, WaitCause cause) {
  LikeJobs& group = groups_.at(id);
  count_wait(group);
  group.cause = std::move(cause);
}

void ReplayQueue::tell() {
  for (const GroupId id : std::exchange(changed_, {})) {
    LikeJobs& group = groups_.at(id);
    const negotiator::GroupKey key{kReplayQueue, id};
    const int64_t count = startable(group);
    const int64_t before = std::exchange(group.demand.count, count);
    if (count == 0) {
      if (std::exchange(group.told, false)) scheduler_.remove_group(key);
      on_reason(id, {"its own cap on running jobs"});
    } else if (!std::exchange(group.told, true) || before == 0) {
      group.demand.first_proc = group.members.begin()->first;
      scheduler_.set_demand(kReplayQueue, group.demand);
    } else if (count != before) {
      scheduler_.set_count(key, count);
    }
    if (!group.members.empty()) continue;
    if (group.details != nullptr && group.details->at_most > 0) throttles_[group.details->throttle].groups.erase(id);
    by_key_.erase(group.key);
    groups_.erase(id);
  }
}

const WaitCause* ReplayQueue::cause_of(size_t job) const {
  const auto place = places_.find(job);
  return place == places_.end() ? nullptr : &groups_.at(place->second.first).cause;
}

int64_t ReplayQueue::startable(const LikeJobs& group) {
  const int64_t waiting = std::ssize(group.members);
  if (group.details == nullptr || group.details->at_most == 0) return waiting;
  return std::clamp<int64_t>(group.details->at_most - throttles_[group.details->throttle].running, 0, waiting);
}

void ReplayQueue::count_wait(LikeJobs& group) const {
  const Millis length = now_ - std::exchange(group.since, now_);
  if (length > Millis{0}) group.waited[group.cause] += length;
}

void ReplayQueue::count_running(size_t job, int64_t change) {
  const QueueDetails* details = workload_.jobs[job].details.get();
  if (details == nullptr) return;
  Throttle& throttle = throttles_[details->throttle];
  throttle.running += change;
  changed_.insert(throttle.groups.begin(), throttle.groups.end());
  if (throttle.running == 0 && throttle.groups.empty()) throttles_.erase(details->throttle);
}

}  // namespace allot::tools
