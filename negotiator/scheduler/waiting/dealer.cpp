#include "negotiator/scheduler/waiting/dealer.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>

namespace allot::negotiator::scheduling {
namespace {

int64_t position_of(const SlotState& slot) {
  return slot.packing.order / kSlotsInOrder;
}

// The largest figure from `low` to `high` that passes, given that `low` does or stands for none.
template <class Passes>
int64_t largest_passing(int64_t low, int64_t high, const Passes& passes) {
  for (int64_t tried = high; low < high; tried = low + (high - low + 1) / 2) {
    if (passes(tried)) {
      low = tried;
    } else {
      high = tried - 1;
    }
  }
  return low;
}

}  // namespace

// What the machines taken so far add to the reserved amounts, to the caps on `node`, and to types that are capped.
class Dealer::Budget {
 public:
  explicit Budget(const Dealer& dealer)
      : outlook_(*dealer.outlook_), charges_(*dealer.candidate_.charges), left_of_types_(dealer.ceilings_) {}

  // How much it takes of the types that are capped. Absent if that is more than is left.
  std::optional<int64_t> cost_in_types(const SlotClass& kind, const Amounts& want) const {
    int64_t cost = 0;
    for (const auto& [type, left] : left_of_types_) {
      if (amount_of_type(kind, want, type) > std::max<int64_t>(left, 0)) return std::nullopt;
      cost += amount_of_type(kind, want, type);
    }
    return cost;
  }

  bool admits_machine(const SlotState& slot) const {
    return !outlook_.admits_machines || std::ranges::all_of(charges_.machine_gates, [&](const Gate& gate) {
      const auto added = new_machines_.find(&gate);
      return is_counted(gate, slot) ||
             outlook_.admits_machines(gate, 1 + (added == new_machines_.end() ? 0 : added->second));
    });
  }

  bool admits(const SlotClass& kind, const Amounts& want) const {
    return !outlook_.admits || std::ranges::all_of(kind.reserved_amounts, [&](ReservedAmount* reserved) {
      const auto taken = taken_.find(reserved);
      return outlook_.admits(*reserved,
                             narrowed((taken == taken_.end() ? 0 : taken->second) + want[kind.column(reserved->id)]));
    });
  }

  void take(const SlotState& slot, const Amounts& want) {
    for (auto& [type, left] : left_of_types_) left -= amount_of_type(*slot.kind, want, type);
    for (const Gate& gate : charges_.machine_gates) new_machines_[&gate] += is_counted(gate, slot) ? 0 : 1;
    for (const ReservedAmount* reserved : slot.kind->reserved_amounts)
      taken_[reserved] += want[slot.kind->column(reserved->id)];
  }

 private:
  static int64_t amount_of_type(const SlotClass& kind, const Amounts& want, const std::string& type) {
    const auto column = std::ranges::find(kind.columns, type);
    return column == kind.columns.end() ? 0 : want[column - kind.columns.begin()];
  }

  static bool is_counted(const Gate& gate, const SlotState& slot) {
    return gate.counter->machines.contains(slot.host->machine.name);
  }

