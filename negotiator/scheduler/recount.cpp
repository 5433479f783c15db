#include "negotiator/scheduler/recount.h"

#include "negotiator/scheduler/claims.h"
#include "schema/resources/amount.h"

namespace allot::negotiator::scheduling {
namespace {

// From the rulebook and the claims alone, and not from their tariffs.
void recount_counters(Pool& pool) {
  struct Sums {
    Total held = 0;
    Total exposed = 0;
    Total stopping = 0;
    size_t claims = 0;
  };
  std::unordered_map<std::string, Sums> sums;
  int64_t exposed = 0;
  for (const auto& [id, running] : pool.claims) {
    std::set<std::string> seen;
    for (const config::Rule& rule : pool.rules->rules_for(running.claim.facts, running.claim.charged, pool.now)) {
      if (rule.stage != config::Stage::running || rule.counter.empty() || !rule.wanted ||
          !seen.insert(rule.counter).second)
        continue;
      Sums& sum = sums[rule.counter];
      sum.held += rule.wanted->ticks;
      sum.exposed += running.exposed ? rule.wanted->ticks : 0;
      sum.stopping += running.stopping ? rule.wanted->ticks : 0;
      ++sum.claims;
    }
    exposed += running.exposed ? 1 : 0;
  }
  ALLOT_INVARIANT(exposed == pool.exposed_claims);
  for (const auto& entry : sums) ALLOT_INVARIANT(pool.ledger.find(entry.first) != nullptr);
  std::unordered_map<const Counter*, Total> spent;
  for (const auto& entry : pool.usage.lines()) {
    for (const Charge& charge : entry.second.spent) spent[charge.counter] += charge.amount;
  }
  for (const auto& [name, counter] : pool.ledger.counters()) {
    const Sums& sum = sums[name];
    ALLOT_INVARIANT(counter.stock.held == sum.held && counter.exposed == sum.exposed &&
                    counter.stopping == sum.stopping);
    ALLOT_INVARIANT(counter.stock.tenants.size() == (counter.planned ? sum.claims : 0));
    ALLOT_INVARIANT(counter.token || counter.elsewhere == spent[&counter]);
  }
}

void recount_slots(Pool& pool) {
  std::unordered_map<const SlotState*, size_t> parts;
  for (const auto& [id, running] : pool.claims) {
    for (const ClaimPart& part : running.claim.parts) {
      if (Host* host = pool.hosts.find(part.machine)) ++parts[host->slot(part.slot)];
    }
  }
  for (const auto& [name, host] : pool.hosts.all()) {
    for (const SlotState& slot : host.slots) {
      Row free = slot.kind->row_of(slot.spec->capacity);
      int64_t exposed = 0;
      for (const Tenant& tenant : slot.tenants) {
        add(free, tenant.amounts, -1);
        exposed += tenant.running->exposed ? 1 : 0;
      }
      ALLOT_INVARIANT(free == slot.free && exposed == slot.exposed && slot.tenants.size() == parts[&slot]);
      ALLOT_INVARIANT(slot.indexed == host.open);
      ALLOT_INVARIANT(!slot.indexed || slot.kind->best.has_room(slot.free));
    }
  }
}

void recount_shares(const Pool& pool) {
  std::unordered_map<const Guarantee*, int64_t> allocated;
  for (const auto& [id, running] : pool.claims)
    allocated[running.resource_pool] += amount_of(running.claim.charged, "cpu").ticks;
  for (const auto& [resource_pool, cpus] : allocated) ALLOT_INVARIANT(resource_pool->allocated == cpus);
  for (const Keep& keep : pool.keeps) {
    std::map<Keep::Role, Total> held;
    for (const auto& [id, running] : pool.claims)
      held[keep.role_of(running.stay, running.claim.started)] += share_in(running, keep);
    ALLOT_INVARIANT(keep.outsiders.held == held[Keep::Role::outsider] &&
                    keep.insiders_hold == held[Keep::Role::insider]);
  }
}

void recount_groups(const Pool& pool) {
  std::unordered_map<const Group*, int64_t> promised;
  for (const Promise& promise : pool.promises) ++promised[promise.group];
  for (const auto& [key, group] : pool.groups) {
    ALLOT_INVARIANT(group.promised == promised[&group] && group.promised <= group.count);
    for (const Bid& bid : group.bids) {
      const bool is_somewhere = bid.parked.list() != nullptr || bid.is_watching();
      ALLOT_INVARIANT(group.count == 0 ? !is_somewhere : is_somewhere || bid.obstacle() != nullptr);
    }
  }
}

}  // namespace

void check_against_recount(Pool& pool) {
  recount_counters(pool);
  recount_groups(pool);
  if (pool.outdated) return;
  recount_slots(pool);
  recount_shares(pool);
}

}  // namespace allot::negotiator::scheduling
