#include "negotiator/scheduler/cycle/uneven_placement.h"

#include <algorithm>

#include "negotiator/scheduler/running/machine_limits.h"
#include "negotiator/scheduler/waiting/dealer.h"

namespace allot::negotiator::scheduling {
namespace {

// Each adds to the tests of those before it. The first at which the job no longer fits is the cause of its wait.
enum class Strictness { room, sharing, barriers, fences, charges };

class UnevenSearch {
 public:
  UnevenSearch(const Context& context, const SlotOptions& options, const Candidate& candidate,
               const ChargesBlock& charges_block)
      : context_(context),
        terms_(*candidate.terms),
        charges_block_(charges_block),
        end_(end_of(context.now, terms_.span.length)),
        dealer_(options, candidate) {}

  Attempt run() {
    if (!fits_under(Strictness::room)) return blocked({.cause = Cause::machines});
    Deal deal = deal_under(Strictness::charges);
    if (!deal.allocations.empty()) return {.allocations = std::move(deal.allocations), .charges = deal.charges};
    // An earmark gathers machines that are few enough for a rule on each job.
    if (noted_ && noted_->cause == Cause::option_rule) return blocked(*noted_);
    if (noted_) return {.block = *noted_, .restless = true};
    for (const Strictness strictness : {Strictness::sharing, Strictness::barriers}) {
      if (!fits_under(strictness)) return blocked(noted_.value_or(Block{.cause = Cause::machines}));
    }
    return blocked({.cause = Cause::fenced});
  }

 private:
  Attempt blocked(Block block) {
    // How much of a reserved amount or a cap it needs depends on the machines that are free.
    const bool restless =
        block.cause == Cause::option_gate || block.cause == Cause::option_rule || block.barrier.reserved != nullptr;
    const bool capped = terms_.span.reservation != nullptr && !fits_its_reservation();
    block.earmarkable = !capped;
    return {.block = std::move(block), .capped = capped, .restless = restless};
  }

  bool fits_its_reservation() {
    const auto whole = [](const SlotState& slot, Amounts& room) {
      room = slot.kind->capacity;
      room.back() = slot.disk;
      return slot.indexed;
    };
    const auto admits = [&](ReservedAmount& reserved, int64_t wanted) {
      return !reserved.caps(terms_.span, wanted, context_.now);
    };
    return !dealer_.deal({.room_of = whole, .admits = admits}).allocations.empty();
  }

  bool fits_under(Strictness strictness) { return !deal_under(strictness).allocations.empty(); }

  // Only the last of the tests in force says why it fails.
  bool refuse(Strictness by, const Block& block) {
    if (by == strictness_ && !noted_) noted_ = block;
    return false;
  }

  bool has_room(const SlotState& slot, Amounts& room) {
    if (strictness_ >= Strictness::barriers && slot.kind->restricted) {
      if (const auto barrier = time_barrier(*slot.kind, terms_.span, context_.now))
        return refuse(Strictness::barriers, {.cause = Cause::barrier, .barrier = *barrier});
    }
    const bool minds_fences = strictness_ >= Strictness::fences;
    room = minds_fences ? room_beside(slot.free, slot.fences, end_) : slot.free;
    return !minds_fences || slot.kind->barred_in != context_.pass;
  }

  bool may_share(const SlotState& slot, const Amounts& want) {
    const auto broken = broken_machine_limits(terms_, *slot.host, want);
    if (!broken.empty()) return refuse(Strictness::sharing, {.cause = broken.front().cause});
    return strictness_ < Strictness::fences || !shuts_out_an_earmark(terms_, *slot.host, want, end_);
  }

  bool is_admitted(ReservedAmount& reserved, int64_t wanted) {
    const bool admitted = reserved.admits(terms_.span, wanted, context_.now);
    if (admitted || strictness_ >= Strictness::fences) return admitted;
    return reserved.has_room_for(terms_.span, wanted, context_.now) ||
           refuse(Strictness::barriers,
                  {.cause = Cause::barrier, .barrier = {.reserved = &reserved, .wanted = wanted}});
  }

  std::optional<Objection> objection_to(const ChargesPtr& charges) {
    if (!charges->impossible.empty()) {
      refuse(Strictness::charges, {.cause = Cause::option_rule, .refused = charges});
      return broken_alone(charges);
    }
    const std::optional<Block> block = charges_block_(*charges);
    if (!block) return std::nullopt;
    refuse(Strictness::charges, {.cause = Cause::option_gate, .gate = block->gate, .barrier = block->barrier});
    return Objection{block->gate.rule->resource, block->gate.counter->room(block->gate.maximum)};
  }

