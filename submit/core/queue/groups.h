// The groups of like waiting jobs, and what the negotiator has been told of each.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>

#include <boost/unordered/unordered_flat_set.hpp>

#include "schema/proto/submitter_link.h"
#include "submit/core/base/link_room.h"
#include "submit/core/base/shared_ad.h"
#include "submit/core/queue/throttle.h"

namespace allot::submit {

// A Demand with no group or dates of the queue's, and MaxRunning as the count. It is packed in parts, so that jobs
// which differ in one share the others.
struct PackedDemand {
  PackedDemand() = default;
  explicit PackedDemand(Demand demand);

  std::string_view bulk_text() const { return bulk ? *bulk : std::string_view(); }
  // Keeps one copy of the bulk, if the other's is the same.
  void share_with(const PackedDemand& other);
  bool operator==(const PackedDemand& other) const;

  std::shared_ptr<const std::string> bulk;  // a Request of its long expressions and lists of machines, if it has any
  std::string sizeless;
  std::string sizes;
};

// The first and last procs of a group's blocks, in order. A lone block takes no memory of its own.
class GroupBlocks {
 public:
  void insert(const ProcRange& procs);
  void erase(const ProcRange& procs);
  // 0 if there is none.
  int64_t first_proc() const { return lowest_.first; }
  // Those of the blocks that end before `proc`.
  std::vector<int64_t> last_procs_below(int64_t proc) const;
  bool contains(const ProcRange& procs) const;

 private:
  struct Span {
    int64_t first = 0;
    int64_t last = -1;
  };

  Span lowest_;
  std::unique_ptr<std::map<int64_t, int64_t>> others_;  // the first proc of each, by its last
};

struct Group {
  GroupId id{};
  int64_t cluster = 0;
  SharedText bulk;  // these three are a PackedDemand
  SharedText sizeless;
  std::string sizes;
  GroupBlocks blocks;
  int64_t waiting = 0;
  int64_t max_running = 0;  // of its cluster; 0 is no cap
  int64_t told = 0;         // the count that the negotiator has
  WallTime eligible{};
  SharedText reason;       // an encoded BlockAd of the attributes that say why it waits
  bool announced = false;  // the negotiator may know of it
  bool dirty = false;
  bool has_no_machine = false;       // but perhaps among those that it excludes
  bool machines_may_return = false;  // it has none only because they are drained or away

  int64_t startable(int64_t running) const {
    return max_running == 0 ? waiting : std::clamp<int64_t>(max_running - running, 0, waiting);
  }
  Demand demand() const;
};

// A group that has lost its last job keeps its id and reason until the next flush.
class Groups {
 public:
  using RunningCount = std::function<int64_t(int64_t cluster)>;

  explicit Groups(TextPool& texts) : texts_(texts) {}

  Group& join(int64_t cluster, PackedDemand demand, int64_t max_running, WallTime eligible, const ProcRange& procs);
  // Does nothing for a group that has no cap, or is under the throttle already.
  void put_under(const std::shared_ptr<Throttle>& throttle, const Group& group);
  void add(Group& group, const ProcRange& procs);
  void leave(Group& group, const ProcRange& procs);
  Group* find(GroupId id);
  // The number of running jobs of a cluster with a cap has changed.
  void touch_cluster(int64_t cluster);
  void touch(Group& group);
  void touch(const std::shared_ptr<Throttle>& throttle) { dirty_throttles_.emplace(throttle->key, throttle); }
  void set_reason(Group& group, std::string reason);

  // Appends the messages that bring the negotiator up to date. A long demand waits until the link has room.
  void flush(const RunningCount& running, LinkRoom& link, std::vector<FromSubmitter>& messages);
  bool awaits_room() const { return !postponed_.empty(); }
  // The negotiator knows of no group.
  void forget_all_told();

  int64_t waiting_jobs() const;

 private:
  // Each is a hash and an equality.
  struct ById {
    using is_transparent = void;
    static GroupId id_of(GroupId id) { return id; }
    static GroupId id_of(const std::unique_ptr<Group>& group) { return group->id; }
    size_t operator()(const auto& group) const { return static_cast<size_t>(id_of(group)); }
    bool operator()(const auto& a, const auto& b) const { return id_of(a) == id_of(b); }
  };
  struct ByDemand {
    size_t operator()(const Group* group) const;
    bool operator()(const Group* a, const Group* b) const;
  };

  struct Throttled {
    std::shared_ptr<Throttle> throttle;
    Throttle::Place place;
  };

  void advance_throttles();
  void tell(Group& group, const RunningCount& running, std::vector<FromSubmitter>& messages);

  TextPool& texts_;
  boost::unordered_flat_set<std::unique_ptr<Group>, ById, ById> by_id_;
  boost::unordered_flat_set<Group*, ByDemand, ByDemand> by_demand_;
  std::set<std::pair<int64_t, GroupId>> capped_;  // by cluster
  std::map<GroupId, Throttled> throttled_;
  std::map<Throttle::Key, std::shared_ptr<Throttle>> dirty_throttles_;
  std::vector<Group*> dirty_;
  std::deque<Group*> postponed_;  // these are dirty too
  uint64_t last_id_ = 0;
};

}  // namespace allot::submit
