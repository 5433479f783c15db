// Whether one job of a bid can start now, and where.
#pragma once

#include "negotiator/scheduler/pool.h"

namespace allot::negotiator::scheduling {

struct Attempt {
  Seats seats;  // empty if it is blocked
  TariffPtr tariff;
  Block block;
  std::vector<Gate> watch;  // caps that shut some ways, or keep it from an earmark
  bool capped = false;      // its own reservation does the same
  bool restless = false;    // it failed on the machines that it chose, and any change may make it choose others
};

// Tests obstacles, caps, tokens and machines, in that order. It charges nothing.
//
// Of the slots with room it takes the job's highest rank, then the lightest machine, then one that leaves a CPU beside
// each idle GPU, and then the tightest fit.
Attempt attempt(Pool& pool, Bid& bid);
// The last step alone.
Attempt attempt_machines(Pool& pool, Bid& bid);

// The shut gate, if any, that keeps an earmark from using a way. The tokens that every way needs are planned for.
const Gate* cap_on(const Bid& bid, const Way& way);

// What keeps a job from tokens that are free: a reservation, or an earmark.
std::optional<Block> withheld_token(Pool& pool, const Bid& bid, const Gate& gate);

}  // namespace allot::negotiator::scheduling
