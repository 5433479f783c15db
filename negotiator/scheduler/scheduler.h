// Decides which waiting jobs get which resources. It knows no session, lease or disk: the negotiator's core tells it
// what exists, and `allot simulate` does the same from a log.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/rulebook.h"
#include "negotiator/scheduler/model/decisions.h"
#include "negotiator/scheduler/model/token_supply.h"
#include "negotiator/scheduler/model/told_state.h"
#include "schema/proto/report.h"
#include "schema/proto/tokens.h"
#include "schema/proto/usage.h"

namespace allot::negotiator {
namespace scheduling {
class SchedulerState;
}

// A claim is charged from its grant, or from hold(), until release(), whether or not its machine or group is known.
class Scheduler {
 public:
  // Claims are numbered upward from `first_claim`.
  Scheduler(std::shared_ptr<const config::Rulebook> rules, ClaimId first_claim, WallTime now);
  ~Scheduler();

  // Rebuilds every counter from the claims, and returns true, unless every job is counted as before.
  bool set_policy(std::shared_ptr<const config::Rulebook> rules, WallTime now);

  // Adds or replaces. A machine that is not `open` (drained or away) keeps its claims and takes no more.
  void set_machine(const Machine& machine, bool open);
  void set_machine_open(const std::string& name, bool open);
  void remove_machine(const std::string& name);

  // Adds or replaces a group. With a count of zero it stays known, and gets nothing.
  void set_demand(const std::string& submitter, const Demand& demand);
  void set_count(const GroupKey& group, int64_t count);
  void remove_group(const GroupKey& group);
  void remove_groups_of(const std::string& submitter);
  struct WaitingJobs {
    const JobFacts* facts = nullptr;  // null if the group is not known
    int64_t count = 0;
  };
  WaitingJobs waiting_in(const GroupKey& group) const;

  // Charges a claim that already exists, past any limit, or replaces the one with its id.
  void hold(const Claim& claim, WallTime now);
  // An offer was accepted for this job.
  void name_job(ClaimId claim, JobId job, int32_t attempt);
  // The claim is being ended anyway, so it need not be made a victim.
  void mark_stopping(ClaimId claim);
  // Its time so far goes on counting as use until add_usage() or drop_usage() names the claim.
  // Its energy counts toward budgets at once, before its record of use arrives.
  void release(ClaimId claim, WallTime now, int64_t joules = 0);
  const Claim* find_claim(ClaimId claim) const;
  // Told of each claim just before it is released or replaced, with what it will go on being charged.
  using ClaimWatcher = std::function<void(const Claim& claim, const Tres& kept)>;
  void watch_claims(ClaimWatcher watcher) { watcher_ = std::move(watcher); }

  // A cycle gives its verdict, unless it is withdrawn first. What it is granted stays until hold() replaces the claim.
  void want_tokens(WantTokens request);
  void withdraw_want(ClaimId claim, uint64_t id);
  // The claim as hold() is to be given it, while it has been granted `more` that its queue has not yet added.
  Claim with_more_tokens(const Claim& claim, const Tres& more) const;
  // What is in the way of its requests, with the jobs that hold that.
  std::vector<Blocker> token_blockers(ClaimId claim, WallTime now) const;

  // To be told both clocks before each event. When the time of day has been stepped, usage neither decays nor accrues
  // for the step, and all that depends on the time is worked out again.
  void follow_clock(Now now);

  // Returns the changed total, for the store.
  UsageTotal add_usage(const UsageRecord& record);
  void drop_usage(ClaimId claim);
  void restore_usage(const UsageTotal& total);
  void reset_usage(const std::set<config::UsageReset>& resets, WallTime now);
  // The totals that an admin or the calendar has reset since the last call, for the store.
  std::vector<UsageTotal> take_reset_totals();

  // For a token (its bare name) that a licence server or a probe reports on. None is granted before the first call.
  // It costs the jobs that wait for the token, and nothing if the supply is as before.
  void set_supply(const std::string& token, TokenSupply supply);
  struct TokenTerms {
    std::optional<Amount> maximum;        // as it holds now
    const TokenSupply* supply = nullptr;  // null unless a licence server or a probe reports on it
  };
  TokenTerms token_terms(const std::string& token) const;
  // The total of one of the rules' counters, over running jobs and past use.
  Amount counter_total(const std::string& counter, WallTime now) const;

  // Does a bounded turn of work. It costs what has changed since the last one.
  Decisions cycle(WallTime now);
  // When a cycle could next decide something though nothing else has changed.
  std::optional<WallTime> next_deadline() const;

  // Each with its count as it now is.
  void for_each_demand(const std::function<void(const GroupKey&, const Demand&)>& visit) const;
  void for_each_machine(const std::function<void(const Machine&)>& visit) const;
  // Offers too, and in no order.
  void for_each_claim(const std::function<void(const Claim&)>& visit) const;
  std::vector<UsageTotal> usage_totals() const;

  // Copies a little more, and gives true once it has all. A pool that takes several turns may change between them.
  bool copy_some(ToldState& copy, CopyCursor& cursor, WallTime now) const;
  // For a copy of a pool in which some job has needed that, though it may have gone since.
  void count_gpus_singly();
  // For a group of a copy, just after its set_demand(). Groups are promoted in the order of these calls.
  void restore_standing(const GroupKey& key, const GroupStanding& standing);
  // The groups that have jobs waiting, the best first.
  std::vector<GroupKey> line(WallTime now) const;

  SlotList slots(WallTime now) const;
  LimitList limits(const ListLimits& query, WallTime now) const;
  Explanation explain(const std::string& submitter, const ExplainDemand& query, WallTime now) const;
  PriorityList priorities(WallTime now) const;
  ShareList shares(WallTime now) const;
  ResourcePoolList resource_pools() const;

  // Aborts unless every running total equals a recount.
  void check_invariants() const;

 private:
  // The reports are const to their caller, but each first brings what is derived up to date.
  std::unique_ptr<scheduling::SchedulerState> state_;
  ClaimWatcher watcher_;
};

}  // namespace allot::negotiator
