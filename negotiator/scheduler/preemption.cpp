#include "negotiator/scheduler/preemption.h"

#include "negotiator/scheduler/claims.h"
#include "negotiator/scheduler/obstacles.h"
#include "negotiator/scheduler/victims.h"
#include "negotiator/scheduler/ways.h"

namespace allot::negotiator::scheduling {
namespace {

PreemptMode mode_as_victim(const Pool& pool, const JobFacts& facts) {
  const PreemptionSettings& settings = pool.settings().preemption;
  const PartitionSpec* partition = pool.rules->partition(facts.partition);
  if (settings.type == PreemptType::partition) {
    return partition == nullptr ? PreemptMode::off : partition->preempt_mode.value_or(settings.mode);
  }
  const Qos* qos = pool.rules->qos(facts.qos);
  if (settings.type == PreemptType::none || qos == nullptr || !pool.preemptable_qos.contains(facts.qos))
    return PreemptMode::off;
  if (qos->preempt_mode == QosPreemptMode::cluster) return settings.mode;
  if (qos->preempt_mode == QosPreemptMode::off) return PreemptMode::off;
  return qos->preempt_mode == QosPreemptMode::cancel ? PreemptMode::cancel : PreemptMode::requeue;
}

int64_t tier_as_victim(const Pool& pool, const JobFacts& facts) {
  if (pool.settings().preemption.type == PreemptType::partition) {
    const PartitionSpec* partition = pool.rules->partition(facts.partition);
    return partition == nullptr ? 0 : partition->priority_tier;
  }
  const Qos* qos = pool.rules->qos(facts.qos);
  return qos == nullptr ? 0 : qos->priority;
}

bool stands_above(const Pool& pool, const Preemptor& preemptor, const JobFacts& facts) {
  if (preemptor.partition_tier) return tier_as_victim(pool, facts) < *preemptor.partition_tier;
  return preemptor.qos != nullptr && contains(preemptor.qos->preempts, facts.qos);
}

bool is_owed(const Preemptor& preemptor, int64_t cpus) {
  const Guarantee* own = preemptor.resource_pool;
  return own != nullptr && own->is_owed() && own->allocated + cpus <= own->guaranteed;
}

bool is_borrower(const Preemptor& preemptor, const Running& running) {
  return running.resource_pool != preemptor.resource_pool && running.resource_pool->borrowed() > 0;
}

template <class Tenants>
Total stopping_among(const Tenants& tenants, size_t column) {
  Total amount = 0;
  for (const Tenant& tenant : tenants) amount += tenant.running->stopping ? tenant.amounts[column] : 0;
  return amount;
}

struct Lack {
  std::vector<Shortage> shortages;
  bool any_now = false;           // it lacks something until the stopping claims have gone
  bool worth_preempting = false;  // and not only room under a cap

