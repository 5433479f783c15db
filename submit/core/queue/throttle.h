// One owner's clusters that count toward MaxRunning together, as a workflow's nodes do.
#pragma once

#include <algorithm>
#include <functional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "schema/proto/submitter_link.h"

namespace allot::submit {

// Each start and end under the cap changes what every group may start. So that this costs the same however many wait,
// the negotiator is shown only the first few groups in line, and more only once it has refused all of those.
class Throttle {
 public:
  using Key = std::pair<uint32_t, std::string>;
  using Place = std::tuple<int64_t, int64_t, int64_t, int64_t, GroupId>;

  explicit Throttle(Key name) : key(std::move(name)) {}

  static Place place_of(const Demand& demand);
  void add(const Place& place, int64_t max_running);
  void remove(const Place& place);
  void note_group_of(int64_t waiting) { largest_group_ = std::max(largest_group_, waiting); }
  bool shows(const Place& place) const { return shown_.contains(place); }
  // Chooses the groups to show, and returns those whose count may have changed since the last call.
  std::vector<GroupId> advance(const std::function<bool(GroupId)>& awaits_answer);

  Key key;
  int64_t running = 0;
  std::set<int64_t> clusters;

 private:
  std::set<Place> shown_;
  std::set<Place> withheld_;
  int64_t running_before_ = 0;
  // Of all the groups that it has had.
  int64_t lowest_cap_ = INT64_MAX;
  int64_t highest_cap_ = 0;
  int64_t largest_group_ = 0;
};

}  // namespace allot::submit
