#include "negotiator/scheduler/earmarks.h"

#include "negotiator/scheduler/claims.h"
#include "negotiator/scheduler/parking.h"
#include "negotiator/scheduler/preemption.h"
#include "negotiator/scheduler/ways.h"

namespace allot::negotiator::scheduling {
namespace {

// In thousandths of each amount wanted.
int64_t shortfall(const SlotSummary& offered, const Row& want) {
  double lacking = 0;
  for (size_t i = 0; i < std::min(want.size(), kIndexedColumns); ++i) {
    if (want[i] > 0 && want[i] > offered.free[i])
      lacking += static_cast<double>(want[i] - offered.free[i]) / static_cast<double>(want[i]);
  }
  return static_cast<int64_t>(lacking * 1000);
}

class Planner {
 public:
  Planner(Pool& pool, Bid& bid)
      : pool_(pool),
        bid_(bid),
        stay_(bid.lane->stay),
        machines_(bid.group->shape->machines()),
        preempts_((bid.lane->preemptor.qos != nullptr || bid.lane->preemptor.partition_tier) &&
                  (pool.exposed_claims > 0 || !pool.exposures.empty())) {}

  const Earmark* run(WallTime from) {
    for (;;) {
      from = tokens_free(from);
      best_.reset();
      if (machines_ > 1) {
        choose_machines(from);
      } else if (!improve_last_plan(from)) {
        for_each_way(from, [&](const Fit& fit, const Way& way, WallTime start) {
          search(fit.kind->open.root(), way.want, start);
        });
      }
      if (!best_) return nullptr;
      if (best_->start == from || holds_at(best_->start)) return &impose(*best_, from);
      from = best_->start;
    }
  }

 private:
  WallTime tokens_free(WallTime from) const {
    for (WallTime start = from;; from = start) {
      for (const Gate& gate : bid_.tariff->gates) {
        const Counter& token = *gate.counter;
        if (token.planned) {
          start = earliest({token.room(gate.maximum)}, token.stock.tenants, token.stock.fences, {gate.wanted},
                           stay_.length, start);
        }
      }
      for (const Keep& keep : pool_.keeps) {
        if (keep.token != nullptr) start = keep.first_room(stay_, charge_to(*bid_.tariff, *keep.token), start);
      }
      if (start == from) return start;
    }
  }

  template <class Visit>
  void for_each_way(WallTime from, const Visit& visit) {
    Way scratch;
    for (const Fit& fit : bid_.lane->match->fits) {
      const SlotClass& kind = *fit.kind;
      if (kind.open_slots == 0 || (machines_ == 1 && best_ && !preempts_ && cannot_improve(kind, from))) continue;
      for (const Way& way : ways_of(pool_, bid_, fit, scratch)) {
        if (!may_use(way)) continue;
        if (const auto start = past_barriers(kind, stay_, way.want, machines_, from)) visit(fit, way, *start);
      }
    }
  }

  // A class that is out of CPUs until after the best start so far.
  bool cannot_improve(const SlotClass& kind, WallTime from) const {
    const int64_t cpu = bid_.wanted(ResourceId::cpu);
    return best_ && cpu > 0 && kind.best.free[kCpuColumn] < cpu && std::max(from, kind.best.first_end) > best_->start;
  }

  bool may_use(const Way& way) const {
    return (way.tariff == nullptr || way.tariff->impossible.empty()) && cap_on(bid_, way) == nullptr;
  }

  // A claim that the job may preempt ends, for it, when that becomes allowed.
  const std::vector<Tenant>& tenants_of(const SlotState& slot) {
    if (!preempts_) return slot.tenants;
    seen_ = slot.tenants;
    for (Tenant& tenant : seen_) {
      if (outranks(pool_, bid_.lane->preemptor, *tenant.running))
        tenant.ends = std::min(tenant.ends, tenant.running->preemptable_at);
    }
    std::sort(seen_.begin(), seen_.end());
    return seen_;
  }

