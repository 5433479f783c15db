#include "negotiator/scheduler/demand.h"

#include "config/rules/terms.h"
#include "negotiator/scheduler/parking.h"
#include "negotiator/scheduler/preemption.h"
#include "negotiator/scheduler/ways.h"
#include "schema/resources/amount.h"

namespace allot::negotiator::scheduling {
namespace {

bool weighs_age(const Pool& pool) {
  const PrioritySettings& settings = pool.settings().priority;
  return settings.type == PriorityType::multifactor && settings.weight_age != 0;
}

Wants wants_of(Pool& pool, const Tres& per_machine) {
  Wants wants;
  for (const auto& [resource, amount] : per_machine) {
    if (amount > Amount{}) wants.push_back({pool.hosts.resource_id(resource), amount.ticks});
  }
  return wants;
}

Lane make_lane(Pool& pool, const Request& request, const std::string& partition) {
  const Request terms = config::terms_in(*pool.rules, request, partition, pool.now);
  Lane lane{.facts = terms.facts, .exclusive = terms.exclusive};
  if (partition != request.facts.partition) lane.wants = wants_of(pool, terms.per_machine);
  lane.stay = {pool.layout->reservation(lane.facts.reservation), length_of(lane.facts.time_limit)};
  lane.matching = pool.matches.get(match_key(request, partition), [&] { return new_match(pool.hosts); });
  lane.line = &pool.usage.line_for(lane.facts);
  lane.preemptor = preemptor_for(pool, lane.facts);
  if (weighs_age(pool)) lane.accrual_rules = pool.rules->accrual_rules_for(lane.facts);
  return lane;
}

void use_matches(Pool& pool, Shape& shape) {
  for (Lane& lane : shape.lanes) {
    lane.match = lane.matching;
    // Every match is made again, so a larger queue looks at the clock less often.
    if (lane.match->reads_time)
      pool.rebuild_at = std::min(pool.rebuild_at, pool.now + Seconds(1) + Millis(pool.groups.size()));
  }
}

void make_lanes(Pool& pool, Shape& shape) {
  shape.lanes.push_back(make_lane(pool, shape.request, shape.request.facts.partition));
  for (const std::string& partition : shape.request.other_partitions) {
    shape.lanes.push_back(make_lane(pool, shape.request, partition));
  }
  if (pool.unmatched.advance(shape, pool.now)) return use_matches(pool, shape);
  for (Lane& lane : shape.lanes) lane.match = new_match(pool.hosts);
}

void rank_bid(Pool& pool, Bid& bid) {
  pool.order.rank(bid, pool.order.weighs_size() ? charged_on(pool, bid, {}) : Tres{}, pool.now);
}

// A reserve grows with the short jobs that wait for its machines.
void count_toward_reserves(Pool& pool, const Group& group, int64_t jobs) {
  for (Keep& keep : pool.keeps) {
    if (keep.reservation != nullptr) continue;
    const auto is_insider = [&](const Bid& bid) {
      const auto suits = [&](const SlotClass* kind) { return bid.lane->match->includes(*kind); };
      return keep.role_of(bid.lane->stay, pool.now) == Keep::Role::insider &&
             (keep.token != nullptr || std::any_of(keep.classes.begin(), keep.classes.end(), suits));
    };
    const auto inside = std::find_if(group.bids.begin(), group.bids.end(), is_insider);
    if (inside == group.bids.end()) continue;
    const int64_t each = keep.token != nullptr ? amount_of(group.shape->request.tokens, keep.resource).ticks
                                               : narrowed(Total{inside->wanted(keep.id)} * group.shape->machines());
    const int64_t before = keep.size();
    // A job that the reserve could never hold does not make it grow.
    if (each <= keep.maximum) keep.insiders_wait += Total{each} * jobs;
    if (keep.size() < before && keep.binding) freshen(pool, keep);
  }
}

// A job that goes or starts elsewhere leaves its room to others. That is rare, so everything is looked at again.
void withdraw_promises(Pool& pool, Group& group) {
  for (auto promise = pool.promises.end(); group.promised > group.count;) {
    if ((--promise)->group != &group) continue;
    promise = pool.promises.erase(promise);
    --group.promised;
  }
  pool.promise_withdrawn = true;
}

}  // namespace

void describe_group(Pool& pool, Group& group, const Demand& demand) {
  Request sizeless = demand.request;
  if (sizeless.other_partitions.empty()) sizeless.per_machine.clear();
  group.shape = pool.shapes.get(wire::encode(sizeless), [&] {
    return std::make_shared<Shape>(Shape{.request = sizeless, .distinctions = distinctions_of(sizeless)});
  });
  if (!pool.outdated && group.shape->lanes.empty() && !pool.hosts.notice(group.shape->distinctions)) outdate(pool);
  // Users who have used the same go in the order in which they were first seen, whenever their bids are made.
  if (pool.outdated) pool.usage.line_for(demand.request.facts);
  group.wants = wants_of(pool, demand.request.per_machine);
  group.count = std::max<int64_t>(demand.count, 0);
  group.cluster = demand.cluster;
  group.first_proc = demand.first_proc;
  group.submitted = demand.submitted;
  group.eligible = std::max(demand.eligible, demand.submitted);
  group.ages_from = pool.settings().priority.accrue_always ? group.submitted : group.eligible;
  group.priority = demand.priority;
  group.nice = demand.nice;
  group.serial = pool.next_serial;
  pool.next_serial += 1 + std::ssize(demand.request.other_partitions);
}

void make_bids(Pool& pool, Group& group) {
  Shape& shape = *group.shape;
  if (shape.lanes.empty()) make_lanes(pool, shape);
  group.bids.clear();
  group.bids.resize(shape.lanes.size());
  for (size_t i = 0; i < group.bids.size(); ++i) {
    group.bids[i].group = &group;
    group.bids[i].lane = &shape.lanes[i];
    rank_bid(pool, group.bids[i]);
  }
}

void enlist(Pool& pool, Group& group) {
  make_bids(pool, group);
  if (!group.shape->lanes.front().match->is_complete()) pool.unmatched.add(group);
  if (group.count == 0) return;
  count_toward_reserves(pool, group, group.count);
  for (Bid& bid : group.bids) make_ready(pool, bid);
}

void match_more(Pool& pool) {
  const auto has_shape = [&](const GroupName& name, const Shape& shape) {
    const auto found = pool.groups.find(name);
    return found != pool.groups.end() && found->second.shape.get() == &shape;
  };
  for (const MatchQueue::Waiting& matched : pool.unmatched.take_turn(has_shape, pool.now)) {
    std::vector<Group*> groups;
    for (const GroupName& name : matched.groups) {
      if (has_shape(name, *matched.shape)) groups.push_back(&pool.groups.at(name));
    }
    for (Group* group : groups) {
      count_toward_reserves(pool, *group, -group->count);
      for (Bid& bid : group->bids) withdraw(bid);
    }
    use_matches(pool, *matched.shape);
    for (Group* group : groups) enlist(pool, *group);
  }
}

void set_group(Pool& pool, const std::string& submitter, const Demand& demand) {
  const auto [at, is_new] = pool.groups.try_emplace(pool.name_of(submitter, demand.group));
  Group& group = at->second;
  group.name = &at->first;
  group.reported = 0;
  pool.changed = true;
  if (!is_new) {
    Demand known = demand_of(pool, group);
    known.count = demand.count;
    if (known != demand) set_group_count(pool, group, 0);
    if (known == demand) {
      set_group_count(pool, group, demand.count);
      for (Bid& bid : group.bids) {
        if (group.count > 0) make_ready(pool, bid);
      }
      return;
    }
  }
  describe_group(pool, group, demand);
  if (!pool.outdated) enlist(pool, group);
}

void set_group_count(Pool& pool, Group& group, int64_t count) {
  count = std::max<int64_t>(count, 0);
  const int64_t before = std::exchange(group.count, count);
  if (count == before) return;
  pool.changed = true;
  count_toward_reserves(pool, group, count - before);
  if (group.promised > count) withdraw_promises(pool, group);
  for (Bid& bid : group.bids) {
    if (count == 0) withdraw(bid);
    if (count > before && (before == 0 || bid.lane->preemptor.may_preempt())) make_ready(pool, bid);
  }
  if (count > 0) return;
  group.reported = 0;
  if (std::exchange(group.promoted, 0) > 0) rerank(pool, group);
}

void remove_group(Pool& pool, Group& group) {
  set_group_count(pool, group, 0);
  pool.groups.erase(GroupName(*group.name));
}

Demand demand_of(const Pool& pool, const Group& group) {
  Demand demand{group.name->group, group.count,    group.cluster, group.first_proc,    group.submitted,
                group.eligible,    group.priority, group.nice,    group.shape->request};
  for (const Want& want : group.wants) demand.request.per_machine[pool.hosts.resource_name(want.id)] = {want.amount};
  return demand;
}

void rerank(Pool& pool, Group& group) {
  for (Bid& bid : group.bids) {
    WaitList* parked_in = bid.parked.list();
    WaitList* contending_in = bid.contending.list();
    WaitList::remove(bid.parked);
    WaitList::remove(bid.contending);
    rank_bid(pool, bid);
    if (parked_in != nullptr) parked_in->insert(bid.parked, bid);
    if (contending_in != nullptr) contending_in->insert(bid.contending, bid);
  }
}

void review_ages(Pool& pool) {
  if (!weighs_age(pool)) return;
  std::vector<Group*> capped;
  for (auto& [key, group] : pool.groups) {
    if (group.count > 0 && !group.bids.front().lane->accrual_rules.empty()) capped.push_back(&group);
    if (!pool.order.ages_freely(group)) rerank(pool, group);
  }
  std::sort(capped.begin(), capped.end(), [](const Group* a, const Group* b) {
    return std::tie(a->eligible, a->serial) < std::tie(b->eligible, b->serial);
  });
  std::map<std::string_view, Amount> older;
  for (Group* group : capped) {
    bool ages = true;
    std::set<std::string_view> counters;
    for (const config::Rule& rule : group->bids.front().lane->accrual_rules) {
      ages = ages && (!rule.maximum || older[rule.counter] < *rule.maximum);
      counters.insert(rule.counter);
    }
    for (const std::string_view counter : counters) older[counter] += Amount::whole(ages ? group->count : 0);
    if (ages == (group->ages_from != kForever)) continue;
    group->ages_from = ages ? pool.now : kForever;
    rerank(pool, *group);
  }
}

}  // namespace allot::negotiator::scheduling
