// Where an uneven job can start now, or what keeps it from that, or from ever starting.
#pragma once

#include <functional>
#include <optional>

#include "negotiator/scheduler/waiting/dealer.h"

namespace allot::negotiator::scheduling {

// Whether it would take one machine, any that holds it, before several.
bool prefers_one_machine(const Candidate& candidate);

using ChargesBlock = std::function<std::optional<Block>(const Charges&)>;

Attempt place_unevenly(const Context& context, const SlotOptions& options, const Candidate& candidate,
                       const ChargesBlock& charges_block);

struct EmptyPoolFit {
  bool on_open_machines = false;
  bool on_known_machines = false;
  std::optional<Blocker> ruled_out;  // what stops it on machines that are large enough
};

// Whether it would start if nothing else ran.
EmptyPoolFit fit_in_empty_pool(const Context& context, const SlotOptions& options, const Candidate& candidate);

// The first rule that a job with these charges breaks alone.
std::optional<Objection> broken_alone(const ChargesPtr& charges);

}  // namespace allot::negotiator::scheduling