  void note(Shortage shortage, Total stopping) {
    any_now = true;
    worth_preempting = worth_preempting || shortage.worth_a_victim;
    shortage.amount = narrowed(shortage.amount - stopping);
    if (shortage.amount > 0) shortages.push_back(shortage);
  }
};

// Absent if something is in the way that no victim would clear. With no tariff, it looks at the slots alone.
std::optional<Lack> lack_of(Pool& pool, const Bid& bid, const Seats& seats, const Tariff* tariff) {
  const Stay& stay = bid.lane->stay;
  const WallTime end = end_of(pool.now, stay.length);
  Lack lack;
  std::map<size_t, Total> kept;  // by a keep's place in the pool, for an order that does not vary
  for (const auto& [slot, want] : seats) {
    const SlotClass& kind = *slot->kind;
    if (!slot->indexed || !slot->could_hold(want) || kind.barred_in == pool.pass ||
        time_barrier(kind, stay, pool.now) || !passes(slot->fences, want, end)) {
      return std::nullopt;
    }
    for (size_t i = 0; i < want.size(); ++i) {
      if (want[i] > 0 && want[i] > slot->free[i]) {
        lack.note({.slot = slot, .column = i, .amount = want[i] - slot->free[i]}, stopping_among(slot->tenants, i));
      }
    }
    for (size_t i = 0; i < pool.keeps.size(); ++i) {
      if (std::count(kind.keeps.begin(), kind.keeps.end(), &pool.keeps[i]) > 0)
        kept[i] += want[kind.column(pool.keeps[i].id)];
    }
  }
  if (tariff == nullptr) return lack;
  for (size_t i = 0; i < pool.keeps.size(); ++i) {
    if (pool.keeps[i].token != nullptr) kept[i] = charge_to(*tariff, *pool.keeps[i].token);
  }
  for (const auto& [place, total] : kept) {
    const int64_t wanted = narrowed(total);
    Keep& keep = pool.keeps[place];
    if (keep.admits(stay, wanted, pool.now)) continue;
    if (keep.role_of(stay, pool.now) != Keep::Role::outsider || !passes(keep.outsiders.fences, {wanted}, end))
      return std::nullopt;
    lack.note({.keep = &keep,
               .amount = narrowed(Total{wanted} - keep.outsiders_room()),
               .worth_a_victim = keep.token == nullptr || keep.token->preempts},
              stopping_among(keep.outsiders.tenants, 0));
  }
  if (!tariff->impossible.empty()) return std::nullopt;
  for (const Gate& gate : tariff->gates) {
    const Counter& counter = *gate.counter;
    if (gate.is_stuck() || !passes(counter.stock.fences, {gate.wanted}, end)) return std::nullopt;
    if (!gate.is_shut()) continue;
    lack.note({.counter = &counter,
               .amount = narrowed(Total{gate.wanted} - counter.room(gate.maximum)),
               .worth_a_victim = counter.preempts},
              counter.stopping);
  }
  return lack;
}

// Lower is better.
struct Harm {
  int64_t highest_tier = std::numeric_limits<int64_t>::min();
  size_t victims = 0;
  Millis longest_run{};
  int64_t order = 0;
  auto operator<=>(const Harm&) const = default;
};

class PreemptionSearch {
 public:
  PreemptionSearch(Pool& pool, Bid& bid) : pool_(pool), bid_(bid), preemptor_(bid.lane->preemptor) {}

  std::optional<Preemption> run(Attempt& failed) {
    Way scratch;
    for (const Fit& fit : bid_.lane->match->fits) {
      for (const Way& way : ways_of(pool_, bid_, fit, scratch)) search_class(*fit.kind, way);
    }
    std::stable_sort(offers_.begin(), offers_.end(), [](const Offer& a, const Offer& b) { return a.harm < b.harm; });
    std::vector<Seat> ordered;
    ordered.reserve(offers_.size());
    for (const Offer& offer : offers_) ordered.push_back(offer.seat);
    Preemption plan{.seats = take_machines(bid_, ordered)};
    if (plan.seats.empty()) return std::nullopt;
    plan.tariff = bid_.has_plain_ways() ? bid_.tariff : price_on(pool_, bid_, plan.seats);
    const auto victims = victims_for(plan.seats, plan.tariff.get());
    failed.restless = failed.restless || !victims;
    if (!victims) return std::nullopt;
    for (const Candidate& victim : *victims) plan.victims.push_back(stop_order(victim));
    return plan;
  }

 private:
  struct Offer {
    Harm harm;
    Seat seat;
  };

  void search_class(const SlotClass& kind, const Way& way) {
    const bool is_single = bid_.group->shape->machines() == 1;
    bool tried_one_with_room = false;
    for (SlotState* slot : kind.members) {
      const bool has_room = slot->has_room(way.want, end_of(pool_.now, bid_.lane->stay.length));
      if (!slot->indexed || (!has_room && slot->exposed == 0)) continue;
      // Slots with room need the same victims, those for its tokens.
      if (is_single && has_room && std::exchange(tried_one_with_room, true)) continue;
      const auto victims = victims_for({{slot, way.want}}, is_single ? &tariff_of(bid_, way) : nullptr);
      if (!victims) continue;
      Harm harm{.victims = victims->size(), .order = slot->packing.order};
      for (const Candidate& victim : *victims) {
        harm.highest_tier = std::max(harm.highest_tier, victim.tier);
        harm.longest_run = std::max(harm.longest_run, pool_.now - victim.running->claim.started);
      }
      offers_.push_back({harm, {slot, way.want}});
    }
  }

