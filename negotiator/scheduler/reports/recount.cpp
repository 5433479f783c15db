#include "negotiator/scheduler/reports/recount.h"

#include "schema/resources/amount.h"

namespace allot::negotiator::scheduling {
namespace {

// From the rulebook and the claims alone, and not from their charges.
void recount_counters(SchedulerState& state) {
  struct Sums {
    Total held = 0;
    Total reclaimable = 0;
    Total stopping = 0;
    size_t claims = 0;
    std::set<std::string_view> machines;
  };
  std::unordered_map<std::string, Sums> sums;
  int64_t reclaimable = 0;
  for (const auto& [id, running] : state.claims.all()) {
    std::set<std::string> seen;
    for (const config::Rule& rule :
         state.context.rules->rules_for(running.claim.facts, running.claim.charged, state.context.now)) {
      if (rule.stage != config::Stage::running || rule.counter.empty() || !rule.wanted ||
          !seen.insert(rule.counter).second)
        continue;
      Sums& sum = sums[rule.counter];
      sum.held += rule.wanted->ticks;
      if (config::counts_machines_once(rule)) {
        for (const ClaimPart& part : running.claim.parts) sum.machines.insert(part.machine);
        sum.held = Amount::whole(std::ssize(sum.machines)).ticks;
      }
      sum.reclaimable += running.reclaimable ? rule.wanted->ticks : 0;
      sum.stopping += running.stopping ? rule.wanted->ticks : 0;
      ++sum.claims;
    }
    reclaimable += running.reclaimable ? 1 : 0;
  }
  ALLOT_INVARIANT(reclaimable == state.claims.reclaimable());
  for (const auto& entry : sums) ALLOT_INVARIANT(state.ledger.find(entry.first) != nullptr);
  std::unordered_map<const Counter*, Total> spent;
  for (const auto& entry : state.usage.lines()) {
    for (const Charge& charge : entry.second.spent) spent[charge.counter] += charge.amount;
  }
  for (const auto& [name, counter] : state.ledger.counters()) {
    const Sums& sum = sums[name];
    ALLOT_INVARIANT(counter.occupancy.held == sum.held && counter.reclaimable == sum.reclaimable &&
                    counter.stopping == sum.stopping);
    ALLOT_INVARIANT(counter.occupancy.tenants.size() == (counter.planned ? sum.claims : 0));
    ALLOT_INVARIANT(counter.token || counter.elsewhere == spent[&counter]);
  }
}

void recount_slots(SchedulerState& state) {
  std::unordered_map<const SlotState*, size_t> parts;
  for (const auto& [id, running] : state.claims.all()) {
    for (const ClaimPart& part : running.claim.parts) {
      if (Host* host = state.hosts.find(part.machine)) ++parts[host->slot(part.slot)];
    }
  }
  for (const auto& [name, host] : state.hosts.all()) {
    for (const SlotState& slot : host.slots) {
      Amounts free = slot.kind->whole_of(*slot.spec);
      int64_t reclaimable = 0;
      for (const Tenant& tenant : slot.tenants) {
        add(free, tenant.amounts, -1);
        reclaimable += tenant.running->reclaimable ? 1 : 0;
      }
      ALLOT_INVARIANT(free == slot.free && reclaimable == slot.reclaimable && slot.tenants.size() == parts[&slot]);
      ALLOT_INVARIANT(slot.indexed == host.open);
      ALLOT_INVARIANT(!slot.indexed || slot.kind->best.has_room(slot.free));
    }
  }
}

void recount_shares(SchedulerState& state) {
  std::unordered_map<const Guarantee*, int64_t> allocated;
  for (const auto& [id, running] : state.claims.all())
    allocated[running.resource_pool] += amount_of(running.claim.charged, "cpu").ticks;
  for (const auto& [resource_pool, cpus] : allocated) ALLOT_INVARIANT(resource_pool->allocated == cpus);
  for (const ReservedAmount& reserved : state.reserved_amounts) {
    std::map<ReservedAmount::Role, Total> held;
    for (const auto& [id, running] : state.claims.all())
      held[reserved.counted_as(running.span, running.claim.started)] += share_in(running, reserved);
    ALLOT_INVARIANT(reserved.outsiders.held == held[ReservedAmount::Role::outsider] &&
                    reserved.insiders_hold == held[ReservedAmount::Role::insider]);
  }
}

void recount_groups(const SchedulerState& state) {
  std::unordered_map<const Group*, int64_t> promised;
  for (const Promise& promise : state.promises.all()) ++promised[promise.group];
  for (const auto& [key, group] : state.groups.all()) {
    ALLOT_INVARIANT(group.promised == promised[&group] && group.promised <= group.count);
    for (const Candidate& candidate : group.candidates) {
      const bool is_somewhere = candidate.parked.list() != nullptr || candidate.is_watching();
      ALLOT_INVARIANT(group.count == 0 ? !is_somewhere : is_somewhere || candidate.obstacle() != nullptr);
    }
  }
}

}  // namespace

void check_against_recount(SchedulerState& state) {
  recount_counters(state);
  recount_groups(state);
  if (!state.hosts.is_classified()) return;
  recount_slots(state);
  recount_shares(state);
}

}  // namespace allot::negotiator::scheduling
