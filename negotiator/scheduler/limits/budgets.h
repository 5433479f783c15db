// What past use counts toward budgets, and how it is renewed: by decay, by the calendar and by an admin's reset.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "negotiator/scheduler/limits/usage.h"
#include "negotiator/scheduler/model/context.h"

namespace allot::negotiator::scheduling {

// Use is charged to payers, which are the keys of UsageTotal::spending: the job's QoS, its partition's QoS, and
// kAssociations for its user and accounts.
class Budgets {
 public:
  Budgets(const Context& context, Ledger& ledger, Usage& usage) : context_(context), ledger_(ledger), usage_(usage) {}

  // Follows new rules, or a new period, before the claims are charged again. The ledger must be empty.
  void open();
  // For rules that differ in these users and accounts, who have used nothing.
  void note_members(const Accounts& changed);
  // These bring the counters in step with past use, and return those that may have gained room.
  std::vector<Counter*> respend(UsageLine& line);
  std::vector<Counter*> respend_all();
  // When respend_all() is due, and when open() is.
  WallTime next_decay() const { return next_decay_; }
  WallTime period_end() const { return period_end_; }

  void add_spending(UsageLine& line, const Holding& holding) const;
  // What the line's user and accounts have spent by now, or the part of that which one running claim adds.
  TresSeconds spent_by_association(const UsageLine& line) const;
  TresSeconds spent_by_association(const UsageLine& line, const Holding& holding) const;

  // Clears whatever use of the line goes back before the present period.
  void renew(UsageLine& line);
  // The rules must be set again afterwards.
  void reset(const std::set<config::UsageReset>& resets);
  // The totals that were cleared since the last call.
  std::vector<UsageTotal> take_reset_totals();

  // Whether the budget gets anything back without an admin, and when it next gets all.
  bool is_renewed(const config::Rule& budget) const;
  WallTime next_renewal(const config::Rule& budget) const;

 private:
  std::vector<std::string> payers_of(const JobFacts& facts) const;
  bool is_exempt(const std::string& payer) const;
  bool decays(const std::string& payer) const;
  WallTime counted_from(const std::string& payer) const;
  void decay_until(const std::string& payer, Spending& spending, WallTime time) const;
  void pay(const std::string& payer, Spending& spending, const Holding& holding) const;
  Spending stored_spending(const UsageLine& line, const std::string& payer) const;
  TresSeconds spent_from(const UsageLine& line, const std::string& payer, WallTime time) const;
  void clear_spending(UsageLine& line, const std::string& payer, WallTime since);
  void step_decay();

  const Context& context_;
  Ledger& ledger_;
  Usage& usage_;
  bool has_budgets_ = false;
  WallTime as_of_;  // the counters have taken in decay until then
  WallTime next_decay_ = kForever;
  WallTime period_end_ = kForever;
  std::set<JobFacts> cleared_;
};

}  // namespace allot::negotiator::scheduling
