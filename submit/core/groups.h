// The groups of like waiting jobs, and what the negotiator has been told of each.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <unordered_map>

#include "schema/proto/submitter_link.h"
#include "submit/core/shared_ad.h"

namespace allot::submit {

// A cluster, and the encoded Demand of its jobs with MaxRunning as the count.
using GroupKey = std::pair<int64_t, std::string>;

struct Group {
  GroupId id{};
  const GroupKey* key = nullptr;
  std::map<int64_t, int64_t> blocks;  // the first proc of each, by its last
  int64_t waiting = 0;
  int64_t max_running = 0;  // of its cluster; 0 is no cap
  int64_t told = 0;         // the count that the negotiator has
  WallTime eligible{};
  SharedAd reason;         // the attributes that say why it waits
  bool announced = false;  // the negotiator may know of it
  bool dirty = false;

  int64_t startable(int64_t running) const {
    return max_running == 0 ? waiting : std::clamp<int64_t>(max_running - running, 0, waiting);
  }
  Demand demand() const;
};

// A group that has lost its last job keeps its id and reason until the next flush.
class Groups {
 public:
  using RunningCount = std::function<int64_t(int64_t cluster)>;

  Group& join(GroupKey key, int64_t max_running, WallTime eligible, const ProcRange& procs);
  void add(Group& group, const ProcRange& procs);
  void leave(Group& group, const ProcRange& procs);
  Group* find(GroupId id);
  // The number of running jobs of a cluster with a cap has changed.
  void touch_cluster(int64_t cluster);
  void touch(Group& group);

  // Appends the messages that bring the negotiator up to date.
  void flush(const RunningCount& running, std::vector<FromSubmitter>& messages);
  // The negotiator knows of no group.
  void forget_all_told();

  int64_t waiting_jobs() const;

 private:
  std::map<GroupKey, Group> by_key_;
  std::unordered_map<GroupId, Group*> by_id_;
  std::vector<Group*> dirty_;
  uint64_t last_id_ = 0;
};

}  // namespace allot::submit
