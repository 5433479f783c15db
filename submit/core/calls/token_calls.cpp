#include "submit/core/calls/token_calls.h"

#include <algorithm>

#include "config/rules/admission.h"
#include "config/rules/held_tokens.h"
#include "schema/jobs/token_holders.h"
#include "schema/resources/amount.h"
#include "schema/resources/limit_list.h"
#include "submit/core/job/token_shares.h"
#include "submit/core/lifecycle/amendments.h"

namespace allot::submit {
namespace {

// Each change of a job's tokens stores and sends all of these.
constexpr size_t kMostRequestsOfAJob = 1024;
constexpr size_t kMostTokenNamesOfAJob = 256;
constexpr size_t kLongestHolder = 64;
constexpr size_t kMostEnclosingHolders = 64;

class TakeCall : public CallHandler {
 public:
  TakeCall(Context& context, CallId id, const Caller& caller, TakeTokens request)
      : CallHandler(context, id, caller), request_(std::move(request)) {}

  Progress step() override {
    if (asked_) return Progress::waiting;
    const Result<const Attempt*> found = find_attempt();
    if (!found) return refuse(found.error());
    const Attempt& attempt = **found;
    if (request_.only_what_it_lacks) request_.tokens = config::beyond(request_.tokens, unlent_tokens(attempt));
    if (has_taken(attempt) || request_.tokens.empty()) return done();
    if (context_.disk_problem) return refuse(Error{*context_.disk_problem, true});
    if (!context_.connected && !request_.waits) return refuse(negotiator_away("no token can be granted"));
    drop_earlier_call(attempt.claim.id);
    // That may have stored the job anew.
    const Attempt& present = *context_.queue.find(request_.job)->attempt();
    if (const Status fits = check_size(present); !fits) return refuse(fits.error());
    asked_ = {present.claim.id, want_tokens(context_, present, id_, request_)};
    return Progress::waiting;
  }

  Progress on_answer(const Answer& theirs) override {
    if (theirs.refusal) return answer(theirs);
    return context_.queue.find(asked_.value_or(Asked{}).claim) != nullptr ? done() : refuse(not_running());
  }

  Progress on_disconnected() override {
    if (request_.waits) return Progress::waiting;
    on_dropped();
    return refuse(negotiator_away("no token can be granted"));
  }

  void on_dropped() override {
    if (asked_) drop_want(context_, asked_->claim, asked_->id);
  }

 private:
  struct Asked {
    ClaimId claim{};
    uint64_t id = 0;
  };

  Error not_running() const { return fail("job {} is not running", to_string(request_.job)); }

  Result<const Attempt*> find_attempt() const {
    const Block* block = context_.queue.find(request_.job);
    if (block == nullptr) return fail("job {} is not in the queue", to_string(request_.job));
    if (block->attempt() == nullptr || block->status != JobStatus::running) return not_running();
    const std::string& account = block->attempt()->claim.facts.account;
    if (block->cluster->owner->uid != caller_.uid && !context_.pool.oversees(caller_, account))
      return fail("Access/permission denied: job {} is not yours to change", to_string(request_.job));
    return block->attempt();
  }

  bool has_taken(const Attempt& attempt) const {
    return is_done(attempt, request_.key) ||
           (is_loan(request_.holder) && find_share(attempt, request_.holder) != nullptr);
  }

  Progress done() {
    Answer reply = make_answer(Done{});
    reply.warnings = config::mistyped_token_warnings(context_.pool.settings(), request_.tokens);
    return answer(std::move(reply));
  }

  // Its tool has given up on the connection that it made it on.
  void drop_earlier_call(ClaimId claim) {
    for (const TokenWant& want : context_.wants.of(claim)) {
      if (want.request.key == request_.key) return drop_want(context_, claim, want.told.id);
    }
  }

  Status check_size(const Attempt& attempt) const {
    const std::span<TokenWant> wants = context_.wants.of(attempt.claim.id);
    const auto loans = static_cast<size_t>(std::ranges::count_if(attempt.shares, is_loan, &TokenShare::holder));
    if (wants.size() + loans >= kMostRequestsOfAJob)
      return Error{fmt::format("a job may have {} requests and loans of tokens at once", kMostRequestsOfAJob), true};
    Tres all = config::tokens_in(attempt.claim.charged);
    add_to(all, request_.tokens);
    for (const TokenWant& want : wants) add_to(all, want.told.tokens);
    if (all.size() > kMostTokenNamesOfAJob)
      return fail("a running job may take tokens of {} limits at most", kMostTokenNamesOfAJob);
    for (const auto& [name, amount] : all) {
      if (amount > kLargestAmount) return fail("the job would hold more {} than can be counted", name);
    }
    return {};
  }

  TakeTokens request_;
  std::optional<Asked> asked_;
};

}  // namespace

Result<CallHandlerPtr> make_take(Context& context, CallId id, const Caller& caller, TakeTokens request) {
  const auto is_token = [](const auto& entry) {
    return entry.first.starts_with(kTokenPrefix) && entry.first == to_lower(entry.first) &&
           is_token_name(std::string_view(entry.first).substr(kTokenPrefix.size())) && entry.second > Amount{} &&
           entry.second <= kLargestAmount;
  };
  const auto is_holder = [](const std::string& holder) { return holder.size() <= kLongestHolder; };
  if (request.key == 0 || !std::ranges::all_of(request.tokens, is_token) || !is_holder(request.holder) ||
      request.within.size() > kMostEnclosingHolders || !std::ranges::all_of(request.within, is_holder)) {
    return fail("the tool sent a malformed {}", TakeTokens::kMessageName);
  }
  return CallHandlerPtr(std::make_unique<TakeCall>(context, id, caller, std::move(request)));
}

Result<Tres> tokens_to_release(const Attempt& attempt, const ActOnJobs& request) {
  if (request.token.empty() || is_done(attempt, request.key)) return Tres{};
  ALLOT_ASSIGN(Tres tokens, parse_limit_list(request.token));
  if (tokens.size() != 1) return fail("give back the tokens of one limit at a time");
  auto& [resource, amount] = *tokens.begin();
  const Claim& claim = attempt.claim;
  const std::string job = to_string(claim.job);
  const std::string name = resource.substr(kTokenPrefix.size());
  const Amount held = amount_of(claim.charged, resource);
  if (held == Amount{})
    return fail("job {} does not hold {}; it holds {}", job, name, claim.limits.empty() ? "no token" : claim.limits);
  if (request.token.find(':') == std::string::npos)
    amount = request.force ? held : usual_release(attempt, request.holder, resource);
  if (amount > held)
    return fail("job {} holds {} of {}, so it cannot give back {}", job, to_string(held), name, to_string(amount));
  const Amount unlent = request.force ? held : amount_of(unlent_tokens(attempt), resource);
  if (amount > unlent || unlent == Amount{}) {
    return fail(
        "{} of the {} {} of job {} is held by `allot token run`, and goes back when its command ends; if that is "
        "gone already, add --force",
        to_string(held - unlent), to_string(held), name, job);
  }
  return tokens;
}

void apply_release(Context& context, Jobs& job, const ActOnJobs& request) {
  if (!job.attempt) return;
  const Result<Tres> tokens = tokens_to_release(*job.attempt, request);
  note_done(*job.attempt, request.key);
  if (request.token.empty() && is_loan(request.holder)) end_loan(context, job, request.holder, request.exit_code);
  if (tokens && !tokens->empty()) release_tokens(context, job, request.holder, *tokens);
}

}  // namespace allot::submit