  template <class Tenants>
  void add_candidates(const Tenants& tenants, bool is_owed_room, std::vector<Candidate>& candidates) const {
    for (const Tenant& tenant : tenants) {
      Running& running = *tenant.running;
      if (!running.exposed || running.stopping) continue;
      const JobFacts& facts = running.claim.facts;
      if (running.preemptable_at <= pool_.now && outranks(pool_, preemptor_, running)) {
        candidates.push_back({&running, tier_as_victim(pool_, facts)});
      } else if (is_owed_room && is_borrower(preemptor_, running) &&
                 // It would take its place straight back.
                 !stands_above(pool_, preemptor_for(pool_, facts), bid_.lane->facts)) {
        candidates.push_back({&running, tier_as_victim(pool_, facts), true});
      }
    }
  }

  std::optional<std::vector<Candidate>> victims_for(const Seats& seats, const Tariff* tariff) const {
    const auto lack = lack_of(pool_, bid_, seats, tariff);
    if (!lack || (tariff != nullptr && !lack->worth_preempting)) return std::nullopt;
    int64_t cpus = 0;
    for (const Seat& seat : seats) cpus += seat.want[kCpuColumn];
    const bool is_owed_room = is_owed(preemptor_, cpus);
    std::vector<Candidate> candidates;
    for (const Shortage& shortage : lack->shortages) {
      if (shortage.slot != nullptr) add_candidates(shortage.slot->tenants, is_owed_room, candidates);
      if (shortage.keep != nullptr && shortage.worth_a_victim)
        add_candidates(shortage.keep->outsiders.tenants, is_owed_room && shortage.keep->token == nullptr, candidates);
      if (shortage.counter != nullptr && shortage.worth_a_victim)
        add_candidates(shortage.counter->stock.tenants, false, candidates);
    }
    return choose_victims(lack->shortages, std::move(candidates));
  }

  StopClaim stop_order(const Candidate& victim) const {
    const JobFacts& own = bid_.lane->facts;
    const JobFacts& facts = victim.running->claim.facts;
    StopClaim order{.claim = victim.running->claim.id, .cause = EndCause::preempted};
    const std::string whose = fmt::format("job {} of {}", bid_.group->cluster, own.user);
    if (victim.as_borrower) {
      order.detail =
          fmt::format("preempted to give resource pool {} its guaranteed cores, for {}", own.resource_pool, whose);
      return order;
    }
    if (mode_as_victim(pool_, facts) == PreemptMode::cancel) order.cause = EndCause::preempted_for_good;
    const PartitionSpec* partition = pool_.rules->partition(facts.partition);
    if (partition != nullptr && partition->grace_time > Seconds{}) order.grace = partition->grace_time;
    if (const Qos* qos = pool_.rules->qos(facts.qos); qos != nullptr && qos->grace_time > Seconds{})
      order.grace = qos->grace_time;
    order.detail = preemptor_.qos != nullptr ? fmt::format("preempted for {}, in QoS {}", whose, own.qos)
                                             : fmt::format("preempted for {}, in partition {}", whose, own.partition);
    return order;
  }

