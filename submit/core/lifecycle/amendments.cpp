#include "submit/core/lifecycle/amendments.h"

#include "config/rules/held_tokens.h"
#include "schema/jobs/token_changes.h"
#include "schema/resources/amount.h"
#include "schema/resources/claim_change.h"
#include "submit/core/job/token_shares.h"
#include "submit/core/lifecycle/denied_checkouts.h"
#include "submit/core/lifecycle/lifecycle.h"

namespace allot::submit {
namespace {

constexpr size_t kMostDatedChanges = 16;

void update_pins(Context& context, const Attempt& attempt) {
  for (TokenWant& want : context.wants.of(attempt.claim.id)) {
    if (want.granted) continue;
    std::vector<TokenShare> pinned = pinned_shares(attempt, want.request.within);
    if (pinned == want.told.pinned) continue;
    want.told.pinned = std::move(pinned);
    context.send({want.told});
  }
}

void note_token_change(Ad& ad, const Claim& before, const Claim& after, WallTime asked, WallTime now) {
  std::string changes = text_of(ad, attr::kTokenChanges);
  if (changes.empty()) changes = with_token_change("", {.tokens = before.charged});
  const auto since_start = [&](WallTime time) { return std::max(time - before.started, Millis{0}); };
  ad.set(attr::kTokenChanges, with_token_change(changes, {since_start(asked), since_start(now), after.charged}));
}

// `asked` is when the job asked for the tokens that it gains.
void revise(Context& context, Jobs& job, Attempt& attempt, Claim next, std::optional<WallTime> asked = {}) {
  if (next.charged != attempt.claim.charged) {
    note_token_change(job.ad, attempt.claim, next, asked.value_or(context.now.wall), context.now.wall);
    count_charges(attempt, context.now.wall);
    job.ad.set(attr::kAllocTres, context.pool.show_tres(next.charged));
    job.ad.set(attr::kAllocLimits, next.limits);
  }
  next.revision = (next.revision + 1) / 2 * 2 + 2;
  if (next.charged != attempt.claim.charged) {
    if (next.token_changes.size() == kMostDatedChanges) next.token_changes.erase(next.token_changes.begin());
    next.token_changes.push_back({next.revision, context.now.wall, attempt.claim.charged});
  }
  const Claim before = std::exchange(attempt.claim, next);
  Tres granted;
  std::vector<uint64_t> ids;
  for (const TokenWant& want : context.wants.of(next.id)) {
    if (!want.granted) continue;
    add_to(granted, want.told.tokens);
    ids.push_back(want.told.id);
  }
  if (!ids.empty()) {
    next = config::with_more_tokens(*context.pool.rules(), next, granted);
    --next.revision;
  }
  AmendClaim change = amendment(before, next);
  change.granted = std::move(ids);
  context.send({std::move(change)});
  update_pins(context, attempt);
}

void give_back(Context& context, Jobs& job, Attempt& attempt, const Tres& tokens) {
  const Tres left = config::beyond(config::tokens_in(attempt.claim.charged), tokens);
  revise(context, job, attempt, config::with_tokens(*context.pool.rules(), attempt.claim, left));
}

// `change` is given the claim's attempt, if the queue still has it, and returns the claim as it is to be.
template <class Change>
void revise_claim(Context& context, ClaimId claim, const Change& change, std::optional<WallTime> asked = {}) {
  Block* block = context.queue.find(claim);
  if (block == nullptr) return;
  Jobs job = context.queue.take(*block, block->procs);
  if (job.attempt) revise(context, job, *job.attempt, change(*job.attempt), asked);
  settle(context, std::move(job));
}

// So that the pool hears which wants are granted now.
void announce_grants(Context& context, ClaimId claim) {
  revise_claim(context, claim, [](const Attempt& attempt) { return attempt.claim; });
}

}  // namespace

void amend_time_limit(Context& context, Jobs& job, std::optional<Seconds> limit) {
  if (!job.attempt) return;
  Claim next = job.attempt->claim;
  next.facts.time_limit = limit;
  revise(context, job, *job.attempt, std::move(next));
}

void release_tokens(Context& context, Jobs& job, const std::string& holder, const Tres& tokens) {
  if (!job.attempt) return;
  reduce_shares(*job.attempt, holder, tokens);
  give_back(context, job, *job.attempt, tokens);
}

void end_loan(Context& context, Jobs& job, const std::string& holder, int32_t exit_code) {
  if (!job.attempt) return;
  const Tres lent = end_share(*job.attempt, holder);
  if (lent.empty()) return;
  note_loan_ended(context.pool.settings(), *job.attempt, lent, exit_code);
  give_back(context, job, *job.attempt, lent);
}

Tres keep_only(Context& context, Jobs& job, const std::string& holder, const Tres& tokens) {
  if (!job.attempt) return {};
  end_share(*job.attempt, holder);
  const Tres held = unlent_tokens(*job.attempt);
  release_tokens(context, job, "", config::beyond(held, tokens));
  return config::beyond(tokens, held);
}

uint64_t want_tokens(Context& context, const Attempt& attempt, CallId call, TakeTokens request) {
  TokenWant& want = context.wants.add(attempt.claim.id, call, std::move(request));
  want.asked = context.now.wall;
  want.told.pinned = pinned_shares(attempt, want.request.within);
  context.send({want.told});
  return want.told.id;
}

void drop_want(Context& context, ClaimId claim, uint64_t id) {
  const TokenWant* want = context.wants.find(claim, id);
  if (want == nullptr) return;
  const bool was_granted = want->granted;
  context.wants.remove(claim, id);
  context.send({DropWant{claim, id}});
  if (was_granted && context.connected) announce_grants(context, claim);
}

void repeat_wants(Context& context) {
  for (TokenWant* want : context.wants.all()) {
    want->granted = false;
    if (const Block* block = context.queue.find(want->told.claim))
      want->told.pinned = pinned_shares(*block->attempt(), want->request.within);
    context.send({want->told});
  }
}

std::optional<CallId> on_want_answered(Context& context, const WantAnswered& answer) {
  TokenWant* want = context.wants.find(answer.claim, answer.id);
  if (want == nullptr) return std::nullopt;
  const Block* block = context.queue.find(answer.claim);
  const CallId call = want->call;
  // A loan whose tool has died may have been ended before its call was.
  if (answer.refusal || block == nullptr || is_done(*block->attempt(), want->request.key)) {
    drop_want(context, answer.claim, answer.id);
    return call;
  }
  if (!answer.recorded) {
    want->granted = true;
    announce_grants(context, answer.claim);
    return std::nullopt;
  }
  const TakeTokens taken = std::move(want->request);
  const WallTime asked = want->asked;
  context.wants.remove(answer.claim, answer.id);
  revise_claim(
      context, answer.claim,
      [&](Attempt& attempt) {
        note_done(attempt, taken.key);
        add_share(attempt, taken.holder, taken.tokens);
        return config::with_more_tokens(*context.pool.rules(), attempt.claim, taken.tokens);
      },
      asked);
  return call;
}

void on_later_revision(Context& context, const AmendClaim& change) {
  const Block* block = context.queue.find(change.claim);
  if (block == nullptr || change.revision <= block->attempt()->claim.revision || context.disk_problem) return;
  revise_claim(context, change.claim, [&](Attempt& attempt) {
    attempt.shares.clear();
    Claim later = attempt.claim;
    apply_change(later, change);
    return later;
  });
}

}  // namespace allot::submit
