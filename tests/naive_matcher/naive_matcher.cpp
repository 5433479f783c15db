#include "tests/naive_matcher/naive_matcher.h"

#include <algorithm>
#include <set>

#include "schema/amount.h"
#include "schema/slot_match.h"
#include "schema/text.h"

namespace allot::naive {
namespace {

constexpr WallTime kNever = WallTime::max();

std::array<int64_t, 3> size_of(const Tres& tres) {
  return {amount_of(tres, "cpu").ticks, amount_of(tres, "mem").ticks, amount_of(tres, "gres/gpu").ticks};
}

bool holds(const std::array<int64_t, 3>& room, const std::array<int64_t, 3>& size) {
  for (size_t i = 0; i < size.size(); ++i) {
    if (size[i] > 0 && size[i] > room[i]) return false;
  }
  return true;
}

WallTime end_if_started(const Demand& demand, WallTime now) {
  return demand.request.facts.time_limit ? now + *demand.request.facts.time_limit : kNever;
}

bool runs_past(WallTime ends, WallTime moment) {
  return ends == kNever || ends > moment;
}

double seconds_between(WallTime from, WallTime until) {
  return static_cast<double>((until - from).count()) / 1000;
}

}  // namespace

Matcher::Matcher(std::shared_ptr<const config::Rulebook> rules, const std::vector<Machine>& machines)
    : rules_(std::move(rules)) {
  for (const Machine& machine : machines) {
    const Size capacity = size_of(machine.slots.front().capacity);
    nodes_.push_back({machine, capacity, capacity});
  }
}

void Matcher::add(const Demand& demand) {
  const JobFacts& facts = demand.request.facts;
  const Tres charged = rules_->least_charge(demand.request, facts.partition);
  std::vector<config::Rule> rules = rules_->rules_for(facts, charged, demand.submitted);
  std::erase_if(rules, [](const config::Rule& rule) { return rule.stage != config::Stage::running; });
  groups_[demand.group] = {demand, size_of(demand.request.per_machine), std::move(rules),
                           rules_->billing(facts.partition, charged)};
  users_.try_emplace(facts.user, User{users_.size()});
}

void Matcher::charge(const Group& group, int64_t sign) {
  std::set<std::string> seen;
  for (const config::Rule& rule : group.rules) {
    if (!rule.counter.empty() && rule.wanted && seen.insert(rule.counter).second)
      held_[rule.counter] += *rule.wanted * sign;
  }
}

void Matcher::start(GroupId id, size_t machine, WallTime now) {
  Group& group = groups_.at(id);
  const ClaimId claim{++claims_};
  jobs_[claim] = {&group, machine, now, end_if_started(group.demand, now)};
  nodes_[machine].claims.push_back(claim);
  for (size_t i = 0; i < group.size.size(); ++i) nodes_[machine].free[i] -= group.size[i];
  charge(group, 1);
  --group.demand.count;
  group.promoted = 0;
}

void Matcher::end(ClaimId claim, WallTime now) {
  const Job job = jobs_.extract(claim).mapped();
  std::erase(nodes_[job.node].claims, claim);
  for (size_t i = 0; i < job.group->size.size(); ++i) nodes_[job.node].free[i] += job.group->size[i];
  charge(*job.group, -1);
  users_[job.group->demand.request.facts.user].spent += job.group->billing * seconds_between(job.started, now);
}

// Use so far, and the next minute of each job that runs.
void Matcher::work_out_standings(WallTime now) {
  for (auto& entry : users_) entry.second.standing = entry.second.spent;
  for (const auto& [claim, job] : jobs_) {
    users_[job.group->demand.request.facts.user].standing +=
        job.group->billing * (seconds_between(job.started, now) + 60);
  }
}

bool Matcher::goes_before(const Group& a, const Group& b) const {
  const bool by_use = rules_->policy().settings.priority.type == PriorityType::fair_share;
  const auto key = [&](const Group& group) {
    const Demand& demand = group.demand;
    const PartitionSpec* partition = rules_->partition(demand.request.facts.partition);
    const Qos* qos = rules_->qos(demand.request.facts.qos);
    const User& user = users_.at(demand.request.facts.user);
    const bool as_user = by_use && group.promoted == 0;
    return std::tuple(
        partition == nullptr ? 0 : -partition->priority_tier, by_use && qos != nullptr ? -qos->priority : 0,
        group.promoted == 0, group.promoted, as_user ? user.standing : 0, as_user ? user.arrival : 0,
        -(by_use ? demand.priority : std::min<int64_t>(demand.priority, 0)), demand.submitted, demand.cluster);
  };
  return key(a) < key(b);
}

bool Matcher::may_use(const Group& group, const Node& node) const {
  const PartitionSpec* partition = rules_->partition(group.demand.request.facts.partition);
  return node.open && (partition == nullptr || partition->all_nodes || contains(partition->nodes, node.machine.name)) &&
         allows_machine(group.demand.request, node.machine);
}

bool Matcher::is_stopped(const Group& group, bool by_tokens) const {
  return std::any_of(group.rules.begin(), group.rules.end(), [&](const config::Rule& rule) {
    const auto held = held_.find(rule.counter);
    return config::check(rule, held == held_.end() || (rule.token && !by_tokens) ? Amount{} : held->second).has_value();
  });
}

Matcher::Size Matcher::free_at(const Node& node, WallTime moment) const {
  Size free = node.capacity;
  for (const ClaimId claim : node.claims) {
    const Job& job = jobs_.at(claim);
    for (size_t i = 0; i < free.size(); ++i) free[i] -= runs_past(job.ends, moment) ? job.group->size[i] : 0;
  }
  return free;
}

Amount Matcher::held_past(const std::string& token, WallTime moment) const {
  Amount held;
  for (const auto& [claim, job] : jobs_) {
    if (runs_past(job.ends, moment)) held += amount_of(job.group->demand.request.tokens, token);
  }
  return held;
}

bool Matcher::delays(const Earmark& earmark, const Group& group, size_t node, WallTime now) const {
  if (!runs_past(end_if_started(group.demand, now), earmark.start)) return false;
  for (const config::Rule& rule : earmark.group->rules) {
    const Amount wanted = amount_of(group.demand.request.tokens, rule.counter);
    if (rule.token && rule.maximum && wanted > Amount{} &&
        held_past(rule.counter, earmark.start) + rule.wanted.value_or(Amount{}) + wanted > *rule.maximum) {
      return true;
    }
  }
  if (node != earmark.node) return false;
  Size spare = free_at(nodes_[node], earmark.start);
  for (size_t i = 0; i < spare.size(); ++i) spare[i] -= earmark.group->size[i];
  return !holds(spare, group.size);
}

std::optional<size_t> Matcher::best_node(const Group& group, const std::optional<Earmark>& earmark,
                                         WallTime now) const {
  const auto key = [&](const Node& node) {
    const auto [cpus, memory, gpus] = node.free;
    const bool strands_gpus = group.size[2] == 0 && cpus - group.size[0] < gpus;
    return std::tuple(strands_gpus, gpus, cpus);
  };
  std::optional<size_t> best;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    if (!holds(nodes_[i].free, group.size) || (best && key(nodes_[*best]) <= key(nodes_[i]))) continue;
    if (may_use(group, nodes_[i]) && !(earmark && delays(*earmark, group, i, now))) best = i;
  }
  return best;
}