  std::optional<Prospect> prospect_of(const SlotState& slot, const Row& want, WallTime from, WallTime give_up) {
    if (!slot.indexed || !slot.could_hold(want)) return std::nullopt;
    const std::vector<Tenant>& tenants = tenants_of(slot);
    for (;;) {
      const WallTime start = earliest(slot.free, tenants, slot.fences, want, stay_.length, from, give_up);
      const auto allowed = past_barriers(*slot.kind, stay_, want, machines_, start);
      if (!allowed) return std::nullopt;
      if (*allowed == start)
        return Prospect{start, start == kForever ? shortfall(slot.own, want) : 0, slot.packing.order};
      from = *allowed;
    }
  }

  // No slot of the subtree has a better prospect.
  Prospect bound_of(const SlotState* tree, const Row& want, WallTime from) const {
    if (tree == nullptr) return {kForever, std::numeric_limits<int64_t>::max()};
    const SlotSummary& summary = tree->summary;
    const WallTime start = preempts_ || summary.has_room(want) ? from : std::max(from, summary.first_end);
    return {start, start == kForever ? shortfall(summary, want) : 0, summary.order};
  }

  void consider(SlotState& slot, const Row& want, WallTime from) {
    if (best_ && !preempts_ && slot.own.first_end > best_->start && !slot.own.has_room(want)) return;
    const auto prospect = prospect_of(slot, want, from, best_ ? best_->start : kForever);
    if (!prospect || (best_ && *best_ <= *prospect)) return;
    best_ = prospect;
    seats_.assign(1, {&slot, want});
  }

  void search(SlotState* tree, const Row& want, WallTime from) {
    if (tree == nullptr || (best_ && *best_ <= bound_of(tree, want, from))) return;
    const bool left_first = bound_of(tree->left, want, from) < bound_of(tree->right, want, from);
    search(left_first ? tree->left : tree->right, want, from);
    consider(*tree, want, from);
    search(left_first ? tree->right : tree->left, want, from);
  }

  bool depends_on_slots_alone() const {
    return pool_.earmarks.empty() && pool_.keeps.empty() && pool_.promises.empty() && !preempts_ && machines_ == 1 &&
           bid_.has_plain_ways();
  }

  bool improve_last_plan(WallTime from) {
    const LastPlan& last = pool_.last_plan;
    if (last.pass + 1 != pool_.pass || last.bid != bid_.own_rank.serial || from < last.from ||
        last.prospect.start <= from || !depends_on_slots_alone()) {
      return false;
    }
    consider(*last.seat.slot, last.seat.want, from);
    if (!best_ || last.prospect < *best_) return false;
    Way scratch;
    for (SlotState* slot : pool_.freed) {
      const Fit* fit = bid_.lane->match->fit_of(*slot->kind);
      if (fit == nullptr) continue;
      for (const Way& way : ways_of(pool_, bid_, *fit, scratch)) {
        if (may_use(way)) consider(*slot, way.want, from);
      }
    }
    return true;
  }

