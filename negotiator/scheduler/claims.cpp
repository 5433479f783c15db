#include "negotiator/scheduler/claims.h"

#include "negotiator/scheduler/budgets.h"
#include "negotiator/scheduler/parking.h"
#include "negotiator/scheduler/preemption.h"
#include "negotiator/scheduler/ways.h"
#include "schema/resources/amount.h"
#include "schema/resources/limit_list.h"
#include "schema/wire/stream.h"

namespace allot::negotiator::scheduling {
namespace {

// A number that JobFacts does not use.
constexpr int kResourceField = 1000;

void change_stock(Stock& stock, Running& running, int64_t amount, int64_t sign) {
  Tenant tenant{running.ends, running.claim.id, &running, {amount}};
  if (sign < 0) {
    stock.tenants.erase(tenant);
    return;
  }
  take_beside(stock.fences, tenant.amounts, running.ends);
  stock.tenants.insert(std::move(tenant));
}

void charge_counters(Running& running, int64_t sign) {
  for (const auto& [counter, amount] : running.tariff->charges) {
    counter->stock.held += amount * sign;
    if (counter->planned) change_stock(counter->stock, running, amount, sign);
  }
}

// What preemption needs to know of a claim that is exposed.
void charge_exposure(Pool& pool, const Running& running, int64_t sign) {
  if (!running.exposed) return;
  pool.exposed_claims += sign;
  for (const auto& [counter, amount] : running.tariff->charges) {
    counter->exposed += amount * sign;
    if (running.stopping) counter->stopping += amount * sign;
  }
  for (const Seat& seat : running.seats) seat.slot->exposed += sign;
  if (running.stopping && running.resource_pool != nullptr) {
    running.resource_pool->stopping += amount_of(running.claim.charged, "cpu").ticks * sign;
  }
}

void use_devices(SlotState& slot, const ClaimPart& part, int64_t sign) {
  const std::vector<Device>& devices = slot.spec->devices;
  for (const Device& device : part.devices) {
    const auto found = std::find(devices.begin(), devices.end(), device);
    if (found != devices.end()) slot.device_users[found - devices.begin()] += static_cast<int32_t>(sign);
  }
}

void charge_keeps(Pool& pool, Running& running, int64_t sign) {
  for (Keep& keep : pool.keeps) {
    const int64_t amount = share_in(running, keep);
    if (amount == 0) continue;
    const Keep::Role role = keep.role_of(running.stay, running.claim.started);
    if (role == Keep::Role::insider) keep.insiders_hold += amount * sign;
    if (role != Keep::Role::outsider) continue;
    keep.outsiders.held += amount * sign;
    change_stock(keep.outsiders, running, amount, sign);
  }
}

void charge_seats(Pool& pool, Running& running, int64_t sign) {
  if (running.resource_pool == nullptr) return;
  for (const Seat& seat : running.seats) {
    SlotState& slot = *seat.slot;
    if (sign > 0) {
      take_beside(slot.fences, seat.want, running.ends);
      move_in(slot, {running.ends, running.claim.id, &running, seat.want});
    } else {
      move_out(slot, running.ends, running.claim.id);
    }
    if (slot.device_users.empty()) continue;
    for (const ClaimPart& part : running.claim.parts) {
      if (part.slot == slot.spec->id && part.machine == slot.host->machine.name) use_devices(slot, part, sign);
    }
  }
  charge_keeps(pool, running, sign);
  const int64_t cpus = amount_of(running.claim.charged, "cpu").ticks * sign;
  Guarantee& resource_pool = *running.resource_pool;
  const bool was_owed = resource_pool.is_owed();
  resource_pool.allocated += cpus;
  if (resource_pool.is_owed() != was_owed) pool.order.touch(resource_pool);
  if (running.owner == nullptr) return;
  running.owner->cpus += cpus;
  pool.order.touch(running.owner);
  pool.order.touch_parties(*running.line);
}

void find_seats(Pool& pool, Running& running) {
  const Claim& claim = running.claim;
  running.seats.clear();
  for (const ClaimPart& part : claim.parts) {
    Host* host = pool.hosts.find(part.machine);
    if (host == nullptr) pool.strays.emplace(part.machine, claim.id);
    SlotState* slot = host == nullptr ? nullptr : host->slot(part.slot);
    if (slot == nullptr) continue;
    Row want = slot->kind->row_of(part.resources);
    if (!slot->spec->partitionable) std::copy_n(slot->kind->capacity.begin(), want.size() - 1, want.begin());
    running.seats.push_back({slot, std::move(want)});
  }
  running.resource_pool = &pool.guarantees.of(claim.facts.resource_pool);
  running.owner = pool.order.owner_of(*running.line, claim.submitter, claim.job.cluster, pool.now);
}

double fair_share_rate(const Pool& pool, const JobFacts& facts, double billing) {
  const Qos* qos = pool.rules->qos(facts.qos);
  return billing * (qos == nullptr ? 1 : qos->usage_factor.value_or(1));
}

TariffPtr price_of(Pool& pool, const Claim& claim) {
  std::string key = wire::encode(claim.facts);
  for (const auto& [resource, amount] : claim.charged) {
    wire::put_bytes(key, kResourceField, resource);
    wire::put_varint(key, kResourceField, static_cast<uint64_t>(amount.ticks));
  }
  return pool.claim_prices.get(key, [&] { return pool.ledger.price(claim.facts, claim.charged, pool.now); });
}

void set_terms(Pool& pool, Running& running) {
  const Claim& claim = running.claim;
  running.stay = {pool.layout->reservation(claim.facts.reservation), length_of(claim.facts.time_limit)};
  running.ends = end_of(claim.started, running.stay.length);
  running.preemptable_at = preemptable_from(pool, claim);
  running.exposed = running.stopping || running.preemptable_at <= pool.now || takes_back_at_once(pool);
  if (running.preemptable_at > pool.now && running.preemptable_at != kForever) {
    pool.exposures.emplace(running.preemptable_at, claim.id);
  }
  pool.usage.begin(claim.id, *running.line, fair_share_rate(pool, claim.facts, running.tariff->billing), claim.started,
                   pool.now);
}

// It may have taken the place of a promise, or of a claim that nobody could preempt.
void wake_preemptors(Pool& pool, const Running& running) {
  if (!running.exposed) return;
  for (const Charge& charge : running.tariff->charges) {
    if (charge.counter->waits != nullptr) wake(pool, charge.counter->waits->preemptors);
  }
}

void touch_owners(Pool& pool, UsageLine& line) {
  if (pool.outdated) return;
  pool.order.touch(pool.order.owner_of(line, "", 0, pool.now));
  pool.order.touch_parties(line);
}

void take_off(Pool& pool, Running& running) {
  occupy(pool, running, -1);
  pool.exposures.erase({running.preemptable_at, running.claim.id});
  if (!pool.strays.empty()) {
    for (const ClaimPart& part : running.claim.parts) pool.strays.erase({part.machine, running.claim.id});
  }
  freshen_holdings(pool, running);
}

void expose(Pool& pool, Running& running, bool stopping) {
  charge_exposure(pool, running, -1);
  running.exposed = true;
  running.stopping = stopping;
  charge_exposure(pool, running, 1);
  if (pool.settings().preemption.type != PreemptType::none || takes_back_at_once(pool)) freshen_holdings(pool, running);
}

std::vector<Device> pick_devices(const Seat& seat) {
  const SlotState& slot = *seat.slot;
  const SlotClass& kind = *slot.kind;
  std::vector<Device> picked;
  Row left = seat.want;
  for (size_t i = 0; i < slot.device_users.size(); ++i) {
    const Device& device = slot.spec->devices[i];
    auto column = std::find(kind.columns.begin(), kind.columns.end(), device.resource + ":" + device.type);
    if (column == kind.columns.end()) column = std::find(kind.columns.begin(), kind.columns.end(), device.resource);
    if (slot.device_users[i] > 0 || column == kind.columns.end() || left[column - kind.columns.begin()] <= 0) continue;
    left[column - kind.columns.begin()] -= Amount::kScale;
    picked.push_back(device);
  }
  return picked;
}

}  // namespace

int64_t charge_to(const Tariff& tariff, const Counter& counter) {
  for (const Charge& charge : tariff.charges) {
    if (charge.counter == &counter) return charge.amount;
  }
  return 0;
}

int64_t share_in(const Running& running, const Keep& keep) {
  if (keep.token != nullptr) return charge_to(*running.tariff, *keep.token);
  // A closed machine is no part of what outsiders share, but a reservation's own jobs count wherever they run.
  const bool is_own = keep.reservation != nullptr && keep.reservation == running.stay.reservation;
  Total amount = 0;
  for (const Seat& seat : running.seats) {
    const SlotClass& kind = *seat.slot->kind;
    if ((is_own || seat.slot->indexed) && std::find(kind.keeps.begin(), kind.keeps.end(), &keep) != kind.keeps.end()) {
      amount += seat.want[kind.column(keep.id)];
    }
  }
  return narrowed(amount);
}

void occupy(Pool& pool, Running& running, int64_t sign) {
  charge_counters(running, sign);
  charge_seats(pool, running, sign);
  charge_exposure(pool, running, sign);
}

void freshen_holdings(Pool& pool, const Running& running) {
  pool.changed = true;
  if (pool.outdated) return;
  for (const Charge& charge : running.tariff->charges) freshen(pool, *charge.counter);
  for (const Seat& seat : running.seats) freshen(pool, *seat.slot);
  for (Keep& keep : pool.keeps) {
    if (keep.binding && share_in(running, keep) > 0) freshen(pool, keep);
  }
}

Running stand_in(Pool& pool, const Bid& bid, const Seats& seats, TariffPtr tariff, ClaimId id) {
  return {.claim = {.id = id, .charged = charged_on(pool, bid, seats), .started = pool.now},
          .stay = bid.lane->stay,
          .ends = end_of(pool.now, bid.lane->stay.length),
          .tariff = std::move(tariff),
          .seats = seats,
          .resource_pool = &pool.guarantees.of(bid.lane->facts.resource_pool)};
}

const Claim& grant_claim(Pool& pool, Bid& bid, const Seats& seats, TariffPtr tariff) {
  const Group& group = *bid.group;
  while (pool.claims.contains(ClaimId{pool.next_claim})) ++pool.next_claim;
  const ClaimId id{pool.next_claim++};
  Running& running = pool.claims.emplace(id, stand_in(pool, bid, seats, std::move(tariff), id)).first->second;
  Claim& claim = running.claim;
  claim.submitter = group.submitter();
  claim.job.cluster = group.cluster;
  claim.facts = bid.lane->facts;
  for (const Seat& seat : seats) {
    const SlotState& slot = *seat.slot;
    claim.parts.push_back({slot.host->machine.name, slot.spec->id, slot.kind->tres_of(seat.want), pick_devices(seat)});
  }
  const MachineTokens* by_machine = bid.lane->match->fit_of(*seats.front().slot->kind)->tokens.get();
  claim.limits = by_machine != nullptr ? by_machine->limits : bid.lane->match->limits;
  if (claim.limits.empty() && !group.shape->request.tokens.empty()) claim.limits = format_limit_list(claim.charged);
  running.line = bid.lane->line;
  running.owner =
      bid.owner->promoted ? pool.order.owner_of(*running.line, claim.submitter, group.cluster, pool.now) : bid.owner;
  set_terms(pool, running);
  occupy(pool, running, 1);
  wake_preemptors(pool, running);
  return claim;
}

void hold_claim(Pool& pool, const Claim& claim) {
  const auto [at, is_new] = pool.claims.try_emplace(claim.id);
  Running& running = at->second;
  if (!is_new && running.claim == claim) return;
  if (!is_new) take_off(pool, running);
  running.claim = claim;
  running.tariff = price_of(pool, claim);
  running.line = &pool.usage.line_for(claim.facts);
  if (running.line->unrecorded.erase(claim.id) > 0) respend(pool, *running.line);
  set_terms(pool, running);
  if (!pool.outdated) find_seats(pool, running);
  occupy(pool, running, 1);
  wake_preemptors(pool, running);
  pool.changed = true;
}

void release_claim(Pool& pool, ClaimId id) {
  const auto found = pool.claims.find(id);
  if (found == pool.claims.end()) return;
  Running& running = found->second;
  take_off(pool, running);
  if (pool.usage.end(id, pool.now) && running.tariff->budgeted) {
    running.line->unrecorded[id] = {running.claim.charged, running.claim.started, pool.now};
    respend(pool, *running.line);
  }
  pool.claims.erase(found);
}

void stop_claim(Pool& pool, Running& running) {
  if (!running.stopping) expose(pool, running, true);
}

void reprice_claims(Pool& pool) {
  pool.exposures.clear();
  pool.exposed_claims = 0;
  pool.claim_prices.clear();
  for (auto& [id, running] : pool.claims) {
    running.tariff = price_of(pool, running.claim);
    set_terms(pool, running);
    occupy(pool, running, 1);
  }
}

void seat_claim(Pool& pool, Running& running) {
  charge_exposure(pool, running, -1);
  find_seats(pool, running);
  charge_seats(pool, running, 1);
  charge_exposure(pool, running, 1);
}

void seat_strays(Pool& pool, Host& host) {
  const std::string& name = host.machine.name;
  for (auto at = pool.strays.lower_bound({name, ClaimId{}}); at != pool.strays.end() && at->first == name;) {
    Running& running = pool.claims.at(at->second);
    at = pool.strays.erase(at);
    occupy(pool, running, -1);
    find_seats(pool, running);
    occupy(pool, running, 1);
  }
}

void expose_due_claims(Pool& pool) {
  while (!pool.exposures.empty() && pool.exposures.begin()->first <= pool.now) {
    Running& running = pool.claims.at(pool.exposures.begin()->second);
    pool.exposures.erase(pool.exposures.begin());
    expose(pool, running, running.stopping);
  }
}

UsageLine* forget_usage(Pool& pool, ClaimId id) {
  UsageLine* line = pool.usage.forget(id, pool.now);
  if (line == nullptr) return nullptr;
  if (line->unrecorded.erase(id) > 0) respend(pool, *line);
  touch_owners(pool, *line);
  return line;
}

UsageTotal record_usage(Pool& pool, const UsageRecord& record) {
  UsageLine* known = forget_usage(pool, record.claim);
  JobFacts facts = record.facts;
  facts.time_limit.reset();
  UsageLine& line = known != nullptr && known->total.facts == facts ? *known : pool.usage.line_for(facts);
  pool.usage.record(line, record,
                    fair_share_rate(pool, record.facts, pool.rules->billing(record.facts.partition, record.charged)));
  add_spending(pool, line, {record.charged, record.started, record.ended});
  respend(pool, line);
  touch_owners(pool, line);
  return line.total;
}

}  // namespace allot::negotiator::scheduling
