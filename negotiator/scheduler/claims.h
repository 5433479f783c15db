// Charging claims to counters, slots, keeps, resource pools and usage, and taking them off again.
#pragma once

#include "negotiator/scheduler/pool.h"

namespace allot::negotiator::scheduling {

// Makes a claim for one job of the bid on these seats, and charges it.
const Claim& grant_claim(Pool& pool, Bid& bid, const Seats& seats, TariffPtr tariff);
void hold_claim(Pool& pool, const Claim& claim);
void release_claim(Pool& pool, ClaimId id);
void stop_claim(Pool& pool, Running& running);

// The same charges but for usage, with nobody woken: for a promise.
Running stand_in(Pool& pool, const Bid& bid, const Seats& seats, TariffPtr tariff, ClaimId id);
void occupy(Pool& pool, Running& running, int64_t sign);
// Wakes whatever waits for something that the claim holds.
void freshen_holdings(Pool& pool, const Running& running);

void reprice_claims(Pool& pool);
void seat_claim(Pool& pool, Running& running);
void seat_strays(Pool& pool, Host& host);
void expose_due_claims(Pool& pool);

UsageTotal record_usage(Pool& pool, const UsageRecord& record);
// Gives the line that the claim counted on, if any.
UsageLine* forget_usage(Pool& pool, ClaimId id);

int64_t charge_to(const Tariff& tariff, const Counter& counter);
int64_t share_in(const Running& running, const Keep& keep);

}  // namespace allot::negotiator::scheduling
