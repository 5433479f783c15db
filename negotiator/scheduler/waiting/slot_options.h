// What a job would be given on a class of slot, and charged for it. That can be more than it asked for: all of a fixed
// slot, every CPU of a machine, a type of GPU, or tokens that depend on the machine.
#pragma once

#include <span>
#include <vector>

#include "negotiator/scheduler/waiting/group.h"

namespace allot::negotiator::scheduling {

class SlotOptions {
 public:
  SlotOptions(const Context& context, const Hosts& hosts, Ledger& ledger)
      : context_(context), hosts_(hosts), ledger_(ledger) {}

  // Empty if no slot of the class is large enough. The answer may point at `scratch`.
  std::span<const SlotOption> on(Candidate& candidate, const Fit& fit, SlotOption& scratch) const;
  // What an uneven job could be given of a slot that has so many of its units.
  std::vector<Amounts> with_units(const Candidate& candidate, const Fit& fit, int64_t units) const;

  // With no allocations, the least that the job can be charged.
  Tres charged_on(const Candidate& candidate, const Allocations& allocations) const;
  ChargesPtr charges_on(const Candidate& candidate, const Allocations& allocations) const;

 private:
  std::vector<Amounts> given_amounts(const Candidate& candidate, const Fit& fit, Amounts asked) const;
  Tres with_tokens_and_billing(const Candidate& candidate, Tres charged, const Fit* first, int64_t machines) const;
  bool is_plain(const Candidate& candidate, const Fit& fit, const Amounts& asked) const;

  const Context& context_;
  const Hosts& hosts_;
  Ledger& ledger_;
};

inline const Charges& charges_of(const Candidate& candidate, const SlotOption& option) {
  return option.charges != nullptr ? *option.charges : *candidate.charges;
}

// The first of `ordered` that make up the job: one on each machine, and on every machine that it requires by name.
// Empty if there are not enough.
Allocations take_machines(const Candidate& candidate, const std::vector<Allocation>& ordered);

}  // namespace allot::negotiator::scheduling
