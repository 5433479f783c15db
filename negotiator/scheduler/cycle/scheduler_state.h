// All that the scheduler knows, each piece with its owner. Machines, groups, claims and usage are told to it, and the
// ledger follows at once. Everything else is derived: outdate() throws it away, and advance_to() makes it again.
#pragma once

#include <memory>
#include <optional>

#include "negotiator/scheduler/cycle/placement.h"
#include "negotiator/scheduler/running/claims.h"
#include "negotiator/scheduler/running/earmarks.h"
#include "negotiator/scheduler/running/promises.h"
#include "negotiator/scheduler/running/token_requests.h"
#include "negotiator/scheduler/waiting/groups.h"

namespace allot::negotiator::scheduling {

// An owner refers only to owners before it. The methods here are the changes that concern several of them.
class SchedulerState {
  Context context_;

 public:
  SchedulerState(std::shared_ptr<const config::Rulebook> rules, ClaimId first_claim, WallTime start);
  SchedulerState(const SchedulerState&) = delete;

  const Context& context = context_;

  Ledger ledger;
  Usage usage;
  Budgets budgets{context, ledger, usage};
  Guarantees guarantees;
  PreemptionRules preemption{context, guarantees};

  Hosts hosts;
  ReservedAmounts reserved_amounts;

  SlotOptions options{context, hosts, ledger};
  Order order;
  WaitLists wait_lists{context, hosts};
  Shares shares;
  Shapes shapes{context, hosts, usage, preemption, shares};
  Groups groups{context, hosts, usage, reserved_amounts, shapes, options, order, wait_lists};

  Claims claims;
  Promises promises;
  Earmarks earmarks{wait_lists};
  TokenRequests token_requests{wait_lists};

  Obstacles obstacles{context, hosts, options};
  Placement placement{context, reserved_amounts, options, obstacles};

  // Whether one job of the candidate can start now. What is earmarked for a job in one of its partitions does not keep
  // it from starting in another.
  Attempt attempt(Candidate& candidate) {
    return earmarks.without([&](const Earmark& earmark) { return earmark.group == candidate.group->serial; },
                            [&] { return placement.attempt(candidate); });
  }

  // Moves the clock, and does nothing else.
  void set_time(WallTime now) { context_.now = now; }
  // Moves the clock, does what has fallen due, and makes again whatever is outdated. The classes will also suit
  // `guest`.
  SchedulerState& advance_to(WallTime now, const Shape* guest = nullptr);
  // When that will next have something to do.
  WallTime next_deadline() const;
  void follow_clock(Now now);
  void begin_pass() { ++context_.pass; }

  // Empties the ledger, and charges every claim again.
  void set_rules(std::shared_ptr<const config::Rulebook> rules);
  // For rules under which every job is counted as before.
  void swap_rules(std::shared_ptr<const config::Rulebook> rules);
  // Whether some QoS has the flag NoReserve, so that its jobs get no earmarks.
  bool has_qos_without_earmarks() const { return has_qos_without_earmarks_; }

  void set_machine(const Machine& machine, bool open);
  void set_machine_open(Host& host, bool open);
  void remove_machine(const std::string& name);

  void set_demand(const std::string& submitter, const Demand& demand);
  // Fills in a group, and outdates the classes if they are too coarse for it.
  void describe(Group& group, const Demand& demand);
  void set_count(Group& group, int64_t count);
  void remove_group(Group& group);

  UsageTotal add_usage(const UsageRecord& record);
  // Gives the line that the claim counted on, if any.
  UsageLine* drop_usage(ClaimId claim);
  void restore_usage(UsageTotal total);

 private:
  void outdate();
  void rebuild();
  void share_out_cores();
  void after_opening_or_closing();
  void touch_owners(UsageLine& line);

  std::optional<Now> clocks_;        // as follow_clock() was last told them
  WallTime recharge_at_ = kForever;  // a dated cap or a budget's period then begins or ends
  WallTime derived_at_{};            // a clock that is put back past this may have undone what was true then
  bool has_qos_without_earmarks_ = false;
};

}  // namespace allot::negotiator::scheduling
