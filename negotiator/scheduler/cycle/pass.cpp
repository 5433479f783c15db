#include "negotiator/scheduler/cycle/pass.h"

#include <list>

#include "negotiator/scheduler/cycle/earmark_places.h"
#include "negotiator/scheduler/cycle/earmark_planner.h"
#include "negotiator/scheduler/cycle/next_candidate.h"
#include "negotiator/scheduler/cycle/preemption.h"
#include "negotiator/scheduler/cycle/reasons.h"
#include "negotiator/scheduler/cycle/share_turns.h"
#include "negotiator/scheduler/machines/slot_ad.h"

namespace allot::negotiator::scheduling {
namespace {

// The work of one turn, in which a grant or a candidate moved to another list counts for at least one.
constexpr int64_t kTurn = 512;
constexpr int64_t kLooksInOne = 256;

// A job on one machine looks at each class that suits it, and one on several at each slot.
int64_t cost_of(const Candidate& candidate, bool on_several) {
  const std::vector<Fit>& fits = candidate.terms->match->fits;
  int64_t looks = std::ssize(fits);
  if (on_several) {
    for (const Fit& fit : fits) looks += fit.kind->open_slots;
  }
  return 1 + looks / kLooksInOne;
}

class Pass {
 public:
  explicit Pass(SchedulerState& state)
      : state_(state),
        settings_(state.context.settings().earmark),
        next_(state),
        places_(state.wait_lists, settings_),
        share_turns_(state) {}

  Decisions run() {
    lift_earmarks();
    wake_those_tried_in_every_pass();
    honour_promises();
    serve_owed_shares();
    try_candidates_in_order();
    finish();
    return std::move(decisions_);
  }

 private:
  // Room that a victim will leave, or that was promised and is no longer wanted, is for the best job that can use it,
  // so the next pass begins at the top.
  bool is_cut_short() const { return work_ >= kTurn || !decisions_.victims.empty() || state_.promises.any_withdrawn(); }

  void lift_earmarks() {
    state_.earmarks.set_due(kForever);
    lifted_ = state_.earmarks.lift();

    // A job that never gets an earmark is no contender, so nothing else would try it should it now be ahead of one.
    if (state_.has_qos_without_earmarks()) state_.earmarks.note_freed(lifted_, false);
  }

  void wake_those_tried_in_every_pass() {
    state_.wait_lists.wake_restless();
    const bool takes_back = state_.preemption.takes_back_at_once() && state_.guarantees.any_to_take_back();
    // Whom a job may preempt then changes with more than what is free.
    const bool victims_change =
        (!state_.reserved_amounts.empty() || state_.preemption.any_within()) && state_.claims.reclaimable() > 0;
    if (!settings_.strict_order && !takes_back && !victims_change) return;
    state_.wait_lists.note_machines_freed([&](const MachineWaits& waits) {
      return settings_.strict_order || state_.claims.has_victims(waits.preemptor, 0);
    });
  }

  void honour_promises() {
    for (const Promise& promise : state_.promises.take_all()) {
      ChargesPtr charges;
      const PromiseState fate = review_promise(state_, promise, charges);
      auto& candidates = promise.group->candidates;
      if (fate == PromiseState::due) grant(candidates[promise.candidate], promise.allocations, std::move(charges));
      if (fate == PromiseState::coming)
        make_promise(candidates[promise.candidate], promise.allocations, std::move(charges));
      if (fate != PromiseState::coming) reworded_.push_back(promise.group);
      if (fate == PromiseState::lapsed) state_.promises.note_withdrawn();
    }
    if (!state_.promises.take_withdrawn()) return;
    state_.earmarks.forget_last_plans();
    state_.wait_lists.note_everything_freed();
    // Running jobs may wait for the tokens that were promised, and are served before each pass.
    passed_blocked_job_ = passed_blocked_job_ || !state_.token_requests.is_idle();
  }

  void try_candidates_in_order() {
    for (Candidate* candidate = nullptr; !is_cut_short() && (candidate = next()) != nullptr; next_.note_try()) {
      if (!state_.order.touch_if_stale(candidate->owner, state_.context.now)) try_candidate(*candidate);
    }
  }

  Candidate* next() {
    const std::vector<const WaitList*>& contenders = places_.open_lists();
    if (contenders.empty()) stop_earmarking();
    // From here on a job that a lifted earmark held back may be no contender, so its list must be open when its turn
    // comes.
    if (earmarking_ && places_.is_full_overall() && !std::exchange(has_opened_lifted_, true))
      state_.earmarks.open_fenced_lists(lifted_);
    if (!earmarking_) return next_.find({});
    if (Candidate* best = next_.find(contenders)) return best;
    stop_earmarking();
    return next_.find({});
  }

