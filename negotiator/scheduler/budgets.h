// What past use counts toward budgets, and how it is renewed: by decay, by the calendar and by an admin's reset.
#pragma once

#include "negotiator/scheduler/pool.h"

namespace allot::negotiator::scheduling {

// Follows new rules, or a new period, before the claims are priced again. The ledger must be empty.
void open_budgets(Pool& pool);
// Brings the budgets in step with the line's past use.
void respend(Pool& pool, UsageLine& line);
void respend_all(Pool& pool);

void add_spending(const Pool& pool, UsageLine& line, const Stint& stint);
// What the line's user and accounts have spent by now, or the part of that which one running claim adds.
TresSeconds spent_by_association(const Pool& pool, const UsageLine& line);
TresSeconds spent_by_association(const Pool& pool, const Running& running);

// Clears whatever use of the line goes back before the present period.
void renew(Pool& pool, UsageLine& line);
// The rules must be set again afterwards.
void clear_usage(Pool& pool, const std::set<config::UsageReset>& resets);

// Whether the budget gets anything back without an admin, and when it next gets all.
bool is_renewed(const Pool& pool, const config::Rule& budget);
WallTime next_renewal(const Pool& pool, const config::Rule& budget);

}  // namespace allot::negotiator::scheduling
