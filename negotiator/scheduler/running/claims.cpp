#include "negotiator/scheduler/running/claims.h"

#include "negotiator/scheduler/machines/devices.h"
#include "schema/resources/amount.h"
#include "schema/resources/limit_list.h"
#include "schema/wire/stream.h"

namespace allot::negotiator::scheduling {
namespace {

// A number that JobFacts does not use.
constexpr int kResourceField = 1000;

void change_occupancy(Occupancy& occupancy, RunningClaim& running, int64_t amount, int64_t sign) {
  Tenant tenant{running.ends, running.claim.id, &running, {amount}};
  if (sign < 0) {
    occupancy.tenants.erase(tenant);
    return;
  }
  take_beside(occupancy.fences, tenant.amounts, running.ends);
  occupancy.tenants.insert(std::move(tenant));
}

// Gives the machines that only this claim brings to the counter, in ticks.
int64_t count_machines(Counter& counter, const Claim& claim, int64_t sign) {
  const auto before = std::ssize(counter.machines);
  for (const ClaimPart& part : claim.parts) {
    if ((counter.machines[part.machine] += sign) == 0) counter.machines.erase(part.machine);
  }
  return Amount::whole(std::abs(std::ssize(counter.machines) - before)).ticks;
}

void charge_counters(RunningClaim& running, int64_t sign) {
  for (const auto& [counter, amount] : running.charges->items) {
    counter->occupancy.held += (counter->by_machine ? count_machines(*counter, running.claim, sign) : amount) * sign;
    if (counter->planned) change_occupancy(counter->occupancy, running, amount, sign);
  }
}

}  // namespace

// What preemption needs to know of a claim that is reclaimable.
void Claims::charge_reclaimable(const RunningClaim& running, int64_t sign) {
  if (!running.reclaimable) return;
  reclaimable_ += sign;
  for (const auto& [counter, amount] : running.charges->items) {
    counter->reclaimable += amount * sign;
    if (running.stopping) counter->stopping += amount * sign;
  }
  for (const Allocation& allocation : running.allocations) allocation.slot->reclaimable += sign;
  if (running.stopping && running.resource_pool != nullptr) {
    running.resource_pool->stopping += running.cpus * sign;
  }
}

void Claims::charge_reserved_amounts(RunningClaim& running, int64_t sign) {
  for (ReservedAmount& reserved : reserved_amounts_) {
    const int64_t amount = share_in(running, reserved);
    if (amount == 0) continue;
    const ReservedAmount::Role role = reserved.counted_as(running.span, running.claim.started);
    if (role == ReservedAmount::Role::insider) reserved.insiders_hold += amount * sign;
    if (role != ReservedAmount::Role::outsider) continue;
    reserved.outsiders.held += amount * sign;
    change_occupancy(reserved.outsiders, running, amount, sign);
  }
}

void Claims::charge_allocations(RunningClaim& running, int64_t sign) {
  if (running.resource_pool == nullptr) return;
  for (const Allocation& allocation : running.allocations) {
    SlotState& slot = *allocation.slot;
    if (sign > 0) {
      take_beside(slot.fences, allocation.want, running.ends);
      move_in(slot, {running.ends, running.claim.id, &running, allocation.want});
    } else {
      move_out(slot, running.ends, running.claim.id);
    }
    if (slot.device_users.empty()) continue;
    for (const ClaimPart& part : running.claim.parts) {
      if (part.slot == slot.spec->id && part.machine == slot.host->machine.name) use_devices(slot, part, sign);
    }
  }
  charge_reserved_amounts(running, sign);
  const int64_t cpus = running.cpus * sign;
  Guarantee& resource_pool = *running.resource_pool;
  const bool was_owed = resource_pool.is_owed();
  resource_pool.allocated += cpus;
  if (resource_pool.is_owed() != was_owed) order_.touch(resource_pool);
  if (running.owner == nullptr) return;
  running.owner->cpus += cpus;
  order_.touch(running.owner);
  order_.touch_parties(*running.line);
}

void Claims::find_allocations(RunningClaim& running) {
  const Claim& claim = running.claim;
  running.allocations.clear();
  for (const ClaimPart& part : claim.parts) {
    Host* host = hosts_.find(part.machine);
    if (host == nullptr) strays_.emplace(part.machine, claim.id);
    SlotState* slot = host == nullptr ? nullptr : host->slot(part.slot);
    if (slot == nullptr) continue;
    Amounts want = slot->kind->amounts_of(part.resources);
    pin_as_held(*slot, part, want);
    if (!slot->spec->partitionable) std::copy_n(slot->kind->capacity.begin(), want.size() - 1, want.begin());
    running.allocations.push_back({slot, std::move(want)});
  }
  // A claim that was never amended has just the tokens that it started with, and those it took as an outsider.
  if (claim.revision > 0 && claim.facts.reservation.empty())
    running.span.reservation = magnet_for(context_, claim, claim.charged);
  running.resource_pool = &guarantees_.of(claim.facts.resource_pool);
  running.owner = order_.owner_of(*running.line, claim.submitter, claim.job.cluster, context_.now);
}

ChargesPtr Claims::shared_charges_of(const Claim& claim) {
  std::string key = wire::encode(claim.facts);
  for (const auto& [resource, amount] : claim.charged) {
    wire::put_bytes(key, kResourceField, resource);
    wire::put_varint(key, kResourceField, static_cast<uint64_t>(amount.ticks));
  }
  return shared_charges_.get(key, [&] { return ledger_.charges_for(claim.facts, claim.charged, context_.now); });
}

void Claims::set_terms(RunningClaim& running) {
  const Claim& claim = running.claim;
  running.span = preemption_.span_of(claim.facts);
  running.wants_user_alone = has_exclusive_users(*context_.rules, claim.facts.partition);
  running.ends = end_of(claim.started, running.span.length);
  running.preemptable_at = preemption_.preemptable_from(claim);
  running.reclaimable =
      running.stopping || running.preemptable_at <= context_.now || preemption_.takes_back_at_once() ||
      std::ranges::any_of(running.charges->items, [](const Charge& charge) { return charge.counter->recalls; });
  if (running.preemptable_at > context_.now && running.preemptable_at != kForever) {
    reclaimable_from_.emplace(running.preemptable_at, claim.id);
  }
  usage_.begin(claim.id, *running.line, fair_share_rate(*context_.rules, claim.facts, running.charges->billing),
               claim.started, context_.now);
}

// It may have taken the place of a promise, or of a claim that nobody could preempt.
void Claims::wake_preemptors(const RunningClaim& running) {
  if (!running.reclaimable) return;
  for (const Charge& charge : running.charges->items) wait_lists_.wake_preemptors(*charge.counter);
}

void Claims::take_off(RunningClaim& running) {
  occupy(running, -1);
  reclaimable_from_.erase({running.preemptable_at, running.claim.id});
  if (!strays_.empty()) {
    for (const ClaimPart& part : running.claim.parts) strays_.erase({part.machine, running.claim.id});
  }
  note_freed(running);
}

void Claims::mark_reclaimable(RunningClaim& running, bool stopping) {
  charge_reclaimable(running, -1);
  running.reclaimable = true;
  running.stopping = stopping;
  charge_reclaimable(running, 1);
  if (context_.settings().preemption.type != PreemptType::none || preemption_.takes_back_at_once()) note_freed(running);
}

void Claims::occupy(RunningClaim& running, int64_t sign) {
  charge_counters(running, sign);
  charge_allocations(running, sign);
  charge_reclaimable(running, sign);
}

void Claims::note_freed(const RunningClaim& running) {
  wait_lists_.note_news();
  if (!hosts_.is_classified()) return;
  for (const Charge& charge : running.charges->items) wait_lists_.note_freed(*charge.counter);
  for (const Allocation& allocation : running.allocations) wait_lists_.note_freed(*allocation.slot);
  for (ReservedAmount& reserved : reserved_amounts_) {
    if (reserved.binding && share_in(running, reserved) > 0) wait_lists_.note_freed(reserved);
  }
}

RunningClaim Claims::stand_in(const Candidate& candidate, const Allocations& allocations, ChargesPtr charges,
                              ClaimId id) const {
  Tres charged = options_.charged_on(candidate, allocations);
  const int64_t cpus = amount_of(charged, "cpu").ticks;
  std::vector<ClaimPart> parts;
  parts.reserve(allocations.size());
  for (const Allocation& allocation : allocations)
    parts.push_back({allocation.slot->host->machine.name, allocation.slot->spec->id});
  return {.claim = {.id = id,
                    .facts = candidate.terms->facts,
                    .parts = std::move(parts),
                    .charged = std::move(charged),
                    .started = context_.now},
          .cpus = cpus,
          .span = candidate.terms->span,
          .ends = end_of(context_.now, candidate.terms->span.length),
          .charges = std::move(charges),
          .wants_user_alone = candidate.terms->wants_user_alone,
          .allocations = allocations,
          .resource_pool = &guarantees_.of(candidate.terms->facts.resource_pool)};
}

const Claim& Claims::grant(Candidate& candidate, const Allocations& allocations, ChargesPtr charges) {
  const Group& group = *candidate.group;
  while (claims_.contains(ClaimId{next_claim_})) ++next_claim_;
  const ClaimId id{next_claim_++};
  RunningClaim& running = claims_.emplace(id, stand_in(candidate, allocations, std::move(charges), id)).first->second;
  Claim& claim = running.claim;
  claim.submitter = group.submitter();
  claim.job.cluster = group.cluster;
  claim.drawn = claim.facts.reservation != group.shape->request.facts.reservation;
  claim.reservation_groups = group.shape->request.reservation_groups;
  for (size_t i = 0; i < allocations.size(); ++i) {
    claim.parts[i].resources = allocations[i].slot->kind->tres_of(allocations[i].want);
    claim.parts[i].devices = pick_devices(allocations[i]);
    lend_devices(*allocations[i].slot, candidate.wants(), claim.parts[i].devices);
    claim.parts[i].tasks = allocations[i].tasks;
  }
  if (const Qos* qos = candidate.terms->preemptor.qos; qos != nullptr && qos->preempts_within)
    claim.priority = order_.priority_among_peers(candidate, options_.charged_on(candidate, {}), context_.now);
  const MachineTokens* by_machine = candidate.terms->match->fit_of(*allocations.front().slot->kind)->tokens.get();
  claim.limits = by_machine != nullptr ? by_machine->limits : candidate.terms->match->limits;
  if ((claim.limits.empty() && !candidate.terms->tokens->empty()) || claim.limits.find('|') != std::string::npos)
    claim.limits = format_limit_list(claim.charged);
  running.line = candidate.terms->line;
  running.owner = candidate.owner->promoted
                      ? order_.owner_of(*running.line, claim.submitter, group.cluster, context_.now)
                      : candidate.owner;
  set_terms(running);
  occupy(running, 1);
  wake_preemptors(running);
  return claim;
}

void Claims::hold(const Claim& claim) {
  const auto [at, is_new] = claims_.try_emplace(claim.id);
  RunningClaim& running = at->second;
  if (!is_new && running.claim == claim) return;
  if (!is_new) take_off(running);
  running.claim = claim;
  if (std::ranges::any_of(claim.parts, takes_part_of_a_gpu, &ClaimPart::resources)) hosts_.count_gpus_singly();
  running.cpus = amount_of(claim.charged, "cpu").ticks;
  running.charges = shared_charges_of(claim);
  running.line = &usage_.line_for(claim.facts);
  if (running.line->unrecorded.erase(claim.id) > 0) wait_lists_.note_freed(budgets_.respend(*running.line));
  set_terms(running);
  if (hosts_.is_classified()) find_allocations(running);
  occupy(running, 1);
  wake_preemptors(running);
  wait_lists_.note_news();
}

void Claims::release(ClaimId id, int64_t joules) {
  const auto found = claims_.find(id);
  if (found == claims_.end()) return;
  RunningClaim& running = found->second;
  take_off(running);
  if (usage_.end(id, context_.now) && running.charges->budgeted) {
    running.line->unrecorded[id] = {running.claim.charged, running.claim.started, context_.now, joules};
    wait_lists_.note_freed(budgets_.respend(*running.line));
  }
  claims_.erase(found);
}

void Claims::stop(ClaimId id) {
  const auto found = claims_.find(id);
  if (found != claims_.end() && !found->second.stopping) mark_reclaimable(found->second, true);
}

void Claims::name_job(ClaimId id, JobId job, int32_t attempt) {
  const auto found = claims_.find(id);
  if (found == claims_.end()) return;
  found->second.claim.job = job;
  found->second.claim.attempt = attempt;
}

const Claim* Claims::find(ClaimId id) const {
  const auto found = claims_.find(id);
  return found == claims_.end() ? nullptr : &found->second.claim;
}

void Claims::clear_derived() {
  for (auto& [id, running] : claims_) {
    running.allocations.clear();
    running.owner = nullptr;
    running.resource_pool = nullptr;
  }
  strays_.clear();
}

void Claims::place_all() {
  for (auto& [id, running] : claims_) {
    charge_reclaimable(running, -1);
    find_allocations(running);
    charge_allocations(running, 1);
    charge_reclaimable(running, 1);
  }
}

void Claims::recharge_all() {
  reclaimable_from_.clear();
  reclaimable_ = 0;
  shared_charges_.clear();
  for (auto& [id, running] : claims_) {
    running.charges = shared_charges_of(running.claim);
    set_terms(running);
    occupy(running, 1);
  }
}

void Claims::place_strays(Host& host) {
  const std::string& name = host.machine.name;
  for (auto at = strays_.lower_bound({name, ClaimId{}}); at != strays_.end() && at->first == name;) {
    RunningClaim& running = claims_.at(at->second);
    at = strays_.erase(at);
    occupy(running, -1);
    find_allocations(running);
    occupy(running, 1);
  }
}

void Claims::mark_due_reclaimable() {
  while (!reclaimable_from_.empty() && reclaimable_from_.begin()->first <= context_.now) {
    RunningClaim& running = claims_.at(reclaimable_from_.begin()->second);
    reclaimable_from_.erase(reclaimable_from_.begin());
    mark_reclaimable(running, running.stopping);
  }
}

bool Claims::has_victims(const Preemptor& preemptor, int64_t cpus) const {
  return reclaimable_ > 0 &&
         (preemptor.qos != nullptr || preemptor.partition_tier || preemptor.for_reserve || preemptor.is_owed(cpus));
}

}  // namespace allot::negotiator::scheduling
