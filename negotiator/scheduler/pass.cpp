#include "negotiator/scheduler/pass.h"

#include <list>

#include "negotiator/scheduler/claims.h"
#include "negotiator/scheduler/demand.h"
#include "negotiator/scheduler/earmarks.h"
#include "negotiator/scheduler/parking.h"
#include "negotiator/scheduler/preemption.h"
#include "negotiator/scheduler/reasons.h"
#include "negotiator/scheduler/slot_ad.h"

namespace allot::negotiator::scheduling {
namespace {

// The work of one turn, in which a grant or a bid moved to another list counts for at least one.
constexpr int64_t kTurn = 512;
constexpr int64_t kLooksInOne = 256;

// A job on one machine looks at each class that suits it, and one on several at each slot.
int64_t cost_of(const Bid& bid) {
  const std::vector<Fit>& fits = bid.lane->match->fits;
  int64_t looks = std::ssize(fits);
  if (bid.group->shape->machines() > 1) {
    for (const Fit& fit : fits) looks += fit.kind->open_slots;
  }
  return 1 + looks / kLooksInOne;
}

// The best bid of an open list. Once anything has been tried, its rank is only a bound on what the list has.
struct Lead {
  Rank rank;
  Waits* waits = nullptr;
  Bid* bid = nullptr;
  int64_t as_of = -1;

  bool operator<(const Lead& other) const { return other.rank < rank; }
};

constexpr Rank kBestRank{.tier = std::numeric_limits<int64_t>::min()};

class Pass {
 public:
  explicit Pass(Pool& pool) : pool_(pool), settings_(pool.settings().earmark) {}

  Decisions run() {
    begin();
    honour_promises();
    for (Bid* bid = nullptr; !is_cut_short() && (bid = next()) != nullptr; ++tries_) {
      if (!pool_.order.touch_if_stale(bid->owner, pool_.now)) try_bid(*bid);
    }
    finish();
    return std::move(decisions_);
  }

 private:
  // Room that a victim will leave, or that was promised and is no longer wanted, is for the best job that can use it,
  // so the next pass begins at the top.
  bool is_cut_short() const { return work_ >= kTurn || !decisions_.victims.empty() || pool_.promise_withdrawn; }

  void begin() {
    ++pool_.pass;
    pool_.earmark_at = kForever;
    lifted_ = lift_earmarks(pool_);
    earmarking_ = true;
    if (settings_.strict_order || settings_.depth <= 0) stop_earmarking();
    // A job that never gets an earmark is no contender, so nothing else would try it should it now be ahead of one.
    if (pool_.has_no_reserve) freshen_lifted(pool_, lifted_, false);
    wake(pool_, pool_.restless);
    const bool takes_back = takes_back_at_once(pool_) && pool_.guarantees.any_to_take_back();
    const bool preempts_in_keeps = !pool_.keeps.empty() && pool_.exposed_claims > 0;
    if (!settings_.strict_order && !takes_back && !preempts_in_keeps) return;
    for (auto& [key, waits] : pool_.machine_waits) {
      if (settings_.strict_order || has_victims(pool_, waits.preemptor, 0)) freshen_all(pool_, waits);
    }
  }

  void honour_promises() {
    const std::vector<Promise> promises = std::exchange(pool_.promises, {});
    for (const Promise& promise : promises) promise.group->promised = 0;
    for (const Promise& promise : promises) {
      TariffPtr tariff;
      const PromiseState state = review_promise(pool_, promise, tariff);
      Bid& bid = promise.group->bids[promise.bid];
      if (state == PromiseState::due) grant(bid, promise.seats, std::move(tariff));
      if (state == PromiseState::coming) make_promise(bid, promise.seats, std::move(tariff));
      if (state != PromiseState::coming) reworded_.push_back(promise.group);
      if (state == PromiseState::lapsed) pool_.promise_withdrawn = true;
    }
    if (!std::exchange(pool_.promise_withdrawn, false)) return;
    pool_.last_plan = {};
    for (auto& entry : pool_.machine_waits) freshen_all(pool_, entry.second);
    for (CounterWaits& waits : pool_.counter_waits) freshen(pool_, *waits.counter);
  }

