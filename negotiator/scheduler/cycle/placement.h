// Whether one job of a candidate can start now, and where.
#pragma once

#include <optional>

#include "negotiator/scheduler/cycle/obstacles.h"

namespace allot::negotiator::scheduling {

// It charges nothing.
class Placement {
 public:
  Placement(const Context& context, ReservedAmounts& reserved_amounts, const SlotOptions& options,
            const Obstacles& obstacles)
      : context_(context), reserved_amounts_(reserved_amounts), options_(options), obstacles_(obstacles) {}

  // Tests obstacles, caps, tokens and machines, in that order.
  //
  // Of the slots with room it takes the job's highest rank, then the lightest machine, then one that leaves a CPU
  // beside each idle GPU, and then the tightest fit.
  Attempt attempt(Candidate& candidate) const;
  // The last step alone.
  Attempt attempt_machines(Candidate& candidate) const;
  // What keeps a job from tokens that are free: a reservation, or an earmark.
  std::optional<Block> withheld_token(const Candidate& candidate, const Gate& gate) const;
  // That or a shut gate, for what it would be charged on some machines.
  std::optional<Block> charges_block(const Candidate& candidate, const Charges& charges) const;

 private:
  Attempt wait_for_token(Candidate& candidate, Block block) const;

  const Context& context_;
  ReservedAmounts& reserved_amounts_;
  const SlotOptions& options_;
  const Obstacles& obstacles_;
};

// The shut gate, if any, that keeps an earmark from using an option. The tokens that every option needs are planned
// for.
const Gate* cap_on(const Candidate& candidate, const SlotOption& option);

}  // namespace allot::negotiator::scheduling
