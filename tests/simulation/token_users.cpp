#include "tests/simulation/token_users.h"

#include <algorithm>

#include "schema/jobs/token_holders.h"
#include "schema/proto/queue_calls.h"
#include "schema/resources/amount.h"
#include "schema/wire/answer.h"

namespace allot::faults {
namespace {

constexpr Millis kTokenRetryPause{300};
constexpr uint64_t kReleaseKeys = uint64_t{1} << 32;

template <class Reply>
Status status_of_call(const std::vector<Answer>& answers) {
  if (answers.empty()) return Error{"no answer", true};
  ALLOT_TRY(read_answer<Reply>(answers.front()));
  return {};
}

}  // namespace

SubmitHost& TokenUsers::queue_of(const Use& use) const {
  const size_t submission = checker_.attempt(use.claim).submission.value();
  return **std::ranges::find(queues_, checker_.submissions[submission].submitter,
                             [](const auto& queue) { return queue->name(); });
}

bool TokenUsers::lives(Use& use) {
  if (checker_.attempt(use.claim).alive_on.empty()) use.stage = Stage::over;
  return use.stage != Stage::over;
}

bool TokenUsers::is_busy() const {
  return std::ranges::any_of(uses_, [&](const Use& use) {
    return use.stage != Stage::over && (use.stage != Stage::holding || use.asked.held_for) &&
           !checker_.attempt(use.claim).alive_on.empty();
  });
}

const TokenUsers::Use& TokenUsers::take(ClaimId claim, TokenUse asked) {
  timeline_.note("claim {:x} asks for {}:{}, as use {}", static_cast<uint64_t>(claim), asked.token, asked.amount,
                 uses_.size() + 1);
  uses_.push_back({claim, std::move(asked), timeline_.now()});
  ask(uses_.size());
  return uses_.back();
}

const TokenUsers::Use& TokenUsers::release(ClaimId claim, const std::string& token, int64_t amount) {
  uses_.push_back({claim, {token, amount, false}, timeline_.now(), Stage::holding});
  checker_.on_first_tokens_given_back(claim, token, amount);
  give_back(uses_.size());
  return uses_.back();
}

void TokenUsers::ask(uint64_t key) {
  Use& use = use_of(key);
  if (!lives(use)) return;
  const Millis left = use.began + use.asked.patience - timeline_.now();
  const TakeTokens request{.job = checker_.attempt(use.claim).claim.job,
                           .key = key,
                           .tokens = {{std::string(kTokenPrefix) + use.asked.token, Amount::whole(use.asked.amount)}},
                           .holder = use.asked.lent ? loan_holder(key) : "",
                           .waits = left > Millis{}};
  const int64_t attempt = ++use.tries;
  const CallId call =
      queue_of(use).call(user_of(use), make_call(request),
                         [this, key, attempt, waits = request.waits](const std::vector<Answer>& answers) {
                           if (use_of(key).tries == attempt) on_answered(key, status_of_call<Done>(answers), waits);
                         });
  timeline_.after(request.waits ? left : Seconds{20}, [this, key, attempt, call] {
    if (use_of(key).tries != attempt) return;
    queue_of(use_of(key)).abandon(call);
    ++use_of(key).tries;
    ask(key);
  });
}

void TokenUsers::on_answered(uint64_t key, const Status& taken, bool waited) {
  Use& use = use_of(key);
  ++use.tries;
  if (!lives(use)) return;
  timeline_.note("use {} is told: {}", key, taken ? "granted" : taken.error().message);
  if (taken) {
    use.stage = Stage::holding;
    use.was_granted = true;
    checker_.on_tokens_taken(use.claim, key, {use.asked.token, use.asked.amount, use.began});
    if (use.asked.held_for) timeline_.after(*use.asked.held_for, [this, key] { give_back(key); });
    return;
  }
  use.refusal = taken.error().message;
  // Only a loan can be ended without knowing whether it was made.
  if (taken.error().retry_may_help && (waited || (!use.asked.lent && use.refusal == "no answer")))
    return timeline_.after(kTokenRetryPause, [this, key] { ask(key); });
  if (use.asked.lent) return give_back(key);
  use.stage = Stage::over;
}

void TokenUsers::give_back(uint64_t key) {
  Use& use = use_of(key);
  if (!lives(use)) return;
  if (std::exchange(use.stage, Stage::giving_back) != Stage::giving_back)
    timeline_.note("claim {:x} gives back use {}", static_cast<uint64_t>(use.claim), key);
  checker_.on_tokens_given_back(use.claim, key);
  const JobId job = checker_.attempt(use.claim).claim.job;
  const ActOnJobs request{.filter = {{{job.cluster, {{job.proc, 1, 1}}}}},
                          .action = JobAction::release_token,
                          .token = use.asked.lent ? "" : fmt::format("{}:{}", use.asked.token, use.asked.amount),
                          .key = use.asked.lent ? key : key + kReleaseKeys,
                          .holder = use.asked.lent ? loan_holder(key) : ""};
  queue_of(use).call(user_of(use), make_call(request), [this, key](const std::vector<Answer>& answers) {
    const Status given = status_of_call<Acted>(answers);
    if (!given && given.error().retry_may_help)
      return timeline_.after(kTokenRetryPause, [this, key] { give_back(key); });
    if (!given && lives(use_of(key))) throw Violation("tokens could not be given back: " + given.error().message);
    use_of(key).stage = Stage::over;
  });
}

}  // namespace allot::faults
