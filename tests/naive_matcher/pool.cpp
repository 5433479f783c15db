#include "tests/naive_matcher/pool.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include "schema/resources/amount.h"

namespace allot::naive {
namespace {

// Adds each size that gives a type to `untyped` more GPUs, from this type on.
void deal_gpus(Size size, const Size& capacity, size_t type, int64_t untyped, std::vector<Size>& sizes) {
  if (untyped == 0) return sizes.push_back(size);
  if (type == kFirstGpu) return;
  const int64_t asked = size[type];
  for (int64_t more = std::min(untyped, capacity[type] - asked); more >= 0;
       more = more == 0 ? -1 : std::max<int64_t>(more - Amount::kScale, 0)) {
    size[type] = asked + more;
    deal_gpus(size, capacity, type + 1, untyped - more, sizes);
  }
}

int64_t typed_gpus(const Size& size) {
  return std::accumulate(size.begin() + kGpus + 1, size.begin() + kFirstGpu, int64_t{0});
}

}  // namespace

Pool::Pool(std::shared_ptr<const config::Rulebook> rules, const std::vector<Machine>& machines)
    : rules_(std::move(rules)) {
  std::set<std::string> types;
  for (const Machine& machine : machines) {
    for (const auto& entry : machine.slots.front().capacity) {
      if (entry.first.starts_with("gres/gpu:")) types.insert(entry.first);
    }
  }
  resources_.insert(resources_.end(), types.begin(), types.end());
  for (const Machine& machine : machines) {
    const Size capacity = size_of(machine.slots.front().capacity);
    nodes_.push_back({machine, capacity, capacity});
  }
}

Size Pool::size_of(const Tres& tres) const {
  Size size{};
  for (size_t i = 0; i < resources_.size(); ++i) size.at(i) = amount_of(tres, resources_[i]).ticks;
  return size;
}

Way Pool::price(const Group& group, const Size& size) const {
  Request given = group.demand.request;
  for (size_t i = 0; i < resources_.size(); ++i) {
    if (size[i] > 0) given.per_machine[resources_[i]] = {size[i]};
  }
  Way way{size, rules_->least_charge(given, given.facts.partition)};
  way.rules = rules_->rules_for(given.facts, way.charged, group.demand.submitted);
  std::erase_if(way.rules, [](const config::Rule& rule) { return rule.stage != config::Stage::running; });
  way.billing = rules_->billing(given.facts.partition, way.charged);
  return way;
}

void Pool::add_group(const Demand& demand) {
  Group& group = groups_[demand.group] = {demand};
  group.asked = price(group, size_of(demand.request.per_machine));
  if (groups_.size() > 1 || group.asked.size[kGpus] % Amount::kScale == 0) return;
  for (Node& node : nodes_) {
    for (size_t i = 0; i < node.machine.slots.front().devices.size(); ++i)
      node.free.at(kFirstGpu + i) = node.capacity.at(kFirstGpu + i) = Amount::kScale;
  }
}

std::vector<Size> Pool::on_each_set_of_gpus(const Size& size, const Node& node, const Size& room) const {
  const std::vector<Device>& gpus = node.machine.slots.front().devices;
  const int64_t each = std::min(size[kGpus], Amount::kScale);
  std::map<std::multiset<std::tuple<int64_t, int64_t, size_t>>, Size> ranked;
  for (unsigned set = 1; set < 1U << gpus.size(); ++set) {
    Tres held;
    Size pinned = size;
    std::multiset<std::tuple<int64_t, int64_t, size_t>> rank;
    for (size_t i = 0; i < gpus.size(); ++i) {
      if ((set >> i & 1U) == 0) continue;
      for (const std::string& resource : {gpus[i].resource, gpus[i].resource + ":" + gpus[i].type})
        held[resource] += {each};
      pinned[kFirstGpu + i] = each;
      rank.emplace(std::max<int64_t>(each - room[kFirstGpu + i], 0), node.free[kFirstGpu + i], i);
    }
    const Size counted = size_of(held);
    if (std::equal(size.begin() + kGpus, size.begin() + kFirstGpu, counted.begin() + kGpus)) ranked[rank] = pinned;
  }
  std::vector<Size> sizes;
  sizes.reserve(ranked.size());
  for (const auto& entry : ranked) sizes.push_back(entry.second);
  return sizes;
}

std::vector<Placement> Pool::placements(Group& group, size_t node, const Size& room) const {
  const Size& asked = group.asked.size;
  const Size& capacity = nodes_[node].capacity;
  if (!holds(capacity, asked)) return {};
  const int64_t untyped = asked[kGpus] - typed_gpus(asked);
  const bool is_typed = untyped == 0 || typed_gpus(capacity) == 0;
  const bool is_pinned = asked[kGpus] > 0 && capacity[kFirstGpu] > 0;
  if (is_typed && !is_pinned) return {{&group, node, &group.asked}};
  std::vector<Size> sizes;
  deal_gpus(asked, capacity, kGpus + 1, is_typed ? 0 : untyped, sizes);
  std::stable_sort(sizes.begin(), sizes.end(), [](const Size& a, const Size& b) {
    return std::count(a.begin(), a.end(), 0) > std::count(b.begin(), b.end(), 0);
  });
  std::vector<Placement> found;
  for (const Size& size : sizes) {
    for (const Size& way : is_pinned ? on_each_set_of_gpus(size, nodes_[node], room) : std::vector{size}) {
      if (!group.ways.contains(way)) group.ways[way] = price(group, way);
      found.push_back({&group, node, &group.ways[way]});
    }
  }
  return found;
}

void Pool::charge(const Job& job, int64_t sign) {
  for (size_t i = 0; i < job.way->size.size(); ++i) nodes_[job.node].free[i] -= job.way->size[i] * sign;
  std::set<std::string> seen;
  for (const config::Rule& rule : job.way->rules) {
    if (!rule.counter.empty() && rule.wanted && seen.insert(rule.counter).second)
      held_[rule.counter] += *rule.wanted * sign;
  }
}

void Pool::add_job(const Placement& placement, ClaimId id, JobState state, WallTime now) {
  charge(jobs_[id] = {placement, id, state, now, placement.group->end_if_started(now)}, 1);
  nodes_[placement.node].claims.push_back(id);
}

Job Pool::remove_job(ClaimId id) {
  const Job job = jobs_.extract(id).mapped();
  std::erase(nodes_[job.node].claims, id);
  charge(job, -1);
  return job;
}

Amount Pool::held(const std::string& counter) const {
  const auto found = held_.find(counter);
  return found == held_.end() ? Amount{} : found->second;
}

}  // namespace allot::naive