  Deal deal_under(Strictness strictness) {
    strictness_ = strictness;
    noted_.reset();
    Outlook outlook{.room_of = [&](const SlotState& slot, Amounts& room) { return has_room(slot, room); },
                    .freed_by = WallTime::min()};
    if (strictness >= Strictness::sharing) {
      if (has_machine_limits(terms_))
        outlook.allows = [&](const SlotState& slot, const Amounts& want) { return may_share(slot, want); };
      outlook.admits_machines = [&](const Gate& gate, int64_t machines) {
        if (admits_more_machines(gate, machines)) return true;
        Gate exceeded = gate;
        exceeded.wanted = std::max(gate.wanted, Amount::whole(machines).ticks);
        return refuse(Strictness::sharing, {.cause = Cause::option_gate, .gate = exceeded});
      };
    }
    if (strictness >= Strictness::barriers)
      outlook.admits = [&](ReservedAmount& reserved, int64_t wanted) { return is_admitted(reserved, wanted); };
    if (strictness == Strictness::charges) {
      outlook.objection = [&](const ChargesPtr& charges) { return objection_to(charges); };
      outlook.takes_most = true;
    }
    return dealer_.deal(outlook);
  }

  const Context& context_;
  const PartitionRequest& terms_;
  const ChargesBlock& charges_block_;
  const WallTime end_;
  Dealer dealer_;
  Strictness strictness_ = Strictness::room;
  std::optional<Block> noted_;
};

bool one_open_machine_would_do(const Context& context, const SlotOptions& options, const Candidate& candidate) {
  if (!prefers_one_machine(candidate)) return false;
  const PartitionRequest& terms = *candidate.terms;
  for (const Fit& fit : terms.match->fits) {
    if (fit.kind->open_slots == 0) continue;
    for (Amounts& want : options.with_units(candidate, fit, terms.spread->asked().units)) {
      SlotState* slot = fit.kind->open.root();
      if (!slot->could_hold(want) || want[kCpuColumn] > terms.most_cpus.value_or(want[kCpuColumn]) ||
          lasting_barrier(*fit.kind, terms.span, want, 1, context.now))
        continue;
      const Allocations there{{slot, std::move(want)}};
      if (options.charges_on(candidate, there)->impossible.empty()) return true;
    }
  }
  return false;
}

}  // namespace

bool prefers_one_machine(const Candidate& candidate) {
  const SpreadTerms& terms = *candidate.terms->spread;
  const Spread& spread = terms.asked();
  return candidate.terms->machines == 1 && spread.units > 0 && spread.units <= terms.most_units &&
         candidate.group->shape->request.required_nodes.empty() &&
         (spread.max_machines == 0 || terms.most_machines == 1);
}

Attempt place_unevenly(const Context& context, const SlotOptions& options, const Candidate& candidate,
                       const ChargesBlock& charges_block) {
  return UnevenSearch(context, options, candidate, charges_block).run();
}

std::optional<Objection> broken_alone(const ChargesPtr& charges) {
  if (charges->impossible.empty()) return std::nullopt;
  const Blocker& rule = charges->impossible.front();
  return Objection{rule.resource, rule.maximum.value_or(Amount{}).ticks};
}

EmptyPoolFit fit_in_empty_pool(const Context& context, const SlotOptions& options, const Candidate& candidate) {
  if (one_open_machine_would_do(context, options, candidate)) return {true, true};
  const PartitionRequest& terms = *candidate.terms;
  EmptyPoolFit fit;
  bool only_open = true;
  std::optional<Blocker> ruled_out;
  const auto rule_out = [&](const Barrier& barrier) {
    if (!ruled_out) ruled_out = barrier_blocker(barrier, terms.span, context.now);
    return false;
  };
  const Outlook unruled{.room_of = [&](const SlotState& slot, Amounts& room) {
    room = slot.kind->capacity;
    room.back() = slot.disk;
    return slot.indexed || !only_open;
  }};
  Outlook outlook = unruled;
  outlook.allows = [&](const SlotState& slot, const Amounts& want) {
    // One that asks for more is told so by its partition's bounds.
    if (terms.most_cpus && want[kCpuColumn] > *terms.most_cpus && candidate.wanted(ResourceId::cpu) <= *terms.most_cpus)
      return false;
    const auto barrier = lasting_barrier(*slot.kind, terms.span, want, 1, context.now);
    return !barrier || rule_out(*barrier);
  };
  outlook.admits = [&](ReservedAmount& reserved, int64_t wanted) {
    return reserved.could_admit(terms.span, wanted, context.now) || rule_out({.reserved = &reserved, .wanted = wanted});
  };
  // A rule that it breaks on any machines is an obstacle of its own.
  if (candidate.charges->impossible.empty()) {
    outlook.objection = [&](const ChargesPtr& charges) {
      if (!charges->impossible.empty()) ruled_out = charges->impossible.front();
      return broken_alone(charges);
    };
  }
  Dealer dealer(options, candidate);
  fit.on_open_machines = !dealer.deal(outlook).allocations.empty();
  only_open = false;
  fit.on_known_machines = fit.on_open_machines || !dealer.deal(outlook).allocations.empty();
  if (!fit.on_known_machines && !dealer.deal(unruled).allocations.empty()) fit.ruled_out = std::move(ruled_out);
  return fit;
}

}  // namespace allot::negotiator::scheduling
