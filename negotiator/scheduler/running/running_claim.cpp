#include "negotiator/scheduler/running/running_claim.h"

#include <algorithm>

#include "config/rules/access.h"
#include "config/rules/held_tokens.h"

namespace allot::negotiator::scheduling {

int64_t share_in(const RunningClaim& running, const ReservedAmount& reserved) {
  if (reserved.token != nullptr) return running.charges->amount_on(*reserved.token);
  // A closed machine is no part of what outsiders share, but a reservation's own jobs count wherever they run.
  const bool is_own = reserved.reservation != nullptr && reserved.reservation == running.span.reservation;
  Total amount = 0;
  for (const Allocation& allocation : running.allocations) {
    const SlotClass& kind = *allocation.slot->kind;
    if ((is_own || allocation.slot->indexed) && std::find(kind.reserved_amounts.begin(), kind.reserved_amounts.end(),
                                                          &reserved) != kind.reserved_amounts.end()) {
      amount += allocation.want[kind.column(reserved.id)];
    }
  }
  return narrowed(amount);
}

const Reservation* magnet_for(const Context& context, const Claim& claim, const Tres& tokens) {
  if (context.layout->policy().accounts.reservations.empty()) return nullptr;
  JobFacts facts = claim.facts;
  if (claim.drawn) facts.reservation.clear();
  for (const Reservation* magnet :
       config::reservations_attracting(*context.layout, facts, tokens, claim.reservation_groups, context.now)) {
    if (magnet->nodes.empty() && config::tokens_in(magnet->resources) == magnet->resources) return magnet;
  }
  return nullptr;
}

bool is_borrower(const Preemptor& preemptor, const RunningClaim& running) {
  return running.resource_pool != preemptor.resource_pool && running.resource_pool->borrowed() > 0;
}

bool outranks(const PreemptionRules& rules, const Preemptor& preemptor, const RunningClaim& running) {
  return running.preemptable_at != kForever && rules.stands_above(preemptor, running.claim.facts);
}

bool is_peer(const Preemptor& preemptor, const RunningClaim& running) {
  return preemptor.qos != nullptr && preemptor.qos->preempts_within && running.claim.facts.qos == preemptor.qos->name;
}

Amounts room_after_preempting(const PreemptionRules& rules, const Preemptor& preemptor, const SlotState& slot) {
  Amounts room = slot.free;
  if (slot.reclaimable == 0) return room;
  for (const Tenant& tenant : slot.tenants) {
    const RunningClaim& running = *tenant.running;
    if (running.reclaimable && (running.stopping || outranks(rules, preemptor, running) ||
                                is_peer(preemptor, running) || (preemptor.for_reserve && running.span.preemptable) ||
                                (preemptor.is_owed(0) && is_borrower(preemptor, running)))) {
      add(room, tenant.amounts);
    }
  }
  return room;
}

}  // namespace allot::negotiator::scheduling