  // A share that is below its guarantee takes back what it lent, or else gathers the seats that a wide job needs.
  void serve_owed_shares() {
    for (Sharing& sharing : state_.shares.all()) {
      if (sharing.token == nullptr || is_cut_short()) continue;
      for (Turn& owed : share_turns_.owed_jobs(sharing)) {
        Candidate& candidate = *owed.candidate;
        if (sharing.token->recalls && preempt_for(candidate, owed.attempt, &sharing)) {
          reworded_.push_back(candidate.group);
          break;
        }
        const Gate& gate = owed.attempt.block.gate;
        if (sharing.token->room(gate.maximum) <= 0 || state_.earmarks.has_one_for(*candidate.group) ||
            make_earmark(state_, candidate, state_.context.now) == nullptr)
          continue;
        state_.earmarks.put_last_first();
        break;
      }
    }
  }

  bool gives_turn_to_a_share(const Candidate& candidate) {
    if (candidate.terms->shares.empty()) return false;
    std::optional<Turn> turn = share_turns_.taken_from(candidate);
    if (turn && turn->candidate != nullptr)
      grant(*turn->candidate, turn->attempt.allocations, std::move(turn->attempt.charges));
    return turn.has_value();
  }

  void try_candidate(Candidate& candidate) {
    Attempt tried = state_.attempt(candidate);
    if (!tried.allocations.empty()) {
      if (!gives_turn_to_a_share(candidate)) grant(candidate, tried.allocations, std::move(tried.charges));
      return;
    }
    candidate.tried_in = state_.context.pass;
    look_past_later_earmarks(candidate, tried);
    preempt_for(candidate, tried);
    const Block before = candidate.block();
    const bool has_moved = state_.wait_lists.park(candidate, tried);
    // Every pass tries the restless, so if they could use up a turn, no pass would reach the jobs behind them.
    if (has_moved && (before.cause != candidate.cause || !state_.wait_lists.restless().contains(&candidate)))
      work_ += cost_of(candidate, !candidate.takes_one_slot());
    if (candidate.group->reported == 0 || candidate.group->reason_due || !before.reads_as(tried.block) ||
        candidate.terms->preemptor.may_preempt() || candidate.cause == Cause::obstacle) {
      reworded_.push_back(candidate.group);
    }
    if (settings_.strict_order && candidate.earmarkable && candidate.group->promised < candidate.group->count &&
        !can_start_otherwise(candidate)) {
      has_barred_ = true;
      for (const Fit& fit : candidate.terms->match->fits) fit.kind->barred_in = state_.context.pass;
    }
    if (candidate.contending.list() != nullptr) earmark_for(candidate);
  }

  // A job that is woken only for its reason may be tried after its turn, and an earmark behind it is no reason.
  void look_past_later_earmarks(Candidate& candidate, Attempt& failed) {
    if (failed.block.cause != Cause::fenced && failed.block.cause != Cause::token_fenced) return;
    const auto is_later = [rank = candidate.rank()](const Earmark& earmark) { return rank < earmark.rank; };
    if (std::ranges::none_of(state_.earmarks.all(), is_later)) return;
    Attempt in_turn = state_.earmarks.without(is_later, [&] { return state_.attempt(candidate); });
    if (in_turn.allocations.empty()) failed = std::move(in_turn);
  }

  void grant(Candidate& candidate, const Allocations& allocations, ChargesPtr charges) {
    Group& group = *candidate.group;
    const Claim& claim = state_.claims.grant(candidate, allocations, std::move(charges));
    const SlotState& slot = *allocations.front().slot;
    decisions_.grants.push_back(
        {group.key(), claim,
         group.shape->request.wants_slot_ad
             ? claimed_slot_ad(whole_slot_ad(slot.host->machine, *slot.spec), *slot.spec, claim, claim.parts.front())
             : AdText{}});
    state_.set_count(group, group.count - 1);
    state_.groups.demote(group);
    note_passing();
    work_ += cost_of(candidate, allocations.size() > 1);
  }

  void note_passing() {
    passed_blocked_job_ = passed_blocked_job_ || has_barred_ || !state_.earmarks.all().empty() ||
                          state_.earmarks.due() != kForever || !state_.wait_lists.restless().empty() ||
                          state_.preemption.takes_back_at_once() || !state_.shares.all().empty();
  }

  void make_promise(Candidate& candidate, const Allocations& allocations, ChargesPtr charges) {
    state_.promises.add(candidate, allocations);
    const ClaimId id{std::numeric_limits<uint64_t>::max() - stand_ins_.size()};
    state_.claims.occupy(
        stand_ins_.emplace_back(state_.claims.stand_in(candidate, allocations, std::move(charges), id)), 1);
  }