  void push(const Lead& lead) {
    leads_.push_back(lead);
    std::push_heap(leads_.begin(), leads_.end());
  }

  Bid* best_lead() {
    if (pool_.order.settle(pool_.now)) {
      for (Lead& lead : leads_) lead = {kBestRank, lead.waits};
    }
    for (Waits* waits : pool_.opened) {
      waits->queued = false;
      push({kBestRank, waits});
    }
    pool_.opened.clear();
    while (!leads_.empty() && leads_.front().as_of != tries_) {
      std::pop_heap(leads_.begin(), leads_.end());
      Waits* waits = leads_.back().waits;
      leads_.pop_back();
      if (Bid* bid = next_waiting(pool_, *waits)) push({bid->rank(), waits, bid, tries_});
    }
    return leads_.empty() ? nullptr : leads_.front().bid;
  }

  Bid* untried(const WaitList& list) const {
    return static_cast<Bid*>(list.best(pool_.pass, [](const Need&) { return true; }));
  }

  Bid* next() {
    Bid* best = best_lead();
    for (Bid* other : {untried(pool_.ready), earmarking_ ? untried(pool_.contenders) : nullptr}) {
      if (other != nullptr && (best == nullptr || other->rank() < best->rank())) best = other;
    }
    if (best != nullptr || !earmarking_) return best;
    stop_earmarking();
    return next();
  }

  bool has_earmark(const Group& group) const {
    return std::any_of(pool_.earmarks.begin(), pool_.earmarks.end(),
                       [&](const Earmark& earmark) { return earmark.group == group.serial; });
  }

  // What is earmarked for a job in one of its partitions does not keep it from starting in another.
  Attempt attempt_past_own_earmarks(Bid& bid) {
    if (!has_earmark(*bid.group)) return attempt(pool_, bid);
    std::vector<Earmark> all = lift_earmarks(pool_);
    std::vector<Earmark> others = all;
    std::erase_if(others, [&](const Earmark& earmark) { return earmark.group == bid.group->serial; });
    restore_earmarks(pool_, std::move(others));
    Attempt tried = attempt(pool_, bid);
    lift_earmarks(pool_);
    restore_earmarks(pool_, std::move(all));
    return tried;
  }

  void try_bid(Bid& bid) {
    Attempt tried = attempt_past_own_earmarks(bid);
    if (!tried.seats.empty()) return grant(bid, tried.seats, std::move(tried.tariff));
    bid.tried_in = pool_.pass;
    preempt_for(bid, tried);
    const Block before = bid.block();
    const bool has_moved = park(pool_, bid, tried);
    // Every pass tries the restless, so if they could use up a turn, no pass would reach the jobs behind them.
    if (has_moved && (before.cause != bid.cause || !pool_.restless.contains(&bid))) work_ += cost_of(bid);
    if (bid.group->reported == 0 || bid.group->reason_due || !before.reads_as(tried.block) ||
        bid.lane->preemptor.may_preempt() || bid.cause == Cause::obstacle) {
      reworded_.push_back(bid.group);
    }
    if (settings_.strict_order && bid.earmarkable && bid.group->promised < bid.group->count) {
      has_barred_ = true;
      for (const Fit& fit : bid.lane->match->fits) fit.kind->barred_in = pool_.pass;
    }
    if (earmarking_ && bid.contending.list() != nullptr) earmark_for(bid);
  }

  void grant(Bid& bid, const Seats& seats, TariffPtr tariff) {
    Group& group = *bid.group;
    const Claim& claim = grant_claim(pool_, bid, seats, std::move(tariff));
    const SlotState& slot = *seats.front().slot;
    decisions_.grants.push_back(
        {group.key(), claim,
         group.shape->request.wants_slot_ad ? claimed_slot_ad(slot.host->machine, *slot.spec, claim) : AdText{}});
    set_group_count(pool_, group, group.count - 1);
    if (std::exchange(group.promoted, 0) > 0) rerank(pool_, group);
    note_passing();
    work_ += cost_of(bid);
  }

