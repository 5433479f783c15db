// What groups with the same request share: their terms in each partition, and the classes of slot that they match.
#pragma once

#include <memory>

#include "negotiator/scheduler/index/interned.h"
#include "negotiator/scheduler/waiting/match_queue.h"

namespace allot::negotiator::scheduling {

inline bool weighs_age(const Settings& settings) {
  return settings.priority.type == PriorityType::multifactor && settings.priority.weight_age != 0;
}

class Shapes {
 public:
  Shapes(const Context& context, Hosts& hosts, Usage& usage, const PreemptionRules& preemption, Shares& shares)
      : context_(context), hosts_(hosts), usage_(usage), preemption_(preemption), shares_(shares) {}

  const std::shared_ptr<Shape>& of(const Request& request);
  // Gives it its terms, and its matches as far as its user's share of the turn allows. `groups` is the queue's size.
  void work_out(Shape& shape, size_t groups);
  // Once the queue of matches has completed them.
  void use_matches(Shape& shape, size_t groups);
  // Gives the shapes whose matches read the clock a new `matching`, and returns them.
  std::unordered_set<Shape*> renew_timed_matches();
  void clear_derived();

  MatchQueue& unmatched() { return unmatched_; }
  bool has_unmatched() const { return !unmatched_.empty(); }
  // When the matches that read the clock must be made again.
  WallTime rematch_at() const { return rematch_at_; }

 private:
  PartitionRequest make_terms(Request request, const std::string& partition, const Tres& tokens,
                              const std::string& reservation);

  const Context& context_;
  Hosts& hosts_;
  Usage& usage_;
  const PreemptionRules& preemption_;
  Shares& shares_;
  Interned<Shape> shapes_;
  Interned<Match> matches_;
  MatchQueue unmatched_{hosts_};
  WallTime rematch_at_ = kForever;
};

}  // namespace allot::negotiator::scheduling
