// Charging claims to counters, slots, reserved amounts, resource pools and usage, and taking them off again.
#pragma once

#include <set>
#include <string>
#include <unordered_map>

#include "negotiator/scheduler/index/interned.h"
#include "negotiator/scheduler/limits/budgets.h"
#include "negotiator/scheduler/running/running_claim.h"
#include "negotiator/scheduler/waiting/order.h"
#include "negotiator/scheduler/waiting/slot_options.h"
#include "negotiator/scheduler/waiting/wait_lists.h"

namespace allot::negotiator::scheduling {

class Claims {
 public:
  // All that a claim is charged to, or that must hear when it ends.
  struct Owners {
    Ledger& ledger;
    Usage& usage;
    Budgets& budgets;
    Guarantees& guarantees;
    Hosts& hosts;
    ReservedAmounts& reserved_amounts;
    Order& order;
    WaitLists& wait_lists;
  };

  Claims(ClaimId first, const Context& context, const PreemptionRules& preemption, const SlotOptions& options,
         const Owners& owners)
      : context_(context),
        preemption_(preemption),
        options_(options),
        ledger_(owners.ledger),
        usage_(owners.usage),
        budgets_(owners.budgets),
        guarantees_(owners.guarantees),
        hosts_(owners.hosts),
        reserved_amounts_(owners.reserved_amounts),
        order_(owners.order),
        wait_lists_(owners.wait_lists),
        next_claim_(static_cast<uint64_t>(first)) {}

  // Makes a claim for one job of the candidate, and charges it.
  const Claim& grant(Candidate& candidate, const Allocations& allocations, ChargesPtr charges);
  // These five are those of Scheduler.
  void hold(const Claim& claim);
  void name_job(ClaimId id, JobId job, int32_t attempt);
  void stop(ClaimId id);
  void release(ClaimId id, int64_t joules);
  const Claim* find(ClaimId id) const;
  const std::unordered_map<ClaimId, RunningClaim>& all() const { return claims_; }

  // For a promise: what a grant would charge, but for usage. occupy() charges it, or with -1 takes it off, and wakes
  // nobody.
  RunningClaim stand_in(const Candidate& candidate, const Allocations& allocations, ChargesPtr charges,
                        ClaimId id) const;
  void occupy(RunningClaim& running, int64_t sign);

  // Charges every claim to a ledger that has been reset.
  void recharge_all();
  // The first forgets which slots they are on, and the second finds and charges those again.
  void clear_derived();
  void place_all();
  // Places the claims that were held before their machine was known.
  void place_strays(Host& host);

  // Marks the claims whose exempt time is over.
  void mark_due_reclaimable();
  WallTime next_reclaimable() const { return reclaimable_from_.empty() ? kForever : reclaimable_from_.begin()->first; }
  int64_t reclaimable() const { return reclaimable_; }
  // A quick test that never says no to a job that could preempt.
  bool has_victims(const Preemptor& preemptor, int64_t cpus) const;

 private:
  ChargesPtr shared_charges_of(const Claim& claim);
  void set_terms(RunningClaim& running);
  void find_allocations(RunningClaim& running);
  void charge_allocations(RunningClaim& running, int64_t sign);
  void charge_reserved_amounts(RunningClaim& running, int64_t sign);
  void charge_reclaimable(const RunningClaim& running, int64_t sign);
  void mark_reclaimable(RunningClaim& running, bool stopping);
  void take_off(RunningClaim& running);
  // Tells whatever waits for something that the claim holds.
  void note_freed(const RunningClaim& running);
  void wake_preemptors(const RunningClaim& running);

  const Context& context_;
  const PreemptionRules& preemption_;
  const SlotOptions& options_;
  Ledger& ledger_;
  Usage& usage_;
  Budgets& budgets_;
  Guarantees& guarantees_;
  Hosts& hosts_;
  ReservedAmounts& reserved_amounts_;
  Order& order_;
  WaitLists& wait_lists_;

  uint64_t next_claim_;
  std::unordered_map<ClaimId, RunningClaim> claims_;
  Interned<const Charges> shared_charges_;  // by facts and amounts; only their items are kept up to date
  int64_t reclaimable_ = 0;
  std::set<std::pair<WallTime, ClaimId>> reclaimable_from_;
  std::set<std::pair<std::string, ClaimId>> strays_;  // by the machine that is not known
};

}  // namespace allot::negotiator::scheduling