  Pool& pool_;
  Bid& bid_;
  const Preemptor& preemptor_;
  std::vector<Offer> offers_;
};

}  // namespace

std::set<std::string, std::less<>> find_preemptable_qos(const config::Rulebook& rules) {
  std::set<std::string, std::less<>> names;
  for (const auto& entry : rules.policy().accounts.qos)
    names.insert(entry.second.preempts.begin(), entry.second.preempts.end());
  return names;
}

bool takes_back_at_once(const Pool& pool) {
  const SchedulerParameters& parameters = pool.rules->policy().accounts.parameters;
  return parameters.pools_enabled && parameters.immediate_preemption;
}

Preemptor preemptor_for(Pool& pool, const JobFacts& facts) {
  Preemptor preemptor;
  const Settings& settings = pool.settings();
  const Qos* qos = pool.layout->qos(facts.qos);
  if (settings.preemption.type == PreemptType::qos && qos != nullptr && !qos->preempts.empty()) preemptor.qos = qos;
  if (settings.preemption.type == PreemptType::partition) {
    const int64_t tier = tier_as_victim(pool, facts);
    const auto is_lower = [&](const PartitionSpec& partition) { return partition.priority_tier < tier; };
    if (std::any_of(settings.partitions.begin(), settings.partitions.end(), is_lower)) preemptor.partition_tier = tier;
  }
  if (Guarantee& own = pool.guarantees.of(facts.resource_pool); takes_back_at_once(pool) && !own.is_default) {
    preemptor.resource_pool = &own;
  }
  return preemptor;
}

WallTime preemptable_from(const Pool& pool, const Claim& claim) {
  if (pool.settings().preemption.type == PreemptType::none || mode_as_victim(pool, claim.facts) == PreemptMode::off)
    return kForever;
  const PartitionSpec* partition = pool.rules->partition(claim.facts.partition);
  std::array order{partition == nullptr ? nullptr : pool.rules->qos(partition->qos), pool.rules->qos(claim.facts.qos)};
  if (order[1] != nullptr && order[1]->over_partition_qos) std::swap(order[0], order[1]);
  for (const Qos* qos : order) {
    if (qos != nullptr && qos->preempt_exempt_time) return end_of(claim.started, length_of(qos->preempt_exempt_time));
  }
  return end_of(claim.started, length_of(pool.settings().preemption.exempt_time));
}

bool outranks(const Pool& pool, const Preemptor& preemptor, const Running& running) {
  return running.preemptable_at != kForever && stands_above(pool, preemptor, running.claim.facts);
}

bool has_victims(const Pool& pool, const Preemptor& preemptor, int64_t cpus) {
  return pool.exposed_claims > 0 && (preemptor.qos != nullptr || preemptor.partition_tier || is_owed(preemptor, cpus));
}

Row room_after_preempting(const Pool& pool, const Preemptor& preemptor, const SlotState& slot) {
  Row room = slot.free;
  if (slot.exposed == 0) return room;
  for (const Tenant& tenant : slot.tenants) {
    const Running& running = *tenant.running;
    if (running.exposed && (running.stopping || outranks(pool, preemptor, running) ||
                            (is_owed(preemptor, 0) && is_borrower(preemptor, running)))) {
      add(room, tenant.amounts);
    }
  }
  return room;
}

std::optional<Preemption> plan_preemption(Pool& pool, Bid& bid, Attempt& failed) {
  if (bid.obstacle() != nullptr || !has_victims(pool, bid.lane->preemptor, bid.wanted(ResourceId::cpu)))
    return std::nullopt;
  for (const Gate& gate : bid.tariff->gates) {
    if (!gate.opens_by_preempting()) return std::nullopt;
  }
  return PreemptionSearch(pool, bid).run(failed);
}

PromiseState review_promise(Pool& pool, const Promise& promise, TariffPtr& tariff) {
  Bid& bid = promise.group->bids[promise.bid];
  screen(pool, bid);
  const auto still_suits = [&](const Seat& seat) { return bid.lane->match->includes(*seat.slot->kind); };
  if (bid.obstacle() != nullptr || !std::all_of(promise.seats.begin(), promise.seats.end(), still_suits))
    return PromiseState::lapsed;
  tariff = price_on(pool, bid, promise.seats);
  const auto lack = lack_of(pool, bid, promise.seats, tariff.get());
  if (!lack || !lack->shortages.empty()) return PromiseState::lapsed;
  return lack->any_now ? PromiseState::coming : PromiseState::due;
}

}  // namespace allot::negotiator::scheduling
