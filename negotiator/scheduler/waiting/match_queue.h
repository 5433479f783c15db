// Shares out the work of matching requests against classes. A user's matches are made at once up to a share for each
// turn. The rest are made in later turns, one user at a time, so costly expressions delay only their own user's jobs.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "negotiator/scheduler/waiting/group.h"

namespace allot::negotiator::scheduling {

class MatchQueue {
 public:
  // A shape, and the groups that were given it while its matches were incomplete.
  struct Waiting {
    std::shared_ptr<Shape> shape;
    std::unordered_set<GroupName, GroupName::Hash> groups;
  };

  explicit MatchQueue(const Hosts& hosts) : hosts_(hosts) {}

  // Goes on with the `matching` in each partition, as far as the user's share allows. True if all are complete.
  bool advance(const Shape& shape, WallTime now);
  void add(const Group& group);
  // Serves the next user, gives the shapes that this completes, and renews every share. A shape is dropped, and loses
  // its terms, once `has_shape` holds for none of its groups.
  std::vector<Waiting> take_turn(const std::function<bool(const GroupName&, const Shape&)>& has_shape, WallTime now);

  bool empty() const { return lines_.empty(); }
  void clear();

 private:
  const Hosts& hosts_;
  std::unordered_map<const Shape*, Waiting> waiting_;
  std::map<std::string, std::deque<const Shape*>> lines_;  // these two are by user
  std::map<std::string, int64_t> spent_;
  std::string last_served_;
};

}  // namespace allot::negotiator::scheduling
