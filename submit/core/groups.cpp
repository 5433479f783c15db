#include "submit/core/groups.h"

#include <utility>

#include "schema/job_id.h"

namespace allot::submit {

Demand Group::demand() const {
  Demand demand = wire::decode<Demand>(key->second).value_or(Demand{});
  demand.group = id;
  demand.count = told;
  demand.cluster = key->first;
  demand.first_proc = blocks.empty() ? 0 : blocks.begin()->second;
  demand.eligible = eligible;
  return demand;
}

Group& Groups::join(GroupKey key, int64_t max_running, WallTime eligible, const ProcRange& procs) {
  const auto [entry, is_new] = by_key_.try_emplace(std::move(key));
  Group& group = entry->second;
  if (is_new) {
    group.id = GroupId{++last_id_};
    group.key = &entry->first;
    group.max_running = max_running;
    group.eligible = eligible;
    by_id_.emplace(group.id, &group);
  }
  add(group, procs);
  return group;
}

void Groups::add(Group& group, const ProcRange& procs) {
  group.blocks.emplace(last_proc(procs), procs.first);
  group.waiting += procs.count;
  touch(group);
}

void Groups::leave(Group& group, const ProcRange& procs) {
  group.blocks.erase(last_proc(procs));
  group.waiting -= procs.count;
  touch(group);
}

Group* Groups::find(GroupId id) {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

void Groups::touch(Group& group) {
  if (!std::exchange(group.dirty, true)) dirty_.push_back(&group);
}

void Groups::touch_cluster(int64_t cluster) {
  for (auto at = by_key_.lower_bound({cluster, ""}); at != by_key_.end() && at->first.first == cluster; ++at) {
    touch(at->second);
  }
}

void Groups::flush(const RunningCount& running, std::vector<FromSubmitter>& messages) {
  for (Group* group : std::exchange(dirty_, {})) {
    group->dirty = false;
    const int64_t count = group->startable(group->max_running == 0 ? 0 : running(group->key->first));
    const int64_t before = std::exchange(group->told, count);
    if (count > 0 && before == 0) {
      group->reason = {};
      messages.push_back({group->demand()});
    } else if (count != before || (count == 0 && group->announced)) {
      messages.push_back({DemandCount{group->id, count}});
    }
    group->announced = count > 0;
    if (group->waiting == 0) {
      by_id_.erase(group->id);
      by_key_.erase(by_key_.find(*group->key));
    }
  }
}

void Groups::forget_all_told() {
  for (auto& [key, group] : by_key_) {
    group.told = 0;
    group.announced = false;
    touch(group);
  }
}

int64_t Groups::waiting_jobs() const {
  int64_t waiting = 0;
  for (const auto& entry : by_key_) waiting += entry.second.waiting;
  return waiting;
}

}  // namespace allot::submit