  void choose_machines(WallTime from) {
    std::vector<std::pair<Prospect, Seat>> offers;
    for_each_way(from, [&](const Fit& fit, const Way& way, WallTime start) {
      for (SlotState* slot : fit.kind->members) {
        if (const auto prospect = prospect_of(*slot, way.want, start, kForever))
          offers.push_back({*prospect, {slot, way.want}});
      }
    });
    std::stable_sort(offers.begin(), offers.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
    std::vector<Seat> ordered;
    ordered.reserve(offers.size());
    for (auto& offer : offers) ordered.push_back(std::move(offer.second));
    seats_ = take_machines(bid_, ordered);
    for (const Seat& seat : seats_) {
      const auto prospect = prospect_of(*seat.slot, seat.want, from, kForever);
      if (prospect && (!best_ || *best_ < *prospect)) best_ = prospect;
    }
  }

  // What was free sooner may have been promised to an earlier earmark by then.
  bool holds_at(WallTime start) {
    return tokens_free(start) == start &&
           (machines_ == 1 || std::all_of(seats_.begin(), seats_.end(), [&](const Seat& seat) {
              const auto prospect = prospect_of(*seat.slot, seat.want, start, kForever);
              return prospect && prospect->start == start;
            }));
  }

  const Earmark& impose(const Prospect& prospect, WallTime from) {
    const WallTime start = prospect.start;
    const Group& group = *bid_.group;
    // A start that its tokens decide says nothing of which slot is free first.
    if (start > from && depends_on_slots_alone())
      pool_.last_plan = {pool_.pass, bid_.own_rank.serial, from, prospect, seats_.front()};
    Earmark earmark{group.serial, {group.cluster, group.first_proc}, bid_.lane->facts.user, bid_.rank(), start};
    std::map<Keep*, Total> kept;
    for (const auto& [slot, want] : seats_) {
      fence_off(slot->free, tenants_of(*slot), slot->fences, want, start, stay_.length);
      earmark.holds.push_back({.slot = slot, .fence = slot->fences.back()});
      for (Keep* keep : slot->kind->keeps) kept[keep] += want[slot->kind->column(keep->id)];
    }
    for (Keep& keep : pool_.keeps) {
      if (keep.token != nullptr) kept[&keep] = charge_to(*bid_.tariff, *keep.token);
    }
    for (const auto& [keep, amount] : kept) {
      if (amount == 0 || keep->role_of(stay_, start) != Keep::Role::outsider) continue;
      Stock& stock = keep->outsiders;
      fence_off({keep->outsiders_room()}, stock.tenants, stock.fences, {narrowed(amount)}, start, stay_.length);
      earmark.holds.push_back({.keep = keep, .fence = stock.fences.back()});
    }
    for (const Gate& gate : bid_.tariff->gates) {
      if (!gate.counter->planned) continue;
      Stock& stock = gate.counter->stock;
      fence_off({gate.counter->room(gate.maximum)}, stock.tenants, stock.fences, {gate.wanted}, start, stay_.length);
      earmark.holds.push_back({.token = gate.counter, .fence = stock.fences.back()});
    }
    return pool_.earmarks.emplace_back(std::move(earmark));
  }

  Pool& pool_;
  Bid& bid_;
  const Stay& stay_;
  const int64_t machines_;
  const bool preempts_;
  std::optional<Prospect> best_;
  Seats seats_;
  std::vector<Tenant> seen_;
};

bool is_no_looser(const Fence& now, const Fence& before) {
  if (now.start > before.start) return false;
  for (size_t i = 0; i < now.spare.size(); ++i) {
    if (now.spare[i] > std::max<int64_t>(before.spare[i], 0)) return false;
  }
  return true;
}

}  // namespace

const Earmark* make_earmark(Pool& pool, Bid& bid, WallTime from) {
  return Planner(pool, bid).run(from);
}

std::vector<Earmark> lift_earmarks(Pool& pool) {
  std::vector<Earmark> lifted = std::exchange(pool.earmarks, {});
  for (auto earmark = lifted.rbegin(); earmark != lifted.rend(); ++earmark) {
    for (auto hold = earmark->holds.rbegin(); hold != earmark->holds.rend(); ++hold) {
      hold->fence = std::move(hold->fences().back());
      hold->fences().pop_back();
    }
  }
  return lifted;
}

void restore_earmarks(Pool& pool, std::vector<Earmark> earmarks) {
  for (const Earmark& earmark : earmarks) {
    for (const Hold& hold : earmark.holds) hold.fences().push_back(hold.fence);
  }
  pool.earmarks = std::move(earmarks);
}

void freshen_lifted(Pool& pool, const std::vector<Earmark>& lifted, bool only_if_looser) {
  bool gave_way = false;
  for (const Earmark& earmark : lifted) {
    for (const Hold& hold : earmark.holds) {
      const Fences& fences = hold.fences();
      const auto still_binds = [&](const Fence& fence) { return is_no_looser(fence, hold.fence); };
      if (only_if_looser && std::any_of(fences.begin(), fences.end(), still_binds)) continue;
      gave_way = true;
      if (hold.slot != nullptr) freshen(pool, *hold.slot);
      if (hold.token != nullptr) freshen(pool, *hold.token);
      if (hold.keep != nullptr && hold.keep->binding) freshen(pool, *hold.keep);
    }
  }
  if (!gave_way || !only_if_looser) return;
  for (Bid* bid : std::vector(pool.fenced.begin(), pool.fenced.end())) {
    if (bid->tried_in != pool.pass) make_ready(pool, *bid);
  }
}

}  // namespace allot::negotiator::scheduling