  void note_passing() {
    passed_blocked_job_ = passed_blocked_job_ || has_barred_ || !pool_.earmarks.empty() ||
                          pool_.earmark_at != kForever || !pool_.restless.empty() || takes_back_at_once(pool_);
  }

  void make_promise(Bid& bid, const Seats& seats, TariffPtr tariff) {
    Group& group = *bid.group;
    pool_.promises.push_back({&group, static_cast<size_t>(&bid - group.bids.data()), seats});
    ++group.promised;
    const ClaimId id{std::numeric_limits<uint64_t>::max() - stand_ins_.size()};
    occupy(pool_, stand_ins_.emplace_back(stand_in(pool_, bid, seats, std::move(tariff), id)), 1);
  }

  void preempt_for(Bid& bid, Attempt& failed) {
    while (bid.group->promised < bid.group->count) {
      auto plan = plan_preemption(pool_, bid, failed);
      if (!plan) return;
      for (StopClaim& victim : plan->victims) {
        stop_claim(pool_, pool_.claims.at(victim.claim));
        decisions_.victims.push_back(std::move(victim));
      }
      make_promise(bid, plan->seats, std::move(plan->tariff));
      note_passing();
      // The group's next job waits behind the one that has just been promised room, which may fill a cap.
      failed = attempt_past_own_earmarks(bid);
      // On other machines than it chose before, a job on several may now pass its caps.
      failed.restless = failed.restless || !failed.seats.empty();
    }
  }

  void earmark_for(Bid& bid) {
    Group& group = *bid.group;
    if (group.promised == group.count || has_earmark(group)) return;
    // Lent cores come back one by one as jobs end, so a pool that is owed some must gather them at once.
    const bool is_owed = bid.owner->resource_pool != nullptr && bid.owner->resource_pool->is_owed();
    if (const WallTime due = end_of(group.eligible, length_of(settings_.after));
        settings_.after > Seconds{} && due > pool_.now && !is_owed) {
      pool_.earmark_at = due;
      return stop_earmarking();
    }
    for (int64_t job = group.promised; job < group.count && earmarking_; ++job) {
      const Earmark* earmark = make_earmark(pool_, bid, pool_.now);
      if (earmark == nullptr) return;
      for (Bid& other : group.bids) {
        if (other.tried_in != pool_.pass) make_ready(pool_, other);
      }
      if (group.promoted == 0 && pool_.order.promotes() &&
          (earmark->start != kForever || settings_.after > Seconds{})) {
        group.promoted = pool_.next_serial++;
        rerank(pool_, group);
      }
      if (std::ssize(pool_.earmarks) >= settings_.depth) stop_earmarking();
    }
  }

  void stop_earmarking() {
    if (std::exchange(earmarking_, false)) freshen_lifted(pool_, lifted_, true);
  }

  void finish() {
    stop_earmarking();
    for (const Lead& lead : leads_) {
      if (lead.waits->open && !std::exchange(lead.waits->queued, true)) pool_.opened.push_back(lead.waits);
    }
    if (!is_cut_short()) wake_if_no_longer_short(pool_);
    report_reasons(pool_, reworded_, decisions_.reasons);
    for (Running& running : stand_ins_) occupy(pool_, running, -1);
    pool_.freed.clear();
    decisions_.unfinished = is_cut_short() || !pool_.ready.empty();
    // A job that passed the best blocked one may have filled a cap of it or moved it back, so the earmark needs a
    // second look. So does a preemptor, for which that job may have made a victim.
    pool_.changed = decisions_.unfinished || passed_blocked_job_;
  }

  Pool& pool_;
  const EarmarkSettings& settings_;
  Decisions decisions_;
  std::vector<Earmark> lifted_;
  bool earmarking_ = false;
  bool has_barred_ = false;
  bool passed_blocked_job_ = false;
  std::vector<Lead> leads_;
  std::list<Running> stand_ins_;
  std::vector<Group*> reworded_;
  int64_t tries_ = 0;
  int64_t work_ = 0;
};

}  // namespace

Decisions run_pass(Pool& pool) {
  return Pass(pool).run();
}

}  // namespace allot::negotiator::scheduling