  // With other tokens, or in or out of a magnetic reservation.
  bool can_start_otherwise(const Candidate& candidate) {
    return std::ranges::any_of(candidate.group->candidates, [&](Candidate& other) {
      return &other != &candidate && other.terms->facts.partition == candidate.terms->facts.partition &&
             !state_.attempt(other).allocations.empty();
    });
  }

  // True if a job was promised room.
  bool preempt_for(Candidate& candidate, Attempt& failed, const Sharing* owed_by = nullptr) {
    const int64_t promised = candidate.group->promised;
    while (candidate.group->promised < candidate.group->count) {
      auto plan = plan_preemption(state_, candidate, failed, owed_by);
      if (!plan) break;
      if (can_start_otherwise(candidate)) {
        failed.restless = true;
        break;
      }
      for (StopClaim& victim : plan->victims) {
        state_.claims.stop(victim.claim);
        decisions_.victims.push_back(std::move(victim));
      }
      make_promise(candidate, plan->allocations, std::move(plan->charges));
      note_passing();
      // The group's next job waits behind the one that has just been promised room, which may fill a cap.
      failed = state_.attempt(candidate);
      // On other machines than it chose before, a job on several may now pass its caps.
      failed.restless = failed.restless || !failed.allocations.empty();
    }
    return candidate.group->promised > promised;
  }

  void earmark_for(Candidate& candidate) {
    Group& group = *candidate.group;
    if (group.promised == group.count || state_.earmarks.has_one_for(group)) return;
    const bool was_first = !places_.is_full_overall();
    std::vector<int64_t*> places = places_.of(candidate);
    if (places.empty()) return;
    // Lent cores come back one by one as jobs end, so a pool that is owed some must gather them at once.
    const bool is_owed = candidate.owner->resource_pool != nullptr && candidate.owner->resource_pool->is_owed();
    if (const WallTime due = end_of(group.eligible, length_of(settings_.after));
        settings_.after > Seconds{} && due > state_.context.now && !is_owed) {
      state_.earmarks.set_due(std::min(due, state_.earmarks.due()));
      for (int64_t* left : places) *left = 0;
      return;
    }
    // It must not gather what a share that is further below can use now. Its own turn then comes again.
    if (gives_turn_to_a_share(candidate)) {
      candidate.tried_in = 0;
      return;
    }
    for (int64_t job = group.promised; job < group.count && !places.empty(); ++job) {
      const Earmark* earmark = make_earmark(state_, candidate, state_.context.now);
      if (earmark == nullptr) return;
      for (Candidate& other : group.candidates) {
        if (other.tried_in != state_.context.pass) state_.wait_lists.make_ready(other);
      }
      if (group.promoted == 0 && state_.order.promotes() &&
          (earmark->start != kForever || settings_.after > Seconds{})) {
        state_.groups.promote(group);
        // In another line than the first, it may have moved ahead of jobs that were tried before it.
        passed_blocked_job_ = passed_blocked_job_ || !was_first;
      }
      std::erase_if(places, [](int64_t* left) { return --*left == 0; });
    }
  }

  void stop_earmarking() {
    if (std::exchange(earmarking_, false) && state_.earmarks.note_freed(lifted_, true)) state_.wait_lists.wake_fenced();
  }

  void finish() {
    stop_earmarking();
    next_.hand_back_open_lists();
    if (!is_cut_short()) state_.wait_lists.wake_if_no_longer_short();
    report_reasons(state_, reworded_, decisions_.reasons);
    for (RunningClaim& running : stand_ins_) state_.claims.occupy(running, -1);
    decisions_.unfinished = is_cut_short() || !state_.wait_lists.ready().empty();
    // A job that passed the best blocked one may have filled a cap of it or moved it back, so the earmark needs a
    // second look. So does a preemptor, for which that job may have made a victim.
    state_.wait_lists.end_pass(decisions_.unfinished || passed_blocked_job_);
  }

  SchedulerState& state_;
  const EarmarkSettings& settings_;
  Decisions decisions_;
  std::vector<Earmark> lifted_;
  bool earmarking_ = true;
  bool has_opened_lifted_ = false;
  bool has_barred_ = false;
  bool passed_blocked_job_ = false;
  NextCandidate next_;
  EarmarkPlaces places_;
  ShareTurns share_turns_;
  std::list<RunningClaim> stand_ins_;
  std::vector<Group*> reworded_;
  int64_t work_ = 0;
};

}  // namespace

Decisions run_pass(SchedulerState& state) {
  state.begin_pass();
  return Pass(state).run();
}

}  // namespace allot::negotiator::scheduling
