// Chooses the machines of an uneven job, and deals its units among them.
//
// It is given an outlook: what each slot offers now, at a later moment, once some victims have gone, or when it is
// empty. So starting a job, earmarking for it, preempting for it and finding that it can never run are one search.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "negotiator/scheduler/waiting/slot_options.h"

namespace allot::negotiator::scheduling {

// A rule that stops a job, and the most of its resource that it would allow.
struct Objection {
  std::string resource;
  int64_t most = 0;
};

// All but the first may be null. Whatever they allow of an amount, they must allow of a smaller one.
struct Outlook {
  // False if the slot is not to be used.
  std::function<bool(const SlotState&, Amounts& room)> room_of;
  std::function<bool(const SlotState&, const Amounts& want)> allows;
  // Of all the job's machines together.
  std::function<bool(ReservedAmount&, int64_t wanted)> admits;
  std::function<bool(const Gate& cap_on_nodes, int64_t new_machines)> admits_machines;
  std::function<std::optional<Objection>(const ChargesPtr&)> objection;
  // If it is set, a slot is passed over unless it is open, and has CPUs free or a tenant that ends by then.
  std::optional<WallTime> freed_by;
  bool takes_most = false;    // where the job gives a range of machines
  bool is_later = false;      // the room is that of a later moment
  bool prefers_idle = false;  // and not the tightest fit
};

struct Deal {
  Allocations allocations;  // in the order of the configuration; empty if the job does not fit
  ChargesPtr charges;       // null unless the outlook has an objection to ask
};

// A job takes its highest rank and then the lightest machines, and of those the fewest. If it says how many it wants,
// its units are dealt as evenly as they fit, and otherwise each machine is filled before the next.
class Dealer {
 public:
  Dealer(const SlotOptions& options, const Candidate& candidate);

  Deal deal(const Outlook& outlook);

 private:
  struct Offer {
    SlotState* slot = nullptr;
    const Fit* fit = nullptr;
    Amounts room;
    int64_t units = 0;
    bool required = false;
    bool strands_gpus = false;
  };
  using Offers = std::vector<const Offer*>;
  struct Hand {
    const Offer* offer = nullptr;
    int64_t units = 0;
    Amounts want;
  };
  using Hands = std::vector<Hand>;
  struct Range {
    int64_t fewest = 1;
    int64_t most = 1;
  };
  class Budget;

  bool find_want(const Offer& offer, int64_t units, const Budget& budget, Amounts& want);
  int64_t most_units(const Offer& offer, const Budget& budget);
  std::vector<Offer> gather_offers();
  bool goes_before(const Offer& a, const Offer& b) const;

  Deal best_of_choices(const std::vector<Offer>& offers);
  Deal widest(Offers offers);
  Deal within(Offers offers, Range range);
  Deal in_a_row(Offers offers, Range range);
  Hands take_in_order(std::span<const Offer*> offers, Range range);
  void even_out(Hands& hands);
  Deal settle(Hands hands);

  const SlotOptions& options_;
  const Candidate& candidate_;
  const SpreadTerms& terms_;
  const Spread& spread_;
  const std::set<std::string_view> required_;
  std::map<std::pair<const SlotClass*, int64_t>, std::vector<Amounts>> wants_;
  // For one deal.
  const Outlook* outlook_ = nullptr;
  std::map<std::string, int64_t> ceilings_;  // on types of device
  std::vector<Objection> objections_;
};

// Visits the open slots of the class that have `cpus` free, or a tenant that ends by `moment`.
template <class Visit>
void visit_freed_by(const SlotClass& kind, int64_t cpus, WallTime moment, const Visit& visit) {
  const auto may_serve = [&](const SlotSummary& of) { return of.free[kCpuColumn] >= cpus || of.first_end <= moment; };
  kind.open.visit([&](const SlotState& slot) { return may_serve(slot.summary); },
                  [&](SlotState& slot) {
                    if (may_serve(slot.own)) visit(slot);
                    return true;
                  });
}

// Whether a job that takes `want` would leave the slot with fewer CPUs than idle GPUs.
bool strands_gpus(const SlotClass& kind, const Amounts& free, const Amounts& want);

}  // namespace allot::negotiator::scheduling