WallTime Matcher::tokens_free_at(const Group& group, WallTime now) const {
  WallTime latest = now;
  for (const config::Rule& rule : group.rules) {
    if (!rule.token || !rule.maximum) continue;
    std::set<WallTime> moments{now, kNever};
    for (const auto& [claim, job] : jobs_) {
      if (job.group->demand.request.tokens.contains(rule.counter)) moments.insert(std::max(job.ends, now));
    }
    latest = std::max(latest, *std::find_if(moments.begin(), moments.end(), [&](WallTime moment) {
                        return moment == kNever || !config::check(rule, held_past(rule.counter, moment));
                      }));
  }
  return latest;
}

// The earliest start. Where there is none to foresee, the machine that lacks least.
std::optional<Matcher::Earmark> Matcher::plan(const Group& group, WallTime now) const {
  const WallTime from = tokens_free_at(group, now);
  std::optional<std::tuple<WallTime, int64_t, size_t>> best;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const Node& node = nodes_[i];
    if (!holds(node.capacity, group.size) || !may_use(group, node)) continue;
    std::set<WallTime> moments{from, kNever};
    for (const ClaimId claim : node.claims) moments.insert(std::max(jobs_.at(claim).ends, from));
    const WallTime start = *std::find_if(moments.begin(), moments.end(), [&](WallTime moment) {
      return moment == kNever || holds(free_at(node, moment), group.size);
    });
    double lacking = 0;
    for (size_t j = 0; j < group.size.size() && start == kNever; ++j) {
      if (group.size[j] > node.free[j])
        lacking += static_cast<double>(group.size[j] - node.free[j]) / static_cast<double>(group.size[j]);
    }
    const std::tuple prospect(start, static_cast<int64_t>(lacking * 1000), i);
    if (!best || prospect < *best) best = prospect;
  }
  if (!best) return std::nullopt;
  return Earmark{&group, std::get<2>(*best), std::get<0>(*best)};
}

std::vector<Start> Matcher::cycle(WallTime now) {
  const Settings& settings = rules_->policy().settings;
  std::vector<Group*> line;
  for (auto& entry : groups_) {
    if (entry.second.demand.count > 0) line.push_back(&entry.second);
  }
  const auto put_best_last = [&] {
    work_out_standings(now);
    std::sort(line.begin(), line.end(), [&](const Group* a, const Group* b) { return goes_before(*b, *a); });
  };
  std::vector<Start> starts;
  std::optional<Earmark> earmark;
  bool may_earmark = true;
  for (put_best_last(); !line.empty();) {
    Group& group = *line.back();
    if (const auto node = is_stopped(group, true) ? std::nullopt : best_node(group, earmark, now)) {
      start(group.demand.group, *node, now);
      starts.push_back({group.demand.group, nodes_[*node].machine.name});
      if (group.demand.count == 0) line.pop_back();
      put_best_last();
      continue;
    }
    line.pop_back();
    const auto planned = may_earmark && !is_stopped(group, false) ? plan(group, now) : std::nullopt;
    if (!planned) continue;
    may_earmark = false;
    if (now < group.demand.eligible + settings.earmark.after) continue;
    earmark = planned;
    const bool is_kept = planned->start != kNever || settings.earmark.after > Seconds{};
    if (settings.priority.type == PriorityType::fair_share && is_kept && group.promoted == 0)
      group.promoted = ++promotions_;
  }
  return starts;
}

}  // namespace allot::naive
