// How much of a job's billing its limits, budgets and reports count.
#pragma once

#include <cmath>

#include "schema/resources/amount.h"

namespace allot {

// Rounded down as in Slurm, except for a job with a part of a GPU, which could otherwise cost nothing.
inline double counted_billing(double billing, const Tres& charged) {
  return amount_of(charged, "gres/gpu").ticks % Amount::kScale != 0 ? billing : std::floor(billing);
}

}  // namespace allot
