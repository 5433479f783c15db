#include "tests/naive_matcher/limits.h"

#include <algorithm>
#include <functional>

#include "schema/base/text.h"
#include "schema/resources/amount.h"
#include "schema/resources/slot_match.h"

namespace allot::naive {
namespace {

WallTime ending(const Reservation& reservation) {
  return reservation.duration ? reservation.start + *reservation.duration : kNever;
}

bool runs_into(const Reservation& reservation, const Group& group, WallTime start) {
  return group.facts().reservation != reservation.name && runs_past(ending(reservation), start) &&
         runs_past(group.end_if_started(start), reservation.start);
}

bool is_in_partition(const Pool& pool, const std::string& name, const Node& node) {
  const PartitionSpec* partition = pool.rules().partition(name);
  return partition == nullptr || partition->all_nodes || contains(partition->nodes, node.machine.name);
}

bool is_in_reservation(const Pool& pool, const Reservation& reservation, const Node& node) {
  return reservation.nodes.empty() ? is_in_partition(pool, reservation.partition, node)
                                   : contains(reservation.nodes, node.machine.name);
}

bool suits(const Pool& pool, const Group& group, const Node& node, WallTime now) {
  const Reservation* own = pool.rules().reservation(group.facts().reservation);
  return is_in_partition(pool, group.facts().partition, node) && allows_machine(group.demand.request, node.machine) &&
         (own == nullptr || (now < ending(*own) && is_in_reservation(pool, *own, node)));
}

// From its start, by some other job.
bool is_preemptable(const Pool& pool, const Group& group) {
  const Settings& settings = pool.settings();
  const JobFacts& facts = group.facts();
  if (settings.preemption.type == PreemptType::none ||
      pool.rules().qos(facts.qos)->preempt_exempt_time.value_or(settings.preemption.exempt_time) > Seconds{})
    return false;
  if (settings.preemption.type == PreemptType::qos)
    return std::ranges::any_of(pool.rules().policy().accounts.qos,
                               [&](const auto& entry) { return contains(entry.second.preempts, facts.qos); });
  return std::ranges::any_of(settings.partitions, [&](const PartitionSpec& other) {
    return other.priority_tier > pool.rules().partition(facts.partition)->priority_tier;
  });
}

// So much of one resource that a reservation or a reserve keeps, somewhere among some machines.
struct SetAside {
  std::string name;
  std::string resource;
  std::function<bool(const Node&)> covers;
  int64_t least = 0;
  int64_t most = 0;
  const Reservation* reservation = nullptr;  // null for a reserve
  Seconds jobs_under{};
  const Pool* in = nullptr;

