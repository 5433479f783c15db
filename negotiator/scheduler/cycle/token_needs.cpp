#include "negotiator/scheduler/cycle/token_needs.h"

#include <algorithm>

#include "config/rules/held_tokens.h"
#include "schema/resources/amount.h"

namespace allot::negotiator::scheduling {
namespace {

std::vector<config::Rule> rules_on_growth(const Context& context, const Claim& before, const Claim& after) {
  std::vector<config::Rule> rules = context.rules->rules_for(after.facts, after.charged, context.now);
  std::erase_if(rules, [&](const config::Rule& rule) {
    return rule.stage != config::Stage::running || rule.kind == config::RuleKind::minimum ||
           amount_of(after.charged, rule.resource) <= amount_of(before.charged, rule.resource);
  });
  return rules;
}

// A `magnet` is no bound on its guest, who may take seats outside it when it is full.
void add_reserved_needs(SchedulerState& state, const RunningClaim& running, const Tres& more, const Reservation* magnet,
                        std::vector<TokenNeed>& needs) {
  JobSpan span = running.span;
  if (magnet != nullptr) span.reservation = magnet;
  for (ReservedAmount& reserved : state.reserved_amounts) {
    const int64_t amount = reserved.token == nullptr ? 0 : amount_of(more, reserved.resource).ticks;
    if (amount == 0 || !reserved.room_for(span, running.claim.started)) continue;
    if (magnet != nullptr && reserved.reservation == magnet) continue;
    const bool inside = reserved.role_of(span, running.claim.started) == ReservedAmount::Role::insider;
    TokenNeed& need =
        needs.emplace_back(TokenNeed{{.resource = reserved.resource}, nullptr, &reserved, inside, amount});
    need.span = span;
    need.started = running.claim.started;
    const bool lasts =
        reserved.reservation == nullptr || window_of(*reserved.reservation, state.context.now).end == kForever;
    if (inside) {
      need.capacity = reserved.maximum;
    } else if (lasts && !reserved.token->is_closed()) {
      need.capacity = reserved.token->maximum().value_or(kLargestAmount).ticks - reserved.minimum;
    }
  }
}

// What `more` adds to a claim that is `before` without it.
std::vector<TokenNeed> needs_of(SchedulerState& state, const RunningClaim& running, const Claim& before,
                                const Tres& more, const Reservation* magnet = nullptr) {
  const ChargesPtr held = state.ledger.charges_for(before.facts, before.charged, state.context.now);
  std::vector<TokenNeed> needs;
  for (config::Rule& rule :
       rules_on_growth(state.context, before, config::with_more_tokens(*state.context.rules, before, more))) {
    TokenNeed& need = needs.emplace_back(TokenNeed{.rule = std::move(rule)});
    need.amount = need.rule.wanted.value_or(Amount{}).ticks;
    if (need.rule.counter.empty()) continue;
    need.counter = &state.ledger.counter_for(need.rule);
    need.amount -= held->amount_on(*need.counter);
    if (need.rule.kind != config::RuleKind::gauge || !need.rule.maximum) continue;
    // A cap that the calendar lifts makes no circle, nor does a licence server that is down.
    Gate overfull = need.gate();
    overfull.wanted = overfull.maximum + 1;
    if (const Blocker full = overfull.blocker(); full.never) need.capacity = full.maximum.value_or(Amount{}).ticks;
  }
  add_reserved_needs(state, running, more, magnet, needs);
  return needs;
}

std::optional<Blocker> lasting_blocker(SchedulerState& state, const RunningClaim& running,
                                       const TokenRequest& request) {
  const config::Rulebook& rules = *state.context.rules;
  Tres pinned;
  for (const TokenShare& share : request.asked.pinned) add_to(pinned, share.tokens);
  const Claim before = config::with_tokens(rules, running.claim, pinned);
  const Claim after = config::with_more_tokens(rules, before, request.asked.tokens);
  for (const config::Rule& rule : rules_on_growth(state.context, before, after)) {
    if (!rule.maximum) continue;
    if (auto broken = config::check(rule, {}); broken && broken->never && !rule.token) return broken;
    if (rule.counter.empty() || !rule.wanted) continue;
    const Gate gate{&state.ledger.counter_for(rule), rule.wanted->ticks, rule.maximum->ticks, &rule};
    Blocker blocker = gate.blocker();
    // No job's end gives back what it spent of a budget.
    blocker.never =
        blocker.never || (rule.kind == config::RuleKind::budget && gate.is_stuck() && !state.budgets.is_renewed(rule));
    if (blocker.never) return blocker;
  }
  for (TokenNeed need : request.needs) {
    need.amount = amount_of(after.charged, need.rule.resource).ticks;
    if (need.reserved == nullptr || need.amount <= need.capacity.value_or(need.amount)) continue;
    Blocker blocker = blocker_for(need, running);
    blocker.never = true;
    return blocker;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Blocker> judge(SchedulerState& state, const RunningClaim& running, TokenRequest& request) {
  const Claim& claim = running.claim;
  request.basis = running.charges;
  request.needs =
      needs_of(state, running, claim, request.asked.tokens, magnet_for(state.context, claim, request.asked.tokens));
  const auto places = state.shares.places_of(*state.context.layout, claim.facts, request.asked.tokens);
  request.share = !places.empty() && places.front().sharing->token != nullptr ? places.front() : SharePlace{};
  std::erase_if(request.needs, [](const TokenNeed& need) { return need.reserved == nullptr && !need.rule.maximum; });
  request.pins.clear();
  for (const TokenShare& share : request.asked.pinned) {
    std::vector<TokenNeed>& pins = request.pins.emplace_back();
    for (TokenNeed& pin :
         needs_of(state, running, config::with_tokens(*state.context.rules, claim, {}), share.tokens)) {
      if (pin.kept() != nullptr && std::ranges::count(pins, pin.kept(), &TokenNeed::kept) == 0)
        pins.push_back(std::move(pin));
    }
  }
  return lasting_blocker(state, running, request);
}

Blocker blocker_for(const TokenNeed& need, const RunningClaim& running) {
  if (need.reserved != nullptr) return need.reserved->blocker(need.span, need.amount, running.claim.started);
  if (need.counter != nullptr) return need.gate().blocker();
  Blocker blocker = config::check(need.rule, {}).value_or(config::as_blocker(need.rule, {}));
  blocker.never = false;
  return blocker;
}

}  // namespace allot::negotiator::scheduling