  const Outlook& outlook_;
  const Charges& charges_;
  std::map<std::string, int64_t> left_of_types_;
  std::map<const Gate*, int64_t> new_machines_;
  std::map<const ReservedAmount*, Total> taken_;
};

bool strands_gpus(const SlotClass& kind, const Amounts& free, const Amounts& want) {
  const int32_t gpus = kind.column(ResourceId::gpu);
  return gpus >= 0 && free[kCpuColumn] - want[kCpuColumn] < std::max<int64_t>(free[gpus], 0) - want[gpus];
}

Dealer::Dealer(const SlotOptions& options, const Candidate& candidate)
    : options_(options),
      candidate_(candidate),
      terms_(*candidate.terms->spread),
      spread_(terms_.asked()),
      required_(candidate.group->shape->request.required_nodes.begin(),
                candidate.group->shape->request.required_nodes.end()) {}

bool Dealer::find_want(const Offer& offer, int64_t units, const Budget& budget, Amounts& want) {
  const SlotState& slot = *offer.slot;
  const SlotClass& kind = *slot.kind;
  const auto [known, is_new] = wants_.try_emplace({&kind, units});
  if (is_new) known->second = options_.with_units(candidate_, *offer.fit, units);
  std::optional<int64_t> best;
  for (auto row = known->second.begin(); row != known->second.end() && best != 0; ++row) {
    const std::optional<int64_t> cost = fits(*row, offer.room) ? budget.cost_in_types(kind, *row) : std::nullopt;
    if (!cost || (best && cost >= best)) continue;
    Amounts pinned = *row;
    if (!pin(kind, offer.fit->gpus, pinned, {offer.room, outlook_->is_later ? offer.room : slot.free, slot.free}) ||
        (outlook_->allows && !outlook_->allows(slot, pinned)) || !budget.admits(kind, pinned))
      continue;
    best = cost;
    want = std::move(pinned);
  }
  return best.has_value();
}

int64_t Dealer::most_units(const Offer& offer, const Budget& budget) {
  int64_t most = terms_.most_units;
  for (const Want& each : terms_.per_unit) {
    const int32_t column = offer.slot->kind->column(each.id);
    most = column < 0 ? 0 : std::min(most, offer.room[column] / each.amount);
  }
  Amounts want;
  return largest_passing(0, most, [&](int64_t units) { return find_want(offer, units, budget, want); });
}

std::vector<Dealer::Offer> Dealer::gather_offers() {
  std::vector<Offer> offers;
  const int64_t cpus = candidate_.wanted(ResourceId::cpu);
  const Budget budget(*this);
  Offer offer;
  Amounts want;
  const auto look_at = [&](SlotState& slot) {
    offer.slot = &slot;
    if (!outlook_->room_of(slot, offer.room) || offer.room[kCpuColumn] < cpus) return;
    offer.units = most_units(offer, budget);
    if (offer.units == 0) return;
    offer.required = required_.contains(slot.host->machine.name);
    offer.strands_gpus = slot.kind->column(ResourceId::gpu) >= 0 && find_want(offer, offer.units, budget, want) &&
                         strands_gpus(*slot.kind, offer.room, want);
    offers.push_back(offer);
  };
  for (const Fit& fit : candidate_.terms->match->fits) {
    offer.fit = &fit;
    if (outlook_->freed_by) {
      visit_freed_by(*fit.kind, cpus, *outlook_->freed_by, look_at);
      continue;
    }
    for (SlotState* slot : fit.kind->members) look_at(*slot);
  }
  return offers;
}

bool Dealer::goes_before(const Offer& a, const Offer& b) const {
  const auto key = [&](const Offer& offer) {
    const Packing& packing = offer.slot->packing;
    return std::tuple(offer.strands_gpus, outlook_->prefers_idle ? -packing.free_cpu : 0, packing);
  };
  return key(a) < key(b);
}

// A machine takes what it can, and leaves a unit for each that must follow. In a row, none may be passed over.
Dealer::Hands Dealer::take_in_order(std::span<const Offer*> offers, Range range) {
  Hands hands;
  Budget budget(*this);
  int64_t left = spread_.units > 0 ? spread_.units : range.fewest;
  size_t required = 0;
  for (auto next = offers.begin(); next != offers.end() && left > 0 && std::ssize(hands) < range.most; ++next) {
    const int64_t to_follow = std::max(
        {range.fewest - std::ssize(hands) - 1, int64_t{0},
         std::min(std::ssize(required_), range.most) - static_cast<int64_t>(required) - ((*next)->required ? 1 : 0)});
    if (to_follow == 0 && (*next)->units >= left && !(*next)->required && !spread_.contiguous &&
        spread_.max_machines == 0) {
      const auto is_as_good = [&](const Offer* other) {
        return other->units >= left && other->fit->rank == (*next)->fit->rank &&
               other->slot->kind->weight == (*next)->slot->kind->weight;
      };
      const auto end = std::find_if_not(next, offers.end(), is_as_good);
      const auto tightest =
          std::min_element(next, end, [&](const Offer* a, const Offer* b) { return goes_before(*a, *b); });
      std::rotate(next, tightest, tightest + 1);
    }
    const Offer& offer = **next;
    Amounts want;
    const auto is_admitted = [&](int64_t units) { return find_want(offer, units, budget, want); };
    const int64_t units = budget.admits_machine(*offer.slot)
                              ? largest_passing(0, std::min(offer.units, left - to_follow), is_admitted)
                              : 0;
    if (units == 0 && spread_.contiguous) break;
    if (units == 0 || !is_admitted(units)) continue;
    budget.take(*offer.slot, want);
    hands.push_back({&offer, units, std::move(want)});
    left -= units;
    required += offer.required ? 1 : 0;
  }
  const bool is_whole = left == 0 && std::ssize(hands) >= range.fewest &&
                        static_cast<int64_t>(required) >= std::min(std::ssize(required_), terms_.most_machines);
  return is_whole ? hands : Hands{};
}

// It leaves the hands as they are if a reserved amount or a cap has no room for the even ones.
void Dealer::even_out(Hands& hands) {
  const auto held_up_to = [&](int64_t level) {
    int64_t units = 0;
    for (const Hand& hand : hands) units += std::min(hand.offer->units, level);
    return units;
  };
  const int64_t level =
      largest_passing(1, terms_.most_units, [&](int64_t tried) { return held_up_to(tried) <= spread_.units; });
  int64_t extra = spread_.units - held_up_to(level);
  Hands even = hands;
  Budget budget(*this);
  for (Hand& hand : even) {
    hand.units = std::min(hand.offer->units, level);
    if (hand.offer->units > level && extra-- > 0) ++hand.units;
    if (!find_want(*hand.offer, hand.units, budget, hand.want)) return;
    budget.take(*hand.offer->slot, hand.want);
  }
  hands = std::move(even);
}

Deal Dealer::settle(Hands hands) {
  Deal deal;
  if (hands.empty()) return deal;
  std::ranges::sort(hands, {}, [](const Hand& hand) { return hand.offer->slot->packing.order; });
  if (spread_.units > 0 && spread_.max_machines > 0) even_out(hands);
  for (Hand& hand : hands) {
    deal.allocations.push_back(
        {hand.offer->slot, std::move(hand.want), static_cast<int32_t>(hand.units) * spread_.tasks_in_unit});
  }
  if (!outlook_->objection) return deal;
  deal.charges = options_.charges_on(candidate_, deal.allocations);
  std::optional<Objection> objection = outlook_->objection(deal.charges);
  if (!objection) return deal;
  objections_.push_back(*std::move(objection));
  return {};
}

// The shortest row, and of those the first.
Deal Dealer::in_a_row(Offers offers, Range range) {
  std::ranges::sort(offers, {}, [](const Offer* offer) { return offer->slot->packing.order; });
  const auto is_gap = [](const Offer* a, const Offer* b) { return position_of(*a->slot) + 1 != position_of(*b->slot); };
  std::vector<int64_t> units_before{0};
  for (const Offer* offer : offers) units_before.push_back(units_before.back() + offer->units);
  Hands best;
  for (int64_t first = 0, end = 0; first < std::ssize(offers) && range.most >= range.fewest; ++first) {
    end = std::max(end, first + 1);
    while (end < std::ssize(offers) && !is_gap(offers[end - 1], offers[end])) ++end;
    const int64_t count = std::min(end - first, range.most);
    if (count < range.fewest || units_before[first + count] - units_before[first] < spread_.units) continue;
    Hands hands = take_in_order(std::span(offers).subspan(first, count), range);
    if (hands.empty()) continue;
    range.most = std::ssize(hands) - 1;
    best = std::move(hands);
  }
  return settle(std::move(best));
}

// If the machines that it prefers are too small, or too many for a rule, it takes the largest.
Deal Dealer::within(Offers offers, Range range) {
  if (spread_.contiguous) return in_a_row(std::move(offers), range);
  const int64_t share = (spread_.units + range.fewest - 1) / range.fewest;
  for (const bool by_size : {false, true}) {
    const auto key = [&](const Offer* offer) {
      return std::tuple(!offer->required, by_size ? -offer->units : 0, -offer->fit->rank, offer->slot->kind->weight,
                        -std::min(offer->units, share));
    };
    std::sort(offers.begin(), offers.end(),
              [&](const Offer* a, const Offer* b) { return key(a) != key(b) ? key(a) < key(b) : goes_before(*a, *b); });
    if (Deal deal = settle(take_in_order(offers, range)); !deal.allocations.empty()) return deal;
    if (spread_.units == 0) break;
  }
  return {};
}

// A machine has one part of a job, on its slot with the most room.
Deal Dealer::widest(Offers offers) {
  std::ranges::stable_sort(offers, {}, [](const Offer* offer) { return -offer->units; });
  std::unordered_set<const Host*> seen;
  std::erase_if(offers, [&](const Offer* offer) {
    return offer->slot->host->slots.size() > 1 && !seen.insert(offer->slot->host).second;
  });
  int64_t units = 0;
  for (const Offer* offer : offers) units += offer->units;
  const int64_t most = std::min(terms_.most_machines, std::ssize(offers));
  const int64_t fewest = std::max(candidate_.terms->machines, std::min(std::ssize(required_), terms_.most_machines));
  if (units < spread_.units || most < fewest) return {};
  Deal best = within(offers, {fewest, most});
  if (best.allocations.empty() || !outlook_->takes_most || spread_.max_machines == 0) return best;
  largest_passing(std::ssize(best.allocations), most, [&](int64_t machines) {
    Deal wider = within(offers, {machines, machines});
    if (wider.allocations.empty()) return false;
    best = std::move(wider);
    return true;
  });
  return best;
}

// Of [a|b], the first choice that fits, unless a later one gives a job that wants many machines more of them.
Deal Dealer::best_of_choices(const std::vector<Offer>& offers) {
  uint64_t choices = 0;
  for (const Offer& offer : offers) choices |= offer.fit->feature_choices;
  Deal best;
  for (; choices != 0; choices &= choices - 1) {
    std::map<size_t, Offers> by_class;
    Offers alike;
    for (const Offer& offer : offers) {
      if ((offer.fit->feature_choices & choices & ~(choices - 1)) != 0) alike.push_back(&offer);
    }
    Deal deal = widest(alike);
    // What it is charged may depend on the kind of machine, as it does for one that takes them whole.
    if (deal.allocations.empty() && !objections_.empty()) {
      for (const Offer* offer : alike) by_class[offer->slot->kind->number].push_back(offer);
    }
    for (const auto& entry : by_class) {
      if (deal.allocations.empty() && by_class.size() > 1) deal = widest(entry.second);
    }
    if (deal.allocations.size() > best.allocations.size()) best = std::move(deal);
    if (!best.allocations.empty() && (!outlook_->takes_most || spread_.max_machines == 0)) break;
  }
  return best;
}

Deal Dealer::deal(const Outlook& outlook) {
  outlook_ = &outlook;
  ceilings_.clear();
  for (;;) {
    objections_.clear();
    Deal deal = best_of_choices(gather_offers());
    const size_t before = ceilings_.size();
    // A cap on one type of GPU leaves it the others.
    for (const auto& [resource, most] : objections_) {
      if (resource.starts_with("gres/") && resource.find(':') != std::string::npos) ceilings_.emplace(resource, most);
    }
    if (!deal.allocations.empty() || ceilings_.size() == before) return deal;
  }
}

}  // namespace allot::negotiator::scheduling
