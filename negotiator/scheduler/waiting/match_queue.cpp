#include "negotiator/scheduler/waiting/match_queue.h"

#include "schema/classad/meter.h"

namespace allot::negotiator::scheduling {
namespace {

// Enough to test ordinary requirements against about 10,000 classes.
constexpr int64_t kMatchingShare = 2 * classad::kJobAllowance;

}  // namespace

bool MatchQueue::advance(const Shape& shape, WallTime now) {
  return std::all_of(shape.terms.begin(), shape.terms.end(), [&](const PartitionRequest& terms) {
    Match& match = *terms.matching;
    if (match.is_complete()) return true;
    int64_t& spent = spent_[shape.request.facts.user];
    if (spent < kMatchingShare)
      spent += match_classes(match, shape.request, terms.facts, hosts_, now, kMatchingShare - spent);
    return match.is_complete();
  });
}

void MatchQueue::add(const Group& group) {
  const auto [at, is_new] = waiting_.try_emplace(group.shape.get(), Waiting{group.shape});
  if (is_new) lines_[group.shape->request.facts.user].push_back(group.shape.get());
  at->second.groups.insert(*group.name);
}

std::vector<MatchQueue::Waiting> MatchQueue::take_turn(
    const std::function<bool(const GroupName&, const Shape&)>& has_shape, WallTime now) {
  std::vector<Waiting> complete;
  if (!lines_.empty()) {
    auto next = lines_.upper_bound(last_served_);
    if (next == lines_.end()) next = lines_.begin();
    last_served_ = next->first;
    std::deque<const Shape*>& line = next->second;
    for (; !line.empty(); line.pop_front()) {
      auto& [shape, groups] = waiting_.at(line.front());
      while (!groups.empty() && !has_shape(*groups.begin(), *shape)) groups.erase(groups.begin());
      if (groups.empty()) shape->terms.clear();
      if (!advance(*shape, now)) break;
      complete.push_back(std::move(waiting_.extract(line.front()).mapped()));
    }
    if (line.empty()) lines_.erase(next);
  }
  spent_.clear();
  return complete;
}

void MatchQueue::clear() {
  waiting_.clear();
  lines_.clear();
  spent_.clear();
}

}  // namespace allot::negotiator::scheduling