  bool is_token() const { return resource.starts_with(kTokenPrefix); }
  bool is_for(const Group& group) const {
    if (reservation != nullptr) return group.facts().reservation == name;
    const Reservation* own = in->rules().reservation(group.facts().reservation);
    return group.facts().time_limit && *group.facts().time_limit <= jobs_under && (own == nullptr || !own->whole_nodes);
  }
  bool keeps_out(const Group& group, WallTime start) const {
    return reservation != nullptr ? runs_into(*reservation, group, start)
                                  : !is_for(group) && !is_preemptable(*in, group);
  }
  int64_t share_of(const Pool& pool, const Placement& placement) const {
    const Node& node = pool.nodes()[placement.node];
    const bool counts = node.open || (reservation != nullptr && is_for(*placement.group));
    return is_token() || (counts && covers(node)) ? amount_of(placement.way->charged, resource).ticks : 0;
  }
};

std::vector<SetAside> set_asides(const Pool& pool) {
  std::vector<SetAside> found;
  for (const ReserveSpec& reserve : pool.settings().reserves) {
    const auto covers = [&](const Node& node) { return is_in_partition(pool, reserve.partition, node); };
    for (const auto& [resource, most] : reserve.maximum) {
      found.push_back({reserve.name, resource, covers, amount_of(reserve.minimum, resource).ticks, most.ticks, nullptr,
                       reserve.jobs_under, &pool});
    }
  }
  for (const auto& entry : pool.rules().policy().accounts.reservations) {
    const Reservation& reservation = entry.second;
    const auto covers = [&](const Node& node) { return is_in_reservation(pool, reservation, node); };
    for (const auto& [resource, amount] : reservation.resources)
      found.push_back({reservation.name, resource, covers, amount.ticks, amount.ticks, &reservation});
  }
  return found;
}

int64_t amount_on(const Node& node, const std::string& resource) {
  return amount_of(node.machine.slots.front().capacity, resource).ticks;
}

int64_t capacity_around(const Pool& pool, const SetAside& kept) {
  if (kept.is_token())
    return pool.rules().token_maximum(kept.resource.substr(kTokenPrefix.size())).value_or(kLargestAmount).ticks;
  int64_t capacity = 0;
  for (const Node& node : pool.nodes()) capacity += node.open && kept.covers(node) ? amount_on(node, kept.resource) : 0;
  return capacity;
}

int64_t held_inside(const Pool& pool, const SetAside& kept) {
  int64_t held = 0;
  for (const auto& [id, job] : pool.jobs()) held += kept.is_for(*job.group) ? kept.share_of(pool, job) : 0;
  return held;
}

// A reserve grows with the short jobs that run or wait.
int64_t amount_kept(const Pool& pool, const SetAside& kept, WallTime now) {
  if (kept.least == kept.most) return kept.most;
  int64_t needed = held_inside(pool, kept);
  for (const auto& entry : pool.groups()) {
    const Group& group = entry.second;
    const int64_t each = amount_of(group.asked.charged, kept.resource).ticks;
    const auto could_use = [&](const Node& node) {
      return kept.is_token() ||
             (kept.covers(node) && amount_on(node, kept.resource) > 0 && suits(pool, group, node, now));
    };
    if (each <= kept.most && kept.is_for(group) && std::any_of(pool.nodes().begin(), pool.nodes().end(), could_use))
      needed += each * group.demand.count;
  }
  return std::clamp(needed, kept.least, kept.most);
}

// What the reservations of whole machines that hold when `kept` next does have left of its resource.
int64_t kept_by_rivals(const Pool& pool, const SetAside& kept, const Group& group, WallTime now, WallTime start) {
  const WallTime begins = kept.reservation == nullptr ? now : std::max(now, kept.reservation->start);
  int64_t sum = 0;
  for (const auto& entry : pool.rules().policy().accounts.reservations) {
    const Reservation& rival = entry.second;
    if (!rival.whole_nodes || kept.is_token() || rival.start > begins || ending(rival) <= begins ||
        !runs_into(rival, group, start))
      continue;
    const SetAside whole{
        rival.name, kept.resource, [&](const Node& node) { return is_in_reservation(pool, rival, node); }, 0,
        0,          &rival};
    int64_t left = capacity_around(pool, whole) - (begins == now ? held_inside(pool, whole) : 0);
    for (const auto& [id, job] : pool.jobs())
      left -= whole.keeps_out(*job.group, job.started) ? whole.share_of(pool, job) : 0;
    sum += std::max<int64_t>(left, 0);
  }
  return sum;
}

bool may_preempt_for(const Pool& pool, const std::string& token) {
  return contains(pool.settings().tokens.preempting, token.substr(kTokenPrefix.size()));
}

}  // namespace

int64_t Limit::room() const {
  int64_t left = maximum;
  for (const auto& holder : holders) left -= holder.second;
  return left;
}

Limits machine_limits(const Pool& pool, const Placement& placement) {
  const Node& node = pool.nodes()[placement.node];
  Limits limits;
  for (size_t i = 0; i < node.capacity.size(); ++i) {
    if (node.capacity[i] == 0) continue;
    Limit& limit = limits.emplace_back(Limit{Limit::Kind::machine, node.machine.name + "/" + std::to_string(i),
                                             placement.way->size[i], node.capacity[i]});
    for (const ClaimId id : node.claims) limit.holders[&pool.jobs().at(id)] = pool.jobs().at(id).way->size[i];
  }
  return limits;
}

Limits rule_limits(const Pool& pool, const Way& way) {
  Limits limits;
  for (const config::Rule& rule : way.rules) {
    if (rule.counter.empty() || !rule.maximum || !rule.wanted) continue;
    Limit& limit =
        limits.emplace_back(Limit{rule.token ? Limit::Kind::token : Limit::Kind::cap, rule.counter, rule.wanted->ticks,
                                  rule.maximum->ticks, rule.token && may_preempt_for(pool, rule.counter)});
    for (const auto& [id, job] : pool.jobs()) {
      for (const config::Rule& counted : job.way->rules) {
        if (counted.counter == rule.counter) limit.holders[&job] = counted.wanted.value_or(Amount{}).ticks;
      }
    }
  }
  return limits;
}

Limits set_aside_limits(const Pool& pool, const Placement& placement, WallTime now, WallTime start) {
  Limits limits;
  for (const SetAside& kept : set_asides(pool)) {
    const int64_t wanted = kept.share_of(pool, placement);
    if (wanted == 0 || !kept.keeps_out(*placement.group, start)) continue;
    Limit& limit = limits.emplace_back(Limit{Limit::Kind::set_aside, kept.name + "/" + kept.resource, wanted,
                                             capacity_around(pool, kept) - amount_kept(pool, kept, now) -
                                                 kept_by_rivals(pool, kept, *placement.group, now, start),
                                             !kept.is_token() || may_preempt_for(pool, kept.resource)});
    if (kept.reservation != nullptr) limit.ends = ending(*kept.reservation);
    for (const auto& [id, job] : pool.jobs()) {
      if (kept.keeps_out(*job.group, job.started)) limit.holders[&job] = kept.share_of(pool, job);
    }
  }
  return limits;
}

Limits all_limits(const Pool& pool, const Placement& placement, WallTime now) {
  Limits limits = machine_limits(pool, placement);
  for (const Limits& more : {rule_limits(pool, *placement.way), set_aside_limits(pool, placement, now, now)})
    limits.insert(limits.end(), more.begin(), more.end());
  return limits;
}

bool may_use(const Pool& pool, const Group& group, const Node& node, WallTime now) {
  const Reservation* own = pool.rules().reservation(group.facts().reservation);
  return node.open && suits(pool, group, node, now) && (own == nullptr || own->start <= now);
}

std::optional<WallTime> reserved_until(const Pool& pool, const Placement& placement, WallTime start) {
  for (const auto& [name, reservation] : pool.rules().policy().accounts.reservations) {
    if (reservation.whole_nodes && is_in_reservation(pool, reservation, pool.nodes()[placement.node]) &&
        runs_into(reservation, *placement.group, start)) {
      return ending(reservation);
    }
  }
  return std::nullopt;
}

bool is_ruled_out(const Pool& pool, const Placement& placement, WallTime now) {
  const Group& group = *placement.group;
  if (reserved_until(pool, placement, now) == kNever) return true;
  for (const SetAside& kept : set_asides(pool)) {
    const int64_t wanted = kept.share_of(pool, placement);
    if (wanted == 0) continue;
    if (kept.reservation != nullptr && kept.is_for(group) && held_inside(pool, kept) + wanted > kept.most) return true;
    if (kept.keeps_out(group, now) && wanted > capacity_around(pool, kept) - kept.least) return true;
  }
  return std::any_of(placement.way->rules.begin(), placement.way->rules.end(),
                     [](const config::Rule& rule) { return config::check(rule, {}).has_value(); });
}

bool uses_reserve_of(const Pool& pool, const Group& group, const Job& job) {
  return std::ranges::any_of(set_asides(pool), [&](const SetAside& kept) {
    const int64_t wanted = amount_of(group.asked.charged, kept.resource).ticks;
    return kept.reservation == nullptr && kept.is_for(group) && wanted > 0 &&
           held_inside(pool, kept) + wanted <= kept.most && !kept.is_for(*job.group) &&
           is_preemptable(pool, *job.group) && kept.share_of(pool, job) > 0;
  });
}

bool is_stopped(const Pool& pool, const Way& way, bool by_tokens) {
  return std::any_of(way.rules.begin(), way.rules.end(), [&](const config::Rule& rule) {
    return config::check(rule, rule.token && !by_tokens ? Amount{} : pool.held(rule.counter)).has_value();
  });
}

}  // namespace allot::naive
