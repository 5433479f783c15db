#include "negotiator/scheduler/pool.h"

#include "negotiator/scheduler/budgets.h"
#include "negotiator/scheduler/claims.h"
#include "negotiator/scheduler/demand.h"
#include "negotiator/scheduler/earmarks.h"
#include "negotiator/scheduler/parking.h"
#include "negotiator/scheduler/preemption.h"

namespace allot::negotiator::scheduling {
namespace {

void share_out_cores(Pool& pool) {
  Amount open_cpus;
  for (const auto& kind : pool.hosts.classes()) open_cpus.ticks += kind->capacity[kCpuColumn] * kind->open_slots;
  pool.guarantees.share_out(open_cpus);
  if (pool.rules->policy().accounts.parameters.pools_enabled) pool.order.touch_all();
}

WallTime next_reservation_change(const Pool& pool) {
  WallTime next = kForever;
  for (const auto& [name, reservation] : pool.rules->policy().accounts.reservations) {
    if (reservation.floats_ahead) continue;
    for (const WallTime moment : {reservation.start, end_of(reservation)}) {
      if (moment > pool.now) next = std::min(next, moment);
    }
  }
  return next;
}

void rebuild(Pool& pool) {
  for (const auto& entry : pool.groups) pool.hosts.notice(entry.second.shape->distinctions);
  pool.hosts.classify_all(*pool.layout, pool.now);
  pool.keeps = make_keeps(*pool.layout, pool.hosts, pool.ledger, pool.now);
  pool.guarantees.reset(pool.layout->policy().accounts);
  share_out_cores(pool);
  pool.rebuild_at = next_reservation_change(pool);
  pool.derived_at = pool.now;
  pool.outdated = false;
  for (auto& entry : pool.claims) seat_claim(pool, entry.second);
  for (auto& entry : pool.groups) enlist(pool, entry.second);
  review_ages(pool);
}

// A class that gains its first open slot or loses its last changes who can run at all, and a keep is measured in them.
bool opening_outdates(const SlotState& slot) {
  return slot.kind->open_slots == (slot.indexed ? 1 : 0) || !slot.kind->keeps.empty();
}

void after_opening_or_closing(Pool& pool) {
  for (Bid* bid : pool.spanning) bid->tariff = nullptr;
  wake(pool, pool.spanning);
  share_out_cores(pool);
  pool.last_plan = {};
  pool.changed = true;
}

void forget_promises_on(Pool& pool, const Host& host) {
  std::erase_if(pool.promises, [&](const Promise& promise) {
    const bool is_here = std::any_of(promise.seats.begin(), promise.seats.end(),
                                     [&](const Seat& seat) { return seat.slot->host == &host; });
    promise.group->promised -= is_here ? 1 : 0;
    return is_here;
  });
}

}  // namespace

GroupName Pool::name_of(const std::string& submitter, GroupId group) {
  return {&*submitters.try_emplace(submitter, static_cast<int32_t>(submitters.size())).first, group};
}

Group* Pool::find_group(const GroupKey& key) {
  const auto found = groups.find(name_of(key.submitter, key.group));
  return found == groups.end() ? nullptr : &found->second;
}

void set_rules(Pool& pool, std::shared_ptr<const config::Rulebook> rules) {
  outdate(pool);
  pool.layout = pool.rules = std::move(rules);
  pool.ledger.reset(*pool.rules);
  pool.usage.set_half_life(pool.settings().priority.half_life, pool.now);
  pool.preemptable_qos = find_preemptable_qos(*pool.rules);
  open_budgets(pool);
  const auto& qos = pool.rules->policy().accounts.qos;
  pool.has_no_reserve = std::any_of(qos.begin(), qos.end(), [](const auto& entry) { return entry.second.no_reserve; });
  pool.reprice_at = std::min(pool.rules->next_change(pool.now).value_or(kForever), pool.period_end);
  pool.derived_at = pool.now;
  reprice_claims(pool);
  pool.order.set_policy(*pool.rules, pool.now);
}

void outdate(Pool& pool) {
  pool.changed = true;
  if (std::exchange(pool.outdated, true)) return;
  lift_earmarks(pool);
  for (auto& entry : pool.groups) entry.second.bids.clear();
  for (const auto& entry : pool.shapes) entry.second->lanes.clear();
  for (auto& [id, running] : pool.claims) {
    running.seats.clear();
    running.owner = nullptr;
    running.resource_pool = nullptr;
  }
  for (const CounterWaits& waits : pool.counter_waits) waits.counter->waits = nullptr;
  pool.order.forget_owners();
  pool.counter_waits.clear();
  pool.machine_waits.clear();
  pool.ready = {};
  pool.contenders = {};
  pool.opened.clear();
  pool.moved.clear();
  pool.restless.clear();
  pool.fenced.clear();
  pool.spanning.clear();
  pool.capped.clear();
  pool.short_of_keeps.clear();
  pool.short_of_tokens.clear();
  pool.last_plan = {};
  pool.freed.clear();
  pool.strays.clear();
  pool.keeps.clear();
  pool.matches.clear();
  pool.unmatched.clear();
  pool.hosts.dissolve();
}

void bring_up_to_date(Pool& pool, WallTime now, const Shape* guest) {
  pool.now = now;
  if (now >= pool.reprice_at || now < std::max(pool.derived_at, pool.usage.period_start())) set_rules(pool, pool.rules);
  if (now >= pool.respend_at) respend_all(pool);
  if (now >= pool.rebuild_at) outdate(pool);
  const bool ticked = pool.order.tick(now);
  if (pool.outdated) {
    if (guest != nullptr) pool.hosts.notice(guest->distinctions);
    rebuild(pool);
  } else if (ticked) {
    review_ages(pool);
  }
  expose_due_claims(pool);
  // Time alone also moves an earmark, as jobs outstay their limits or a reservation comes near.
  pool.changed = pool.changed || ticked || now >= pool.earmark_at;
}

void set_host(Pool& pool, const Machine& machine, bool open) {
  if (Host* known = pool.hosts.find(machine.name)) {
    if (known->machine == machine) return set_host_open(pool, *known, open);
    outdate(pool);
    forget_promises_on(pool, *known);
  }
  Host& host = pool.hosts.add(machine, false);
  if (!pool.outdated && (!pool.hosts.classify(host) || pool.order.weighs_size())) outdate(pool);
  if (!pool.outdated) seat_strays(pool, host);
  if (!pool.outdated) after_opening_or_closing(pool);
  set_host_open(pool, host, open);
}

void set_host_open(Pool& pool, Host& host, bool open) {
  if (std::exchange(host.open, open) == open) return;
  for (SlotState& slot : host.slots) {
    if (pool.outdated || opening_outdates(slot)) return outdate(pool);
    if (open) {
      slot.kind->enter(slot);
      freshen(pool, slot);
    } else {
      slot.kind->leave(slot);
    }
  }
  if (!pool.outdated) after_opening_or_closing(pool);
}

void remove_host(Pool& pool, const std::string& name) {
  const Host* host = pool.hosts.find(name);
  if (host == nullptr) return;
  outdate(pool);
  forget_promises_on(pool, *host);
  pool.hosts.remove(name);
}

}  // namespace allot::negotiator::scheduling
